//! The vocabulary that every part of Downbeat shares: plain data, with no clock, socket or runtime.

mod coverage;
mod ids;
pub mod lab;
pub mod radio;
pub mod random;
pub mod record;
pub mod steer;
pub mod units;
mod words;

pub use coverage::Coverage;
pub use ids::{OpId, TestId};
pub use lab::{ComponentId, Kind, Lab};
pub use units::{BitRate, Bytes, Nanos};

/// Text that many records repeat, such as an action's name.
pub type Name = std::sync::Arc<str>;
