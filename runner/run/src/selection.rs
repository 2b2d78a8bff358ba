//! `--only` and `--skip`, and the list of a score's tests.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use downbeat_conductor::{Candidate, Config};
use downbeat_core::record::TestHead;
use downbeat_secret::mask;
use wildmatch::WildMatch;

use crate::{Checked, Conduct, Error};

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

    /// As [`Self::filter`], but the tests that the chosen ones need run too, unless they are skipped by name.
    pub fn filter_with_needs(
        &self,
        checked: &Checked,
        seed: u64,
    ) -> Result<Option<downbeat_conductor::Selection>, Error> {
        if self.only.is_empty() {
            return Ok(self.filter());
        }
        let needed = Self::needed(&list_tests(checked, seed)?, |test| self.admits(test));
        let (chosen, unskipped) = (self.clone(), Self { only: Vec::new(), ..self.clone() });
        Ok(Some(Arc::new(move |Candidate { head, .. }: &Candidate| {
            chosen.admits(head) || (needed.contains(&*head.name) && unskipped.admits(head))
        })))
    }

    /// The names of the tests that the chosen ones need, and of those that they need. `tests` are in their order.
    pub fn needed(tests: &[Candidate], is_chosen: impl Fn(&TestHead) -> bool) -> BTreeSet<String> {
        let mut needed = BTreeSet::new();
        for test in tests.iter().rev() {
            if is_chosen(&test.head) || needed.contains(&*test.head.name) {
                needed.extend(test.needs.iter().cloned());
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

/// Loops and functions make tests, so they are found by a dry run that skips each.
pub fn list_tests(checked: &Checked, seed: u64) -> Result<Vec<Candidate>, Error> {
    let (conduct, found) = (Conduct::default(), Arc::new(Mutex::new(Vec::new())));
    let noting = found.clone();
    let skip_and_note = move |test: &Candidate| {
        noting.lock().expect("only this thread locks it").push(test.clone());
        false
    };
    let config = Config { selection: Some(Arc::new(skip_and_note)), ..conduct.dry_config(checked, seed) };
    crate::dry::in_memory(checked, &conduct, config)?;
    Ok(std::mem::take(&mut found.lock().expect("only this thread locks it")))
}
