//! What `degrade` does to a link.

use downbeat_core::{BitRate, Bytes, Nanos};
use serde::{Deserialize, Serialize};

/// Applies to each direction of a component's link. Each packet is lost by itself, at the component's end of the
/// link: one that goes out before it waits for the rate and the delay, and one that comes in after. What waits
/// when the impairment changes is lost.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Impairment {
    pub loss: f64,
    pub rate: Option<BitRate>,
    pub delay: Nanos,
}

/// A limit on a link's rate, in the terms of Linux's tbf. It counts each packet with its Ethernet header.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TokenBucket {
    pub rate: BitRate,
    /// What passes at once after a pause.
    pub burst: Bytes,
    /// What may wait. A packet that finds no room is lost.
    pub limit: Bytes,
}

impl TokenBucket {
    /// Two addresses and a type (IEEE 802.3, 3.1.1).
    pub const HEADER: Bytes = Bytes(14);

    pub fn new(rate: BitRate) -> Self {
        let bytes_a_second = rate.0 / 8;
        // Two whole frames, or what passes in 4 ms: one tick of a 250 Hz kernel.
        let burst = (bytes_a_second / 250).max(3200);
        // 200 ms is a guess at a typical buffer.
        Self { rate, burst: Bytes(burst), limit: Bytes(burst + bytes_a_second / 5) }
    }
}

impl Impairment {
    /// The most packets that each direction delays at once. Any more are lost.
    pub const MOST_DELAYED: usize = 100_000;

    /// The longest that it holds a packet up.
    pub fn longest_wait(&self) -> Nanos {
        let queue = |it: TokenBucket| Nanos::secs(8).scaled(it.limit.0 as f64 / it.rate.0.max(1) as f64);
        self.delay + self.bucket().map_or(Nanos::ZERO, queue)
    }

    pub fn bucket(&self) -> Option<TokenBucket> {
        self.rate.map(TokenBucket::new)
    }
}
