//! Runs that differ only by seed or by night, and what they predict.

use std::cmp::Ordering;
use std::collections::{BTreeMap, BTreeSet};

use downbeat_core::Nanos;
use downbeat_core::record::Verdict;
use downbeat_core::units::Quantity;
use downbeat_store::Summary;
use downbeat_store::tally::{Distribution, Mean, Percentiles};
use statrs::distribution::{Beta, ContinuousCDF};

/// The runs that share the values of all varied parameters.
pub struct Group<'a> {
    /// In the order of [`varied`]. A run that lacks a parameter has an empty value.
    pub values: Vec<&'a str>,
    pub runs: Vec<&'a Summary>,
}

/// How often something went wrong.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Chance {
    pub times: u64,
    pub of: u64,
}

/// The parameters that do not have the same value in all runs.
pub fn varied<'a>(runs: &[&'a Summary]) -> Vec<&'a str> {
    let names: BTreeSet<_> = runs.iter().flat_map(|run| run.run.parameters.keys()).collect();
    let differs =
        |name: &&String| runs.iter().any(|run| run.run.parameters.get(*name) != runs[0].run.parameters.get(*name));
    names.into_iter().filter(differs).map(String::as_str).collect()
}

/// Quantities by size, so that 20 comes before 100 and 500ms before 1s, and then other text.
pub fn by_value(a: &str, b: &str) -> Ordering {
    let size = |text| Quantity::parse(text).map_or(f64::INFINITY, |quantity| quantity.value);
    size(a).total_cmp(&size(b)).then(a.cmp(b))
}

/// In order of their values.
pub fn groups<'a>(runs: &[&'a Summary], varied: &[&str]) -> Vec<Group<'a>> {
    let mut groups = BTreeMap::<Vec<&str>, Vec<_>>::new();
    for &run in runs {
        let values = varied.iter().map(|&name| run.run.parameters.get(name).map_or("", String::as_str));
        groups.entry(values.collect()).or_default().push(run);
    }
    let mut groups: Vec<_> = groups.into_iter().map(|(values, runs)| Group { values, runs }).collect();
    let order =
        |a: &Group, b: &Group| a.values.iter().zip(&b.values).map(|(a, b)| by_value(a, b)).find(|it| it.is_ne());
    groups.sort_by(|a, b| order(a, b).unwrap_or(Ordering::Equal));
    groups
}

/// Tells which of these runs played the whole score: it was not cut short, and skipped no more tests than another.
pub(super) fn whole_among(runs: &[&Summary]) -> impl Fn(&Summary) -> bool + use<> {
    let skipped = |run: &Summary| run.tests().filter(|test| test.verdict == Verdict::Skipped).count();
    let fewest = runs.iter().filter(|run| !run.stopped_early()).map(|run| skipped(run)).min();
    move |run| !run.stopped_early() && Some(skipped(run)) == fewest
}

impl<'a> Group<'a> {
    /// A run that was interrupted says nothing of how long the score takes, or of whether it passes.
    fn ended(&self) -> impl Iterator<Item = &'a Summary> {
        self.runs.iter().copied().filter(|run| run.run.verdict != Verdict::Interrupted)
    }

    /// The runs whose times say how long the score takes.
    pub fn whole(&self) -> Vec<&'a Summary> {
        let is_whole = whole_among(&self.runs);
        self.runs.iter().copied().filter(|run| is_whole(run)).collect()
    }

    /// The median and the 95th percentile, of the whole runs.
    pub fn lab_time(&self) -> Option<(Nanos, Nanos)> {
        let mut times = Distribution::of_nanos();
        self.whole().iter().for_each(|run| times.add(run.run.duration_ns.0 as f64, 1));
        times.percentiles().map(|ns| (Nanos(ns.p50 as i64), Nanos(ns.p95 as i64)))
    }

    /// That a run's exit code is not 0.
    pub fn failure(&self) -> Chance {
        Chance {
            times: self.ended().filter(|run| !run.exit_code().is_success()).count() as u64,
            of: self.ended().count() as u64,
        }
    }

    /// For each test's name, the chance that it fails and the chance that it is degraded, in one run.
    ///
    /// Every run counts that did not skip it. The statements outside tests may have a row only when they fail.
    pub fn test_failures(&self) -> Vec<(&'a str, Chance, Chance)> {
        let (mut tests, mut places) = (Vec::new(), BTreeMap::new());
        let never = Chance { times: 0, of: self.ended().count() as u64 };
        for run in self.ended() {
            let mut worst = BTreeMap::new();
            for test in run.tests() {
                let place = *places.entry(&test.name).or_insert_with(|| {
                    tests.push((&*test.name, never, never));
                    tests.len() - 1
                });
                let verdict = worst.entry(place).or_insert(test.verdict);
                *verdict = test.verdict.max(*verdict);
            }
            for (place, verdict) in worst {
                let (_, failed, degraded) = &mut tests[place];
                for (chance, happened) in
                    [(failed, verdict > Verdict::Degraded), (degraded, verdict == Verdict::Degraded)]
                {
                    chance.times += u64::from(happened);
                    chance.of -= u64::from(verdict == Verdict::Skipped);
                }
            }
        }
        tests.retain(|(_, failed, _)| failed.of > 0);
        tests
    }

    pub fn first_failure(&self) -> Option<&'a Summary> {
        self.ended().filter(|run| !run.exit_code().is_success()).min_by_key(|run| run.run.seed)
    }

    /// The mean over the runs of one figure of their utilization.
    pub fn utilization(&self, figure: fn(Percentiles) -> f64) -> Option<f64> {
        self.whole()
            .iter()
            .filter_map(|run| run.utilization)
            .map(|all| Mean { sum: figure(all), weight: 1.0 })
            .sum::<Mean>()
            .get()
    }
}

impl Chance {
    pub fn share(self) -> Option<f64> {
        (self.of > 0).then(|| self.times as f64 / self.of as f64)
    }

    /// Clopper and Pearson's 95% interval.
    pub fn interval(self) -> (f64, f64) {
        let (yes, no) = (self.times as f64, (self.of - self.times) as f64);
        let quantile = |a, b, at| Beta::new(a, b).ok().map(|beta| beta.inverse_cdf(at));
        (quantile(yes, no + 1.0, 0.025).unwrap_or(0.0), quantile(yes + 1.0, no, 0.975).unwrap_or(1.0))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_failure_in_a_hundred_still_leaves_a_chance() {
        let (low, high) = Chance { times: 0, of: 100 }.interval();
        assert!(low == 0.0 && (high - (1.0 - 0.025f64.powf(0.01))).abs() < 1e-4, "{low} {high}");
    }

    #[test]
    fn values_sort_by_size_before_spelling() {
        let mut values = ["g", "100", "20", "b"];
        values.sort_by(|a, b| by_value(a, b));
        assert_eq!(values, ["20", "100", "b", "g"]);
        assert!(by_value("500ms", "1s").is_lt());
    }
}
