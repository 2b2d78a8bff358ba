//! What the conductor has asked of the lab and not yet heard back about.

use std::collections::BTreeMap;

use downbeat_core::record::{Place, Record, Sample, Step, StepId, Transfer};
use downbeat_core::{ComponentId, Kind, Nanos, OpId, TestId};
use downbeat_operations::{Command, Op, Outcome, Query};
use rustc_hash::FxHashMap;

use crate::run::Run;
use crate::runtime::{TaskId, Urgency};

/// The lab answers these questions in a bounded time. This is for one that is broken and does not.
const LONGEST_ANSWER: Nanos = Nanos::secs(120);
/// Added to a member's grace, for ending its processes.
const CLEANING_TIME: Nanos = Nanos::secs(5);

#[derive(Default)]
pub struct Requests {
    ops: FxHashMap<OpId, (TaskId, Option<Outcome>)>,
    /// The traffic ops whose counts are still to come.
    traffic: FxHashMap<OpId, Place>,
    peeks: FxHashMap<Query, Option<Peek>>,
    step_rows: BTreeMap<StepId, StepRow>,
    /// The tasks that wait for any of the last three.
    watchers: Vec<TaskId>,
}

pub type Peek = (Vec<Sample>, Vec<Transfer>);

/// A step's row waits for the airtime counters at its start and its end.
#[derive(Default)]
struct StepRow {
    row: Option<Step>,
    busy: [Option<Vec<Option<Nanos>>>; 2],
}

/// An op under way. Dropping it cancels the op.
pub struct Request<'r, 'p> {
    run: &'r Run<'p>,
    component: ComponentId,
    pub id: OpId,
}

impl Request<'_, '_> {
    fn is_answered(&self) -> bool {
        self.run.requests.borrow().ops.get(&self.id).is_some_and(|(_, outcome)| outcome.is_some())
    }

    /// `None` if there is no answer by `limit`.
    pub async fn outcome(self, limit: Nanos, urgency: Urgency) -> Option<Outcome> {
        self.run.wait(limit, urgency, || self.is_answered()).await.then_some(())?;
        self.run.requests.borrow_mut().ops.remove(&self.id)?.1
    }
}

impl Drop for Request<'_, '_> {
    fn drop(&mut self) {
        if let Some((_, None)) = self.run.requests.borrow_mut().ops.remove(&self.id) {
            self.run.command(Command::Cancel { component: self.component, id: self.id });
        }
    }
}

impl<'p> Run<'p> {
    pub fn ask(&self, component: ComponentId, place: Place, op: Op) -> Request<'_, 'p> {
        let (id, mut requests) = (OpId(self.serial()), self.requests.borrow_mut());
        requests.ops.insert(id, (self.tasks.current(), None));
        if op.is_traffic() {
            requests.traffic.insert(id, place);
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

    pub fn finish_request(&self, id: OpId, outcome: Outcome) {
        if let Some((task, slot)) = self.requests.borrow_mut().ops.get_mut(&id) {
            *slot = Some(outcome);
            self.tasks.wake(*task);
        }
    }

    /// Waits for something that the lab is bound to report.
    async fn watch(&self, mut has_come: impl FnMut(&mut Requests) -> bool) -> bool {
        self.wait(self.now() + LONGEST_ANSWER, Urgency::Deadline, || {
            let requests = &mut self.requests.borrow_mut();
            let has_come = has_come(requests);
            requests.watchers.extend((!has_come).then(|| self.tasks.current()));
            has_come
        })
        .await
    }

    fn wake_watchers(&self) {
        self.requests.borrow_mut().watchers.drain(..).for_each(|task| self.tasks.wake(task));
    }

    pub fn settle_traffic(&self, id: OpId, transfers: Vec<Transfer>) {
        let place = self.requests.borrow_mut().traffic.remove(&id);
        if let Some(place) = place {
            self.record(Record::Transfers(place, transfers));
            self.wake_watchers();
        }
    }

    /// Waits for the counts of the transfers that have ended, whose last datagrams may be on their way.
    pub async fn traffic_settled(&self) {
        let mut ended: Vec<_> = {
            let requests = self.requests.borrow();
            requests.traffic.keys().copied().filter(|id| !requests.ops.contains_key(id)).collect()
        };
        let all_came = self.watch(|requests| {
            while ended.pop_if(|id| !requests.traffic.contains_key(id)).is_some() {}
            ended.is_empty()
        });
        if !all_came.await {
            self.requests.borrow_mut().traffic.retain(|id, _| !ended.contains(id));
        }
    }

    /// The sampling intervals and transfers that are still open.
    pub async fn peek(&self) -> Peek {
        let query = Query(self.serial());
        self.requests.borrow_mut().peeks.insert(query, None);
        self.command(Command::Peek(query));
        self.watch(|requests| requests.peeks[&query].is_some()).await;
        self.requests.borrow_mut().peeks.remove(&query).flatten().unwrap_or_default()
    }

    pub fn take_peek(&self, query: Query, samples: Vec<Sample>, transfers: Vec<Transfer>) {
        if let Some(slot) = self.requests.borrow_mut().peeks.get_mut(&query) {
            *slot = Some((samples, transfers));
        }
        self.wake_watchers();
    }

    pub fn begin_step_row(&self, id: StepId) {
        if !self.lab.groups[Kind::AccessPoint.plural()].is_empty() {
            self.requests.borrow_mut().step_rows.insert(id, StepRow::default());
            self.command(Command::ReadAirtime(Query(id.0 * 2)));
        }
    }

    pub fn end_step_row(&self, row: Step) {
        let (id, mut requests) = (row.id, self.requests.borrow_mut());
        match requests.step_rows.get_mut(&id) {
            Some(waiting) if row.end > row.start => {
                waiting.row = Some(row);
                self.command(Command::ReadAirtime(Query(id.0 * 2 + 1)));
            }
            _ => {
                requests.step_rows.remove(&id);
                self.record(Record::Step(row));
            }
        }
    }

    pub fn take_airtime(&self, Query(query): Query, busy: Vec<Option<Nanos>>) {
        let (id, mut requests) = (StepId(query / 2), self.requests.borrow_mut());
        let Some(waiting) = requests.step_rows.get_mut(&id) else { return };
        waiting.busy[query as usize % 2] = Some(busy);
        let [Some(before), Some(after)] = &waiting.busy else { return };
        let busiest = before.iter().zip(after).filter_map(|(before, after)| Some((*after)? - (*before)?)).max();
        if let Some(row) = requests.step_rows.remove(&id).and_then(|waiting| waiting.row) {
            let utilization = busiest.map(|busy| (busy.0 as f64 / (row.end - row.start).0 as f64).clamp(0.0, 1.0));
            self.record(Record::Step(Step { utilization, ..row }));
        }
        drop(requests);
        self.wake_watchers();
    }

    /// Waits for the last answers, and records the steps that are left without.
    pub async fn drain_requests(&self) {
        self.peek().await;
        self.watch(|requests| requests.step_rows.is_empty()).await;
        let left = std::mem::take(&mut self.requests.borrow_mut().step_rows);
        left.into_values().filter_map(|waiting| waiting.row).for_each(|row| self.record(Record::Step(row)));
    }

    /// Who waits for what.
    pub fn describe_waits(&self) -> String {
        if let Some(blocked) = self.describe_blocked(|_| true) {
            return blocked;
        }
        let steps = self.steps.borrow();
        let waits = steps.iter().map(|step| step.progress()).map(|step| {
            format!(
                "`{}` ({}:{}) waits for {}",
                step.label,
                step.file,
                step.line,
                self.lab.some_names(&step.waiting_for)
            )
        });
        waits.reduce(|all, one| format!("{all}; {one}")).unwrap_or_else(|| "the conductor waits".into())
    }
}
