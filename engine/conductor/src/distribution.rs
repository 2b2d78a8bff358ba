//! Weighted samples of any sign and size, in bounded memory.
//!
//! The buckets are a high-dynamic-range histogram's, 1024 to each power of two. They are kept sparse and hold a real
//! sample each, since a score may record fractions and negative numbers, and compare a percentile with `==`.

use std::collections::BTreeMap;

const MANTISSA_BITS_DROPPED: u32 = f64::MANTISSA_DIGITS - 1 - 10;

#[derive(Clone, Default)]
pub struct Distribution {
    pub count: usize,
    weight: f64,
    sum: f64,
    least: Option<f64>,
    /// The weight in each bucket, and the greatest sample there.
    buckets: BTreeMap<i64, (f64, f64)>,
}

impl Distribution {
    pub fn add(&mut self, value: f64, weight: f64) {
        self.count += 1;
        self.weight += weight;
        self.sum += value * weight;
        self.least = Some(self.least.map_or(value, |least| least.min(value)));
        self.fill(value, weight);
    }

    fn fill(&mut self, value: f64, weight: f64) {
        let size = (value.abs().to_bits() >> MANTISSA_BITS_DROPPED) as i64;
        let bucket = self.buckets.entry(if value < 0.0 { -size } else { size }).or_insert((0.0, value));
        *bucket = (bucket.0 + weight, bucket.1.max(value));
    }

    pub fn merge(&mut self, other: &Self) {
        self.count += other.count;
        self.weight += other.weight;
        self.sum += other.sum;
        self.least = self.least.into_iter().chain(other.least).reduce(f64::min);
        other.buckets.values().for_each(|&(weight, value)| self.fill(value, weight));
    }

    /// The least, the mean, the median, the 95th and 99th percentiles, and the greatest.
    pub fn figures(&self) -> Option<[f64; 6]> {
        let (least, greatest) = (self.least?, self.buckets.last_key_value()?.1.1);
        let percentile = |share: f64| {
            let mut below = 0.0;
            let reached = self.buckets.values().find(|(weight, _)| {
                below += weight;
                below >= share * self.weight * (1.0 - 1e-12)
            });
            reached.map_or(greatest, |&(_, value)| value)
        };
        Some([least, self.sum / self.weight, percentile(0.5), percentile(0.95), percentile(0.99), greatest])
    }
}

#[cfg(test)]
mod tests {
    use super::Distribution;

    #[test]
    fn percentiles_are_samples_and_follow_their_weights() {
        let mut all = Distribution::default();
        (-49..=50).for_each(|n| all.add(f64::from(n) / 4.0, 1.0));
        assert_eq!(all.figures(), Some([-12.25, 0.125, 0.0, 11.25, 12.25, 12.5]));
        let mut heavy = Distribution::default();
        heavy.add(3.0, 900.0);
        all.merge(&heavy);
        assert_eq!((all.count, all.figures().unwrap()[2]), (101, 3.0));
    }
}
