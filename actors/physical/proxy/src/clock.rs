//! The conductor's clock, and what round trips tell of an agent's.

use std::cell::Cell;

use downbeat_core::Nanos;
use downbeat_core::record::Host;
use downbeat_protocol::{ClockMap, ClockReading};
use tokio::time::Instant;

/// How far two quartz clocks can differ in pace: twice the 50 ppm of a cheap crystal.
const USUAL_DRIFT: f64 = 100e-6;
/// A clock that is being slewed, or is virtual, may be much worse. Past this guess it has stopped, as in sleep.
const WILDEST_DRIFT: f64 = 0.05;
/// Drift counts as measured once it is known this closely, or to a tenth of itself.
const GOOD_DRIFT: f64 = 20e-6;
/// For this long a better round trip may still replace the one that drift is measured from.
const SETTLING: Nanos = Nanos::secs(3);

/// Clocks are measured before the run starts, so they count from an earlier origin.
pub struct Epoch {
    origin: Instant,
    start: Cell<Nanos>,
}

impl Epoch {
    pub fn new() -> Self {
        Self { origin: Instant::now(), start: Cell::default() }
    }

    pub fn since_origin(&self) -> Nanos {
        Nanos::from_std(self.origin.elapsed())
    }

    pub fn start_run(&self) {
        self.start.set(self.since_origin());
    }

    pub fn now(&self) -> Nanos {
        self.since_origin() - self.start.get()
    }

    pub fn run_time(&self, instant: Instant) -> Nanos {
        (Nanos::from_std(instant - self.origin) - self.start.get()).max(Nanos::ZERO)
    }
}

/// The agent read its clocks within `error` of `at`.
#[derive(Clone, Copy)]
struct Fix {
    at: Nanos,
    error: Nanos,
    steady: Nanos,
    wall_offset: Nanos,
}

#[derive(Default)]
pub struct Clock {
    /// The fix that drift is measured from, and the one in use.
    fixes: Option<(Fix, Fix)>,
    worst_error: Nanos,
}

impl Clock {
    /// Learns from one round trip, which ended when the conductor's wall clock showed `wall`. Says whether the
    /// map changed.
    pub fn observe(&mut self, sent: Nanos, back: Nanos, reading: ClockReading, wall: Nanos) -> bool {
        let error = (back - sent).scaled(0.5).max(Nanos::ZERO);
        let fix = Fix { at: sent + error, error, steady: reading.steady, wall_offset: reading.wall - (wall - error) };
        let drift = self.drift().unwrap_or(0.0);
        let Some((first, best)) = &mut self.fixes else {
            (self.fixes, self.worst_error) = (Some((fix, fix)), error);
            return true;
        };
        let age = fix.at - best.at;
        let aged = best.error + age.scaled(USUAL_DRIFT);
        let missed = Nanos(((fix.steady - best.steady) - age.scaled(1.0 + drift)).0.saturating_abs());
        let (wrong, jumped) = (missed > aged + error, missed > aged + error + age.scaled(WILDEST_DRIFT));
        let better = wrong || error < aged;
        if better {
            *best = fix;
        }
        if jumped || fix.at - first.at < SETTLING && error < first.error.scaled(0.5) {
            *first = fix;
        }
        self.worst_error = self.worst_error.max(if wrong { missed + error } else { aged.min(error) });
        better
    }

    /// The run starts: earlier doubts no longer bear on any recorded time.
    pub fn start_run(&mut self) {
        self.worst_error = self.fixes.map_or(Nanos::ZERO, |(_, best)| best.error);
    }

    fn drift(&self) -> Option<f64> {
        let (first, best) = self.fixes?;
        let span = (best.at - first.at).0 as f64;
        let (drift, doubt) =
            ((best.steady - first.steady).0 as f64 / span - 1.0, (first.error + best.error).0 as f64 / span);
        (drift.abs() < WILDEST_DRIFT && doubt <= GOOD_DRIFT.max(drift.abs() / 10.0)).then_some(drift)
    }

    pub fn map(&self, epoch: &Epoch) -> ClockMap {
        let map = |(_, best): (Fix, Fix)| ClockMap {
            steady: best.steady,
            run: best.at - epoch.start.get(),
            drift: self.drift().unwrap_or(0.0),
        };
        self.fixes.map(map).unwrap_or_default()
    }

    pub fn describe(&self, host: Host) -> Host {
        Host {
            clock_offset: self.fixes.map(|(_, best)| best.wall_offset),
            clock_drift_ppm: self.drift().map(|drift| drift * 1e6),
            clock_error: self.fixes.map(|_| self.worst_error),
            ..host
        }
    }
}

#[cfg(test)]
mod tests {
    use downbeat_core::random::Stream;

    use super::*;

    const HOUR: Nanos = Nanos::secs(3600);

    /// Follows a steady clock for two hours over a jittery link, and checks its times against the recorded bound.
    fn follow(steady: impl Fn(Nanos) -> Nanos) -> Host {
        let (epoch, mut clock, mut random) = (Epoch::new(), Clock::default(), Stream::new(1, "a", "b"));
        let mut worst = 0;
        for second in 0..7200 {
            let mut leg = || Nanos::micros(500) + Nanos(random.exponential(2e6) as i64);
            let sent = Nanos::secs(second);
            let read = sent + leg();
            let back = read + leg();
            clock.observe(sent, back, ClockReading { steady: steady(read), wall: read + HOUR }, back);
            let error = clock.map(&epoch).run_time(steady(back)) - back;
            worst = worst.max(error.0.abs());
        }
        assert!(worst <= clock.worst_error.0, "{worst} {}", clock.worst_error);
        clock.describe(Host::default())
    }

    #[test]
    fn offset_and_drift_are_measured() {
        for ppm in [60.0, -3000.0] {
            let host = follow(|time| Nanos::secs(77) + time.scaled(1.0 + ppm * 1e-6));
            assert!((host.clock_drift_ppm.unwrap() - ppm).abs() < 1.0, "{host:?}");
            assert!((host.clock_offset.unwrap() - HOUR).0.abs() < Nanos::millis(3).0);
            assert!(host.clock_error.unwrap() < Nanos::millis(20), "{host:?}");
        }
    }

    #[test]
    fn a_clock_that_stops_in_sleep_is_found_again_and_the_bound_owns_up() {
        let host = follow(|time| time.scaled(1.0 + 60e-6) - Nanos::secs(i64::from(time > HOUR) * 5));
        assert!(
            (host.clock_drift_ppm.unwrap() - 60.0).abs() < 2.0 && host.clock_error > Some(Nanos::secs(4)),
            "{host:?}"
        );
    }
}
