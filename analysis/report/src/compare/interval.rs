//! How far a difference between two sets of runs can be trusted.
//!
//! Samples within a run are correlated, so none is ever counted as independent. With enough runs, each run is one
//! observation. With fewer, the observations are machines and stretches of time.

use downbeat_store::tally::{Mean, Merge};
use statrs::distribution::{ContinuousCDF, StudentsT};
use statrs::statistics::Statistics;

use super::profile::Figure;

/// With fewer runs than this in all, their spread is too poorly known to judge by.
pub const ENOUGH_RUNS: usize = 6;
/// Nobody would make more runs a side than this.
pub const MOST_RUNS: usize = 1000;
/// From this many runs on each side, each side has its own spread.
const OWN_SPREAD: usize = 5;

/// Student's t is the normal distribution by then.
const MOST_FREEDOM: f64 = 1000.0;

/// The variance of the difference between the sides' means.
#[derive(Clone, Copy, Debug)]
struct Spread {
    variance: f64,
    freedom: f64,
}

impl Spread {
    /// Satterthwaite's approximation for a sum.
    fn plus(self, other: Self) -> Self {
        let variance = self.variance + other.variance;
        let share = self.variance.powi(2) / self.freedom + other.variance.powi(2) / other.freedom;
        Self {
            variance,
            freedom: if share > 0.0 { (variance.powi(2) / share).min(MOST_FREEDOM) } else { self.freedom },
        }
    }

    /// Two estimates of the same variance, each blind to something that the other sees: the surer one, plus
    /// whatever more the other found.
    fn widest(a: Option<Self>, b: Option<Self>) -> Option<Self> {
        let (Some(a), Some(b)) = (a, b) else { return a.or(b) };
        let (surer, other) = if a.freedom >= b.freedom { (a, b) } else { (b, a) };
        Some(surer.plus(Self { variance: (other.variance - surer.variance).max(0.0), ..other }))
    }

    fn margin(self, risk: f64) -> f64 {
        let t = StudentsT::new(0.0, 1.0, self.freedom).expect("there are at least two observations");
        t.inverse_cdf(1.0 - risk / 2.0) * self.variance.sqrt()
    }
}

pub fn mean(side: &[&Figure]) -> f64 {
    side.iter().map(|figure| figure.value).mean()
}

/// What two sets of runs show of how much the difference between their means varies.
pub struct Evidence {
    runs: [usize; 2],
    between: Option<Spread>,
    within: Option<Spread>,
    risk: f64,
}

impl Evidence {
    /// For an interval that misses the true difference with chance `risk`. With `relative`, that is the difference
    /// between the means' logarithms, so they must be above zero.
    pub fn new(sides: [&[&Figure]; 2], relative: bool, risk: f64) -> Self {
        let (units, runs) = (sides.map(|side| if relative { mean(side) } else { 1.0 }), sides.map(<[_]>::len));
        let within = if runs[0] + runs[1] < 2 * ENOUGH_RUNS { within_runs(sides, units) } else { None };
        Self { runs, between: between_runs(sides, units), within, risk }
    }

    /// Half the interval's width.
    pub fn margin(&self) -> Option<f64> {
        let Self { runs, between, within, risk } = *self;
        // A handful of runs gives a very wide interval by itself. The samples within them can vouch for a narrower
        // one, as far as the runs agree. The two share the risk, so either may be taken.
        let spreads =
            [between.filter(|_| runs[0] + runs[1] >= ENOUGH_RUNS), within.and(Spread::widest(within, between))];
        let risk = risk / spreads.iter().flatten().count() as f64;
        spreads.iter().flatten().map(|spread| spread.margin(risk)).reduce(f64::min)
    }

    /// The fewest runs a side that bring the margin below `wanted`, if runs go on varying as these did: the least n
    /// with t(2n - 2) · s · √(2 / n) < `wanted`. Where nothing is known of s, it is the fewest that show it.
    pub fn runs_for(&self, wanted: f64) -> Option<usize> {
        let Self { runs: [a, b], between, within, risk } = *self;
        let fewest = (ENOUGH_RUNS / 2).max(a.min(b) + 1);
        let spread = if a + b >= ENOUGH_RUNS { between } else { Spread::widest(within, between) };
        let Some(spread) = spread else { return Some(fewest) };
        let of_one_run = spread.variance / (1.0 / a as f64 + 1.0 / b as f64);
        (fewest..=MOST_RUNS).find(|&n| {
            let risk = if within.is_some() && n < ENOUGH_RUNS { risk / 2.0 } else { risk };
            let freedom = (2.0 * n as f64 - 2.0).min(MOST_FREEDOM);
            Spread { variance: of_one_run * 2.0 / n as f64, freedom }.margin(risk) < wanted
        })
    }
}

fn within_runs(sides: [&[&Figure]; 2], units: [f64; 2]) -> Option<Spread> {
    let machines = between_clusters(sides, units, |figure| &figure.machines);
    let seen = match (machines, between_clusters(sides, units, |figure| &figure.slices)) {
        // Each holds the calls' own noise too, which is thus counted twice: the interval errs on the wide side.
        (Some(machines), Some(slices)) if machines.freedom.min(slices.freedom) >= 4.0 => Some(machines.plus(slices)),
        (machines, slices) => Spread::widest(machines, slices),
    };
    let shared = sides.map(|side| side.iter().map(|figure| figure.shared_luck).mean() / side.len() as f64);
    seen.map(|seen| seen.plus(Spread { variance: shared[0] + shared[1], freedom: MOST_FREEDOM }))
}

/// Welch's test, or Student's where a side has too few runs for a spread of its own.
fn between_runs(sides: [&[&Figure]; 2], units: [f64; 2]) -> Option<Spread> {
    let [(a, squares_a), (b, squares_b)] = [0, 1].map(|side| {
        let (runs, mean) = (sides[side], mean(sides[side]));
        (runs.len() as f64, runs.iter().map(|run| ((run.value - mean) / units[side]).powi(2)).sum::<f64>())
    });
    if a.min(b) >= OWN_SPREAD as f64 {
        let own = |n: f64, squares: f64| Spread { variance: squares / (n - 1.0) / n, freedom: n - 1.0 };
        return Some(own(a, squares_a).plus(own(b, squares_b)));
    }
    let freedom = a + b - 2.0;
    (freedom > 0.0).then(|| Spread { variance: (squares_a + squares_b) / freedom * (1.0 / a + 1.0 / b), freedom })
}

/// The cluster-robust variance. The same cluster on both sides is paired, so that a machine that is always slow, or a
/// part of the score that is always busy, cancels out.
fn between_clusters(sides: [&[&Figure]; 2], units: [f64; 2], clusters: fn(&Figure) -> &[Mean]) -> Option<Spread> {
    let count = sides.iter().copied().flatten().map(|figure| clusters(figure).len()).max()?;
    let (mut pulls, mut fewest) = (vec![0.0; count], usize::MAX);
    for (side, sign) in [(0, -1.0), (1, 1.0)] {
        let mut summed = vec![Mean::default(); count];
        for figure in sides[side] {
            summed.iter_mut().zip(clusters(figure)).for_each(|(sum, &cluster)| sum.merge(cluster));
        }
        let all: Mean = summed.iter().copied().sum();
        let mean = all.get()?;
        for (pull, cluster) in pulls.iter_mut().zip(&summed) {
            *pull += sign * (cluster.sum - mean * cluster.weight) / all.weight / units[side];
        }
        fewest = fewest.min(summed.iter().filter(|cluster| cluster.weight > 0.0).count());
    }
    let freedom = fewest as f64 - 1.0;
    let squares: f64 = pulls.iter().map(|pull| pull * pull).sum();
    (freedom > 0.0).then(|| Spread { variance: squares * (freedom + 1.0) / freedom, freedom })
}

#[cfg(test)]
mod tests {
    use downbeat_core::random::Stream;

    use super::*;

    fn margin(sides: [&[&Figure]; 2], relative: bool, risk: f64) -> Option<f64> {
        Evidence::new(sides, relative, risk).margin()
    }

    #[test]
    fn sets_of_runs_get_welchs_interval() {
        let sides = [[1.0, 2.0, 3.0, 4.0, 5.0], [2.0, 4.0, 6.0, 8.0, 10.0]];
        let [a, b] = sides.map(|side| side.map(|value| Figure { value, ..Figure::default() }));
        let spread = between_runs([&a.each_ref(), &b.each_ref()], [1.0; 2]).unwrap();
        // The variances of the means are 0.5 and 2, and Student's t for 5.88 degrees of freedom is 2.459.
        assert!((spread.freedom - 6.25 / (0.25 / 4.0 + 1.0)).abs() < 1e-9);
        assert!((spread.margin(0.05) - 2.459 * 2.5f64.sqrt()).abs() < 0.005, "{}", spread.margin(0.05));
    }

    /// 50 machines in 20 stretches, where all calls share their machine's luck and their stretch's.
    fn correlated(random: &mut Stream, machine_sd: f64, slice_sd: f64) -> Figure {
        let luck = |random: &mut Stream, n, sd| (0..n).map(|_| random.normal(0.0, sd)).collect::<Vec<_>>();
        let (by_machine, by_slice) = (luck(random, 50, machine_sd), luck(random, 20, slice_sd));
        let (mut machines, mut slices) = (vec![Mean::default(); 50], vec![Mean::default(); 20]);
        for (machine, slice) in (0..50).flat_map(|machine| (0..20).map(move |slice| (machine, slice))) {
            let value = random.normal(10.0, 0.5) + by_machine[machine] + by_slice[slice];
            machines[machine].add(value, 1.0);
            slices[slice].add(value, 1.0);
        }
        Figure { value: slices.iter().copied().sum::<Mean>().get().unwrap(), machines, slices, shared_luck: 0.0 }
    }

    #[test]
    fn intervals_for_single_runs_hold_when_samples_are_correlated() {
        let mut random = Stream::new(1, "test", "luck");
        for (machine_sd, slice_sd) in [(1.0, 0.0), (0.0, 1.0), (1.0, 0.6)] {
            let missed = (0..400).filter(|_| {
                let [a, b] = [(); 2].map(|()| correlated(&mut random, machine_sd, slice_sd));
                (a.value - b.value).abs() > margin([&[&a], &[&b]], false, 0.05).unwrap()
            });
            let missed = missed.count();
            assert!((5..=34).contains(&missed), "{missed} of 400 at {machine_sd} and {slice_sd}");
        }
    }

    #[test]
    fn intervals_for_a_few_runs_hold_when_luck_lasts_a_whole_run() {
        let mut random = Stream::new(1, "test", "runs");
        for run_sd in [0.0, 0.2, 0.5, 2.0] {
            let missed = (0..300).filter(|_| {
                let runs = [(); 6].map(|()| {
                    let figure = correlated(&mut random, 1.0, 0.0);
                    Figure { value: random.normal(figure.value, run_sd), ..figure }
                });
                let (a, b) = (&runs.each_ref()[..3], &runs.each_ref()[3..]);
                (mean(a) - mean(b)).abs() > margin([a, b], false, 0.05).unwrap()
            });
            let missed = missed.count();
            assert!(missed <= 24, "{missed} of 300 at {run_sd}");
        }
    }
}
