//! The limits of `--fail-on`.

use std::str::FromStr;

use downbeat_core::units::{Dimension, Quantity};
use downbeat_core::words;
use serde::Serialize;

use super::change::Change;
use super::interval::ENOUGH_RUNS;
use super::profile::{Key, Topic};
use super::scope::Scope;
use super::verdicts::TestChange;
use super::{Error, Judgement, Side};

words! {
    pub enum Standing {
        Holds = "holds",
        Inconclusive = "inconclusive",
        Broken = "broken",
    }
}

/// What came of one gate.
#[derive(Serialize)]
pub struct Ruling {
    pub limit: String,
    pub result: Standing,
    pub doubts: Vec<Doubt>,
}

/// Why it cannot be said that a limit holds.
#[derive(Serialize)]
#[serde(tag = "cause", rename_all = "snake_case")]
pub enum Doubt {
    /// Luck could put this figure on either side of the limit. `None` is more runs a side than anybody would make.
    TooFewRuns { figure: String, runs_needed: Option<usize> },
    /// A has no such figure to set it against.
    NoBaseline { figure: String },
    /// What it is to judge lies, at least in part, in tests whose times were left out.
    NotCompared,
    /// Its time was assumed in some runs and measured in others.
    Assumed { figure: String },
    /// Its time in B leaves out, or gains by, calls that failed.
    FailedCalls { figure: String },
    /// These tests worked in A, and B did not run them.
    NotRun { tests: Vec<String> },
    /// A run of B was interrupted, or has no results.
    Unfinished,
}

/// `actions=5%`, `action:NAME=10%`, `drops=0` and the like.
#[derive(Clone, Debug, PartialEq)]
pub struct Gate {
    text: String,
    topic: Topic,
    action: Option<String>,
    limit: f64,
}

impl FromStr for Gate {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (what, limit) = text.rsplit_once('=').ok_or("write WHAT=LIMIT, such as actions=5% or drops=0")?;
        let (topic, action) = match what.split_once(':') {
            Some((word, name)) if word.trim().eq_ignore_ascii_case("action") => {
                (Topic::Actions, Some(name.trim().into()))
            }
            _ => match Topic::parse(what.trim()) {
                Some(topic) => (topic, None),
                None => return Err(format!("`{what}` is none of {} or action:NAME", Topic::WORDS.join(", "))),
            },
        };
        let (limit, counts) = (Quantity::parse(limit)?, topic.is_count());
        match limit.dimension {
            _ if limit.value < 0.0 => Err("a limit cannot be below 0".into()),
            Dimension::Number if counts || limit.value == 0.0 => Ok(()),
            Dimension::Share if !counts => Ok(()),
            _ if counts => Err(format!("the limit is a count, such as {what}=2")),
            _ => Err(format!("the limit is a percentage, such as {what}=5%")),
        }?;
        Ok(Self { text: text.trim().into(), topic, action, limit: limit.value })
    }
}

impl Gate {
    pub(super) fn covers(&self, key: &Key) -> bool {
        key.topic == self.topic && self.action.as_ref().is_none_or(|name| *name == key.name)
    }

    pub(super) fn limits_drops(&self) -> bool {
        self.topic == Topic::Drops
    }

    /// Notes itself in the changes that break it.
    pub(super) fn rule(
        &self,
        changes: &mut [Change],
        tests: &[TestChange],
        scope: &Scope,
        sides: [&Side; 2],
    ) -> Result<Ruling, Error> {
        let (mut covered, mut is_broken, mut doubts) = (0, false, Vec::new());
        for change in changes.iter_mut().filter(|change| self.covers(&change.key)) {
            covered += 1;
            match self.judge(change) {
                _ if change.judgement == Judgement::Assumed => {
                    doubts.push(Doubt::Assumed { figure: change.name.clone() })
                }
                Standing::Holds | Standing::Inconclusive if change.fails_more => {
                    doubts.push(Doubt::FailedCalls { figure: change.name.clone() })
                }
                Standing::Holds if change.a.is_none() && self.action.is_some() => {
                    doubts.push(Doubt::NoBaseline { figure: change.name.clone() })
                }
                Standing::Holds => {}
                Standing::Inconclusive => doubts
                    .push(Doubt::TooFewRuns { figure: change.name.clone(), runs_needed: self.runs_needed(change) }),
                Standing::Broken => {
                    change.breaks.push(self.text.clone());
                    is_broken = true;
                }
            }
        }
        let mut actions = sides.iter().flat_map(|side| &side.runs).flat_map(|run| &run.summary.actions);
        let could_be = self.action.as_ref().is_none_or(|name| actions.any(|action| action.name == *name));
        let is_partial = !scope.cut_short.is_empty() || (scope.shares_no_test() && !self.topic.is_count());
        if covered == 0 && !(could_be && (is_partial || !scope.unmatched.is_empty())) {
            return Err(Error::NothingToJudge(self.text.clone()));
        }
        doubts.extend((covered == 0 || (is_partial && self.action.is_none())).then_some(Doubt::NotCompared));
        doubts.extend((sides[1].interrupted > 0 || !sides[1].left_out.is_empty()).then_some(Doubt::Unfinished));
        let tests: Vec<_> = tests.iter().filter(|test| test.is_missed()).map(|test| test.name.clone()).collect();
        doubts.extend((!tests.is_empty()).then_some(Doubt::NotRun { tests }));
        let result = match () {
            _ if is_broken => Standing::Broken,
            _ if doubts.is_empty() => Standing::Holds,
            _ => Standing::Inconclusive,
        };
        Ok(Ruling { limit: self.text.clone(), result, doubts })
    }

    /// No number of runs shows that a change is exactly 0, so what is negligible is always within a limit.
    fn tolerated(&self) -> f64 {
        self.limit.max(self.topic.negligible())
    }

    /// A limit is broken by a change beyond it that is not just luck. Counts are taken at their face value.
    ///
    /// A gate that names one figure holds only if the whole interval is within it. One that searches many figures
    /// for a change holds if none of them shows one, since some figure is always too rare to pin down.
    fn judge(&self, change: &Change) -> Standing {
        let (is_named, sign) = (self.action.is_some() || self.topic == Topic::Time, self.topic.worse());
        let Some(worse_by) = change.change.map(|by| by * sign) else {
            return match change.judgement {
                Judgement::NeverOk => Standing::Broken,
                Judgement::OnlyInA if self.action.is_some() || self.topic != Topic::Actions => Standing::Broken,
                _ => Standing::Holds,
            };
        };
        let is_over = worse_by > self.limit + 1e-12;
        let ends = change.interval.map(|[low, high]| if sign > 0.0 { (low, high) } else { (-high, -low) });
        match ends {
            _ if self.topic.is_count() => {
                if is_over {
                    Standing::Broken
                } else {
                    Standing::Holds
                }
            }
            Some((best, _)) if is_over && best > 0.0 => Standing::Broken,
            None if is_over && is_named => Standing::Broken,
            // Only the same history gives the same nanosecond.
            _ if change.a == change.b => Standing::Holds,
            Some((_, worst)) if is_named && worst <= self.tolerated() => Standing::Holds,
            _ if !is_named && worse_by <= self.tolerated() => Standing::Holds,
            _ => Standing::Inconclusive,
        }
    }

    /// How many runs a side would settle it, if the means stay where they are.
    fn runs_needed(&self, change: &Change) -> Option<usize> {
        let Some((by, evidence)) = change.change.zip(change.evidence.as_ref()) else { return Some(ENOUGH_RUNS / 2) };
        let scaled = |by: f64| if self.topic.is_relative() { by.ln_1p() } else { by };
        let worse_by = by * self.topic.worse();
        let to_break = if worse_by > self.limit { scaled(worse_by) } else { 0.0 };
        evidence.runs_for(to_break.max(scaled(self.tolerated()) - scaled(worse_by)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_limit_in_the_wrong_unit_is_refused() {
        assert_eq!("Action:HandIn = 10%".parse::<Gate>().unwrap().limit, 0.1);
        for (text, wanted) in
            [("actions=5", "percentage"), ("drops=1%", "count"), ("speed=1%", "none of"), ("time", "WHAT")]
        {
            assert!(text.parse::<Gate>().unwrap_err().contains(wanted), "{text}");
        }
    }
}
