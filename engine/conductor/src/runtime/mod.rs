//! Tasks and timers on the run's own clock. Everything happens on one thread, in an order that repeats exactly.

mod tasks;
mod timers;

pub use tasks::{Owned, TaskId, Tasks, Waiters, until};
pub use timers::{Timers, Urgency};

pub type Boxed<'a, T> = std::pin::Pin<Box<dyn Future<Output = T> + 'a>>;
