//! Kaplan and Meier's estimate of a distribution from times of which some are only lower bounds.

use statrs::distribution::{ContinuousCDF, Normal};

pub struct Curve {
    /// Each time in order, with the share of calls that have ended just before it and at it.
    pub points: Vec<Point>,
    pub complete: usize,
}

#[derive(Clone, Copy)]
pub struct Point {
    pub time: f64,
    pub before: f64,
    pub after: f64,
}

impl Point {
    pub fn is_complete(&self) -> bool {
        self.after > self.before
    }

    pub fn share(&self) -> f64 {
        (self.before + self.after) / 2.0
    }
}

impl Curve {
    /// Each time comes with whether it was cut off.
    pub fn new(times: impl IntoIterator<Item = (f64, bool)>) -> Self {
        let mut times: Vec<_> = times.into_iter().collect();
        times.sort_by(|a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1)));
        let mut surviving = 1.0;
        let point = |(at, &(time, cut_off)): (usize, &(f64, bool))| {
            let before = 1.0 - surviving;
            surviving *= if cut_off { 1.0 } else { 1.0 - 1.0 / (times.len() - at) as f64 };
            Point { time, before, after: 1.0 - surviving }
        };
        let points: Vec<_> = times.iter().enumerate().map(point).collect();
        Self { complete: points.iter().filter(|point| point.is_complete()).count(), points }
    }

    pub fn completions(&self) -> impl Iterator<Item = &Point> {
        self.points.iter().filter(|point| point.is_complete())
    }

    /// The share of calls whose end is known.
    pub fn reach(&self) -> f64 {
        self.points.last().map_or(0.0, |point| point.after)
    }

    /// `None` beyond [`Self::reach`].
    pub fn quantile(&self, share: f64) -> Option<f64> {
        let at = self.points.partition_point(|point| point.after < share.max(1e-11) - 1e-12);
        self.points.get(at).map(|point| point.time)
    }

    /// Whether this part of `whole` differs from it by more than chance, and by enough to matter.
    pub fn stands_out_from(&self, whole: &Self) -> bool {
        /// Kolmogorov's distance, times the root of the count, that chance passes once in a thousand.
        const BY_CHANCE: f64 = 1.95;
        /// The share of the time, and the nanoseconds, by which some quartile must differ.
        const MATTERS: (f64, f64) = (0.03, 1e6);
        let ended = |time| whole.points[whole.points.partition_point(|point| point.time <= time).max(1) - 1].after;
        let distance = self.completions().map(|point| (point.share() - ended(point.time)).abs()).fold(0.0, f64::max);
        // The part is in the whole, which brings the two closer.
        let (count, all) = (self.points.len() as f64, whole.points.len() as f64);
        let differs = |share| {
            let both = self.quantile(share).zip(whole.quantile(share));
            both.is_some_and(|(own, all)| (own - all).abs() > (all * MATTERS.0).max(MATTERS.1))
        };
        distance > BY_CHANCE * ((1.0 - count / all) / count).sqrt() && [0.25, 0.5, 0.75].into_iter().any(differs)
    }
}

/// The mean and variance of a standard normal value that is known to be above `z`.
pub fn normal_above(z: f64) -> (f64, f64) {
    use statrs::distribution::Continuous;
    let normal = Normal::standard();
    let mean = if z > 6.0 { z + 1.0 / z } else { normal.pdf(z) / normal.sf(z) };
    (mean, (1.0 + z * mean - mean * mean).max(0.0))
}
