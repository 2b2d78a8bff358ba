//! The hierarchy of suites, use cases and tests, with the verdict at each level.

use downbeat_core::record::{Cause, Verdict, VerdictCause};
use downbeat_core::{Nanos, words};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::{Names, Sym, Tally};

words! {
    /// What a suite makes of the build.
    pub enum Build {
        Accepted = "accepted",
        Rejected = "rejected",
        /// It was skipped, or the run was stopped before anything failed.
        Undecided = "undecided",
    }
}

words! {
    pub enum Functional {
        Fully = "fully functional",
        Partly = "partly functional",
        Not = "not functional",
        /// It was skipped, or the run was stopped in it before anything failed.
        Undecided = "undecided",
    }
}

/// Tests outside any suite are in one without a name, and likewise for use cases.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Suite {
    pub name: Option<String>,
    pub build: Build,
    pub usecases: Vec<UseCase>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct UseCase {
    pub name: Option<String>,
    pub requirement: Option<String>,
    pub functional: Functional,
    pub tests: Vec<TestResult>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TestResult {
    pub test_id: u32,
    pub name: String,
    pub start_ns: Nanos,
    pub end_ns: Nanos,
    pub verdict: Verdict,
    /// `None` if it passed, and in format 1.
    pub cause: Option<VerdictCause>,
    pub message: Option<String>,
    /// Whether it was stopped before the end of its statements. Format 1 does not say.
    pub cut_short: Option<bool>,
    /// The members that it would have used, had they not been out before it began.
    #[serde(default)]
    pub absent: Vec<String>,
    pub dropped: Vec<Dropped>,
}

impl TestResult {
    /// Whether its time may be less than it takes. In format 1, any failure may have stopped it.
    pub fn stopped_early(&self) -> bool {
        matches!(self.verdict, Verdict::Blocked | Verdict::Interrupted)
            || self.cut_short.unwrap_or(self.verdict == Verdict::Failed)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Dropped {
    pub component: String,
    pub cause: Cause,
}

/// Whether a test with this verdict leaves the exit code at 0.
pub fn acceptable(verdict: Verdict, allow_losses: bool) -> bool {
    verdict <= if allow_losses { Verdict::Degraded } else { Verdict::Passed }
}

/// `stopped_after` is the last test of a run that was stopped.
fn functional(tests: &[TestResult], allow_losses: bool, stopped_after: Option<u32>) -> Functional {
    let any = |wanted: &[Verdict]| tests.iter().any(|test| wanted.contains(&test.verdict));
    let worked = any(&[Verdict::Passed, Verdict::Degraded]);
    let faulty = any(&[Verdict::Blocked, Verdict::Failed]) || (!allow_losses && any(&[Verdict::Degraded]));
    match (faulty, worked) {
        (true, true) => Functional::Partly,
        (true, false) => Functional::Not,
        (false, true) if !is_unfinished(tests, stopped_after) => Functional::Fully,
        (false, _) => Functional::Undecided,
    }
}

fn is_unfinished(tests: &[TestResult], stopped_after: Option<u32>) -> bool {
    tests.iter().any(|test| test.verdict == Verdict::Interrupted || Some(test.test_id) == stopped_after)
}

/// The best that a suite can say, given what befell the run outside its tests.
fn ceiling(tally: &Tally, allow_losses: bool) -> Build {
    match tally.tests.get(&0).map(|outside| outside.verdict) {
        Some(Verdict::Interrupted) => Build::Undecided,
        Some(verdict) if !acceptable(verdict, allow_losses) => Build::Rejected,
        _ if !tally.incidents.bugs.groups.is_empty() => Build::Undecided,
        _ => Build::Accepted,
    }
}

fn build(usecases: &[UseCase], stopped_after: Option<u32>, ceiling: Build) -> Build {
    let ran = usecases.iter().flat_map(|usecase| &usecase.tests).any(|test| test.verdict != Verdict::Skipped);
    let any = |wanted: Functional| usecases.iter().any(|usecase| usecase.functional == wanted);
    let cut_short = usecases.iter().any(|usecase| is_unfinished(&usecase.tests, stopped_after));
    match () {
        _ if any(Functional::Partly) || any(Functional::Not) => Build::Rejected,
        _ if ran && ceiling == Build::Rejected => Build::Rejected,
        _ if any(Functional::Fully) && !cut_short => ceiling,
        _ => Build::Undecided,
    }
}

pub fn suites(tally: &Tally, names: &Names, allow_losses: bool) -> Vec<Suite> {
    let spell = |name: Option<Sym>| name.map(|name| names[name].to_owned());
    let mut dropped: FxHashMap<u32, Vec<Dropped>> = FxHashMap::default();
    for loss in &tally.incidents.losses {
        let component = names[loss.component].into();
        dropped.entry(loss.test_id).or_default().push(Dropped { component, cause: loss.cause });
    }

    let (mut suites, mut suite_places, mut usecase_places) = (Vec::new(), FxHashMap::default(), FxHashMap::default());
    for test in tally.tests.values() {
        let place = *suite_places.entry(test.suite).or_insert_with(|| {
            suites.push(Suite { name: spell(test.suite), build: Build::Undecided, usecases: Vec::new() });
            suites.len() - 1
        });
        let usecases = &mut suites[place].usecases;
        let place = *usecase_places.entry((test.suite, test.usecase, test.requirement)).or_insert_with(|| {
            let (name, requirement) = (spell(test.usecase), spell(test.requirement));
            usecases.push(UseCase { name, requirement, functional: Functional::Undecided, tests: Vec::new() });
            usecases.len() - 1
        });
        usecases[place].tests.push(TestResult {
            test_id: test.test_id,
            name: names[test.test].into(),
            start_ns: test.start_ns,
            end_ns: test.end_ns,
            verdict: test.verdict,
            cause: test.cause,
            message: test.message.clone(),
            cut_short: test.cut_short,
            absent: test.absent.as_ref().and_then(|names| serde_json::from_str(names).ok()).unwrap_or_default(),
            dropped: dropped.remove(&test.test_id).unwrap_or_default(),
        });
    }
    // More tests may have been due in the last one's use case and suite.
    let was_stopped = tally.tests.get(&0).is_some_and(|outside| outside.cut_short == Some(true));
    let stopped_after = tally.tests.keys().next_back().copied().filter(|_| was_stopped);
    for suite in &mut suites {
        suite
            .usecases
            .iter_mut()
            .for_each(|usecase| usecase.functional = functional(&usecase.tests, allow_losses, stopped_after));
        suite.build = build(&suite.usecases, stopped_after, ceiling(tally, allow_losses));
    }
    suites
}
