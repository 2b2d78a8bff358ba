//! What changed between two runs, or two sets of runs.

mod display;
mod gate;
mod interval;
mod page;
mod profile;

use std::collections::BTreeSet;

use downbeat_core::record::{Mode, Verdict};
use downbeat_core::words;
use serde::Serialize;

pub use gate::Gate;
pub use page::page;
pub use profile::{Profile, Topic};

use profile::Figure;

/// The chance that any interval of a comparison misses. Bonferroni's rule shares it between them.
const RISK: f64 = 0.01;

words! {
    pub enum Judgement {
        Worse = "worse",
        /// An action that ended ok in A, and only ever failed in B.
        NeverOk = "never ok in B",
        Better = "better",
        Unclear = "no clear change",
        /// There are too few samples for an interval.
        Unknown = "too few samples",
        OnlyInA = "only in A",
        OnlyInB = "only in B",
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct Comparison {
    pub a: Side,
    pub b: Side,
    /// Whether there are enough runs to show how much whole runs differ.
    pub between_runs: bool,
    pub changes: Vec<Change>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Side {
    pub name: String,
    pub run_ids: Vec<String>,
    pub scores: BTreeSet<String>,
    pub modes: BTreeSet<Mode>,
    pub interrupted: usize,
}

#[derive(Clone, Debug, Serialize)]
pub struct Change {
    pub topic: Topic,
    pub name: String,
    /// The mean over the side's runs.
    pub a: Option<f64>,
    pub b: Option<f64>,
    /// `b / a - 1` for times, and otherwise `b - a`.
    pub change: Option<f64>,
    pub interval: Option<[f64; 2]>,
    pub judgement: Judgement,
    /// The gates that it breaks.
    pub breaks: Vec<String>,
}

impl Topic {
    fn is_relative(self) -> bool {
        matches!(self, Self::Time | Self::Actions)
    }

    /// The sign of a change for the worse.
    fn worse(self) -> f64 {
        if self == Self::Delivery { -1.0 } else { 1.0 }
    }

    /// A smaller change is not called out, however sure. These are guesses at what is worth a reader's time.
    fn negligible(self) -> f64 {
        match self {
            Self::Time | Self::Actions => 0.02,
            Self::Utilization => 0.01,
            Self::Delivery => 0.005,
            Self::Drops | Self::Errors => 0.0,
        }
    }
}

impl Side {
    fn new(name: &str, runs: &[Profile]) -> Self {
        let manifests = || runs.iter().map(|run| &run.manifest);
        Self {
            name: name.into(),
            run_ids: manifests().map(|run| run.run_id.clone()).collect(),
            scores: manifests().map(|run| run.score.clone()).collect(),
            modes: manifests().map(|run| run.mode).collect(),
            interrupted: manifests().filter(|run| run.verdict == Verdict::Interrupted).count(),
        }
    }
}

impl Comparison {
    /// Each side is a name and its runs.
    pub fn new((name_a, a): (&str, &[Profile]), (name_b, b): (&str, &[Profile])) -> Self {
        let keys: BTreeSet<_> = a.iter().chain(b).flat_map(|run| run.figures.keys()).collect();
        let risk = RISK / keys.len() as f64;
        let changes = keys.into_iter().filter_map(|key| {
            let [in_a, in_b] =
                [a, b].map(|side| side.iter().filter_map(|run| run.figures.get(key)?.as_ref()).collect::<Vec<_>>());
            let tried_in_b = b.iter().any(|run| run.figures.contains_key(key));
            Change::new(key, [&in_a, &in_b], tried_in_b, risk)
        });
        let between_runs = a.len() + b.len() >= interval::ENOUGH_RUNS;
        Self { a: Side::new(name_a, a), b: Side::new(name_b, b), between_runs, changes: changes.collect() }
    }

    /// Notes which changes break a gate. A gate that has nothing to judge is an error, since it could never fail.
    pub fn apply(&mut self, gates: &[Gate]) -> Result<(), String> {
        for gate in gates {
            let mut covered = self.changes.iter_mut().filter(|change| gate.covers(change)).peekable();
            if covered.peek().is_none() {
                return Err(format!("--fail-on {}: neither side has such a figure", gate.text));
            }
            covered.filter(|change| gate.is_broken_by(change)).for_each(|change| change.breaks.push(gate.text.clone()));
        }
        Ok(())
    }

    pub fn passes(&self) -> bool {
        self.changes.iter().all(|change| change.breaks.is_empty())
    }
}

impl Change {
    fn new((topic, name): &(Topic, String), sides: [&[&Figure]; 2], tried_in_b: bool, risk: f64) -> Option<Self> {
        let [a, b] = sides.map(|side| (!side.is_empty()).then(|| interval::mean(side)));
        let (change, interval, judgement) = match (a, b) {
            (None, None) => return None,
            (Some(_), None) => (None, None, if tried_in_b { Judgement::NeverOk } else { Judgement::OnlyInA }),
            (None, Some(_)) => (None, None, Judgement::OnlyInB),
            (Some(a), Some(b)) if topic.is_relative() && a.max(b) <= 0.0 => return None,
            (Some(a), Some(b)) => {
                // A nanosecond stands in for no time at all, which has no logarithm.
                let relative = topic.is_relative();
                let difference = if relative { (b.max(1.0) / a.max(1.0)).ln() } else { b - a };
                let shown = |difference: f64| if relative { difference.min(50.0).exp_m1() } else { difference };
                let margin = if relative && a.min(b) <= 0.0 { None } else { interval::margin(sides, relative, risk) };
                let judgement = match margin {
                    _ if shown(difference).abs() <= topic.negligible() => Judgement::Unclear,
                    None => Judgement::Unknown,
                    Some(margin) if difference.abs() <= margin => Judgement::Unclear,
                    Some(_) if difference * topic.worse() > 0.0 => Judgement::Worse,
                    Some(_) => Judgement::Better,
                };
                (Some(shown(difference)), margin.map(|by| [difference - by, difference + by].map(shown)), judgement)
            }
        };
        Some(Self { topic: *topic, name: name.clone(), a, b, change, interval, judgement, breaks: Vec::new() })
    }
}
