//! When the arrivals of a step are due.

use downbeat_core::Nanos;
use downbeat_core::units::Quantity;

use crate::misuse::Misuse;

const MOST_ARRIVALS: f64 = 1e8;

/// A rate that rises evenly from nothing over its ramp, and then holds.
#[derive(Clone, Copy, Debug)]
pub struct Schedule {
    /// Between two arrivals at the full rate, in nanoseconds.
    gap: f64,
    ramp: Nanos,
    pub duration: Nanos,
}

impl Schedule {
    pub const DEFAULT_PER: Nanos = Nanos::secs(1);

    pub fn new(arrivals: Quantity, per: Nanos, ramp: Nanos, duration: Nanos) -> Result<Self, Misuse> {
        let schedule = Self { gap: per.0 as f64 / arrivals.value, ramp, duration };
        if arrivals.value <= 0.0 || per == Nanos::ZERO || duration == Nanos::ZERO {
            return Err(
                Misuse::of_value("nothing would arrive").hint("`arrivals`, `per` and `duration` must be above 0")
            );
        }
        if ramp > duration {
            let misuse = Misuse::of_value(format!("a `ramp` of {ramp} does not fit in a `duration` of {duration}"));
            return Err(misuse.hint("the duration includes the ramp"));
        }
        if schedule.total() > MOST_ARRIVALS {
            let misuse = Misuse::of_value(format!("this would pass the limit of {MOST_ARRIVALS} arrivals in one step"));
            return Err(misuse.hint("lower `arrivals` or `duration`"));
        }
        Ok(schedule)
    }

    fn total(&self) -> f64 {
        (self.duration.0 as f64 - self.ramp.0 as f64 / 2.0) / self.gap
    }

    /// The time from the start by which `count` arrivals are expected, unless that is past the end.
    pub fn due(&self, count: f64) -> Option<Nanos> {
        let (at_full_rate, ramp) = (count * self.gap, self.ramp.0 as f64);
        let time =
            if at_full_rate < ramp / 2.0 { (2.0 * ramp * at_full_rate).sqrt() } else { at_full_rate + ramp / 2.0 };
        Some(Nanos(time.round() as i64)).filter(|&time| time < self.duration)
    }
}
