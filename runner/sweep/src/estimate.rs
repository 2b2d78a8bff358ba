//! The booking estimate: how long to book, and what may fail.

use std::fmt::{Display, Formatter, Result};

use downbeat_core::Nanos;
use downbeat_core::record::Verdict;
use downbeat_report::many::{Chance, Group};
use downbeat_store::Summary;
use downbeat_store::summary::NotChecked;
use downbeat_store::text::{counted, cut, duration, one_line, percent};
use serde::Serialize;

use crate::Point;

/// In a terminal. The report and `--json` have them all.
const MOST_SHOWN: usize = 100;
const MOST_TESTS_SHOWN: usize = 20;

/// What the seeds of one combination of values predict.
#[derive(Serialize)]
pub struct Estimate {
    pub values: Point,
    pub runs: usize,
    /// Those that were not cut short. Only they give the times.
    pub whole_runs: usize,
    pub median_ns: Option<Nanos>,
    pub p95_ns: Option<Nanos>,
    /// That the exit code is not 0.
    pub failure: Odds,
    pub tests: Vec<TestOdds>,
    /// What could not fail, and so has no part in those chances.
    pub not_checked: Vec<NotChecked>,
    /// The run with the lowest seed among those whose exit code is not 0.
    pub first_failure: Option<Replay>,
}

#[derive(Serialize)]
pub struct Odds {
    pub times: u64,
    pub of: u64,
    pub chance: f64,
    /// At 95%.
    pub interval: (f64, f64),
}

#[derive(Serialize)]
pub struct TestOdds {
    pub test: String,
    pub failed: Odds,
    pub degraded: Odds,
}

#[derive(Serialize)]
pub struct Replay {
    pub seed: u64,
    pub why: String,
    pub command: String,
}

impl From<Chance> for Odds {
    fn from(chance: Chance) -> Self {
        let Chance { times, of } = chance;
        Self { times, of, chance: chance.share().unwrap_or_default(), interval: chance.interval() }
    }
}

impl Estimate {
    /// `replay` gives the command that runs one seed again.
    pub fn new(values: &Point, runs: &[Summary], replay: impl Fn(u64) -> String) -> Self {
        let group = Group { values: Vec::new(), runs: runs.iter().collect() };
        let (median_ns, p95_ns) = group.lab_time().unzip();
        let tests = group.test_failures().into_iter().map(|(test, failed, degraded)| TestOdds {
            test: test.into(),
            failed: failed.into(),
            degraded: degraded.into(),
        });
        let first_failure = group.first_failure().map(|run| {
            let worst = run.tests().filter(|test| test.verdict > Verdict::Passed).max_by_key(|test| test.verdict);
            let why = worst.and_then(|test| test.message.as_ref()).or(run.bugs.first().map(|bug| &bug.message));
            Replay { seed: run.run.seed, why: why.cloned().unwrap_or_default(), command: replay(run.run.seed) }
        });
        let (values, failure) = (values.clone(), group.failure().into());
        Self {
            values,
            not_checked: NotChecked::among(runs),
            runs: runs.len(),
            whole_runs: group.whole().len(),
            median_ns,
            p95_ns,
            failure,
            tests: tests.collect(),
            first_failure,
        }
    }
}

impl Display for Odds {
    fn fmt(&self, f: &mut Formatter) -> Result {
        let (low, high) = (self.interval.0 * 100.0, self.interval.1 * 100.0);
        write!(f, "{} ({} of {}; 95% interval {low:.0} to {high:.0}%)", percent(self.chance), self.times, self.of)
    }
}

impl Display for Estimate {
    fn fmt(&self, f: &mut Formatter) -> Result {
        let runs = counted(self.runs as u64, "seed");
        if self.values.0.is_empty() {
            writeln!(f, "Over {runs}")?
        } else {
            writeln!(f, "{}, over {runs}", self.values)?
        }
        match self.median_ns.zip(self.p95_ns) {
            Some((median, p95)) => {
                write!(f, "  Lab time: median {}, 95th percentile {}", duration(median), duration(p95))?;
                if self.whole_runs < self.runs {
                    write!(f, ", from the {} not cut short", counted(self.whole_runs as u64, "run"))?;
                }
            }
            None => write!(f, "  Lab time: unknown, since every run was cut short")?,
        }
        let scope = if self.not_checked.is_empty() { "" } else { ", in what was checked" };
        writeln!(f, "\n  Chance of failure: {}{scope}", self.failure)?;
        for what in self.not_checked.iter().take(MOST_TESTS_SHOWN) {
            writeln!(f, "  {}", one_line(&what.to_string()))?;
        }
        if let Some(more @ 1..) = self.not_checked.len().checked_sub(MOST_TESTS_SHOWN) {
            writeln!(f, "  and {more} more not checked")?;
        }
        let mut tests: Vec<_> = self.tests.iter().collect();
        tests.sort_by_key(|test| std::cmp::Reverse((test.failed.times, test.degraded.times)));
        for TestOdds { test, failed, degraded } in tests.iter().take(MOST_TESTS_SHOWN) {
            let degraded =
                (degraded.times > 0).then(|| format!(", and is degraded in {} of {}", degraded.times, degraded.of));
            writeln!(f, "  \"{}\" fails in {failed}{}", one_line(test), degraded.unwrap_or_default())?;
        }
        if let Some(more @ 1..) = tests.len().checked_sub(MOST_TESTS_SHOWN) {
            writeln!(f, "  and {}, none more likely to fail", counted(more as u64, "other test"))?;
        }
        let Some(Replay { seed, why, command }) = &self.first_failure else { return Ok(()) };
        writeln!(f, "  Seed {seed} did not pass: {}\n  Replay it: {command}", one_line(&cut(why, 300)))
    }
}

pub struct Estimates<'a>(pub &'a [Estimate]);

impl Display for Estimates<'_> {
    fn fmt(&self, f: &mut Formatter) -> Result {
        self.0.iter().take(MOST_SHOWN).try_for_each(|estimate| writeln!(f, "{estimate}"))?;
        match self.0.len().saturating_sub(MOST_SHOWN) {
            0 => Ok(()),
            more => writeln!(f, "--json gives {}.\n", counted(more as u64, "more combination")),
        }
    }
}
