//! A first-in, first-out executor. A task is woken by its id, and cancelled by dropping it.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::future::poll_fn;
use std::rc::Rc;
use std::task::{Context, Poll, Waker};

use downbeat_core::record::Ending;
use slab::Slab;

use super::Boxed;

/// Ordered by age.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct TaskId {
    serial: u64,
    index: usize,
}

struct Task<'p> {
    serial: u64,
    /// `None` while it is being polled.
    future: Option<Boxed<'p, ()>>,
    queued: bool,
    /// It was cancelled while being polled.
    doomed: Option<Ending>,
}

#[derive(Default)]
pub struct Tasks<'p> {
    tasks: RefCell<Slab<Task<'p>>>,
    ready: RefCell<VecDeque<TaskId>>,
    current: Cell<TaskId>,
    serial: Cell<u64>,
    ending: Cell<Option<Ending>>,
    pause: Cell<bool>,
}

impl<'p> Tasks<'p> {
    pub fn spawn(&self, future: impl Future<Output = ()> + 'p) -> TaskId {
        self.serial.update(|serial| serial + 1);
        let task = Task { serial: self.serial.get(), future: Some(Box::pin(future)), queued: true, doomed: None };
        let id = TaskId { serial: task.serial, index: self.tasks.borrow_mut().insert(task) };
        self.ready.borrow_mut().push_back(id);
        id
    }

    pub fn current(&self) -> TaskId {
        self.current.get()
    }

    pub fn count(&self) -> usize {
        self.tasks.borrow().len()
    }

    pub fn has_ready(&self) -> bool {
        !self.ready.borrow().is_empty()
    }

    /// `None` if the task has ended.
    fn with<T>(&self, id: TaskId, visit: impl FnOnce(&mut Task<'p>) -> T) -> Option<T> {
        self.tasks.borrow_mut().get_mut(id.index).filter(|task| task.serial == id.serial).map(visit)
    }

    pub fn wake(&self, id: TaskId) {
        if self.with(id, |task| std::mem::replace(&mut task.queued, true)) == Some(false) {
            self.ready.borrow_mut().push_back(id);
        }
    }

    /// Drops a task. The calls that it was in end as `ending`.
    pub fn cancel(&self, id: TaskId, ending: Ending) {
        let future = self.with(id, |task| {
            task.doomed = Some(ending);
            task.future.take()
        });
        if let Some(future) = future.flatten() {
            self.tasks.borrow_mut().remove(id.index);
            self.abandon(future, ending);
        }
    }

    /// Drops a future. The calls that it was in end as `ending`.
    pub fn abandon<F>(&self, future: F, ending: Ending) {
        let outer = self.ending.replace(Some(ending));
        drop(future);
        self.ending.set(outer);
    }

    /// How a call that is being dropped has ended.
    pub fn ending(&self) -> Ending {
        self.ending.get().unwrap_or(Ending::Cancelled)
    }

    /// Goes no further if the present task has just cancelled itself.
    pub async fn halt_if_cancelled(&self) {
        until(|| self.with(self.current(), |task| task.doomed.is_none()) == Some(true)).await;
    }

    /// Lets the other tasks run, and then whoever drives the conductor.
    pub async fn breathe(&self) {
        self.pause.set(true);
        self.wake(self.current());
        let mut waited = false;
        until(|| std::mem::replace(&mut waited, true)).await;
    }

    /// Polls tasks until none is ready, or one asks for a breath. Says whether none is ready.
    pub fn run(&self) -> bool {
        while !self.pause.take() {
            let Some(id) = self.ready.borrow_mut().pop_front() else { return true };
            let future = self.with(id, |task| {
                task.queued = false;
                task.future.take()
            });
            let Some(mut future) = future.flatten() else { continue };
            self.current.set(id);
            let done = future.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_ready();
            let doomed = self.with(id, |task| task.doomed).flatten();
            if done || doomed.is_some() {
                self.tasks.borrow_mut().remove(id.index);
                self.abandon(future, doomed.unwrap_or(Ending::Cancelled));
            } else {
                self.with(id, |task| task.future = Some(future));
            }
        }
        false
    }

    /// Drops every task, which frees whatever they hold.
    pub fn clear(&self) {
        drop(self.tasks.take());
    }
}

/// Waits for a condition. Whoever makes it true must wake the task.
pub async fn until(mut condition: impl FnMut() -> bool) {
    poll_fn(|_| if condition() { Poll::Ready(()) } else { Poll::Pending }).await;
}

/// A task that ends with its owner.
pub struct Owned<'p>(pub Rc<Tasks<'p>>, pub TaskId);

impl Drop for Owned<'_> {
    fn drop(&mut self) {
        self.0.cancel(self.1, self.0.ending());
    }
}

/// The tasks that wait for one kind of thing.
#[derive(Default)]
pub struct Waiters(RefCell<Vec<TaskId>>);

impl Waiters {
    /// Adds the present task unless what it waits for `has_come`, and hands that back.
    pub fn unless(&self, has_come: bool, tasks: &Tasks) -> bool {
        self.0.borrow_mut().extend((!has_come).then(|| tasks.current()));
        has_come
    }

    pub fn wake(&self, tasks: &Tasks) {
        self.0.borrow_mut().drain(..).for_each(|task| tasks.wake(task));
    }
}
