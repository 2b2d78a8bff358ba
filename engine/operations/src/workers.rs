//! A server's workers, and the first-in, first-out queue in front of them. Models and agents keep the same one.

use std::collections::{BTreeMap, VecDeque};

use downbeat_core::lab::Capacity;
use downbeat_core::record::QueueSample;
use downbeat_core::{Nanos, TestId};

use crate::Exchange;

/// `T` is what its owner knows a request by. Before any other call, the owner takes all that [`Self::finish`] gives
/// for that time. It may be late in doing so, since each worker starts its next request when it ended its last.
pub struct Workers<T> {
    capacity: Capacity,
    waiting: VecDeque<Visit<T>>,
    /// By when each ends, and then by the order in which they started.
    serving: BTreeMap<(Nanos, u64), Visit<T>>,
    started: u64,
    gauge: Gauge,
}

struct Visit<T> {
    ticket: T,
    test: TestId,
    time: Nanos,
    arrived: Nanos,
    ahead: u32,
}

/// The sampling interval that is open.
#[derive(Default)]
struct Gauge {
    start: Nanos,
    /// The sums are of requests times nanoseconds, up to this time.
    read: Nanos,
    waiting: f64,
    busy: f64,
    longest: u32,
    arrived: u64,
    refused: u64,
}

impl<T> Workers<T> {
    pub fn new(capacity: Capacity, now: Nanos) -> Self {
        let gauge = Gauge { start: now, read: now, ..Gauge::default() };
        Self { capacity, waiting: VecDeque::new(), serving: BTreeMap::new(), started: 0, gauge }
    }

    /// Takes a request that will hold a worker for `time`. If the queue is full, it gives the reply at once.
    pub fn arrive(&mut self, now: Nanos, ticket: T, test: TestId, time: Nanos) -> Option<(T, Exchange)> {
        self.measure(now);
        self.gauge.arrived += 1;
        let ahead = self.waiting.len() as u32;
        if !self.has_free_worker() && ahead >= self.capacity.queue_limit {
            self.gauge.refused += 1;
            return Some((ticket, Exchange { ahead, refused: true, ..Exchange::default() }));
        }
        self.waiting.push_back(Visit { ticket, test, time, arrived: now, ahead });
        self.employ(now);
        self.gauge.longest = self.gauge.longest.max(self.waiting.len() as u32);
        None
    }

    /// When the next request will have been served.
    pub fn next_due(&self) -> Nanos {
        self.serving.first_key_value().map_or(Nanos::NEVER, |((end, _), _)| *end)
    }

    /// A request that has been served by `now`, with the server's account of it.
    pub fn finish(&mut self, now: Nanos) -> Option<(T, Exchange)> {
        let end = Some(self.next_due()).filter(|&end| end <= now)?;
        self.measure(end);
        let (_, Visit { ticket, time, arrived, ahead, .. }) = self.serving.pop_first()?;
        self.employ(end);
        let start = end - time;
        Some((ticket, Exchange { waiting: start - arrived, service: now - start, ahead, ..Exchange::default() }))
    }

    /// Forgets the requests of a test, or with `None` all of them, and frees their workers.
    pub fn clear(&mut self, now: Nanos, test: Option<TestId>) {
        self.measure(now);
        let stays = |visit: &Visit<T>| test.is_some_and(|test| test != visit.test);
        self.waiting.retain(stays);
        self.serving.retain(|_, visit| stays(visit));
        self.employ(now);
    }

    /// Ends the sampling interval. One in which it had nothing to do gives no sample.
    pub fn sample(&mut self, now: Nanos) -> Option<QueueSample> {
        self.measure(now);
        let (start, now) = (self.gauge.start, self.gauge.read);
        let interval = Some(now - start).filter(|&interval| interval > Nanos::ZERO)?;
        let next = Gauge { start: now, read: now, longest: self.waiting.len() as u32, ..Gauge::default() };
        let Gauge { waiting, busy, longest, arrived, refused, .. } = std::mem::replace(&mut self.gauge, next);
        (arrived > 0 || busy > 0.0).then(|| QueueSample {
            start,
            interval,
            workers: self.capacity.workers,
            busy: busy / interval.0 as f64,
            waiting: waiting / interval.0 as f64,
            longest,
            arrived,
            refused,
        })
    }

    fn has_free_worker(&self) -> bool {
        self.capacity.workers.is_none_or(|workers| self.serving.len() < workers as usize)
    }

    fn employ(&mut self, now: Nanos) {
        while self.has_free_worker()
            && let Some(visit) = self.waiting.pop_front()
        {
            self.started += 1;
            self.serving.insert((now + visit.time, self.started), visit);
        }
    }

    fn measure(&mut self, now: Nanos) {
        let since = (now - self.gauge.read).max(Nanos::ZERO);
        self.gauge.waiting += self.waiting.len() as f64 * since.0 as f64;
        self.gauge.busy += self.serving.len() as f64 * since.0 as f64;
        self.gauge.read += since;
    }
}
