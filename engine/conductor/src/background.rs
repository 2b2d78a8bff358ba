//! The tasks that nothing waits for: `start` blocks, and the holds of processes' locks.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::ops::RangeBounds;

use downbeat_core::record::Ending;
use downbeat_core::{ComponentId, TestId};

use crate::runtime::{TaskId, Tasks};

/// Each ends with its member and with its test.
#[derive(Default)]
pub struct Background {
    running: RefCell<BTreeMap<Key, (TestId, TaskId)>>,
    /// The newest block, until it has had its first turn. Older ones have had theirs by then.
    unbegun: Cell<Option<u64>>,
}

type Key = (ComponentId, Errand);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Errand {
    /// By the number in its handle.
    Block(u64),
    /// By the number of the request for it.
    Lock(u64),
}

impl Background {
    pub fn add(&self, key: Key, test: TestId, task: TaskId) {
        self.running.borrow_mut().insert(key, (test, task));
        if let Errand::Block(block) = key.1 {
            self.unbegun.set(Some(block));
        }
    }

    pub fn note_begun(&self, block: u64) {
        self.unbegun.update(|newest| newest.filter(|&newest| newest != block));
    }

    /// Gives a block that has only just been started its first turn, in which it may fail.
    pub async fn let_begin(&self, tasks: &Tasks<'_>) {
        if self.unbegun.take().is_some() {
            tasks.breathe().await;
        }
    }

    /// For a task that has come to its own end.
    pub fn remove(&self, key: Key) {
        self.running.borrow_mut().remove(&key);
    }

    pub fn is_running(&self, key: Key) -> bool {
        self.running.borrow().contains_key(&key)
    }

    pub fn blocks_of(&self, member: ComponentId) -> usize {
        self.running.borrow().range((member, Errand::Block(0))..=(member, Errand::Block(u64::MAX))).count()
    }

    pub fn cancel(&self, key: Key, tasks: &Tasks) {
        self.cancel_among(key..=key, |_| true, tasks);
    }

    pub fn cancel_member(&self, member: ComponentId, tasks: &Tasks) {
        self.cancel_among((member, Errand::Block(0))..=(member, Errand::Lock(u64::MAX)), |_| true, tasks);
    }

    pub fn cancel_test(&self, test: TestId, tasks: &Tasks) {
        self.cancel_among(.., |own| own == test, tasks);
    }

    fn cancel_among(&self, keys: impl RangeBounds<Key>, is_over: impl Fn(TestId) -> bool, tasks: &Tasks) {
        let ended: Vec<_> = self.running.borrow_mut().extract_if(keys, |_, (test, _)| is_over(*test)).collect();
        ended.into_iter().for_each(|(_, (_, task))| tasks.cancel(task, Ending::Cancelled));
    }
}
