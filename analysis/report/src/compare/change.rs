//! One figure, on both sides.

use std::collections::BTreeSet;

use downbeat_core::record::Ending;
use serde::Serialize;

use super::Judgement;
use super::interval::{self, Evidence};
use super::profile::{Key, Profile, Topic};

/// The share of an action's calls that end ok may fall by this much and leave its time worth judging. A guess.
const NEGLIGIBLE_FAILURES: f64 = 0.01;

#[derive(Serialize)]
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
    #[serde(skip)]
    pub key: Key,
    #[serde(skip)]
    pub evidence: Option<Evidence>,
    #[serde(skip)]
    pub fails_more: bool,
}

impl Topic {
    pub fn is_relative(self) -> bool {
        matches!(self, Self::Time | Self::Actions)
    }

    pub fn is_count(self) -> bool {
        matches!(self, Self::Drops | Self::Errors)
    }

    /// The sign of a change for the worse.
    pub fn worse(self) -> f64 {
        if self == Self::Delivery { -1.0 } else { 1.0 }
    }

    /// A smaller change is not called out, however sure. These are guesses at what is worth a reader's time.
    pub fn negligible(self) -> f64 {
        match self {
            Self::Time | Self::Actions => 0.02,
            Self::Utilization => 0.01,
            Self::Delivery => 0.005,
            Self::Drops | Self::Errors => 0.0,
        }
    }
}

impl Change {
    /// Its interval misses with chance `risk`.
    pub fn new(key: &Key, sides: &[Vec<Profile>; 2], risk: f64, b_was_cut_short: bool) -> Option<Self> {
        let topic = key.topic;
        let [in_a, in_b] = sides
            .each_ref()
            .map(|side| side.iter().filter_map(|run| run.figures.get(key)?.as_ref()).collect::<Vec<_>>());
        let (figures, tried_in_b) = ([&*in_a, &*in_b], sides[1].iter().any(|run| run.figures.contains_key(key)));
        let [a, b] = figures.map(|side| (!side.is_empty()).then(|| interval::mean(side)));
        let mut evidence = None;
        let (change, interval, judgement) = match (a, b) {
            (None, None) => return None,
            (Some(_), None) => (None, None, if tried_in_b { Judgement::NeverOk } else { Judgement::OnlyInA }),
            (None, Some(_)) => (None, None, Judgement::OnlyInB),
            _ if sets_assumed_against_measured(key, sides) => (None, None, Judgement::Assumed),
            (Some(a), Some(b)) if topic.is_relative() && a.max(b) <= 0.0 => return None,
            (Some(a), Some(b)) => {
                // A nanosecond stands in for no time at all, which has no logarithm.
                let relative = topic.is_relative();
                let difference = if relative { (b.max(1.0) / a.max(1.0)).ln() } else { b - a };
                let shown = |difference: f64| if relative { difference.min(50.0).exp_m1() } else { difference };
                evidence = (!relative || a.min(b) > 0.0).then(|| Evidence::new(figures, relative, risk));
                let margin = evidence.as_ref().and_then(Evidence::margin);
                let is_worse = difference * topic.worse() > 0.0;
                let judgement = match margin {
                    _ if shown(difference).abs() <= topic.negligible() => Judgement::Unclear,
                    // A run that stops early has had less chance to go wrong.
                    _ if topic.is_count() && b_was_cut_short && !is_worse => Judgement::Unclear,
                    None => Judgement::Unknown,
                    Some(margin) if difference.abs() <= margin => Judgement::Unclear,
                    Some(_) if is_worse => Judgement::Worse,
                    Some(_) => Judgement::Better,
                };
                (Some(shown(difference)), margin.map(|by| [difference - by, difference + by].map(shown)), judgement)
            }
        };
        let fails_more = change.is_some() && fails_more(key, sides);
        let judgement = if fails_more { judgement.min(Judgement::FailsMore) } else { judgement };
        let (name, key, breaks) = (key.to_string(), key.clone(), Vec::new());
        Some(Self { topic, name, a, b, change, interval, judgement, breaks, key, evidence, fails_more })
    }
}

fn sets_assumed_against_measured(key: &Key, sides: &[Vec<Profile>; 2]) -> bool {
    let bases: Vec<_> = sides.iter().flatten().filter_map(|run| run.bases.get(key)).collect();
    bases.iter().any(|basis| basis.is_assumed)
        && bases.iter().any(|basis| basis.is_measured)
        && bases.iter().any(|basis| *basis != bases[0])
}

/// Whether more of the calls behind this time failed in B than in A, or most of B's timed out. An action's time leaves
/// such calls out, and lab time gains by those that give up early.
fn fails_more(key: &Key, sides: &[Vec<Profile>; 2]) -> bool {
    let share = |side: &[Profile], action: &Key, of: &[Ending]| {
        let each = || side.iter().filter_map(|run| run.endings.get(action));
        let some: u64 = each().flat_map(|endings| of.iter().map(|&ending| endings[ending as usize])).sum();
        some as f64 / each().flatten().sum::<u64>().max(1) as f64
    };
    let mut actions = sides[1].iter().flat_map(|run| run.endings.keys()).collect::<BTreeSet<_>>().into_iter();
    actions.any(|action| {
        let not_ok = |side| share(side, action, &[Ending::Error, Ending::Timeout, Ending::Cancelled]);
        let has_risen = || not_ok(&sides[1]) > not_ok(&sides[0]) + NEGLIGIBLE_FAILURES;
        match key.topic {
            Topic::Time => has_risen(),
            _ => action == key && (has_risen() || share(&sides[1], action, &[Ending::Timeout]) > 0.5),
        }
    })
}
