//! The models' timers, which fire in `(time, sequence)` order.

use std::collections::BTreeMap;

use downbeat_core::{ComponentId, Nanos};
use downbeat_net::Direction;
use downbeat_operations::Pool;

use crate::Input;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct TimerId(Nanos, u64);

pub enum Alarm {
    Tell(ComponentId, Input),
    /// In-band control may try again.
    Resend(ComponentId, Direction),
    /// One of its workers is done.
    Served(Pool),
}

#[derive(Default)]
pub struct Timers {
    alarms: BTreeMap<TimerId, Alarm>,
    sequence: u64,
}

impl Timers {
    pub fn set(&mut self, at: Nanos, alarm: Alarm) -> TimerId {
        self.sequence += 1;
        let id = TimerId(at, self.sequence);
        self.alarms.insert(id, alarm);
        id
    }

    pub fn cancel(&mut self, id: TimerId) {
        self.alarms.remove(&id);
    }

    pub fn next(&self) -> Nanos {
        self.alarms.first_key_value().map_or(Nanos::NEVER, |(id, _)| id.0)
    }

    pub fn pop_due(&mut self, now: Nanos) -> Option<Alarm> {
        self.alarms.first_entry().filter(|first| first.key().0 <= now).map(|first| first.remove())
    }
}
