//! One direction of a degraded link: a token bucket and a delay, so each departure is known on entry.

use downbeat_operations::{Impairment, TokenBucket};

use crate::{NEVER, Ns, SECOND};

#[derive(Clone, Copy, Debug, Default)]
pub struct Shaper {
    /// Nanoseconds for each byte.
    pace: f64,
    /// The bucket's burst and limit, as the time that they take.
    burst: Ns,
    limit: Ns,
    delay: Ns,
    /// When the bucket is full again.
    full_at: Ns,
}

impl Shaper {
    pub fn new(impairment: Impairment) -> Self {
        let delayed = Self { delay: impairment.delay.0, ..Self::default() };
        let Some(TokenBucket { rate, burst, limit }) = impairment.bucket() else { return delayed };
        let pace = 8.0 * SECOND as f64 / rate.0.max(1) as f64;
        Self { pace, burst: (burst.0 as f64 * pace) as Ns, limit: (limit.0 as f64 * pace) as Ns, ..delayed }
    }

    pub fn time_for(&self, size: u32) -> Ns {
        ((u64::from(size) + TokenBucket::HEADER.0) as f64 * self.pace) as Ns
    }

    /// When a packet that enters `now` comes out. A full queue loses it, unless its sender can wait.
    pub fn carry(&mut self, now: Ns, size: u16, can_wait: bool) -> Option<Ns> {
        let full_at = self.full_at.max(now).saturating_add(self.time_for(size.into()));
        let wait = (full_at - now - self.burst).max(0);
        if wait > self.limit && !can_wait {
            return None;
        }
        self.full_at = full_at;
        Some((now + wait).saturating_add(self.delay).min(NEVER / 2))
    }
}
