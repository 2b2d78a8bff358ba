//! The seam between the conductor and a lab: the component actor, and the [`Stage`] that a run plays on.

mod component;
mod outbox;

use std::future::Future;

use downbeat_core::Nanos;
use downbeat_core::record::Record;
use downbeat_operations::{Command, Event, Presence};

pub use component::{Backend, Component, panic_message};
pub use outbox::Outbox;

/// A whole lab and its clock: simulated, real or mixed.
pub trait Stage {
    /// How each component takes part, in the lab's order.
    fn presence(&self) -> Vec<Presence>;

    /// The time since the run's start.
    fn now(&self) -> Nanos;

    fn command(&mut self, command: Command);

    /// Waits until something has happened or the clock reaches `until`, and appends what happened to `events`.
    ///
    /// A virtual clock stands still until every actor has done all that it can at the present time. So what
    /// happens exactly at `until` is reported before the conductor's own timer fires. On the wall clock the wait
    /// may be dropped at any `await`, and must lose nothing by that.
    fn wait(&mut self, until: Nanos, events: &mut Vec<Event>) -> impl Future<Output = ()>;

    /// Whether only samples will ever be reported, unless another command comes. A real lab is never idle.
    fn is_idle(&self) -> bool;

    /// What it has to say of the whole run, once the score has ended.
    fn last_records(&self) -> Vec<Record> {
        Vec::new()
    }

    /// Lets go of the lab, within a bounded time.
    fn close(self) -> impl Future<Output = ()>;
}

/// As [`block_on`], for virtual time. With no sockets or timers to look at, handing over between actors is quicker.
pub fn block_on_virtual<F: Future>(future: F) -> F::Output {
    let runtime = || tokio::runtime::Builder::new_current_thread().build().expect("it opens nothing");
    actix::System::with_tokio_rt(runtime).block_on(future)
}

/// Runs `future` on this thread, where it may start actors.
pub fn block_on<F: Future>(future: F) -> F::Output {
    actix::System::new().block_on(future)
}
