//! The conductor's clock. Timers fire in the order of their time, and then of their setting.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;

use downbeat_core::Nanos;

use super::{TaskId, Tasks};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Urgency {
    /// Fires as soon as its time has come.
    Prompt,
    /// Fires only when all else that can happen at its time has happened, so that what ends on a deadline is in time.
    Deadline,
    /// A deadline that the score did not ask for. A run that waits for nothing else is stuck.
    Backstop,
}

type Queue = BTreeMap<(Nanos, u64), TaskId>;

#[derive(Default)]
pub struct Timers {
    now: Cell<Nanos>,
    serial: Cell<u64>,
    /// By urgency.
    queues: [RefCell<Queue>; 3],
}

/// Wakes a task once, unless it is dropped first.
pub struct Timer<'t> {
    timers: &'t Timers,
    urgency: Urgency,
    key: (Nanos, u64),
}

impl Timers {
    pub fn now(&self) -> Nanos {
        self.now.get()
    }

    pub fn move_to(&self, now: Nanos) {
        self.now.set(now.max(self.now()));
    }

    pub fn set(&self, time: Nanos, urgency: Urgency, task: TaskId) -> Timer<'_> {
        self.serial.update(|serial| serial + 1);
        let key = (time, self.serial.get());
        if time < Nanos::NEVER {
            self.queues[urgency as usize].borrow_mut().insert(key, task);
        }
        Timer { timers: self, urgency, key }
    }

    pub fn next(&self, urgency: Urgency) -> Nanos {
        self.queues[urgency as usize].borrow().first_key_value().map_or(Nanos::NEVER, |((time, _), _)| *time)
    }

    /// Fires the first timer of this urgency if it is due by `time`, and says whether it was.
    pub fn fire(&self, urgency: Urgency, time: Nanos, tasks: &Tasks) -> bool {
        let mut queue = self.queues[urgency as usize].borrow_mut();
        queue.first_entry().filter(|entry| entry.key().0 <= time).map(|entry| tasks.wake(entry.remove())).is_some()
    }
}

impl Timer<'_> {
    pub fn has_fired(&self) -> bool {
        self.timers.now() >= self.key.0 && !self.timers.queues[self.urgency as usize].borrow().contains_key(&self.key)
    }
}

impl Drop for Timer<'_> {
    fn drop(&mut self) {
        self.timers.queues[self.urgency as usize].borrow_mut().remove(&self.key);
    }
}
