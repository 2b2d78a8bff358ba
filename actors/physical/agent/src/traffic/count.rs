//! Counts a member's test traffic: each end of a transfer, and all of them together.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;

use downbeat_core::Nanos;
use downbeat_core::record::Latency;
use downbeat_protocol::{EndCount, JobId, Piece, Role};
use hdrhistogram::Histogram;

use crate::adapter::Adapter;
use crate::clock::RunClock;
use crate::job::Responder;

/// One member's test traffic.
pub struct Transfers {
    pub(super) component: String,
    pub adapter: Rc<Adapter>,
    pub(super) clock: RunClock,
    /// Payload bytes, sent and received.
    carried: [Cell<u64>; 2],
    open: RefCell<HashMap<JobId, Rc<RefCell<Count>>>>,
}

/// What one end of a transfer has done so far.
struct Count {
    job: Responder,
    counted: EndCount,
    delays: Option<Histogram<u32>>,
}

/// Adds to a count, and reports it when dropped, however the transfer ended.
pub(super) struct Counter<'a> {
    traffic: &'a Transfers,
    count: Rc<RefCell<Count>>,
}

impl Transfers {
    pub fn new(component: String, adapter: Rc<Adapter>, clock: RunClock) -> Self {
        Self { component, adapter, clock, carried: Default::default(), open: RefCell::default() }
    }

    /// The payload bytes that it has sent as a source, or received as a sink.
    pub fn carried(&self, role: Role) -> u64 {
        self.carried[role as usize].get()
    }

    pub(super) fn add_carried(&self, role: Role, bytes: usize) {
        self.carried[role as usize].update(|carried| carried + bytes as u64);
    }

    /// Reports each transfer that is under way, as it stands.
    pub fn report_counts(&self) {
        self.open.borrow().values().for_each(|count| count.borrow().report());
    }

    pub(super) fn start_count(&self, job: &Responder, packets: bool) -> Counter<'_> {
        let now = self.clock.now();
        let counted = EndCount { start: now, end: now, packets: packets.then_some(0), ..EndCount::default() };
        let count = Rc::new(RefCell::new(Count { job: job.clone(), counted, delays: None }));
        self.open.borrow_mut().insert(job.id, count.clone());
        Counter { traffic: self, count }
    }

    pub(super) fn cannot_listen(&self, why: std::io::Error) -> String {
        match &self.adapter.radio {
            Some(radio) => format!("cannot take traffic on `{radio}`: {why}"),
            None => {
                format!("cannot take traffic at {}: {why}; the lab file's `address` sets that", self.adapter.address())
            }
        }
    }
}

impl Count {
    fn report(&self) {
        let latency = self.delays.as_ref().map(|delays| {
            let at = |quantile| Nanos(delays.value_at_quantile(quantile) as i64);
            Latency { p50: at(0.5), p95: at(0.95), p99: at(0.99), max: at(1.0) }
        });
        self.job.give(Piece::Counted(EndCount { latency, ..self.counted }));
    }
}

impl Counter<'_> {
    /// The longest that a datagram has taken to arrive.
    pub fn longest_delay(&self) -> Nanos {
        Nanos(self.count.borrow().delays.as_ref().map_or(0, Histogram::max) as i64)
    }

    /// Counts some bytes, or a datagram that left at `sent`.
    pub fn add(&self, role: Role, bytes: usize, sent: Option<Nanos>) {
        self.traffic.add_carried(role, bytes);
        let Count { counted, delays, .. } = &mut *self.count.borrow_mut();
        counted.end = self.traffic.clock.now();
        counted.bytes += bytes as u64;
        counted.packets = counted.packets.map(|packets| packets + 1);
        if let Some(sent) = sent {
            let delays = delays.get_or_insert_with(|| Histogram::new(2).expect("two digits are allowed"));
            let _ = delays.record((counted.end - sent).clamp(Nanos::ZERO, Nanos::secs(3600)).0 as u64);
        }
    }
}

impl Drop for Counter<'_> {
    fn drop(&mut self) {
        let count = self.count.borrow();
        self.traffic.open.borrow_mut().remove(&count.job.id);
        count.report();
    }
}
