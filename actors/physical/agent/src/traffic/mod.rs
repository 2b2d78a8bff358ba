//! Test traffic. Each transfer has sockets of its own, which close when its job ends.

pub mod tcp;
pub mod udp;

use std::cell::RefCell;

use downbeat_core::Nanos;
use downbeat_core::record::Latency;
use downbeat_protocol::{Role, Tally};
use hdrhistogram::Histogram;

use crate::job::Work;

const BUFFER: usize = 256 << 10;

thread_local! {
    /// Where all that arrives is read to, so that a transfer costs no memory.
    static SCRATCH: RefCell<Vec<u8>> = RefCell::new(vec![0; BUFFER]);
}

/// What one end of a transfer has done so far.
pub struct Count {
    tally: Tally,
    delays: Option<Histogram<u32>>,
}

impl Count {
    pub fn tally(&self) -> Tally {
        let latency = self.delays.as_ref().map(|delays| {
            let at = |quantile| Nanos(delays.value_at_quantile(quantile) as i64);
            Latency { p50: at(0.5), p95: at(0.95), p99: at(0.99), max: at(1.0) }
        });
        Tally { latency, ..self.tally }
    }
}

impl Work {
    fn start_count(&self, packets: bool) {
        let now = self.job.member.now();
        let tally = Tally { start: now, end: now, packets: packets.then_some(0), ..Tally::default() };
        self.running.count.replace(Some(Count { tally, delays: None }));
    }

    /// Counts some bytes, or a datagram that left at `sent`.
    fn count(&self, role: Role, bytes: usize, sent: Option<Nanos>) {
        let member = &self.job.member;
        member.carried[role as usize].update(|carried| carried + bytes as u64);
        let mut count = self.running.count.borrow_mut();
        let Count { tally, delays } = count.as_mut().expect("the count has started");
        tally.end = member.now();
        tally.bytes += bytes as u64;
        tally.packets = tally.packets.map(|packets| packets + 1);
        if let Some(sent) = sent {
            let delays = delays.get_or_insert_with(|| Histogram::new(2).expect("two digits are allowed"));
            let _ = delays.record((tally.end - sent).clamp(Nanos::ZERO, Nanos::secs(3600)).0 as u64);
        }
    }

    fn cannot_listen(&self, why: std::io::Error) -> String {
        format!("cannot take traffic at {}: {why}; the lab file's `address` sets that", self.job.member.address)
    }
}
