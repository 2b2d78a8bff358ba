//! The vocabulary that every part of Downbeat shares: plain data, with no clock, socket or runtime.

pub mod lab;
pub mod op;
pub mod protocol;
pub mod radio;
pub mod random;
pub mod record;
pub mod steer;
pub mod units;
mod words;

pub use lab::{ComponentId, Kind, Lab};
pub use units::{BitRate, Bytes, Nanos};

/// Text that many records repeat, such as an action's name.
pub type Name = std::sync::Arc<str>;
