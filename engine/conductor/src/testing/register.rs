//! The run's tests: which is under way, and what came of the earlier ones.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;

use downbeat_core::record::{Record, TestHead, Verdict};
use downbeat_core::{Name, Nanos, TestId};

use super::TestState;

/// The summary, the report and junit.xml each hold them all.
pub const MOST_TESTS: u32 = 100_000;

pub struct Tests {
    /// The statements outside any other test.
    pub file: Rc<TestState>,
    inner: RefCell<Option<Rc<TestState>>>,
    begun: Cell<u32>,
    /// The worst verdict so far of the tests of each name.
    verdicts: RefCell<HashMap<Name, Verdict>>,
    /// The test that each folder of collected files belongs to, by its name in lower case.
    folders: RefCell<HashMap<String, TestId>>,
    /// Whether any step or call belongs to the file's test.
    file_has_rows: Cell<bool>,
    made_call: Cell<bool>,
    made_robustness_call: Cell<bool>,
    pub was_interrupted: Cell<bool>,
    pub are_over: Cell<bool>,
}

impl Tests {
    pub fn new(file: &str) -> Self {
        let (id, name, start) = (TestId(0), file.into(), Nanos::ZERO);
        Self {
            file: Rc::new(TestState::new(TestHead { id, suite: None, usecase: None, requirement: None, name, start })),
            inner: RefCell::default(),
            begun: Cell::default(),
            verdicts: RefCell::default(),
            folders: RefCell::default(),
            file_has_rows: Cell::default(),
            made_call: Cell::default(),
            made_robustness_call: Cell::default(),
            was_interrupted: Cell::default(),
            are_over: Cell::default(),
        }
    }

    /// The test under way, other than the file's.
    pub fn inner(&self) -> Option<Rc<TestState>> {
        self.inner.borrow().clone()
    }

    pub fn current(&self) -> Rc<TestState> {
        self.inner().unwrap_or_else(|| self.file.clone())
    }

    /// The file's, for one that is over.
    pub fn by_id(&self, id: TestId) -> Rc<TestState> {
        self.inner().filter(|inner| inner.head.id == id).unwrap_or_else(|| self.file.clone())
    }

    /// `None` once there have been [`MOST_TESTS`].
    pub(super) fn next_id(&self) -> Option<TestId> {
        (self.begun.get() < MOST_TESTS).then(|| {
            self.begun.update(|count| count + 1);
            TestId(self.begun.get())
        })
    }

    pub(super) fn set_inner(&self, test: Option<Rc<TestState>>) {
        self.inner.replace(test);
    }

    pub(super) fn note_verdict(&self, name: &Name, verdict: Verdict) {
        let mut verdicts = self.verdicts.borrow_mut();
        verdicts.entry(name.clone()).and_modify(|worst| *worst = verdict.max(*worst)).or_insert(verdict);
    }

    pub(super) fn worst_verdict(&self, name: &str) -> Option<Verdict> {
        self.verdicts.borrow().get(name).copied()
    }

    pub fn observe(&self, record: &Record) {
        let test = match record {
            Record::Step(step) => step.test,
            Record::Action(action) => {
                self.made_call.set(true);
                action.place.test
            }
            Record::Call(_) => return self.made_robustness_call.set(true),
            _ => return,
        };
        self.file_has_rows.update(|has| has || test == TestId(0));
    }

    /// Why the run has shown nothing, if it has not. `only_call` is the action that `--call` names.
    pub(super) fn emptiness(&self, only_call: Option<&str>) -> Option<String> {
        let worst = self.verdicts.borrow().values().copied().max();
        match only_call.filter(|_| !self.made_robustness_call.get()) {
            Some(action) => Some(format!("--call names `{action}`, but no `combine` of it was run")),
            None if worst == Some(Verdict::Skipped) => Some("every test was skipped".into()),
            None if !self.made_call.get() && worst <= Some(Verdict::Degraded) => {
                Some("the score did nothing: it called no action or operation".into())
            }
            None => None,
        }
    }

    /// Whether the file's test is worth a row even if it passed.
    pub(super) fn file_counts(&self) -> bool {
        self.file_has_rows.get() || self.begun.get() == 0
    }

    /// For what a test collects. One whose name has been used, or is no folder's, gets its number too.
    pub fn folder_of(&self, test: &TestHead) -> String {
        let safe =
            test.name.chars().take(60).map(|c| if c.is_control() || "/\\:*?\"<>|".contains(c) { '_' } else { c });
        let name = safe.collect::<String>().trim_matches(['.', ' ']).to_owned();
        let is_own =
            !name.is_empty() && *self.folders.borrow_mut().entry(name.to_lowercase()).or_insert(test.id) == test.id;
        if is_own { name } else { format!("{name}#{}", test.id.0) }
    }
}
