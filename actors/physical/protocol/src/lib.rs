//! The protocol between a proxy and its agent.
//!
//! A [`Connection`] is mutual TLS that carries frames of bounded size. It starts with an [`Opening`], and then
//! serves a [`Link`]: an ordered stream of messages that outlives its connections. On a link the proxy begins
//! jobs, the two sides pass each other a job's [`Piece`]s, and the agent ends each job exactly once.

mod air;
mod connection;
mod datagram;
pub mod exchange;
pub mod files;
pub mod keys;
mod link;
mod message;
mod opening;
pub mod payload;
#[cfg(test)]
mod pinned;

use std::time::{SystemTime, UNIX_EPOCH};

pub use air::*;
pub use connection::{Connection, Error, PROTOCOL, try_decoding};
pub use datagram::{Datagram, Header};
use downbeat_core::Nanos;
pub use link::{Heard, Link, MAX_BACKLOG, MAX_MESSAGE};
pub use message::*;
pub use opening::*;

/// The version of this program.
pub const VERSION: &str = env!("CARGO_PKG_VERSION");

/// A number that nobody can guess.
pub fn random() -> u64 {
    let mut bytes = [0; 8];
    keys::provider().secure_random.fill(&mut bytes).expect("the system has randomness");
    u64::from_le_bytes(bytes)
}

/// The time since 1970 on this machine's wall clock.
pub fn wall_clock() -> Nanos {
    Nanos::from_std(SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default())
}
