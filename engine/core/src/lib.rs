//! The vocabulary that every part of Downbeat shares: plain data, with no clock, socket or runtime.

mod coverage;
mod exit_code;
mod ids;
pub mod lab;
pub mod radio;
pub mod random;
pub mod record;
pub mod steer;
pub mod text;
pub mod units;
mod venue;
mod words;

pub use coverage::Coverage;
pub use exit_code::ExitCode;
pub use ids::{OpId, TestId};
pub use lab::{ComponentId, Kind, Lab};
pub use units::{BitRate, Bytes, Nanos};
pub use venue::Venue;

/// Text that many records repeat, such as an action's name.
pub type Name = std::sync::Arc<str>;
