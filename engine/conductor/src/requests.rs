//! What the conductor has asked of the lab and not yet heard back about.

use std::cell::RefCell;

use downbeat_core::record::{Place, Sample, Transfer};
use downbeat_core::{ComponentId, Nanos, OpId, TestId};
use downbeat_operations::{Command, Op, Outcome, Query};
use rustc_hash::FxHashMap;

use crate::run::Run;
use crate::runtime::{TaskId, Tasks, Urgency, Waiters};

/// The lab answers these questions in a bounded time. This is for one that is broken and does not.
const LONGEST_ANSWER: Nanos = Nanos::secs(120);
/// Added to a member's grace, for ending its processes.
const CLEANING_TIME: Nanos = Nanos::secs(5);

#[derive(Default)]
pub struct Requests {
    ops: RefCell<FxHashMap<OpId, (TaskId, Option<Outcome>)>>,
    peeks: RefCell<FxHashMap<Query, Option<Peek>>>,
    /// The tasks that wait for a peek, a transfer's counts or a step's airtime.
    watchers: Waiters,
}

pub type Peek = (Vec<Sample>, Vec<Transfer>);

impl Requests {
    pub fn is_underway(&self, id: OpId) -> bool {
        self.ops.borrow().contains_key(&id)
    }

    pub fn finish(&self, id: OpId, outcome: Outcome, tasks: &Tasks) {
        if let Some((task, slot)) = self.ops.borrow_mut().get_mut(&id) {
            *slot = Some(outcome);
            tasks.wake(*task);
        }
    }

    pub fn take_peek(&self, query: Query, peek: Peek, tasks: &Tasks) {
        if let Some(slot) = self.peeks.borrow_mut().get_mut(&query) {
            *slot = Some(peek);
        }
        self.wake_watchers(tasks);
    }

    pub fn wake_watchers(&self, tasks: &Tasks) {
        self.watchers.wake(tasks);
    }
}

/// An op under way. Dropping it cancels the op.
pub struct Request<'r, 'p> {
    run: &'r Run<'p>,
    component: ComponentId,
    pub id: OpId,
}

impl Request<'_, '_> {
    fn is_answered(&self) -> bool {
        self.run.requests.ops.borrow().get(&self.id).is_some_and(|(_, outcome)| outcome.is_some())
    }

    /// `None` if there is no answer by `limit`.
    pub async fn outcome(self, limit: Nanos, urgency: Urgency) -> Option<Outcome> {
        self.run.wait(limit, urgency, || self.is_answered()).await.then_some(())?;
        self.run.requests.ops.borrow_mut().remove(&self.id)?.1
    }
}

impl Drop for Request<'_, '_> {
    fn drop(&mut self) {
        if let Some((_, None)) = self.run.requests.ops.borrow_mut().remove(&self.id) {
            self.run.command(Command::Cancel { component: self.component, id: self.id });
        }
    }
}

impl<'p> Run<'p> {
    pub fn ask(&self, component: ComponentId, place: Place, op: Op) -> Request<'_, 'p> {
        let id = OpId(self.serial());
        self.requests.ops.borrow_mut().insert(id, (self.tasks.current(), None));
        if op.is_traffic() {
            self.transfers.expect(id, place);
        }
        self.command(Command::Perform { component, id, test: place.test, op });
        Request { run: self, component, id }
    }

    /// Asks, and does not wait for the answer.
    pub fn tell(&self, component: ComponentId, test: TestId, op: Op) {
        self.command(Command::Perform { component, id: OpId(self.serial()), test, op });
    }

    /// Asks them all at once, and gives those that did it before their grace ran out.
    pub async fn ask_each(&self, components: Vec<ComponentId>, test: TestId, op: Op) -> Vec<ComponentId> {
        let (start, mut done) = (self.now(), Vec::new());
        let requests: Vec<_> =
            components.into_iter().map(|id| self.ask(id, Place { test, step: None }, op.clone())).collect();
        for request in requests {
            let id = request.component;
            let limit =
                start + self.lab.components.get(id.index()).map_or(Nanos::ZERO, |own| own.grace) + CLEANING_TIME;
            done.extend(
                request.outcome(limit, Urgency::Deadline).await.filter(|outcome| outcome.result.is_ok()).map(|_| id),
            );
        }
        done
    }

    /// Waits for something that the lab is bound to report, and says whether it did.
    pub async fn watch(&self, mut has_come: impl FnMut() -> bool) -> bool {
        let watchers = &self.requests.watchers;
        self.wait(self.now() + LONGEST_ANSWER, Urgency::Deadline, || watchers.unless(has_come(), &self.tasks)).await
    }

    /// The sampling intervals and transfers that are still open.
    pub async fn peek(&self) -> Peek {
        let (query, peeks) = (Query(self.serial()), &self.requests.peeks);
        peeks.borrow_mut().insert(query, None);
        self.command(Command::Peek(query));
        self.watch(|| peeks.borrow()[&query].is_some()).await;
        peeks.borrow_mut().remove(&query).flatten().unwrap_or_default()
    }
}
