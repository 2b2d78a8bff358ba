//! What came of a run, in a few kilobytes: the terminal's summary, `--json` and summary.json.

mod build;
mod display;
mod faults;
mod not_checked;
mod requests;
mod robustness;
mod verdicts;

use std::collections::BTreeMap;

use downbeat_core::record::{Cause, LinkKind, Origin, TransferKind, Verdict};
use downbeat_core::{Coverage, ExitCode, Nanos};
use serde::{Deserialize, Serialize};

pub use not_checked::NotChecked;
pub use requests::{QueueLength, RequestTimes};
pub use robustness::{Fault, Robustness};
pub use verdicts::{Build, Dropped, Functional, Suite, TestResult, UseCase, acceptable};

use crate::Manifest;
use crate::tally::Percentiles;

/// A factor that drops this many members of one step is more likely too small than they are all faulty. A guess.
const MANY_DROPS: usize = 3;

/// Scripts read these keys, so they are only ever added to.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Summary {
    #[serde(flatten)]
    pub run: Manifest,
    pub components: u64,
    pub steps: u64,
    pub suites: Vec<Suite>,
    /// Machines that were down at the start.
    pub unreachable: Vec<Unreachable>,
    /// How many times a member was dropped, planned or not.
    pub dropped: u64,
    /// Those of `dropped` that were not a `crash()`.
    pub lost: u64,
    pub drops: Vec<Drops>,
    pub failed_expects: Vec<Finding>,
    pub unchecked_expects: Vec<Finding>,
    /// Calls at a much higher load than their fit saw, on whose time an `expect` or a deadline rested.
    #[serde(default)]
    pub beyond_fit: Vec<Finding>,
    /// Summaries that the score read, of which fewer than half the samples were measured.
    #[serde(default)]
    pub sparse_summaries: Vec<Finding>,
    #[serde(default)]
    pub failed_undos: Vec<Finding>,
    pub overruns: Vec<Finding>,
    /// The tries of `retry` that failed and were followed by another.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub retries: Vec<Finding>,
    /// How closely the model of a mixed run kept to the wall clock.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lag: Option<String>,
    pub bugs: Vec<Finding>,
    pub robustness: Vec<Robustness>,
    pub slowest_steps: Vec<SlowStep>,
    /// All access points together.
    pub utilization: Option<Percentiles>,
    pub links: Vec<LinkLoad>,
    pub actions: Vec<ActionTimes>,
    pub delivery: Vec<Delivered>,
    #[serde(default)]
    pub requests: Vec<RequestTimes>,
    #[serde(default)]
    pub queues: Vec<QueueLength>,
    /// How long each member took over its actions, where the median member is 1.
    pub pace: BTreeMap<String, f64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Unreachable {
    pub component: String,
    pub why: String,
}

/// The members that one step dropped for the same reason. The time, step and message are the first one's.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Drops {
    pub time_ns: Nanos,
    pub test_id: Option<u32>,
    pub test: Option<String>,
    pub step: Option<u64>,
    /// `file:line`.
    pub place: Option<String>,
    pub label: Option<String>,
    pub cause: Cause,
    pub message: String,
    pub messages_differ: bool,
    pub members: Vec<String>,
}

/// The first of `count` events that were alike.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    pub time_ns: Nanos,
    pub test: Option<String>,
    pub component: String,
    pub message: String,
    pub count: u64,
}

/// A step of the score, and the longest of the `count` times that it ran.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SlowStep {
    /// `file:line`.
    pub place: String,
    pub label: String,
    pub count: u64,
    pub step: u64,
    pub members: u32,
    pub longest_ns: Nanos,
    pub median_ns: Option<Nanos>,
    pub held_up_by: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LinkLoad {
    pub link: String,
    pub kind: LinkKind,
    pub origin: Origin,
    /// For how long its utilization is known.
    pub sampled_ns: Nanos,
    /// The samples that have a utilization.
    #[serde(default)]
    pub samples: Coverage,
    pub mean: Option<f64>,
    pub max: Option<f64>,
    pub utilization: Option<Percentiles>,
    /// The mean share of the time that went on each cause.
    pub airtime: BTreeMap<String, f64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ActionTimes {
    pub name: String,
    pub operation: bool,
    pub origin: Origin,
    pub calls: u64,
    pub errors: u64,
    pub timeouts: u64,
    pub cancelled: u64,
    /// Calls whose time was assumed, leaving out operations within an action.
    pub assumed: u64,
    /// Of the calls that ended `ok`.
    pub duration_ns: Option<Percentiles>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Delivered {
    pub kind: TransferKind,
    pub origin: Origin,
    pub transfers: u64,
    pub failed: u64,
    pub bytes_asked: Option<u64>,
    pub bytes_sent: Option<u64>,
    pub bytes_received: Option<u64>,
    /// Of the bytes that were asked for.
    pub share: Option<f64>,
    /// The transfers whose share is known.
    #[serde(default)]
    pub counted: Coverage,
}

impl Summary {
    pub fn exit_code(&self) -> ExitCode {
        self.run.exit_code
    }

    pub fn tests(&self) -> impl Iterator<Item = &TestResult> {
        self.suites.iter().flat_map(|suite| &suite.usecases).flat_map(|usecase| &usecase.tests)
    }

    /// Why each member that a test lost was dropped.
    pub fn details_of(&self, test: &TestResult) -> Vec<String> {
        self.drops.iter().filter(|drops| drops.test_id == Some(test.test_id)).map(Drops::to_string).collect()
    }

    /// Whether it may have taken less time than its tests take.
    pub fn stopped_early(&self) -> bool {
        self.run.verdict == Verdict::Interrupted || !self.bugs.is_empty() || self.tests().any(TestResult::stopped_early)
    }

    /// Whether it might have failed, had its fit seen such a load.
    pub fn is_unchecked(&self) -> bool {
        !self.beyond_fit.is_empty() && matches!(self.run.verdict, Verdict::Passed | Verdict::Degraded)
    }

    /// Such as `2 passed, 1 failed`.
    pub fn verdict_counts(&self) -> String {
        let count = |verdict: Verdict| self.tests().filter(|test| test.verdict == verdict).count();
        let counts = Verdict::ALL.iter().map(|&verdict| (count(verdict), verdict)).filter(|(count, _)| *count > 0);
        let counts: Vec<_> = counts.map(|(count, verdict)| format!("{count} {verdict}")).collect();
        if counts.is_empty() { "none".into() } else { counts.join(", ") }
    }

    /// What to try, if a factor dropped many members.
    pub fn factor_advice(&self) -> Option<String> {
        let by_factor = self.drops.iter().filter(|drops| drops.cause == Cause::Factor);
        let most = by_factor.map(|drops| drops.members.len()).max().filter(|&most| most >= MANY_DROPS)?;
        Some(format!(
            "A deadline factor dropped {most} members of one step. On a shared channel healthy laptops finish one \
             after another: `downbeat rehearse` finds the smallest factor that keeps them all."
        ))
    }
}
