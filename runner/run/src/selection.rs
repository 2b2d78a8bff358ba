//! `--only` and `--skip`, and the list of a score's tests.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use downbeat_conductor::{Candidate, Config};
use downbeat_core::record::TestHead;
use downbeat_secret::mask;
use wildmatch::WildMatch;

use crate::{Carrier, Checked, Conduct, Error, Sharing};

/// Names of tests, use cases or suites, in which * matches anything.
#[derive(Clone, Default)]
pub struct Selection {
    pub only: Vec<String>,
    pub skip: Vec<String>,
}

fn names(test: &TestHead) -> impl Iterator<Item = &str> {
    [&test.suite, &test.usecase].into_iter().flatten().chain([&test.name]).map(|name| &**name)
}

/// `suite/usecase/test`.
pub fn path(test: &TestHead) -> String {
    names(test).collect::<Vec<_>>().join("/")
}

fn matches(pattern: &str, test: &TestHead) -> bool {
    // A secret in a test's name has been masked, so one in the pattern must be.
    let (masked, pattern) = (mask(pattern), WildMatch::new_case_insensitive(pattern));
    let fits = |name: &str| pattern.matches(name) || name == masked;
    names(test).any(fits) || fits(&path(test))
}

impl Selection {
    pub fn admits(&self, test: &TestHead) -> bool {
        let any = |patterns: &[String]| patterns.iter().any(|pattern| matches(pattern, test));
        (self.only.is_empty() || any(&self.only)) && !any(&self.skip)
    }

    pub fn filter(&self) -> Option<downbeat_conductor::Selection> {
        let selection = self.clone();
        (!self.arguments().is_empty()).then(|| Arc::new(move |test: &Candidate| selection.admits(&test.head)) as _)
    }

    /// As [`Self::filter`], but the tests that the chosen ones need run too, unless they are skipped by name. This
    /// is for a replay, whose command gives its test's whole path: that stands for itself, whatever else it would match.
    pub fn filter_with_needs(
        &self,
        checked: &Checked,
        seed: u64,
    ) -> Result<Option<downbeat_conductor::Selection>, Error> {
        if self.only.is_empty() {
            return Ok(self.filter());
        }
        let (tests, unskipped) = (list_tests(checked, seed)?, Self { only: Vec::new(), ..self.clone() });
        let (paths, patterns): (Vec<_>, Vec<_>) =
            self.only.iter().cloned().partition(|name| tests.iter().any(|test| path(&test.head) == *name));
        let is_named =
            move |test: &TestHead| paths.contains(&path(test)) || patterns.iter().any(|pattern| matches(pattern, test));
        let needed =
            Self::needed(&tests, &Sharing::new(&checked.program), |test| is_named(test) && unskipped.admits(test));
        Ok(Some(Arc::new(move |Candidate { head, .. }: &Candidate| {
            (is_named(head) || needed.contains(&*head.name)) && unskipped.admits(head)
        })))
    }

    /// The names of the tests that the chosen ones need, and of those that they need. A test also needs those that
    /// assign a variable that it reads. `tests` are in their order.
    pub fn needed(tests: &[Candidate], sharing: &Sharing, is_chosen: impl Fn(&TestHead) -> bool) -> BTreeSet<String> {
        let (mut needed, mut read) = (BTreeSet::new(), BTreeSet::from([Carrier::Outside]));
        for test in tests.iter().rev() {
            let usage = sharing.of(test);
            if !usage.writes.is_disjoint(&read) {
                needed.insert(test.head.name.to_string());
            }
            if is_chosen(&test.head) || needed.contains(&*test.head.name) {
                needed.extend(test.needs.iter().cloned());
                read.extend(&usage.reads);
            }
        }
        needed
    }

    pub fn arguments(&self) -> Vec<String> {
        let only = self.only.iter().map(|name| format!("--only={}", mask(name)));
        only.chain(self.skip.iter().map(|name| format!("--skip={}", mask(name)))).collect()
    }

    /// Refuses a name that matches nothing, since a run that skips every test would pass.
    pub fn check(&self, checked: &Checked, seed: u64) -> Result<(), Error> {
        if self.arguments().is_empty() {
            return Ok(());
        }
        let tests: Vec<_> = list_tests(checked, seed)?.into_iter().map(|test| test.head).collect();
        match self.only.iter().chain(&self.skip).find(|pattern| !tests.iter().any(|test| matches(pattern, test))) {
            Some(pattern) => {
                let hint = downbeat_diagnostic::suggestion(pattern, tests.iter().flat_map(names));
                let hint = hint.unwrap_or_else(|| "the score has no `test` blocks".into());
                Err(Error::NoSuchTest { pattern: pattern.clone(), hint })
            }
            None => Ok(()),
        }
    }
}

/// Loops and functions make tests, so they are found by a dry run. It skips each, but for those whose variables
/// the statements outside tests read, and what they need.
pub fn list_tests(checked: &Checked, seed: u64) -> Result<Vec<Candidate>, Error> {
    let tests = meet_tests(checked, seed, BTreeSet::new())?;
    let needed = Selection::needed(&tests, &Sharing::new(&checked.program), |_| false);
    if needed.is_empty() { Ok(tests) } else { meet_tests(checked, seed, needed) }
}

fn meet_tests(checked: &Checked, seed: u64, played: BTreeSet<String>) -> Result<Vec<Candidate>, Error> {
    let (conduct, found) = (Conduct::default(), Arc::new(Mutex::new(Vec::new())));
    let noting = found.clone();
    let note = move |test: &Candidate| {
        noting.lock().expect("only this thread locks it").push(test.clone());
        played.contains(&*test.head.name)
    };
    let config = Config { selection: Some(Arc::new(note)), ..conduct.dry_config(checked, seed) };
    crate::dry::in_memory(checked, &conduct, config)?;
    Ok(std::mem::take(&mut found.lock().expect("only this thread locks it")))
}
