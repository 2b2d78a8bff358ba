//! When the datagrams of a stream with a rate are due.

use std::sync::LazyLock;

use downbeat_core::random::Stream;

use crate::Ns;

#[derive(Default)]
pub struct Beat {
    pub next: Ns,
    /// The mean gap in nanoseconds; zero at `max`.
    pub gap: f64,
    /// The part of a nanosecond that `next` leaves out.
    remainder: f64,
    /// Set for Poisson gaps.
    random: Option<Stream>,
}

impl Beat {
    pub fn even(first: Ns, gap: f64) -> Self {
        Self { next: first, gap, remainder: 0.0, random: None }
    }

    pub fn poisson(start: Ns, gap: f64, random: Stream) -> Self {
        let mut beat = Self { random: Some(random), ..Self::even(start, gap) };
        beat.step();
        beat
    }

    #[inline]
    pub fn step(&mut self) -> Ns {
        let wait = self.remainder + self.gap * self.random.as_mut().map_or(1.0, exponential);
        self.next = self.next.saturating_add(wait as Ns);
        self.remainder = wait - wait as Ns as f64;
        self.next
    }
}

/// The logarithm from 1 to 2, in 256 steps.
static LOGS: LazyLock<[f64; 257]> = LazyLock::new(|| std::array::from_fn(|step| libm::log(1.0 + step as f64 / 256.0)));

/// An exponential draw with mean 1, right to six places. A true logarithm costs a fifth of a datagram's whole journey.
#[inline]
fn exponential(random: &mut Stream) -> f64 {
    let (bits, logs) = (random.bits() | 1, &*LOGS);
    let halvings = bits.leading_zeros();
    let fraction = bits << halvings << 1;
    let (step, within) =
        ((fraction >> 56) as usize, f64::from((fraction >> 32) as u32 & 0xff_ffff) / f64::from(1 << 24));
    f64::from(halvings + 1) * logs[256] - logs[step] - (logs[step + 1] - logs[step]) * within
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_table_agrees_with_the_logarithm() {
        let mut random = Stream::new(1, "a", "b");
        for _ in 0..10_000 {
            let exact = -libm::log(random.clone().unit());
            assert!((exponential(&mut random) - exact).abs() < 3e-6);
        }
    }
}
