//! Which faults to rehearse.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use downbeat_conductor::{Candidate, Config, Fault, FaultKind, StepNote};
use downbeat_store::Summary;

/// One line of a score is rehearsed in at most this many tests and groups.
const MOST_VARIANTS: usize = 8;

pub struct Trial<'a> {
    pub step: &'a StepNote,
    pub group: &'a str,
    pub fault: Fault,
}

/// The trials, and how many steps were left out. A step that runs many times in one test with the same group is
/// rehearsed the first time.
pub fn choose(notes: &[StepNote], every_round: bool) -> (Vec<Trial<'_>>, usize) {
    let mut steps: Vec<_> = notes.iter().collect();
    steps.sort_by_key(|step| step.id);
    let (mut trials, mut repeats, mut variants) = (Vec::new(), 0, HashMap::<_, HashSet<_>>::new());
    for step in steps {
        let before = trials.len();
        for (at, group) in step.groups.iter().enumerate() {
            let (Some(member), seen) = (group.example, variants.entry((step.span, at)).or_default()) else { continue };
            if every_round || (seen.len() < MOST_VARIANTS && seen.insert((&step.test, &group.name))) {
                let trial = |kind| Trial { step, group: &group.name, fault: Fault { step: step.id, member, kind } };
                trials.extend([FaultKind::Crash, FaultKind::Stall, FaultKind::Disconnect].map(trial));
            }
        }
        repeats += usize::from(trials.len() == before && step.groups.iter().any(|group| group.example.is_some()));
    }
    (trials, repeats)
}

impl Trial<'_> {
    pub fn word(&self) -> &'static str {
        match self.fault.kind {
            FaultKind::Crash => "crash",
            FaultKind::Stall => "stall",
            FaultKind::Disconnect => "disconnect",
        }
    }

    /// The lab is reset after a test, so a fault inside one is not followed into later tests.
    pub fn config(&self, calm: &Config, calm_run: &Summary) -> Config {
        let namesakes = calm_run.tests().filter(|test| *test.name == *self.step.test);
        let last = namesakes.map(|test| if test.test_id == 0 { u32::MAX } else { test.test_id }).max();
        let (last, chosen) = (last.unwrap_or(u32::MAX), calm.selection.clone());
        let runs = move |test: &Candidate| test.head.id.0 <= last && chosen.as_ref().is_none_or(|chosen| chosen(test));
        Config { fault: Some(self.fault), selection: Some(Arc::new(runs)), ..calm.clone() }
    }
}
