//! Which tests of which runs have times that can be set side by side.
//!
//! A test that stopped early looks quick, so its times say nothing about the build's speed.

use std::collections::BTreeSet;

use downbeat_core::Nanos;
use downbeat_store::Error;
use rayon::prelude::*;
use serde::Serialize;

use super::profile::Profile;
use super::side::{Side, StoredRun};
use super::verdicts::{TestKey, keys};

#[derive(Serialize)]
pub struct Scope {
    /// How many runs of A and of B give times.
    pub runs: [usize; 2],
    /// The tests whose times are left out, since they were cut short.
    pub cut_short: Vec<String>,
    /// Those left out since some runs did not play them.
    pub unmatched: Vec<String>,
    /// `None` compares whole runs, of two scores that have no test in common.
    #[serde(skip)]
    tests: Option<BTreeSet<TestKey>>,
}

fn is_whole(run: &StoredRun, key: &TestKey) -> bool {
    run.verdicts.get(key).is_some_and(|played| !played.stopped_early)
}

impl Scope {
    pub fn new(sides: [&Side; 2]) -> Self {
        let (all, runs) = (keys(sides), || sides.iter().flat_map(|side| &side.runs));
        let whole_in = |each_side: &dyn Fn(&Side, &TestKey) -> bool| -> BTreeSet<_> {
            all.iter().copied().filter(|key| sides.iter().all(|side| each_side(side, key))).cloned().collect()
        };
        let having = |tests: &BTreeSet<TestKey>| {
            sides.map(|side| side.runs.iter().filter(|run| tests.iter().all(|key| is_whole(run, key))).count())
        };
        // One run that failed among many costs only that run, and not the test in all of them.
        let mut tests = whole_in(&|side, key| side.runs.iter().any(|run| is_whole(run, key)));
        if having(&tests).contains(&0) {
            tests = whole_in(&|side, key| side.runs.iter().all(|run| is_whole(run, key)));
        }
        let is_cut = |key: &TestKey| runs().any(|run| run.verdicts.contains_key(key) && !is_whole(run, key));
        let (cut_short, unmatched): (Vec<_>, Vec<_>) =
            all.iter().filter(|key| !tests.contains(key)).partition(|key| is_cut(key));
        let [cut_short, unmatched] =
            [cut_short, unmatched].map(|keys: Vec<&&TestKey>| keys.iter().map(ToString::to_string).collect::<Vec<_>>());

        let runs = if tests.is_empty() { [0, 0] } else { having(&tests) };
        let are_strangers = sides[0].scores != sides[1].scores && tests.iter().all(|key| *key == TestKey::Outside);
        if are_strangers && sides.iter().all(|side| !side.was_cut_short()) {
            return Self { runs, cut_short, unmatched: Vec::new(), tests: None };
        }
        Self { runs, cut_short, unmatched, tests: Some(tests) }
    }

    /// Whether some test was played on one side only, and no test on both.
    pub fn shares_no_test(&self) -> bool {
        !self.unmatched.is_empty() && self.tests.iter().flatten().all(|key| *key == TestKey::Outside)
    }

    /// One for each run. A run that gives no times still gives its counts.
    pub fn profiles(&self, side: &Side) -> Result<Vec<Profile>, Error> {
        let profile = |run: &StoredRun| {
            let is_kept = |key: &TestKey| self.tests.as_ref().is_none_or(|tests| tests.contains(key));
            let kept: Vec<_> = run.verdicts.iter().filter(|(key, _)| is_kept(key)).map(|(_, played)| played).collect();
            let mut profile = Profile::of_counts(&run.summary);
            if !kept.is_empty() && self.tests.iter().flatten().all(|key| is_whole(run, key)) {
                let took = kept.iter().fold(Nanos::ZERO, |sum, played| sum + played.took);
                let only = (kept.len() < run.verdicts.len()).then(|| kept.iter().map(|played| played.id).collect());
                profile.add_times(&run.dir, took, only.as_ref())?;
            }
            Ok(profile)
        };
        side.runs.par_iter().map(profile).collect()
    }
}
