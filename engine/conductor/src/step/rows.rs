//! A step's row waits for the airtime counters at its start and its end.

use std::cell::RefCell;
use std::collections::BTreeMap;

use downbeat_core::record::{Record, Step, StepId};
use downbeat_core::{Kind, Nanos};
use downbeat_operations::{Command, Query};

use crate::run::Run;

#[derive(Default)]
pub struct StepRows(RefCell<BTreeMap<StepId, Unfinished>>);

#[derive(Default)]
struct Unfinished {
    row: Option<Step>,
    busy: [Option<Vec<Option<Nanos>>>; 2],
}

impl StepRows {
    /// Gives the question to ask.
    fn begin(&self, id: StepId) -> Query {
        self.0.borrow_mut().insert(id, Unfinished::default());
        Query(id.0 * 2)
    }

    /// Gives the question to ask, if the row has anything to wait for.
    fn end(&self, row: &Step) -> Option<Query> {
        let mut rows = self.0.borrow_mut();
        let waiting = rows.remove(&row.id).filter(|_| row.end > row.start)?;
        rows.insert(row.id, Unfinished { row: Some(row.clone()), ..waiting });
        Some(Query(row.id.0 * 2 + 1))
    }

    /// Gives the row that this answer completes.
    fn answer(&self, Query(query): Query, busy: Vec<Option<Nanos>>) -> Option<Step> {
        let (id, mut rows) = (StepId(query / 2), self.0.borrow_mut());
        let waiting = rows.get_mut(&id)?;
        waiting.busy[query as usize % 2] = Some(busy);
        let [Some(before), Some(after)] = &waiting.busy else { return None };
        let busiest = before.iter().zip(after).filter_map(|(before, after)| Some((*after)? - (*before)?)).max();
        let row = rows.remove(&id)?.row?;
        let utilization = busiest.map(|busy| (busy.0 as f64 / (row.end - row.start).0 as f64).clamp(0.0, 1.0));
        Some(Step { utilization, ..row })
    }
}

impl Run<'_> {
    pub(super) fn begin_step_row(&self, id: StepId) {
        if !self.lab.groups[Kind::AccessPoint.plural()].is_empty() {
            self.command(Command::ReadAirtime(self.steps.rows.begin(id)));
        }
    }

    pub(super) fn end_step_row(&self, row: Step) {
        match self.steps.rows.end(&row) {
            Some(query) => self.command(Command::ReadAirtime(query)),
            None => self.record(Record::Step(row)),
        }
    }

    pub fn take_airtime(&self, query: Query, busy: Vec<Option<Nanos>>) {
        if let Some(row) = self.steps.rows.answer(query, busy) {
            self.record(Record::Step(row));
            self.requests.wake_watchers(&self.tasks);
        }
    }

    /// Waits for the last answers, and records the steps that are left without.
    pub async fn finish_step_rows(&self) {
        let rows = &self.steps.rows.0;
        self.watch(|| rows.borrow().is_empty()).await;
        rows.take().into_values().filter_map(|waiting| waiting.row).for_each(|row| self.record(Record::Step(row)));
    }
}
