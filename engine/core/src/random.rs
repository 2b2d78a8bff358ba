//! Seeded random streams that are the same on every platform: xoshiro256++, seeded with XXH3, and `libm`.

use rand_xoshiro::Xoshiro256PlusPlus;
use rand_xoshiro::rand_core::{Rng, SeedableRng};
use xxhash_rust::xxh3::xxh3_64_with_seed;

#[derive(Clone, Debug)]
pub struct Stream(Xoshiro256PlusPlus);

impl Stream {
    /// The stream that `owner`, usually a component, uses for one `purpose`.
    pub fn new(seed: u64, owner: &str, purpose: &str) -> Self {
        let owner = xxh3_64_with_seed(owner.as_bytes(), seed);
        Self(Xoshiro256PlusPlus::seed_from_u64(xxh3_64_with_seed(purpose.as_bytes(), owner)))
    }

    #[inline]
    pub fn bits(&mut self) -> u64 {
        self.0.next_u64()
    }

    /// Uniform from 0 up to, but not including, 1.
    #[inline]
    pub fn unit(&mut self) -> f64 {
        (self.bits() >> 11) as f64 / (1u64 << 53) as f64
    }

    /// Uniform from 0 to `n - 1`.
    #[inline]
    pub fn below(&mut self, n: u64) -> u64 {
        ((u128::from(self.bits()) * u128::from(n)) >> 64) as u64
    }

    #[inline]
    pub fn chance(&mut self, probability: f64) -> bool {
        self.unit() < probability
    }

    #[inline]
    pub fn exponential(&mut self, mean: f64) -> f64 {
        -mean * libm::log(1.0 - self.unit())
    }

    /// Moves `count` of the items, chosen at random, to the front.
    pub fn shuffle_first<T>(&mut self, items: &mut [T], count: usize) {
        for at in 0..count.min(items.len()) {
            items.swap(at, at + self.below((items.len() - at) as u64) as usize);
        }
    }

    pub fn normal(&mut self, mean: f64, sd: f64) -> f64 {
        let radius = self.exponential(2.0).sqrt();
        mean + sd * radius * libm::cos(std::f64::consts::TAU * self.unit())
    }

    pub fn lognormal(&mut self, median: f64, sigma: f64) -> f64 {
        median * libm::exp(self.normal(0.0, sigma))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn seed_owner_and_purpose_each_select_another_stream() {
        let first = |seed, owner, purpose| Stream::new(seed, owner, purpose).bits();
        assert_eq!(first(1, "a", "b"), first(1, "a", "b"));
        for other in [first(2, "a", "b"), first(1, "b", "a"), first(1, "ab", ""), first(1, "a", "c")] {
            assert_ne!(first(1, "a", "b"), other);
        }
    }

    #[test]
    fn normal_draws_have_the_mean_and_spread_asked_for() {
        let mut stream = Stream::new(1, "a", "b");
        let draws: Vec<f64> = (0..100_000).map(|_| stream.normal(10.0, 2.0)).collect();
        let mean = draws.iter().sum::<f64>() / 1e5;
        let variance = draws.iter().map(|x| (x - mean) * (x - mean)).sum::<f64>() / 1e5;
        assert!((mean - 10.0).abs() < 0.03 && (variance - 4.0).abs() < 0.1, "{mean} {variance}");
    }
}
