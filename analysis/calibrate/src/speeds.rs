//! How fast each machine is, from how it does beside others at the same work.
//!
//! The logarithm of a time is taken to be the work's own, plus the machine's slowness, plus normal noise. The two are
//! estimated in turn, with each call that was cut off standing in at its expected length.

use std::collections::BTreeMap;

use downbeat_core::record::Ending;
use downbeat_store::Sym;
use statrs::distribution::{ChiSquared, ContinuousCDF};
use statrs::statistics::Statistics;

use crate::survival::normal_above;
use crate::work::{Sample, Samples};
use crate::{Evidence, FEWEST_CALLS, Findings, class_of, median};

const ROUNDS: usize = 12;
/// The least noise, in logarithms and in nanoseconds, that any work is taken to have, so that neither a fixed wait
/// nor a round trip outweighs the rest. Guesses.
const LEAST_NOISE: (f64, f64) = (0.1, 5e6);
/// Machines count as alike unless chance would part them so far less often than this.
const SIGNIFICANCE: f64 = 0.001;
/// Standard errors beyond which a machine is taken to be one of a kind, and is not drawn towards the rest.
const OUTLIER: f64 = 4.0;
/// A smaller difference in speed is not worth a line.
const NEGLIGIBLE: f64 = 0.01;

/// Calls that differ only in their machine.
struct Cell {
    series: usize,
    /// The machine, the logarithm of the time, and whether it was cut off.
    calls: Vec<(Sym, f64, bool)>,
    mean: f64,
    sd: f64,
}

impl Cell {
    /// Each call's machine, and the mean and variance of what its slowness and the work's mean leave unexplained.
    fn residuals<'a>(&'a self, slowness: &'a [Estimate]) -> impl Iterator<Item = (Sym, f64, f64)> + 'a {
        self.calls.iter().map(|&(machine, log, cut_off)| {
            let left = log - self.mean - slowness[machine.index()].value;
            let (mean, variance) = if cut_off { normal_above(left / self.sd) } else { (left / self.sd, 0.0) };
            (machine, mean * self.sd, variance * self.sd * self.sd)
        })
    }

    fn refit(&mut self, slowness: &[Estimate]) {
        let sums = self.residuals(slowness).fold((0.0, 0.0), |(a, b), (_, r, v)| (a + r, b + r * r + v));
        let count = self.calls.len() as f64;
        self.mean += sums.0 / count;
        self.sd = (sums.1 / count - (sums.0 / count).powi(2)).max(1e-6).sqrt();
    }

    fn weight(&self) -> f64 {
        self.sd.max(LEAST_NOISE.0).max(LEAST_NOISE.1 / self.mean.exp()).powi(-2)
    }
}

#[derive(Clone, Copy, Default)]
struct Estimate {
    value: f64,
    /// One over its variance.
    weight: f64,
    calls: usize,
}

/// The machine whose speed a call's time depends on, if that is not its caller.
fn server_of(sample: &Sample) -> Option<Sym> {
    sample.served.map(|served| served.server).or(sample.http.and_then(|http| http.host))
}

fn cells(work: &Samples) -> Vec<Cell> {
    let is_own_work = |it: &&Sample| it.outcome != Ending::Error && it.served.is_none() && it.http.is_none();
    let mut cells: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for (series, samples) in work.series.values().map(|series| &series.samples).enumerate() {
        for &Sample { time, outcome, machine, step, nth, .. } in samples.iter().filter(is_own_work) {
            cells.entry((series, step, nth)).or_default().push((machine, time.ln(), outcome != Ending::Ok));
        }
    }
    let is_comparison = |calls: &[(Sym, f64, bool)]| {
        calls.iter().filter(|call| !call.2).count() >= FEWEST_CALLS && calls.iter().any(|call| call.0 != calls[0].0)
    };
    let cell = |((series, ..), calls): ((usize, _, _), Vec<(Sym, f64, bool)>)| {
        let logs = || calls.iter().map(|call| call.1);
        Cell { series, mean: logs().mean(), sd: logs().std_dev().max(1e-3), calls }
    };
    cells.into_iter().filter(|(_, calls)| is_comparison(calls)).map(cell).collect()
}

fn estimate(cells: &mut [Cell], machines: usize) -> Vec<Estimate> {
    let mut slowness = vec![Estimate::default(); machines];
    for _ in 0..ROUNDS {
        let mut next = vec![Estimate::default(); machines];
        for cell in cells.iter_mut() {
            cell.refit(&slowness);
            let weight = cell.weight();
            for (machine, residual, _) in cell.residuals(&slowness) {
                let own = &mut next[machine.index()];
                own.value += weight * (residual + slowness[machine.index()].value);
                own.weight += weight;
                own.calls += 1;
            }
        }
        next.iter_mut()
            .for_each(|own| own.value = if own.calls >= FEWEST_CALLS { own.value / own.weight } else { 0.0 });
        slowness = next;
    }
    slowness
}

/// Centres the estimates on the median machine, and draws the uncertain ones towards it. Says whether any differ.
fn temper(slowness: &mut [Estimate]) -> bool {
    let mut known: Vec<_> = slowness.iter_mut().filter(|own| own.calls >= FEWEST_CALLS).collect();
    let Some(middle) = median(known.iter().map(|own| own.value)).filter(|_| known.len() > 1) else { return false };
    let mean =
        known.iter().map(|own| own.value * own.weight).sum::<f64>() / known.iter().map(|own| own.weight).sum::<f64>();
    let scatter: f64 = known.iter().map(|own| (own.value - mean).powi(2) * own.weight).sum();
    let is_outlier = |own: &Estimate| (own.value - middle).abs() * own.weight.sqrt() > OUTLIER;
    let by_chance = ChiSquared::new(known.len() as f64 - 1.0).expect("several machines").sf(scatter);
    let differ = by_chance < SIGNIFICANCE || known.iter().any(|own| is_outlier(own));
    let between = known.iter().map(|own| (own.value - middle).powi(2) - 1.0 / own.weight).mean().max(0.0);
    for own in &mut known {
        let kept = if is_outlier(own) { 1.0 } else { between / (between + 1.0 / own.weight) };
        own.value = (own.value - middle) * kept;
    }
    differ
}

/// Finds the speeds, and makes each sample what it would have been at speed 1.
pub fn fit<E>(work: &mut Samples, runs: &[&Evidence<E>], found: &mut Findings) {
    /// Twice the logarithm of how much likelier a series must be without speeds than with them.
    const CLEARLY: f64 = 10.0;
    let (mut cells, machines) = (cells(work), work.names.all().len());
    let plain: Vec<_> = cells.iter().map(|cell| cell.sd).collect();
    let mut slowness = estimate(&mut cells, machines);
    // Work that mostly waits takes as long on any machine.
    let mut against = vec![0.0; work.series.len()];
    for (cell, plain) in cells.iter().zip(plain).filter(|(cell, _)| cell.calls.iter().all(|call| !call.2)) {
        against[cell.series] += 2.0 * cell.calls.len() as f64 * (cell.sd / plain).ln();
    }
    if against.iter().any(|&evidence| evidence > CLEARLY) {
        cells.retain(|cell| against[cell.series] <= CLEARLY);
        slowness = estimate(&mut cells, machines);
    }
    let differ = temper(&mut slowness);
    if !differ {
        slowness.iter_mut().for_each(|own| own.value = 0.0);
    }
    let speeds = record(work, &slowness, runs, found);
    for (series, against) in work.series.values_mut().zip(against) {
        series.ignores_speed = differ && against > CLEARLY;
        for sample in &mut series.samples {
            let is_own = !series.ignores_speed && sample.http.is_none();
            let worker = server_of(sample).or(is_own.then_some(sample.machine));
            sample.time *= worker.map_or(1.0, |worker| speeds[worker.index()]);
        }
    }
}

/// Writes down each class's speed, and each machine's that is not its class's. Gives the speed that a dry run will
/// use for each machine, which is the lab file's for a class that could not be compared with anything.
fn record<E>(work: &mut Samples, slowness: &[Estimate], runs: &[&Evidence<E>], found: &mut Findings) -> Vec<f64> {
    let mut classes: BTreeMap<&str, BTreeMap<&str, (usize, f64)>> = BTreeMap::new();
    for (lab, component) in runs.iter().flat_map(|run| run.lab.components.iter().map(|it| (&run.lab, it))) {
        let at = work.names.intern(&component.name).index();
        classes.entry(class_of(lab, component)).or_default().insert(&component.name, (at, component.speed));
    }
    let (mut speeds, bounded) = (vec![1.0; slowness.len()], |log: f64| (-log).exp().clamp(0.001, 1000.0));
    for (class, members) in classes {
        let known = |at: usize| Some(slowness[at]).filter(|own| own.calls >= FEWEST_CALLS).map(|own| own.value);
        let logs: Vec<_> = members.values().filter_map(|&(at, _)| known(at)).collect();
        if logs.is_empty() {
            members.values().for_each(|&(at, stated)| speeds[at] = stated);
            continue;
        }
        let (mean, sigma) = (logs.iter().mean(), Some(logs.iter().std_dev()).filter(|&sigma| sigma > NEGLIGIBLE));
        let machine = found.machine(class);
        (machine.speed, machine.speed_sigma) = (Some(bounded(mean)), sigma.map(|sigma| sigma.min(1.0)));
        for (name, (at, _)) in members {
            speeds[at] = bounded(known(at).filter(|_| sigma.is_some()).unwrap_or(mean));
            if sigma.is_some() {
                found.machine(name).speed = Some(speeds[at]);
            }
        }
    }
    speeds
}
