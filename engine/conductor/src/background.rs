//! The tasks that nothing waits for: `start` blocks, and the holds of processes' locks.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ops::RangeBounds;

use downbeat_core::record::Ending;
use downbeat_core::{ComponentId, TestId};

use crate::runtime::{TaskId, Tasks};

/// Each ends with its member and with its test.
#[derive(Default)]
pub struct Background(RefCell<BTreeMap<Key, (TestId, TaskId)>>);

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
        self.0.borrow_mut().insert(key, (test, task));
    }

    /// For a task that has come to its own end.
    pub fn remove(&self, key: Key) {
        self.0.borrow_mut().remove(&key);
    }

    pub fn is_running(&self, key: Key) -> bool {
        self.0.borrow().contains_key(&key)
    }

    pub fn blocks_of(&self, member: ComponentId) -> usize {
        self.0.borrow().range((member, Errand::Block(0))..=(member, Errand::Block(u64::MAX))).count()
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
        let ended: Vec<_> = self.0.borrow_mut().extract_if(keys, |_, (test, _)| is_over(*test)).collect();
        ended.into_iter().for_each(|(_, (_, task))| tasks.cancel(task, Ending::Cancelled));
    }
}
