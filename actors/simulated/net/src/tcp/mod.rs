//! TCP, segment by segment: CUBIC with HyStart, SACK recovery with PRR, delayed ACKs, and timeouts.
//!
//! It recovers from loss as ns-3 does, which is its reference on the air. Across a link that is degraded or down its
//! reference is Linux, and `linux` has the rules that differ. It leaves out pacing and F-RTO.

mod connection;
mod cubic;
mod kept;
mod linux;
mod receiver;
mod sender;

pub use connection::Connection;
pub use kept::{Socket, Way};

/// Payload in a full segment, with timestamps on.
const SEGMENT: u64 = 1448;
/// Segments in a buffer of 128 KiB. Each side tracks its window in the bits of a `u128`.
const WINDOW: u64 = 128 * 1024 / SEGMENT;

/// The lowest `n` bits.
fn low_bits(n: u64) -> u128 {
    (1 << n) - 1
}
