//! From each action's samples to its timings: one for all its calls, and more where some calls differ.

use std::collections::BTreeMap;

use downbeat_core::Name;
use downbeat_core::random::Stream;
use downbeat_core::record::Ending;
use downbeat_fit::{Law, Load, Sizes, TimedCalls, Timing};
use downbeat_store::text::{counted, whole};
use statrs::statistics::Statistics;

use crate::survival::Curve;
use crate::work::{Sample, Samples, Series};
use crate::{capacity, laws, median};

/// Nanoseconds that are what is left of a time from which too much was taken.
const NOTHING: f64 = 1e3;

struct Fitter<'a> {
    work: &'a Samples,
    series: &'a Series,
    timings: &'a mut Vec<Timing>,
}

pub fn fit(work: &Samples, not_fitted: &mut Vec<String>) -> BTreeMap<Name, Vec<Timing>> {
    let mut all: BTreeMap<Name, Vec<Timing>> = BTreeMap::new();
    for ((action, operation), series) in &work.series {
        if series.unserved > 0 {
            let part = TimedCalls { operation: operation.clone(), nth: None, step: None };
            let (title, calls) = (crate::display::title(action, &part), counted(series.unserved as u64, "call"));
            not_fitted.push(format!("{title}: {calls} that got a status of 429 or 5xx"));
        }
        let mut fitter = Fitter { work, series, timings: all.entry(action.clone()).or_default() };
        // Commands outside any action have nothing in common from one step to the next.
        for (step, samples) in split(&series.samples, |sample| sample.step.filter(|_| action.is_empty())) {
            let part =
                TimedCalls { operation: operation.clone(), nth: None, step: step.map(|it| work.names[it].into()) };
            // Of an action's commands, one may call a server and the next not.
            let is_mixed = split(&samples, |sample| sample.served.map(|served| served.server)).len() > 1;
            for (nth, samples) in split(&samples, |sample| is_mixed.then_some(sample.nth)) {
                let part = TimedCalls { nth, ..part.clone() };
                if let Err(why) = fitter.add_with_exceptions(&part, &samples) {
                    not_fitted.push(format!("{}: {why}", crate::display::title(action, &part)));
                }
            }
        }
    }
    all.retain(|_, timings| !timings.is_empty());
    all
}

fn split<K: Ord>(samples: &[Sample], key: impl Fn(&Sample) -> K) -> BTreeMap<K, Vec<Sample>> {
    let mut parts: BTreeMap<K, Vec<Sample>> = BTreeMap::new();
    samples.iter().for_each(|sample| parts.entry(key(sample)).or_default().push(*sample));
    parts
}

/// The times of the calls that did not fail.
fn curve(samples: &[Sample]) -> Curve {
    let kept = samples.iter().filter(|it| it.outcome != Ending::Error && it.served.is_none_or(|it| it.is_timed));
    Curve::new(kept.map(|sample| (sample.time, sample.outcome != Ending::Ok)))
}

/// The share of the calls that fail, and how many ended. Failures are often quick, so the calls that were cut off are
/// taken to fail as often as the slowest fifth of the others.
fn failures(samples: &[Sample]) -> (f64, f64) {
    let mut ended: Vec<_> = samples.iter().filter(|it| matches!(it.outcome, Ending::Ok | Ending::Error)).collect();
    ended.sort_by(|a, b| b.time.total_cmp(&a.time));
    let failed = |some: &[&Sample]| some.iter().filter(|sample| sample.outcome == Ending::Error).count() as f64;
    let (slowest, cut_off) = (&ended[..ended.len().div_ceil(5)], samples.len() - ended.len());
    let unseen = cut_off as f64 * failed(slowest) / slowest.len().max(1) as f64;
    ((failed(&ended) + unseen) / samples.len() as f64, ended.len().max(1) as f64)
}

/// Of the `http` calls that succeeded, going up and coming down.
fn sizes(samples: &[Sample]) -> [Option<Sizes>; 2] {
    let calls = || samples.iter().filter(|sample| sample.outcome == Ending::Ok).filter_map(|sample| sample.http);
    [calls().filter_map(|http| http.up).collect(), calls().filter_map(|http| http.down).collect()]
        .map(Sizes::summing_up)
}

/// Workers serve calls at a rate that only their mean time sets, so the law must have that of the measured times.
fn with_mean_of(law: &Law, curve: &Curve) -> Law {
    let mut stream = Stream::new(0, "calibrate", "mean");
    let drawn = (0..20_000).map(|_| law.draw(&mut stream).0 as f64).mean();
    law.scaled(curve.points.iter().map(|point| point.time).mean() / drawn.max(1.0))
}

/// Whether some of the parts of `all` differ from it, in time, in size or in failures.
fn differ<K>(parts: &BTreeMap<K, Vec<Sample>>, all: &[Sample]) -> bool {
    /// Standard errors.
    const BY_CHANCE: f64 = 5.0;
    if parts.len() < 2 {
        return false;
    }
    /// The share, and the bytes, by which a mean size must differ.
    const SIZE_MATTERS: (f64, f64) = (0.2, 1e4);
    let (whole, (rate, _)) = (curve(all), failures(all));
    let down = |samples| sizes(samples)[1].as_ref().map_or(0.0, Sizes::mean);
    let size = down(all);
    parts.values().filter(|part| part.len() >= laws::FEWEST_CALLS).any(|part| {
        let (own, count) = failures(part);
        (own - rate).abs() > BY_CHANCE * (rate * (1.0 - rate) / count).sqrt() && own * count >= 3.0
            || (down(part) - size).abs() > (size * SIZE_MATTERS.0).max(SIZE_MATTERS.1)
            || curve(part).stands_out_from(&whole)
    })
}

impl Fitter<'_> {
    /// An action's second command may be nothing like its first, and its arguments may differ from step to step.
    fn add_with_exceptions(&mut self, part: &TimedCalls, samples: &[Sample]) -> Result<(), String> {
        self.timings.push(self.timing(part.clone(), samples)?);
        let by_nth = split(samples, |sample| sample.nth);
        if part.nth.is_none() && differ(&by_nth, samples) {
            for (nth, samples) in by_nth {
                // One that is too rare for a fit of its own keeps the general one.
                let _ = self.add_with_exceptions(&TimedCalls { nth: Some(nth), ..part.clone() }, &samples);
            }
            return Ok(());
        }
        let by_step = split(samples, |sample| sample.step);
        if differ(&by_step, samples) {
            for (step, samples) in by_step.iter().filter_map(|(step, samples)| Some(((*step)?, samples))) {
                let part = TimedCalls { step: Some(self.work.names[step].into()), ..part.clone() };
                self.timings.extend(self.timing(part, samples).ok());
            }
        }
        Ok(())
    }

    /// Whether anything is left of the real time once the model has had its share.
    fn is_more_than_model(&self, curve: &Curve) -> Result<(), String> {
        let series = self.series;
        if series.is_only_loopback() {
            return Err("its model is all traffic, and the real runs did not use the lab's links".into());
        }
        if series.model_takes_time && curve.quantile(0.5).is_some_and(|time| time <= NOTHING) {
            return Err("its model's traffic and waits take as long as the real calls did".into());
        }
        Ok(())
    }

    fn timing(&self, part: TimedCalls, samples: &[Sample]) -> Result<Timing, String> {
        let failed: Vec<_> = samples.iter().filter(|sample| sample.outcome == Ending::Error).collect();
        let of_failures = laws::choose(&Curve::new(failed.iter().map(|sample| (sample.time, false))));
        let (curve, series) = (curve(samples), self.series);
        let served = samples[0].served;
        if served.is_none() {
            self.is_more_than_model(&curve)?;
        }
        let duration = match (laws::choose(&curve), &of_failures) {
            // It nearly always fails.
            (Err(_), Ok(law)) if failed.len() >= laws::ENOUGH_CALLS => law.clone(),
            (law, _) if served.is_some() => with_mean_of(&law?, &curve),
            (law, _) => law?,
        };
        let typical_failure = median(failed.iter().map(|sample| sample.time)).map(laws::nanos).map(Law::Constant);
        let of_model = series.model_failures as f64 / series.sleeps.len().max(1) as f64;
        let (calls, cut_off) = (samples.len() as u64, (curve.points.len() - curve.complete) as u64);
        let notable = [(failed.len() as u64, "failed"), (cut_off, "cut off")].into_iter().filter(|it| it.0 > 0);
        let notable: String = notable.map(|(count, what)| format!(", {} {what}", whole(count))).collect();
        let ([up, down], sleeps) = (sizes(samples), median(series.sleeps.iter().copied()).filter(|_| served.is_none()));
        let overheads = samples.iter().filter_map(|sample| Some(sample.served?.overhead));
        Ok(Timing {
            part,
            duration,
            server: served.map(|served| self.work.names[served.server].into()),
            overhead: laws::nanos(median(overheads).unwrap_or(0.0)),
            load: match served {
                Some(served) => Some(Load { calls: served.load, slows: false }),
                None => (series.may_queue && !series.model_has_limit).then(|| {
                    let load = capacity::load(samples);
                    Load { slows: load.slows || series.unserved > 0, ..load }
                }),
            },
            up,
            down,
            failure_rate: (failures(samples).0 - of_model).max(0.0),
            fails_after: of_failures.ok().or(typical_failure),
            uses_speed: !series.ignores_speed,
            sleeps: sleeps.map(|count| count.round() as u32).filter(|&count| count > 1),
            basis: counted(calls, "call") + &notable,
        })
    }
}
