//! The response-average deadline: how long the rest of a group may take, given those that have finished.

use downbeat_core::Nanos;
use downbeat_score::Value;

/// The deadline options that steps inherit.
#[derive(Clone)]
pub struct Patience {
    pub factor: Option<f64>,
    /// A count or a percentage.
    pub quorum: Value,
    pub floor: Nanos,
}

impl Default for Patience {
    fn default() -> Self {
        Self { factor: None, quorum: Value::number(1.0), floor: Nanos::secs(1) }
    }
}

/// How one group is getting on in one step.
#[derive(Clone, Default)]
pub struct Pace {
    pub running: usize,
    /// The place in the step of its first member that is still running, which with a ramp has run the longest.
    pub eldest: usize,
    completed: usize,
    total_ns: f64,
    /// The least factor under which every completion so far would have been in time.
    pub needed: f64,
}

impl Pace {
    /// `longest` is how long the eldest has been running.
    pub fn complete(&mut self, took: Nanos, longest: Nanos, patience: &Patience) {
        if let Some(mean) = self.mean(patience).filter(|_| longest > patience.floor) {
            self.needed = self.needed.max(longest.0 as f64 / mean);
        }
        self.running -= 1;
        self.completed += 1;
        self.total_ns += took.0 as f64;
    }

    /// The mean duration, once there is a quorum. A percentage leaves out members that have been dropped.
    fn mean(&self, patience: &Patience) -> Option<f64> {
        let quorum = patience.quorum.portion_of(self.running + self.completed).max(1);
        (self.completed >= quorum).then(|| self.total_ns / self.completed as f64)
    }

    /// How long after their start the members still running are dropped.
    pub fn deadline(&self, patience: &Patience) -> Option<Nanos> {
        let (factor, mean) = (patience.factor.filter(|_| self.running > 0)?, self.mean(patience)?);
        Some(Nanos((factor * mean).round() as i64).max(patience.floor))
    }

    /// The arithmetic behind [`Self::deadline`].
    pub fn explain(&self, patience: &Patience) -> String {
        let (factor, mean) =
            (patience.factor.unwrap_or_default(), Nanos(self.mean(patience).unwrap_or_default().round() as i64));
        let (deadline, count) = (self.deadline(patience).unwrap_or_default(), self.completed);
        let floor = if mean.scaled(factor) < patience.floor { "the floor, as it is more than " } else { "" };
        let completions = if count == 1 { "completion" } else { "completions" };
        format!("missed the deadline of {deadline}: {floor}factor {factor} x the mean {mean} of {count} {completions}")
    }
}
