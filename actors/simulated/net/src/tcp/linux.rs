//! Where Linux recovers from loss in its own way: RACK and tail loss probes (RFC 8985), and its timeout.

use super::low_bits;
use crate::{MS, Ns};

/// TCP_RTO_MIN, which bounds the variation and not the timeout itself.
const LEAST_VARIATION: Ns = 200 * MS;
/// TCP_TIMEOUT_MIN_US.
const PROBE_SLACK: Ns = 2 * MS;

/// What a sender keeps beside its scoreboard. Counts are in segments.
#[derive(Default)]
pub struct Linux {
    /// The segments that have been sent again and are thought to be on their way, in the order sent. With each is
    /// how many had been sent for the first time by then.
    resends: Vec<(u64, u64)>,
    /// How many had been sent when its last probe was. There is no other until they are all acknowledged.
    pub probed_at: Option<u64>,
    round_trip: Option<RoundTrip>,
}

/// As in tcp_rtt_estimator(). The deviations are four times their mean.
struct RoundTrip {
    mean: Ns,
    deviation: Ns,
    /// The largest deviation in this window, and what that has been of late.
    largest: Ns,
    variation: Ns,
    window_ends_at: u64,
}

impl Linux {
    pub fn measured(&mut self, sample: Ns, acknowledged: u64, sent: u64) {
        let Some(own) = &mut self.round_trip else {
            let (deviation, variation) = (2 * sample, LEAST_VARIATION.max(2 * sample));
            let first = RoundTrip { mean: sample, deviation, largest: variation, variation, window_ends_at: sent };
            return self.round_trip = Some(first);
        };
        let error = sample - own.mean;
        let change = error.abs() - own.deviation / 4;
        own.mean += error / 8;
        // A round trip that gets shorter raises the deviation only slowly.
        own.deviation += if error < 0 && change > 0 { change / 8 } else { change };
        own.largest = own.largest.max(own.deviation);
        own.variation = own.variation.max(own.largest);
        if acknowledged > own.window_ends_at {
            own.variation -= (own.variation - own.largest) / 4;
            (own.largest, own.window_ends_at) = (LEAST_VARIATION, sent);
        }
    }

    pub fn timeout(&self) -> Option<Ns> {
        self.round_trip.as_ref().map(|own| own.mean + own.variation)
    }

    /// How long silence lasts before a probe, unless there has been one. A lone segment's ACK may be delayed.
    pub fn probe_after(&self, outstanding: u64) -> Option<Ns> {
        let own = self.round_trip.as_ref().filter(|_| self.probed_at.is_none())?;
        Some(2 * own.mean + if outstanding == 1 { LEAST_VARIATION } else { PROBE_SLACK })
    }

    pub fn resent(&mut self, segment: u64, sent: u64) {
        self.resends.push((segment, sent));
    }

    pub fn forget_resends(&mut self) {
        self.resends.clear();
    }

    /// Gives the segments whose latest copy left before one that has now been `delivered`. Both sets start at `base`.
    /// The model never reorders packets, so these need no time to turn up.
    pub fn overtaken(&mut self, base: u64, delivered: u128) -> u128 {
        let bit = |segment: u64| segment.checked_sub(base).map_or(0, |place| 1 << place);
        let resent = self.resends.iter().fold(0, |set, &(segment, _)| set | bit(segment));
        let first_copies = (delivered & !resent).checked_ilog2().map_or(0, |top| base + u64::from(top) + 1);
        let is_behind = |&(segment, sent): &(u64, u64)| delivered & bit(segment) != 0 || sent < first_copies;
        let count = self.resends.iter().rposition(is_behind).map_or(0, |last| last + 1);
        let (mut overtaken, mut before) = (0, first_copies);
        for (segment, sent) in self.resends.drain(..count) {
            (overtaken, before) = (overtaken | bit(segment), before.max(sent));
        }
        (overtaken | low_bits(before.saturating_sub(base)) & !resent) & !delivered
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_segment_is_lost_once_one_that_left_after_it_has_arrived() {
        let mut linux = Linux::default();
        assert_eq!(linux.overtaken(10, 0b0100), 0b0011);
        linux.resent(10, 14);
        linux.resent(11, 15);
        // The first copy of 13 left before both, and that of 14 between them.
        assert_eq!(linux.overtaken(10, 0b01000) & 0b11, 0);
        assert_eq!(linux.overtaken(10, 0b10000) & 0b11, 0b01);
        linux.resent(10, 16);
        assert_eq!(linux.overtaken(10, 0b1) & 0b100011, 0b100010);
    }
}
