//! Each test's verdicts, on both sides.

use std::cmp::Ordering;
use std::collections::{BTreeMap, HashSet};

use downbeat_core::Nanos;
use downbeat_core::record::{Verdict, VerdictCause};
use downbeat_store::Summary;
use downbeat_store::summary::acceptable;
use serde::Serialize;

use super::{Gate, Judgement, Side};

/// What makes a test of one run the same as one of another.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum TestKey {
    /// Its suite, use case and name, and how many of that path came before it.
    Named(Vec<String>, usize),
    /// The statements outside any test. A bug in Downbeat counts against them.
    Outside,
}

pub struct Played {
    pub id: u32,
    pub verdict: Verdict,
    pub message: Option<String>,
    pub lost_members: bool,
    pub stopped_early: bool,
    /// Outside tests, this leaves out the tests' own time.
    pub took: Nanos,
}

/// The tests that were not skipped, and always [`TestKey::Outside`].
pub type Verdicts = BTreeMap<TestKey, Played>;

#[derive(Serialize)]
pub struct TestChange {
    pub name: String,
    /// How many of the side's runs gave each verdict.
    pub a: BTreeMap<Verdict, usize>,
    pub b: BTreeMap<Verdict, usize>,
    pub judgement: Judgement,
    /// Of the worst verdict in B, or else in A.
    pub message: Option<String>,
    /// Whether it makes `--fail-on` fail.
    pub breaks: bool,
}

impl std::fmt::Display for TestKey {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Named(path, 0) => f.write_str(&path.join(" / ")),
            Self::Named(path, before) => write!(f, "{} #{}", path.join(" / "), before + 1),
            Self::Outside => f.write_str("statements outside tests"),
        }
    }
}

pub fn verdicts(run: &Summary) -> Verdicts {
    let (mut verdicts, mut seen) = (Verdicts::new(), BTreeMap::<Vec<String>, usize>::new());
    let mut outside = Played {
        id: 0,
        verdict: Verdict::Passed,
        message: None,
        lost_members: false,
        stopped_early: false,
        took: run.run.duration_ns,
    };
    for (suite, usecase) in run.suites.iter().flat_map(|suite| suite.usecases.iter().map(move |it| (suite, it))) {
        for test in &usecase.tests {
            let (id, verdict, message) = (test.test_id, test.verdict, test.message.clone());
            let played = Played {
                id,
                verdict,
                message,
                lost_members: test.cause.map_or(!test.dropped.is_empty(), |cause| cause == VerdictCause::LostMember),
                stopped_early: test.stopped_early(),
                took: test.end_ns - test.start_ns,
            };
            if id == 0 {
                outside = Played { took: outside.took, ..played };
                continue;
            }
            outside.took = outside.took - played.took;
            let path: Vec<_> =
                [&suite.name, &usecase.name].into_iter().flatten().chain([&test.name]).cloned().collect();
            let before = *seen.entry(path.clone()).and_modify(|before| *before += 1).or_insert(0);
            verdicts.extend((verdict != Verdict::Skipped).then_some((TestKey::Named(path, before), played)));
        }
    }
    if let Some(bug) = run.bugs.first() {
        (outside.verdict, outside.message) = (Verdict::Failed, Some(format!("a bug in Downbeat: {}", bug.message)));
    } else if run.run.verdict == Verdict::Interrupted && outside.verdict < Verdict::Blocked {
        outside.verdict = Verdict::Interrupted;
    }
    outside.stopped_early |= !run.bugs.is_empty() || run.run.verdict == Verdict::Interrupted;
    verdicts.insert(TestKey::Outside, outside);
    verdicts
}

/// Each test once, in the order that they first ran.
pub fn keys(sides: [&Side; 2]) -> Vec<&TestKey> {
    let mut seen = HashSet::new();
    let all = sides.into_iter().flat_map(|side| &side.runs).flat_map(|run| &run.verdicts);
    let mut first: Vec<_> = all.filter(|(key, _)| seen.insert(*key)).collect();
    first.sort_by_key(|(_, played)| played.id);
    first.into_iter().map(|(key, _)| key).collect()
}

/// The tests that did not simply pass on both sides, the worse first.
pub fn changes(sides: [&Side; 2], gates: &[Gate]) -> Vec<TestChange> {
    let each = keys(sides).into_iter().filter_map(|key| TestChange::new(key, sides, gates));
    let mut changes: Vec<_> = each.collect();
    changes.sort_by_key(|test| test.judgement);
    changes
}

impl TestChange {
    /// Whether it worked in A, and no run of B has it.
    pub fn is_missed(&self) -> bool {
        self.b.is_empty() && self.a.keys().any(|verdict| *verdict <= Verdict::Degraded)
    }

    fn new(key: &TestKey, sides: [&Side; 2], gates: &[Gate]) -> Option<Self> {
        let [a, b] = sides.map(|side| {
            let runs = side.runs.iter().filter_map(|run| Some((run.verdicts.get(key)?, run.summary.run.allow_losses)));
            runs.collect::<Vec<_>>()
        });
        let worst = a.iter().chain(&b).map(|(played, _)| *played).max_by_key(|played| played.verdict)?;
        if worst.verdict == Verdict::Passed && !a.is_empty() && !b.is_empty() {
            return None;
        }
        // Verdicts are taken at their face value, as counts are. An interruption says nothing either way.
        let against_a = |is_bad: &dyn Fn(&Played, bool) -> bool| {
            let [(bad_a, of_a), (bad_b, of_b)] = [&a, &b].map(|side| {
                let ended = side.iter().filter(|(played, _)| played.verdict != Verdict::Interrupted);
                (ended.clone().filter(|(played, allowed)| is_bad(played, *allowed)).count(), ended.count())
            });
            if of_b == 0 { Ordering::Equal } else { (bad_b * of_a.max(1)).cmp(&(bad_a * of_b)) }
        };
        let failing = against_a(&|played, _| played.verdict > Verdict::Degraded);
        let not_passing = against_a(&|played, _| played.verdict > Verdict::Passed);
        let judgement = match (failing, not_passing) {
            (Ordering::Greater, _) | (_, Ordering::Greater) => Judgement::Worse,
            (Ordering::Less, _) | (_, Ordering::Less) => Judgement::Better,
            _ if b.is_empty() => Judgement::OnlyInA,
            _ if a.is_empty() => Judgement::OnlyInB,
            _ => Judgement::Unclear,
        };
        // A limit on drops says how many members may be lost.
        let limits_drops = gates.iter().any(Gate::limits_drops);
        let unacceptable =
            against_a(&|played, allowed| !acceptable(played.verdict, allowed || (limits_drops && played.lost_members)));
        let breaks = !gates.is_empty() && judgement == Judgement::Worse && (failing.is_gt() || unacceptable.is_gt());

        let worst_in_b = b.iter().map(|(played, _)| *played).filter(|played| played.verdict > Verdict::Passed);
        let message = worst_in_b.max_by_key(|played| played.verdict).unwrap_or(worst).message.clone();
        let [a, b] = [a, b].map(|side| {
            let mut counts = BTreeMap::new();
            side.iter().for_each(|(played, _)| *counts.entry(played.verdict).or_default() += 1);
            counts
        });
        Some(Self { name: key.to_string(), a, b, judgement, message, breaks })
    }
}
