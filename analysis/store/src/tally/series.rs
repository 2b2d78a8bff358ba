//! Values over time in bounded memory, and weighted means.

use downbeat_core::Nanos;

use crate::Sym;

/// 1/512 s, so that doubling reaches whole seconds.
const NARROWEST: i64 = 1_953_125;

pub trait Merge: Copy + Default {
    /// Takes in the next bucket.
    fn merge(&mut self, next: Self);
}

/// At most `MOST` buckets of one width, from the run's start. The width doubles when time outgrows them.
#[derive(Clone, Debug)]
pub struct Series<T, const MOST: usize = 512> {
    pub width: Nanos,
    pub buckets: Vec<T>,
}

impl<T, const MOST: usize> Default for Series<T, MOST> {
    fn default() -> Self {
        Self { width: Nanos(NARROWEST), buckets: Vec::new() }
    }
}

impl<T: Merge, const MOST: usize> Series<T, MOST> {
    #[inline]
    pub fn at(&mut self, time: Nanos) -> &mut T {
        let at = self.reach(time.0.max(0));
        &mut self.buckets[at]
    }

    /// Calls `each` with every bucket that the span touches, and the nanoseconds of the span that lie in it.
    #[inline]
    pub fn over(&mut self, start: Nanos, end: Nanos, mut each: impl FnMut(&mut T, f64)) {
        let start = start.0.max(0);
        let mut end = end.0.max(start);
        let last = self.reach((end - 1).max(start));
        for at in (0..=last).rev() {
            let from = start.max(at as i64 * self.width.0);
            each(&mut self.buckets[at], (end - from) as f64);
            if from == start {
                break;
            }
            end = from;
        }
    }

    #[inline]
    fn reach(&mut self, time: i64) -> usize {
        let mut at = time / self.width.0;
        if at >= self.buckets.len() as i64 {
            while at >= MOST as i64 {
                self.widen();
                at /= 2;
            }
            self.buckets.resize(self.buckets.len().max(at as usize + 1), T::default());
        }
        at as usize
    }

    /// Doubles the width of the buckets.
    pub fn widen(&mut self) {
        self.width = self.width + self.width;
        for at in 0..self.buckets.len().div_ceil(2) {
            let (mut first, next) = (self.buckets[2 * at], self.buckets.get(2 * at + 1).copied());
            first.merge(next.unwrap_or_default());
            self.buckets[at] = first;
        }
        self.buckets.truncate(self.buckets.len().div_ceil(2));
    }

    /// Each bucket with its start and end.
    pub fn spans(&self) -> impl Iterator<Item = (Nanos, Nanos, T)> + '_ {
        let starts = (0..).map(|at| Nanos(at * self.width.0));
        self.buckets.iter().zip(starts).map(|(&bucket, start)| (start, start + self.width, bucket))
    }
}

impl Merge for bool {
    fn merge(&mut self, next: Self) {
        *self |= next;
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Mean {
    pub sum: f64,
    pub weight: f64,
}

impl Mean {
    #[inline]
    pub fn add(&mut self, value: f64, weight: f64) {
        self.sum += value * weight;
        self.weight += weight;
    }

    pub fn get(self) -> Option<f64> {
        (self.weight > 0.0).then(|| self.sum / self.weight)
    }
}

impl Merge for Mean {
    fn merge(&mut self, next: Self) {
        self.sum += next.sum;
        self.weight += next.weight;
    }
}

impl std::iter::Sum for Mean {
    fn sum<I: Iterator<Item = Self>>(means: I) -> Self {
        means.fold(Self::default(), |all, next| Self { sum: all.sum + next.sum, weight: all.weight + next.weight })
    }
}

/// A mean split in the two ways that its samples are correlated: by machine, and by time.
#[derive(Clone, Debug, Default)]
pub struct Clustered {
    /// By [`Sym`].
    pub machines: Vec<Mean>,
    pub times: Series<Mean>,
}

impl Clustered {
    #[inline]
    pub fn add(&mut self, machine: Sym, time: Nanos, value: f64, weight: f64) {
        if self.machines.len() <= machine.index() {
            self.machines.resize(machine.index() + 1, Mean::default());
        }
        self.machines[machine.index()].add(value, weight);
        self.times.at(time).add(value, weight);
    }

    pub fn total(&self) -> Mean {
        self.times.buckets.iter().copied().sum()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn widening_keeps_every_weight_and_leaves_gaps_empty() {
        let mut series = Series::<Mean, 8>::default();
        for second in (0..20).chain(48..60) {
            series.over(Nanos::secs(second), Nanos::secs(second + 1), |mean, ns| mean.add(second as f64, ns / 1e9));
        }
        assert_eq!(series.width, Nanos::secs(8));
        let weights: Vec<_> = series.buckets.iter().map(|mean| mean.weight.round()).collect();
        assert_eq!(weights, [8.0, 8.0, 4.0, 0.0, 0.0, 0.0, 8.0, 4.0]);
        assert_eq!(series.buckets[1].get(), Some(11.5));
    }
}
