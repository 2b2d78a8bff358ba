//! What the conductor has asked of the lab and not yet heard back about.

use std::cell::RefCell;

use downbeat_core::record::{Ending, Level, Place, Sample, Transfer, VerdictCause, kinds};
use downbeat_core::{ComponentId, Nanos, OpId, TestId};
use downbeat_operations::{Answer, Command, Failure, Op, Outcome, Query};
use rustc_hash::FxHashMap;

use crate::run::Run;
use crate::runtime::{TaskId, Tasks, Urgency, Waiters};

/// The lab answers these questions in a bounded time. This is for one that is broken and does not.
const LONGEST_ANSWER: Nanos = Nanos::secs(120);
/// For a member that still answers. An access point may have to listen for radar for ten minutes as it goes back.
const LONGEST_CLEANING: Nanos = Nanos::secs(15 * 60);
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
    is_traffic: bool,
    /// Once it has been waited for.
    has_failed: Option<bool>,
}

impl Request<'_, '_> {
    /// Says whether there is an answer by `limit`.
    async fn wait(&self, limit: Nanos, urgency: Urgency) -> bool {
        let is_answered = || self.run.requests.ops.borrow().get(&self.id).is_some_and(|(_, outcome)| outcome.is_some());
        self.run.wait(limit, urgency, is_answered).await
    }

    /// `None` if there is no answer by `limit`.
    pub async fn outcome(mut self, limit: Nanos, urgency: Urgency) -> Option<Outcome> {
        let is_answered = self.wait(limit, urgency).await;
        let outcome = is_answered.then(|| self.run.requests.ops.borrow_mut().remove(&self.id)?.1).flatten();
        self.has_failed = Some(outcome.as_ref().is_none_or(|outcome| outcome.result.is_err()));
        outcome
    }
}

impl Drop for Request<'_, '_> {
    fn drop(&mut self) {
        let run = self.run;
        if let Some((_, None)) = run.requests.ops.borrow_mut().remove(&self.id) {
            run.command(Command::Cancel { component: self.component, id: self.id });
        }
        if self.is_traffic {
            run.end_transfer(self.id, self.has_failed.unwrap_or(run.tasks.ending() == Ending::Timeout));
        }
    }
}

impl<'p> Run<'p> {
    pub fn ask(&self, component: ComponentId, place: Place, op: Op) -> Request<'_, 'p> {
        let (id, is_traffic) = (OpId(self.serial()), op.is_traffic());
        self.requests.ops.borrow_mut().insert(id, (self.tasks.current(), None));
        if is_traffic {
            self.transfers.expect(id, component, place, self.roster.drops());
        }
        self.command(Command::Perform { component, id, test: place.test, op });
        Request { run: self, component, id, is_traffic, has_failed: None }
    }

    /// Asks, and does not wait for the answer.
    pub fn tell(&self, component: ComponentId, test: TestId, op: Op) {
        self.command(Command::Perform { component, id: OpId(self.serial()), test, op });
    }

    /// Asks them all at once, and gives each one's answer. One that is silent or out has until its grace is over.
    pub async fn ask_each(
        &self,
        components: Vec<ComponentId>,
        test: TestId,
        op: Op,
    ) -> Vec<(ComponentId, Option<Result<Answer, Failure>>)> {
        let (start, mut answers) = (self.now(), Vec::new());
        let requests: Vec<_> =
            components.into_iter().map(|id| self.ask(id, Place { test, step: None }, op.clone())).collect();
        for request in requests {
            let id = request.component;
            let mut limit = start + id.in_lab().map_or(Nanos::ZERO, |id| self.lab[id].grace) + CLEANING_TIME;
            let is_slow = || self.roster[id].absence().is_none() && self.now() < start + LONGEST_CLEANING;
            while !request.wait(limit, Urgency::Deadline).await && is_slow() {
                limit += CLEANING_TIME;
            }
            answers.push((id, request.outcome(self.now(), Urgency::Prompt).await.map(|outcome| outcome.result)));
        }
        answers
    }

    /// Waits for something that the lab is bound to report, and says whether it did.
    pub async fn watch(&self, mut has_come: impl FnMut() -> bool) -> bool {
        let watchers = &self.requests.watchers;
        self.wait(self.now() + LONGEST_ANSWER, Urgency::Deadline, || watchers.unless(has_come(), &self.tasks)).await
    }

    /// For what [`Self::watch`] waited for in vain.
    pub fn go_without_counts(&self, place: Place, member: Option<ComponentId>, why: &str) {
        self.tests.by_id(place.test).mark(VerdictCause::Uncounted, why.into());
        self.incident(place, member, kinds::UNCOUNTED, Level::Error, why.into());
    }

    /// The sampling intervals and transfers that are still open.
    pub async fn peek(&self) -> Peek {
        let (query, peeks) = (Query(self.serial()), &self.requests.peeks);
        peeks.borrow_mut().insert(query, None);
        self.command(Command::Peek(query));
        if !self.watch(|| peeks.borrow()[&query].is_some()).await {
            self.go_without_counts(self.place(), None, "the lab never said how its links and transfers stand");
        }
        peeks.borrow_mut().remove(&query).flatten().unwrap_or_default()
    }
}
