//! How far the model falls behind the wall clock.

use downbeat_core::Nanos;
use downbeat_core::record::{Incident, Level, Metric, Place, Record, kinds};
use downbeat_operations::Event;
use hdrhistogram::Histogram;

/// A model that is within this for 99% of the time has kept up.
const PROMPT: Nanos = Nanos::millis(5);
/// A lag of this much is noted at once, but only so often.
const STALL: Nanos = Nanos::millis(100);
const BETWEEN_NOTES: Nanos = Nanos::secs(10);

pub struct Lag {
    /// In microseconds, each weighted by the microseconds that it lasted, so that one long stall counts in full.
    lags: Histogram<u64>,
    last_turn: Nanos,
    quiet_until: Nanos,
}

impl Lag {
    pub fn new() -> Self {
        let lags = Histogram::new(2).expect("two digits are allowed");
        Self { lags, last_turn: Nanos::ZERO, quiet_until: Nanos::ZERO }
    }

    /// A turn of the model has ended at `now`, and the oldest work in it had been due at `due`.
    pub fn turn(&mut self, due: Nanos, now: Nanos) -> Option<Event> {
        let (lag, micros) = (now - due, |time: Nanos| time.to_std().as_micros() as u64);
        let lasted = lag.min(now - std::mem::replace(&mut self.last_turn, now));
        self.lags.record_n(micros(lag), micros(lasted).max(1)).expect("the histogram grows as needed");
        (lag >= STALL && now >= self.quiet_until).then(|| {
            self.quiet_until = now + BETWEEN_NOTES;
            let message = format!("the model is {lag} behind the wall clock");
            Event::Noted { component: None, kind: kinds::LAG, level: Level::Warning, message }
        })
    }

    pub fn records(&self, time: Nanos) -> Vec<Record> {
        let [p50, p99, max] = [0.5, 0.99, 1.0].map(|share| Nanos::micros(self.lags.value_at_quantile(share) as i64));
        let figures = format!("{p99} at the 99th percentile, and {max} at most");
        let (level, message) = match p99 <= PROMPT {
            true => (Level::Info, format!("the model kept up, to within {figures}")),
            false => (Level::Warning, format!("the model fell behind, by {figures}; simulated times may be that late")),
        };
        let (place, component) = (Place::default(), None);
        let metrics = [("model_lag_p50", p50), ("model_lag_p99", p99), ("model_lag_max", max)]
            .map(|(name, lag)| Record::Metric(Metric { time, place, component, name: name.into(), value: lag.into() }));
        let incident = Incident { time, place, component, kind: kinds::LAG, level, message, cause: None };
        metrics.into_iter().chain([Record::Incident(incident)]).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn verdict(lag: &Lag) -> Incident {
        let Some(Record::Incident(incident)) = lag.records(Nanos::ZERO).pop() else { panic!("it ends with one") };
        incident
    }

    #[test]
    fn one_long_stall_outweighs_many_prompt_turns() {
        let mut lag = Lag::new();
        assert!((0..5000).all(|turn| lag.turn(Nanos::millis(turn), Nanos::millis(turn + 1)).is_none()));
        assert_eq!(verdict(&lag).level, Level::Info);
        assert!(lag.turn(Nanos::secs(5), Nanos::secs(6)).is_some());
        assert!(verdict(&lag).message.starts_with("the model fell behind, by 1.0"));
    }
}
