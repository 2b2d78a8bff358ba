//! What is kept in memory of a run's rows. Only tests, drops and robustness calls are kept one by one.

mod air;
mod calls;
mod delivery;
mod distribution;
mod incidents;
mod requests;
mod series;
mod steps;
mod trials;

use std::collections::BTreeMap;

use downbeat_core::Nanos;
use downbeat_core::record::Verdict;

pub use air::{AIRTIME_CAUSES, Air, LinkSamples, Utilization};
pub use calls::{Activity, Calls, Split, Timing};
pub use delivery::{Delivered, Delivery};
pub use distribution::{Distribution, Percentiles};
pub(crate) use incidents::gist;
pub use incidents::{DropGroup, Incidents, Loss, Repeats};
pub use requests::{Asked, Backlog, Peer, Queue, Requests};
pub use series::{Clustered, Mean, Merge, Series};
pub use steps::{Holdup, Site, Steps};
pub use trials::{Argument, FailedCall, Symptom, Trial, Trials, Tried};

use crate::rows::{ComponentRow, MetricRow, Row, TestRow};
use crate::{Names, Sym};

/// A score can make up names for `record()` without end.
const MOST_METRICS: usize = 200;

#[derive(Clone, Debug, Default)]
pub struct Tally {
    pub components: BTreeMap<Sym, ComponentRow>,
    /// By `test_id`, which is the order that they started in.
    pub tests: BTreeMap<u32, TestRow>,
    open_tests: BTreeMap<u32, TestRow>,
    pub air: Air,
    pub calls: Calls,
    pub delivery: Delivery,
    pub requests: Requests,
    pub steps: Steps,
    pub incidents: Incidents,
    pub trials: Trials,
    pub metrics: BTreeMap<(Sym, Option<Sym>), Recorded>,
    /// The latest time in any row given to [`Self::add`].
    pub(crate) latest: Nanos,
}

/// The values that `record()` gave under one name and unit.
#[derive(Clone, Copy, Debug)]
pub struct Recorded {
    pub mean: Mean,
    pub min: f64,
    pub max: f64,
}

impl Tally {
    #[inline]
    pub fn add(&mut self, row: &Row, names: &Names) {
        let time = match row {
            Row::Component(row) => {
                self.components.insert(row.component, (**row).clone());
                self.delivery.add_component(row);
                self.calls.set_members(self.components.len());
                Nanos::ZERO
            }
            Row::TestStarted(row) => {
                self.open_tests.insert(row.test_id, row.clone());
                row.start_ns
            }
            Row::Test(row) => {
                self.open_tests.remove(&row.test_id);
                self.tests.insert(row.test_id, row.clone());
                row.end_ns
            }
            Row::Step(row) => {
                self.steps.add(row);
                self.incidents.label_drops(row);
                row.end_ns
            }
            Row::Action(row) => {
                self.calls.add(row, names);
                row.end_ns
            }
            Row::Transfer(row) => {
                self.delivery.add(row);
                row.end_ns
            }
            Row::Network(row) => {
                self.air.add(row);
                row.start_ns + row.interval_ns
            }
            Row::Event(row) => {
                self.incidents.add(row, names);
                row.time_ns
            }
            Row::Call(row) => {
                self.trials.add(row);
                row.end_ns
            }
            Row::Request(row) => {
                self.requests.add(row, &self.components);
                row.end_ns
            }
            Row::Queue(row) => {
                self.requests.add_queue(row);
                row.start_ns + row.interval_ns
            }
            Row::Metric(row) => {
                self.add_metric(row);
                row.time_ns
            }
        };
        self.latest = self.latest.max(time);
    }

    fn add_metric(&mut self, row: &MetricRow) {
        let key = (row.name, row.unit);
        if row.value.is_finite() && (self.metrics.len() < MOST_METRICS || self.metrics.contains_key(&key)) {
            let first = Recorded { mean: Mean::default(), min: row.value, max: row.value };
            let recorded = self.metrics.entry(key).or_insert(first);
            recorded.mean.add(row.value, 1.0);
            (recorded.min, recorded.max) = (recorded.min.min(row.value), recorded.max.max(row.value));
        }
    }

    /// A test that started and never ended was interrupted. Test 0 is always open, so it takes the blame only
    /// for an interruption that fell in no other test.
    pub(crate) fn end_open_tests(&mut self, end: Nanos, interrupted: bool) {
        let mut open = std::mem::take(&mut self.open_tests);
        let blamed = open.len() > 1 || self.tests.values().any(|test| test.verdict == Verdict::Interrupted);
        if blamed || !interrupted {
            open.remove(&0);
        }
        self.tests.extend(open.into_iter().map(|(id, test)| (id, TestRow { end_ns: end, ..test })));
    }
}
