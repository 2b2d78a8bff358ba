//! Events, which every member sees, and queues, whose values one member takes.

use std::collections::{BTreeSet, VecDeque};

use downbeat_core::record::{Level, kinds};
use downbeat_core::{ComponentId, Name, Nanos, TestId};
use downbeat_diagnostic::Span;
use downbeat_score::{Doubt, Misuse, Record, Value};
use rustc_hash::FxHashMap;

use super::Awaited;
use crate::context::{Context, Flow};
use crate::runtime::{TaskId, Tasks};

/// How many events of one name are kept for members that have not waited for them yet.
const EVENTS_KEPT: usize = 10_000;
const LONGEST_QUEUE: usize = 100_000;
const HEAVIEST_QUEUE: usize = 64 << 20;

/// The events of one name. Each member reads them in order, so none is missed by waiting a little late.
#[derive(Default)]
pub struct Topic {
    /// In the order of their numbers.
    events: VecDeque<(u64, TestId, Value)>,
    /// The number of the last event that each member has had.
    seen: FxHashMap<ComponentId, u64>,
    waiters: BTreeSet<TaskId>,
}

impl Topic {
    pub fn leave(&mut self, task: TaskId) {
        self.waiters.remove(&task);
    }

    pub fn forget(&mut self, test: TestId) {
        self.events.retain(|(_, own, _)| *own != test);
    }
}

#[derive(Default)]
pub struct Queue {
    values: VecDeque<(TestId, Value, Doubt)>,
    weight: usize,
    line: VecDeque<TaskId>,
}

impl Queue {
    pub fn length(&self) -> usize {
        self.values.len()
    }

    pub fn leave(&mut self, task: TaskId, tasks: &Tasks) {
        self.line.retain(|&other| other != task);
        self.offer(tasks);
    }

    fn offer(&self, tasks: &Tasks) {
        self.line.front().filter(|_| !self.values.is_empty()).inspect(|&&first| tasks.wake(first));
    }

    pub fn forget(&mut self, test: TestId) {
        self.values.retain(|(own, ..)| *own != test);
        self.weight = self.values.iter().map(|(_, value, _)| value.weight()).sum();
    }
}

impl Context<'_> {
    /// The event also has `from`, the publisher's name, unless that is one of its properties.
    pub fn publish(&self, name: Name, mut event: Record) {
        self.incident(kinds::PUBLISHED, Level::Debug, format!("{name} {event}"));
        event.fields.push(("from".into(), self.run.name(self.member).into()));
        let mut shared = self.run.shared.borrow_mut();
        let topic = shared.events.entry(name).or_default();
        if topic.events.len() == EVENTS_KEPT {
            topic.events.pop_front();
        }
        topic.events.push_back((self.run.serial(), self.test.head.id, event.into()));
        topic.waiters.iter().for_each(|&task| self.run.tasks.wake(task));
    }

    pub(super) async fn wait_for(&self, name: Name, timeout: Option<Nanos>, span: Span) -> Flow<Value> {
        // Fixed now, so that each of a member's branches that are waiting gets the next event.
        let mut after = None;
        self.wait_on(Awaited::Event(name.clone()), timeout, span, |shared, task| {
            let topic = shared.events.entry(name.clone()).or_default();
            let seen = topic.seen.entry(self.performer()).or_default();
            let after = *after.get_or_insert(*seen);
            let Some((number, _, event)) =
                topic.events.get(topic.events.partition_point(|(number, ..)| *number <= after))
            else {
                topic.waiters.insert(task);
                return None;
            };
            *seen = (*seen).max(*number);
            Some(event.clone())
        })
        .await
    }

    pub(super) fn put(&self, name: Name, value: Value) -> Result<(), Misuse> {
        let mut shared = self.run.shared.borrow_mut();
        let queue = shared.queues.entry(name.clone()).or_default();
        if queue.length() >= LONGEST_QUEUE || queue.weight + value.weight() > HEAVIEST_QUEUE {
            return Err(Misuse::of_value(format!(
                "the queue `{name}` is full; it holds {LONGEST_QUEUE} values or {} MiB",
                HEAVIEST_QUEUE >> 20
            )));
        }
        queue.weight += value.weight();
        queue.values.push_back((self.test.head.id, value, self.strand.doubt.get()));
        queue.offer(&self.run.tasks);
        Ok(())
    }

    pub(super) async fn take(&self, name: Name, timeout: Option<Nanos>, span: Span) -> Flow<Value> {
        let mut in_line = false;
        self.wait_on(Awaited::Queue(name.clone()), timeout, span, |shared, task| {
            let queue = shared.queues.entry(name.clone()).or_default();
            if !std::mem::replace(&mut in_line, true) {
                queue.line.push_back(task);
            }
            let (_, value, doubt) = (queue.line.front() == Some(&task)).then(|| queue.values.pop_front())??;
            queue.weight -= value.weight();
            queue.line.pop_front();
            queue.offer(&self.run.tasks);
            self.doubt(doubt);
            Some(value)
        })
        .await
    }
}
