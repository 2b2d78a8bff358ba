//! What runs could not check, for whatever sums them up.

use std::fmt::{self, Display, Formatter};

use rustc_hash::{FxHashMap, FxHashSet};
use serde::Serialize;

use super::{Finding, Summary, TestResult};
use crate::tally::gist;

/// An `expect` that was not checked, or a load beyond the fit, in `runs` out `of` some.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct NotChecked {
    pub test: Option<String>,
    /// As the first of those runs has it.
    pub message: String,
    pub runs: usize,
    pub of: usize,
}

impl NotChecked {
    /// In the order in which they were met.
    pub fn among<'a>(runs: impl IntoIterator<Item = &'a Summary>) -> Vec<Self> {
        let runs: Vec<_> = runs.into_iter().collect();
        let (mut all, mut places) = (Vec::new(), FxHashMap::default());
        for run in &runs {
            let own = run.not_checked().map(|Finding { test, message, .. }| {
                *places.entry((test, gist(message))).or_insert_with(|| {
                    all.push(Self { test: test.clone(), message: message.clone(), runs: 0, of: runs.len() });
                    all.len() - 1
                })
            });
            let own: FxHashSet<usize> = own.collect();
            own.into_iter().for_each(|place| all[place].runs += 1);
        }
        all
    }
}

impl Display for NotChecked {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let test = self.test.as_ref().map(|test| format!(", in \"{test}\"")).unwrap_or_default();
        write!(f, "Not checked in {} of {}{test}: {}", self.runs, self.of, self.message)
    }
}

impl Summary {
    fn not_checked(&self) -> impl Iterator<Item = &Finding> {
        self.unchecked_expects.iter().chain(&self.beyond_fit)
    }

    /// What was not checked in the tests of this one's name.
    pub fn not_checked_in(&self, test: &TestResult) -> Vec<String> {
        let is_own = |finding: &&Finding| finding.test.as_ref().map_or(test.test_id == 0, |name| *name == test.name);
        self.not_checked().filter(is_own).map(|finding| finding.message.clone()).collect()
    }
}
