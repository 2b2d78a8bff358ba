//! What each operation means. It is pure, and every venue builds on it.

mod command;
mod op;

pub use command::*;
pub use op::*;
