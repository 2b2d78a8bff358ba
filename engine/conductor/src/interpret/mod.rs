//! The interpreter. Each member's part of a step is a task that walks the score's tree.

mod attempt;
mod call;
mod expression;
mod fitted;
mod http;
mod operation;
mod parallel;
mod perform;
mod repetition;
mod request;
mod statement;
mod waiting;

pub use attempt::Options;
pub use call::CallTotals;
pub use fitted::Draws;
pub use perform::DEFAULT_LIMIT;
pub use statement::Holding;
