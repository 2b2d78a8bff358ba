//! Weighted percentiles, from HdrHistogram.

use std::borrow::Cow;

use hdrhistogram::Histogram;
use hdrhistogram::iterators::IterationValue;
use serde::{Deserialize, Serialize};

use super::Mean;

/// A histogram that can take any value needs about 170 KB, and a score may have thousands of rare actions.
const MOST_WAITING: usize = 4096;

/// Percentiles are within 0.05% of the true value. The mean and the extremes are exact.
#[derive(Clone, Debug)]
pub struct Distribution {
    /// The values and their weights, until there are enough of them for a histogram.
    waiting: Vec<(u64, u64)>,
    histogram: Option<Histogram<u64>>,
    /// The histogram counts whole numbers: this many for a value of 1.
    scale: f64,
    mean: Mean,
    min: f64,
    max: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Percentiles {
    pub min: f64,
    pub mean: f64,
    pub p50: f64,
    pub p95: f64,
    pub p99: f64,
    pub max: f64,
}

impl Distribution {
    /// Shares are counted in these parts.
    const SHARE_PARTS: f64 = 1e8;

    pub fn of_shares() -> Self {
        Self::new(Self::SHARE_PARTS)
    }

    pub fn of_nanos() -> Self {
        Self::new(1.0)
    }

    fn new(scale: f64) -> Self {
        let (min, max) = (f64::INFINITY, f64::NEG_INFINITY);
        Self { waiting: Vec::new(), histogram: None, scale, mean: Mean::default(), min, max }
    }

    #[inline]
    pub fn add(&mut self, value: f64, weight: u64) {
        self.count(((value * self.scale + 0.5) as i64).max(0) as u64, weight);
        self.mean.add(value, weight as f64);
        (self.min, self.max) = (self.min.min(value), self.max.max(value));
    }

    #[inline]
    fn count(&mut self, parts: u64, weight: u64) {
        match &mut self.histogram {
            Some(histogram) => record(histogram, parts, weight),
            None => {
                self.waiting.push((parts, weight));
                if self.waiting.len() == MOST_WAITING {
                    self.histogram = Some(histogram_of(&std::mem::take(&mut self.waiting), 1));
                }
            }
        }
    }

    pub fn merge(&mut self, other: &Self) {
        other.waiting.iter().for_each(|&(parts, weight)| self.count(parts, weight));
        for at in other.histogram.iter().flat_map(Histogram::iter_recorded) {
            self.count(at.value_iterated_to(), at.count_at_value());
        }
        self.mean = [self.mean, other.mean].into_iter().sum();
        (self.min, self.max) = (self.min.min(other.min), self.max.max(other.max));
    }

    pub fn histogram(&self) -> Cow<'_, Histogram<u64>> {
        // Three digits of the least value are all the resolution that these values need.
        let resolution = self.waiting.iter().map(|(parts, _)| parts / 2048).min().unwrap_or(1).max(1);
        self.histogram.as_ref().map_or_else(|| Cow::Owned(histogram_of(&self.waiting, resolution)), Cow::Borrowed)
    }

    fn value(&self, histogram: &Histogram<u64>, parts: u64) -> f64 {
        (histogram.median_equivalent(parts) as f64 / self.scale).clamp(self.min, self.max)
    }

    /// Each is the least value that has at least that share of the weight at or below it.
    pub fn percentiles(&self) -> Option<Percentiles> {
        let (mean, histogram) = (self.mean.get()?, self.histogram());
        let [p50, p95, p99] = [0.5, 0.95, 0.99].map(|share| self.value(&histogram, histogram.value_at_quantile(share)));
        Some(Percentiles { min: self.min, mean, p50, p95, p99, max: self.max })
    }

    /// Each distinct value, from the least, with its share of the weight.
    pub fn shares(&self) -> impl Iterator<Item = (f64, f64)> {
        let histogram = self.histogram();
        let share = |at: IterationValue<u64>| {
            (self.value(&histogram, at.value_iterated_to()), at.count_at_value() as f64 / self.mean.weight)
        };
        histogram.iter_recorded().map(share).collect::<Vec<_>>().into_iter()
    }
}

#[inline]
fn record(histogram: &mut Histogram<u64>, parts: u64, weight: u64) {
    histogram.record_n(parts, weight).expect("it grows to hold any value up to `i64::MAX`");
}

fn histogram_of(values: &[(u64, u64)], resolution: u64) -> Histogram<u64> {
    let highest = values.iter().map(|(parts, _)| *parts).fold(2 * resolution, u64::max);
    let mut histogram = Histogram::new_with_bounds(resolution, highest, 3).expect("the bounds are in order");
    histogram.auto(true);
    values.iter().for_each(|&(parts, weight)| record(&mut histogram, parts, weight));
    histogram
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn percentiles_are_the_same_before_and_after_the_histogram_takes_over() {
        let values = (1..=1000).map(|n| 1e6 + f64::from(n).powi(3));
        let [mut few, mut many, mut merged] = [(); 3].map(|()| Distribution::of_nanos());
        values.clone().for_each(|value| few.add(value, 5));
        values.cycle().take(5000).for_each(|value| many.add(value, 1));
        [&few, &many].into_iter().for_each(|part| merged.merge(part));
        assert!(few.histogram.is_none() && many.histogram.is_some());
        assert_eq!([few.percentiles(), merged.percentiles()], [many.percentiles(); 2]);
        assert!((few.percentiles().unwrap().p95 / (1e6 + 950f64.powi(3)) - 1.0).abs() < 0.0005);
    }

    #[test]
    fn the_longest_possible_time_fits() {
        let mut times = Distribution::of_nanos();
        times.add(i64::MAX as f64, 1);
        assert_eq!(times.percentiles().unwrap().p50, i64::MAX as f64);
    }
}
