//! Weighted percentiles, from HdrHistogram.

use hdrhistogram::Histogram;
use serde::{Deserialize, Serialize};

use super::Mean;

/// Percentiles are within 0.05% of the true value. The mean and the extremes are exact.
#[derive(Clone, Debug)]
pub struct Distribution {
    histogram: Histogram<u64>,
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
    pub const SHARE_PARTS: f64 = 1e8;

    pub fn of_shares() -> Self {
        Self::new(Self::SHARE_PARTS)
    }

    pub fn of_nanos() -> Self {
        Self::new(1.0)
    }

    fn new(scale: f64) -> Self {
        let histogram = Histogram::new(3).expect("3 digits are allowed");
        Self { histogram, scale, mean: Mean::default(), min: f64::INFINITY, max: f64::NEG_INFINITY }
    }

    #[inline]
    pub fn add(&mut self, value: f64, weight: u64) {
        // The histogram can grow to hold anything up to half of `u64::MAX`.
        let parts = ((value * self.scale + 0.5) as i64).max(0) as u64;
        self.histogram.record_n(parts, weight).expect("the histogram resizes itself");
        self.mean.add(value, weight as f64);
        (self.min, self.max) = (self.min.min(value), self.max.max(value));
    }

    pub fn merge(&mut self, other: &Self) {
        self.histogram.add(&other.histogram).expect("the histogram resizes itself");
        self.mean = [self.mean, other.mean].into_iter().sum();
        (self.min, self.max) = (self.min.min(other.min), self.max.max(other.max));
    }

    pub fn histogram(&self) -> &Histogram<u64> {
        &self.histogram
    }

    pub fn mean(&self) -> Mean {
        self.mean
    }

    /// The least value that has at least `share` of the weight at or below it. There must be some weight.
    fn quantile(&self, share: f64) -> f64 {
        self.value(self.histogram.value_at_quantile(share))
    }

    fn value(&self, parts: u64) -> f64 {
        (self.histogram.median_equivalent(parts) as f64 / self.scale).clamp(self.min, self.max)
    }

    pub fn percentiles(&self) -> Option<Percentiles> {
        let mean = self.mean.get()?;
        let [p50, p95, p99] = [0.5, 0.95, 0.99].map(|share| self.quantile(share));
        Some(Percentiles { min: self.min, mean, p50, p95, p99, max: self.max })
    }

    /// Each distinct value, from the least, with its share of the weight.
    pub fn shares(&self) -> impl Iterator<Item = (f64, f64)> + '_ {
        let recorded = self.histogram.iter_recorded();
        recorded.map(|at| (self.value(at.value_iterated_to()), at.count_at_value() as f64 / self.mean.weight))
    }
}
