//! The family of operations that load the network.

use std::sync::Arc;

use downbeat_core::record::{Ending, Transfer, TransferKind};
use downbeat_core::{BitRate, Bytes, ComponentId, Nanos, words};
use serde::{Deserialize, Serialize};

/// The other ends of a transfer: never empty, and never the member that performs it.
pub type Peers = Arc<[ComponentId]>;

/// One transfer with each peer, all at once. TCP fails only if no peer got it, and datagrams never fail.
#[derive(Clone, Debug, PartialEq)]
pub struct Traffic {
    pub peers: Peers,
    pub load: Load,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Load {
    /// A TCP connection to each peer, which ends when its last byte has arrived.
    Send(Bytes),
    /// The same, with the bytes coming from the peer.
    Fetch(Bytes),
    /// UDP to each peer.
    Stream(Datagrams),
    /// One group-addressed UDP stream.
    Multicast(Datagrams),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Datagrams {
    /// Payload bits a second, for each peer of a stream. `None` is `max`.
    pub rate: Option<BitRate>,
    pub extent: Extent,
    pub payload: Bytes,
    pub gaps: Gaps,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Extent {
    Duration(Nanos),
    /// Ends when the last datagram, which may be short, has been sent.
    Size(Bytes),
}

words! {
    pub enum Gaps {
        Even = "even",
        Poisson = "poisson",
    }
}

impl Load {
    pub fn kind(self) -> TransferKind {
        match self {
            Self::Send(_) | Self::Fetch(_) => TransferKind::Tcp,
            Self::Stream(_) => TransferKind::Udp,
            Self::Multicast(_) => TransferKind::Multicast,
        }
    }

    /// Whether the member that performs it is the sender.
    pub fn is_outward(self) -> bool {
        match self {
            Self::Send(_) | Self::Stream(_) | Self::Multicast(_) => true,
            Self::Fetch(_) => false,
        }
    }

    pub fn datagrams(self) -> Option<Datagrams> {
        match self {
            Self::Send(_) | Self::Fetch(_) => None,
            Self::Stream(datagrams) | Self::Multicast(datagrams) => Some(datagrams),
        }
    }

    /// The bytes that were asked of a transfer which has ended as `row` says.
    pub fn asked(self, row: &Transfer) -> Option<u64> {
        match self {
            Self::Send(size) | Self::Fetch(size) => Some(size.0),
            Self::Stream(datagrams) | Self::Multicast(datagrams) => match datagrams.extent {
                Extent::Size(size) => Some(size.0),
                // Stopping a stream is how a score says that it has had enough.
                Extent::Duration(_) if row.outcome == Ending::Cancelled => self.asked_so_far(row),
                Extent::Duration(duration) if row.outcome == Ending::Ok => {
                    datagrams.due(duration, Nanos::ZERO, row.bytes_sent)
                }
                Extent::Duration(duration) => datagrams.due(duration, Nanos::ZERO, None).or(row.bytes_sent),
            },
        }
    }

    /// The same for a transfer that is still going. TCP is not asked for any pace.
    pub fn asked_so_far(self, row: &Transfer) -> Option<u64> {
        /// How far a sender may seem to lag, since its count and the time are not read together.
        const LAG: Nanos = Nanos::millis(250);
        let datagrams = self.datagrams()?;
        datagrams.due((row.end - row.start).min(datagrams.duration()), LAG, row.bytes_sent)
    }
}

impl Datagrams {
    /// The most that one IPv4 datagram holds: 65,535 less the IP and UDP headers.
    pub const LARGEST_PAYLOAD: Bytes = Bytes(65_507);
    /// A datagram counts if it arrives within this long of its stream's end.
    pub const LANDING: Nanos = Nanos::secs(5);

    /// The mean time from one datagram to the next in nanoseconds, unless the rate is `max`.
    pub fn gap(self) -> Option<f64> {
        self.rate.map(|rate| self.payload.0 as f64 * 8.0 * 1e9 / rate.0.max(1) as f64)
    }

    /// How long it lasts when nothing holds it up.
    pub fn duration(self) -> Nanos {
        match (self.extent, self.rate) {
            (Extent::Duration(duration), _) => duration,
            (Extent::Size(size), Some(rate)) => Nanos::secs(8).scaled(size.0 as f64 / rate.0.max(1) as f64),
            (Extent::Size(_), None) => Nanos::ZERO,
        }
    }

    /// How many datagrams it has, unless that depends on chance or on the link.
    pub fn count(self) -> Option<u64> {
        match self.extent {
            Extent::Size(size) => Some(size.0.div_ceil(self.payload.0.max(1))),
            Extent::Duration(duration) => self.count_within(duration).filter(|_| self.gaps == Gaps::Even),
        }
    }

    /// When the first one is due, in nanoseconds, if gaps are even. Senders are never in step, so each starts at some
    /// `share` of the time that it has to spare.
    pub fn first_due(self, share: f64) -> f64 {
        let spare = match (self.extent, self.gap().zip(self.count())) {
            (_, None) => 0.0,
            (Extent::Size(_), Some((gap, _))) => gap.min(1e6),
            (Extent::Duration(duration), Some((gap, count))) => {
                duration.0 as f64 - count.saturating_sub(1) as f64 * gap
            }
        };
        0.99 * spare * share
    }

    fn count_within(self, time: Nanos) -> Option<u64> {
        self.gap().map(|gap| (time.0 as f64 / gap - 1e-9).ceil() as u64)
    }

    /// The bytes that were due within `time`. That is what was `sent`, if only chance or `lag` keeps the two apart.
    fn due(self, time: Nanos, lag: Nanos, sent: Option<u64>) -> Option<u64> {
        let Some((due, lag)) = self.count_within(time).zip(self.count_within(lag)) else { return sent };
        let chance = if self.gaps == Gaps::Poisson { 6 * due.isqrt() + 6 } else { 0 };
        let least = due.saturating_sub(lag + chance).saturating_mul(self.payload.0);
        Some(sent.filter(|&sent| sent >= least).unwrap_or(due.saturating_mul(self.payload.0)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sender_that_falls_behind_still_owes_what_was_due() {
        let even = Datagrams {
            rate: Some(BitRate(8_000_000)),
            extent: Extent::Duration(Nanos::secs(2)),
            payload: Bytes(1000),
            gaps: Gaps::Even,
        };
        let due = |datagrams: Datagrams, lag, sent| datagrams.due(Nanos::secs(2), Nanos::millis(lag), sent);
        assert_eq!((even.count(), due(even, 0, Some(1_999_000))), (Some(2000), Some(2_000_000)));
        assert_eq!([due(even, 250, Some(1_900_000)), due(even, 250, None)], [Some(1_900_000), Some(2_000_000)]);
        let poisson = Datagrams { gaps: Gaps::Poisson, ..even };
        assert_eq!([1_900_000, 140_000].map(|sent| due(poisson, 0, Some(sent))), [Some(1_900_000), Some(2_000_000)]);
        assert_eq!(due(Datagrams { rate: None, ..even }, 0, Some(5)), Some(5));
    }
}
