//! What a lab is expected to cost, from earlier nights.

use std::collections::BTreeMap;

use downbeat_core::record::Verdict;

use crate::outcome::JobOutcome;
use crate::{NightOutcome, PlannedLab};

/// Orders labs from the cheapest. Of two that cost the same, the less tried goes first, so that each gets a history.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub struct Cost {
    /// Relative run time / (1 - the share of its runs that could not finish).
    pub expected: f64,
    attempts: usize,
}

pub fn of(lab: &PlannedLab, history: &[NightOutcome]) -> Cost {
    let jobs: Vec<_> = history.iter().flat_map(|night| &night.jobs).filter(|job| job.mode == lab.mode).collect();
    let attempts: Vec<_> =
        jobs.iter().flat_map(|job| &job.attempts).filter(|attempt| attempt.lab == lab.name).collect();
    let unfinished = attempts.iter().filter(|attempt| attempt.failure.is_some()).count();
    let share = unfinished as f64 / attempts.len().max(1) as f64;
    Cost { expected: relative_time(&lab.name, &jobs) / (1.0 - share), attempts: attempts.len() }
}

/// Its time against the mean of all labs, over the tests that have passed both there and elsewhere. 1 if none has.
fn relative_time(lab: &str, jobs: &[&JobOutcome]) -> f64 {
    let mut times = BTreeMap::<_, BTreeMap<&str, Vec<f64>>>::new();
    for job in jobs {
        for test in job.tests.iter().filter(|test| test.verdict == Verdict::Passed && !test.reused && !test.surrounds) {
            let Some(source) = &test.source else { continue };
            let by_lab = times.entry((&job.name, test.title())).or_default();
            by_lab.entry(&source.lab).or_default().push(test.duration_ns.as_secs_f64());
        }
    }
    let mean = |times: &Vec<f64>| times.iter().sum::<f64>() / times.len() as f64;
    let shared = times.values().filter(|by_lab| by_lab.len() > 1 && by_lab.contains_key(lab));
    let (own, usual) = shared.fold((0.0, 0.0), |(own, usual), by_lab| {
        (own + mean(&by_lab[lab]), usual + mean(&by_lab.values().map(mean).collect()))
    });
    if own > 0.0 { own / usual } else { 1.0 }
}
