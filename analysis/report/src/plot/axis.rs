//! Axes with ticks where a reader expects them.

use std::ops::Range;

use downbeat_core::Nanos;
use downbeat_store::text;
use plotters::coord::ranged1d::{KeyPointHint, NoDefaultFormatting, Ranged, ValueFormatter};

#[derive(Clone, Debug)]
pub struct Axis {
    /// From the left or the bottom.
    pub range: Range<f64>,
    ticks: Vec<(f64, String)>,
    /// From a value to its distance along the axis.
    scale: fn(f64) -> f64,
    pub(super) grid: bool,
}

/// The least of 1, 2 or 5 times a power of ten that is at least `wanted`.
fn round_step(wanted: f64) -> f64 {
    let power = 10f64.powf(wanted.log10().floor());
    [1.0, 2.0, 5.0].into_iter().map(|digit| digit * power).find(|&step| step >= wanted * 0.999).unwrap_or(10.0 * power)
}

/// A step in nanoseconds that is round in the unit that it is shown in, with that unit's size and name.
fn time_step(wanted: f64) -> (f64, f64, &'static str) {
    let minutes = [1.0, 2.0, 5.0, 10.0, 15.0, 30.0].map(|n| (n * 60e9, 60e9, "min"));
    let hours = [1.0, 2.0, 3.0, 6.0, 12.0].map(|n| (n * 3600e9, 3600e9, "h"));
    let step = round_step(wanted);
    match wanted {
        _ if step < 1e5 => (step, 1e3, "µs"),
        _ if step < 1e8 => (step, 1e6, "ms"),
        _ if step < 30e9 => (step, 1e9, "s"),
        _ => (minutes.into_iter().chain(hours).find(|(step, ..)| *step >= wanted)).unwrap_or((
            round_step(wanted / 86_400e9) * 86_400e9,
            3600e9,
            "h",
        )),
    }
}

impl Axis {
    pub fn labelled(range: Range<f64>, ticks: impl IntoIterator<Item = (f64, String)>) -> Self {
        Self { range, ticks: ticks.into_iter().collect(), scale: |value| value, grid: true }
    }

    fn stepped(range: Range<f64>, step: f64, label: impl Fn(f64) -> String) -> Self {
        let steps = (range.start / step - 1e-9).ceil() as i64..=(range.end / step + 1e-9).floor() as i64;
        Self::labelled(range, steps.map(|n| (n as f64 * step, label(n as f64 * step))))
    }

    /// Round numbers that take in `low` and `high`, about `steps` apart.
    pub fn covering(low: f64, high: f64, steps: f64, label: impl Fn(f64) -> String) -> Self {
        let high = if high > low { high } else { low + 1.0 };
        let step = round_step((high - low) / steps);
        Self::stepped((low / step).floor() * step..(high / step - 1e-9).ceil() * step, step, label)
    }

    /// From 0 to a round percentage of at least `most`.
    pub fn shares(most: f64) -> Self {
        Self::covering(0.0, most.clamp(1e-4, 1.0), 5.0, text::percent)
    }

    /// As [`Self::shares`], but spaced by their square roots, so that small ones show beside large ones.
    pub fn root_shares(most: f64) -> Self {
        let top = if most > 0.5 { 1.0 } else { 0.5 };
        let ticks = [0.0, 0.01, 0.1, 0.25, 0.5, 1.0].into_iter().filter(|&share| share <= top);
        Self { scale: f64::sqrt, ..Self::labelled(0.0..top, ticks.map(|share| (share, text::percent(share)))) }
    }

    /// From 0 to a whole number of at least `most`.
    pub fn counts(most: f64) -> Self {
        Self::covering(0.0, most.max(4.0), 4.0, text::number)
    }

    /// Nanoseconds from the run's start to its end.
    pub fn time(end: Nanos) -> Self {
        let end = (end.0 as f64).max(1e6);
        let (step, size, unit) = time_step(end / 10.0);
        Self::stepped(0.0..end, step, |ns| format!("{} {unit}", text::number(ns / size)))
    }

    /// Nanoseconds from 0 to a round duration of at least `most`.
    pub fn durations(most: f64) -> Self {
        let most = most.max(1e3);
        let (step, size, unit) = time_step(most / 5.0);
        Self::stepped(0.0..(most / step).ceil() * step, step, |ns| format!("{} {unit}", text::number(ns / size)))
    }

    /// Nanoseconds, on a logarithmic scale that starts no lower than a microsecond.
    pub fn log_durations(least: f64, most: f64) -> Self {
        let low = least.max(1e3).log10().floor() as i32;
        let high = (most.max(1e3).log10().ceil() as i32).max(low + 1);
        let label = |ns: f64| {
            if ns > 100e9 { format!("{} s", text::whole((ns / 1e9) as u64)) } else { text::duration(Nanos(ns as i64)) }
        };
        let digits: &[f64] = if high - low <= 2 { &[1.0, 2.0, 5.0] } else { &[1.0] };
        let range = 10f64.powi(low)..10f64.powi(high);
        let ticks = (low..=high).flat_map(|power| digits.iter().map(move |digit| digit * 10f64.powi(power)));
        let ticks = ticks.filter(|&ns| ns <= range.end).map(|ns| (ns, label(ns)));
        Self { scale: |ns| ns.max(1.0).ln(), ..Self::labelled(range.clone(), ticks) }
    }

    /// Row `n` is centred on `n`, from the top. Every `stride`-th has its label.
    pub fn rows(labels: impl ExactSizeIterator<Item = String>, stride: usize) -> Self {
        let range = labels.len().max(1) as f64 - 0.5..-0.5;
        let ticks = labels.enumerate().step_by(stride.max(1));
        Self { grid: false, ..Self::labelled(range, ticks.map(|(row, label)| (row as f64, text::cut(&label, 29)))) }
    }

    /// Column `n` is centred on `n`. At most `most` have their labels.
    pub fn columns(labels: impl ExactSizeIterator<Item = String>, most: usize) -> Self {
        let stride = labels.len().div_ceil(most);
        let Self { range, ticks, .. } = Self::rows(labels, stride);
        Self { grid: false, ..Self::labelled(range.end..range.start, ticks) }
    }
}

impl Ranged for Axis {
    type FormatOption = NoDefaultFormatting;
    type ValueType = f64;

    fn map(&self, value: &f64, (first, last): (i32, i32)) -> i32 {
        let scale = self.scale;
        let share = (scale(*value) - scale(self.range.start)) / (scale(self.range.end) - scale(self.range.start));
        first + (share.clamp(0.0, 1.0) * f64::from(last - first)).round() as i32
    }

    fn key_points<Hint: KeyPointHint>(&self, hint: Hint) -> Vec<f64> {
        if hint.weight().allow_light_points() { Vec::new() } else { self.ticks.iter().map(|tick| tick.0).collect() }
    }

    fn range(&self) -> Range<f64> {
        self.range.clone()
    }
}

impl ValueFormatter<f64> for Axis {
    fn format_ext(&self, value: &f64) -> String {
        self.ticks.iter().find(|tick| tick.0 == *value).map(|tick| tick.1.clone()).unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn labels(axis: Axis) -> String {
        axis.ticks.into_iter().map(|tick| tick.1).collect::<Vec<_>>().join(", ")
    }

    #[test]
    fn ticks_are_round_in_the_unit_that_they_are_shown_in() {
        assert_eq!(labels(Axis::time(Nanos::secs(3700))), "0 min, 10 min, 20 min, 30 min, 40 min, 50 min, 60 min");
        assert_eq!(labels(Axis::time(Nanos::secs(72 * 3600))), "0 h, 12 h, 24 h, 36 h, 48 h, 60 h, 72 h");
        assert_eq!(labels(Axis::shares(0.33)), "0%, 10%, 20%, 30%, 40%");
        assert_eq!(labels(Axis::log_durations(3e6, 2e9)), "1 ms, 10 ms, 100 ms, 1 s, 10 s");
    }
}
