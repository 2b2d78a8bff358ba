//! What changed between two runs, or two sets of runs.
//!
//! `verdicts` come first, then the `settings` that differ. `scope` chooses the tests and runs whose times can be set
//! side by side, a `profile` has their figures, and a `change` judges one figure by its `interval`. A `gate` is a limit.

mod change;
mod display;
mod gate;
mod interval;
mod page;
mod profile;
mod scope;
mod settings;
mod side;
mod verdicts;

use std::collections::BTreeSet;

use downbeat_core::{ExitCode, words};
use serde::Serialize;

pub use gate::Gate;
pub use page::page;
pub use side::Side;

use change::Change;
use gate::{Ruling, Standing};
use profile::Profile;
use scope::Scope;
use settings::Setting;
use verdicts::TestChange;

/// The chance that any interval of a family misses. Bonferroni's rule shares it between them.
const RISK: f64 = 0.01;

words! {
    pub enum Judgement {
        Worse = "worse",
        /// An action that ended ok in A, and only ever failed in B.
        NeverOk = "never ok in B",
        /// Its time is that of the calls that were left.
        FailsMore = "more calls fail",
        Better = "better",
        /// A time that was assumed is not set against one that was measured.
        Assumed = "assumed, not measured",
        Unclear = "no clear change",
        /// There are too few samples for an interval.
        Unknown = "too few samples",
        OnlyInA = "only in A",
        OnlyInB = "only in B",
    }
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// Such a limit could never fail.
    #[error("--fail-on {0}: neither side has such a figure")]
    NothingToJudge(String),
    #[error(transparent)]
    Store(#[from] downbeat_store::Error),
}

#[derive(Serialize)]
pub struct Comparison {
    a: Side,
    b: Side,
    /// Those that did not simply pass on both sides.
    tests: Vec<TestChange>,
    /// Those that differ.
    settings: Vec<Setting>,
    compared: Scope,
    /// Whether there are enough runs to show how much whole runs differ.
    between_runs: bool,
    changes: Vec<Change>,
    limits: Vec<Ruling>,
    /// Of the verdicts and all the limits together. `None` if there is no limit.
    result: Option<Standing>,
    exit_code: ExitCode,
    #[serde(skip)]
    profiles: [Vec<Profile>; 2],
}

impl Comparison {
    pub fn new(a: Side, b: Side, gates: &[Gate]) -> Result<Self, Error> {
        let tests = verdicts::changes([&a, &b], gates);
        let settings = settings::differing([&a, &b])?;
        let compared = Scope::new([&a, &b]);
        let (in_a, in_b) = rayon::join(|| compared.profiles(&a), || compared.profiles(&b));
        let profiles = [in_a?, in_b?];

        let keys: BTreeSet<_> = profiles.iter().flatten().flat_map(|run| run.figures.keys()).collect();
        let family = |gate: &Gate| keys.iter().filter(|key| gate.covers(key)).count();
        let changes = keys.iter().filter_map(|key| {
            let sharing = gates.iter().filter(|gate| gate.covers(key)).map(family).min().unwrap_or(keys.len());
            Change::new(key, &profiles, RISK / sharing as f64, b.was_cut_short())
        });
        let mut changes: Vec<_> = changes.collect();
        let limits = gates.iter().map(|gate| gate.rule(&mut changes, &tests, &compared, [&a, &b]));
        let limits = limits.collect::<Result<Vec<_>, _>>()?;

        let by_verdicts = tests.iter().any(|test| test.breaks).then_some(Standing::Broken);
        let result = limits.iter().map(|ruling| ruling.result).chain(by_verdicts).max();
        let exit_code = match result {
            None | Some(Standing::Holds) => ExitCode::Success,
            Some(Standing::Inconclusive) => ExitCode::Inconclusive,
            Some(Standing::Broken) => ExitCode::Failed,
        };
        let between_runs = compared.runs.iter().sum::<usize>() >= interval::ENOUGH_RUNS;
        Ok(Self { a, b, tests, settings, compared, between_runs, changes, limits, result, exit_code, profiles })
    }

    pub fn exit_code(&self) -> ExitCode {
        self.exit_code
    }
}
