//! Every pool of workers that has been asked for anything, on the models' clock.

use std::collections::BTreeMap;
use std::ops::RangeBounds;

use downbeat_core::{Nanos, OpId, TestId};
use downbeat_operations::{Event, Pool, Service, Workers};

use crate::timers::{Alarm, TimerId};
use crate::world::World;

#[derive(Default)]
pub struct Queues(BTreeMap<Pool, Queue>);

struct Queue {
    workers: Workers<OpId>,
    /// For when the next request will have been served.
    timer: Option<(Nanos, TimerId)>,
}

impl World {
    pub fn queue(&mut self, id: OpId, test: TestId, Service { time, pool, capacity }: Service) {
        let now = self.now();
        self.queues
            .0
            .entry(pool.clone())
            .or_insert_with(|| Queue { workers: Workers::new(capacity, now), timer: None });
        self.tend_queue(&pool);
        let refusal = self.queues.0.get_mut(&pool).and_then(|queue| queue.workers.arrive(now, id, test, time));
        refusal.into_iter().for_each(|(id, account)| self.served(id, account));
        self.tend_queue(&pool);
    }

    /// Replies to the requests that have been served, and keeps a timer set for the next.
    pub fn tend_queue(&mut self, pool: &Pool) {
        let now = self.now();
        while let Some((id, account)) = self.queues.0.get_mut(pool).and_then(|queue| queue.workers.finish(now)) {
            self.served(id, account);
        }
        let Some(Queue { workers, timer }) = self.queues.0.get_mut(pool) else { return };
        let due = workers.next_due();
        timer.take_if(|(at, _)| *at != due).into_iter().for_each(|(_, timer)| self.timers.cancel(timer));
        if due != Nanos::NEVER {
            timer.get_or_insert_with(|| (due, self.timers.set(due, Alarm::Served(pool.clone()))));
        }
    }

    /// Forgets the requests of a test in these pools, or with `None` all of them.
    pub fn clear_queues(&mut self, pools: impl RangeBounds<Pool>, test: Option<TestId>) {
        let now = self.now();
        for pool in self.queues.0.range(pools).map(|(pool, _)| pool.clone()).collect::<Vec<_>>() {
            self.queues.0.entry(pool.clone()).and_modify(|queue| queue.workers.clear(now, test));
            self.tend_queue(&pool);
        }
    }

    pub fn sample_queues(&mut self, test: TestId, mut sink: impl FnMut(Event)) {
        let now = self.now();
        for (pool, queue) in &mut self.queues.0 {
            queue.workers.sample(now).into_iter().for_each(|sample| sink(Event::Queued(test, pool.clone(), sample)));
        }
    }
}
