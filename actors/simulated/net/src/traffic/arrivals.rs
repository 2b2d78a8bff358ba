//! Counts of datagrams, and the delays of those that arrived.

use downbeat_core::Nanos;
use downbeat_core::record::Latency;
use hdrhistogram::Histogram;

use crate::Ns;
use crate::packet::Packet;

/// Up to this many delays are kept as they are, which is quicker and smaller than a histogram.
const KEPT_EXACTLY: usize = 1024;

/// Whole datagrams. A stream has at most one short one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Count {
    pub full: u64,
    pub short: u64,
}

impl Count {
    #[inline]
    pub fn of(&mut self, packet: &Packet) -> &mut u64 {
        if packet.is(Packet::SHORT) { &mut self.short } else { &mut self.full }
    }

    pub fn packets(self) -> u64 {
        self.full + self.short
    }
}

/// What has come to one receiver.
#[derive(Default)]
pub struct Arrivals {
    pub count: Count,
    /// The datagram that is being put together, and its fragments so far.
    partial: (u16, u8),
    delays: Vec<Ns>,
    histogram: Option<Box<Histogram<u64>>>,
    longest: Ns,
}

impl Arrivals {
    /// Makes room for about this many datagrams.
    pub fn expect(&mut self, datagrams: f64) {
        self.delays.reserve((datagrams as usize).min(KEPT_EXACTLY));
    }

    /// Asks the processor to fetch the place for the next delay.
    #[inline]
    pub fn prefetch(&self) {
        prefetch_index::prefetch_index(&self.delays, self.delays.len());
    }

    #[inline(always)]
    pub fn add(&mut self, at: Ns, packet: &Packet) {
        if packet.extent > 1 {
            self.partial = (packet.number, if self.partial.0 == packet.number { self.partial.1 + 1 } else { 1 });
            if self.partial.1 < packet.extent {
                return;
            }
            self.partial.1 = 0;
        }
        *self.count.of(packet) += 1;
        self.delays.push(at - packet.stamp);
        if self.delays.len() == KEPT_EXACTLY {
            self.spill();
        }
    }

    fn spill(&mut self) {
        let histogram =
            self.histogram.get_or_insert_with(|| Box::new(Histogram::new(2).expect("2 digits are allowed")));
        for delay in self.delays.drain(..) {
            self.longest = self.longest.max(delay);
            histogram.record(delay as u64).expect("the histogram grows as needed");
        }
    }

    pub fn latency(&mut self) -> Option<Latency> {
        if self.histogram.is_some() {
            self.spill();
        }
        let [max, p99, p95, p50] = match &self.histogram {
            Some(histogram) => [1.0, 0.99, 0.95, 0.5].map(|q| (histogram.value_at_quantile(q) as Ns).min(self.longest)),
            None if self.delays.is_empty() => return None,
            None => {
                let (count, mut below) = (self.delays.len(), self.delays.len());
                [100, 99, 95, 50].map(|percent| {
                    let rank = (count * percent).div_ceil(100);
                    let delay = *self.delays[..below].select_nth_unstable(rank - 1).1;
                    below = rank;
                    delay
                })
            }
        }
        .map(Nanos);
        Some(Latency { p50, p95, p99, max })
    }
}
