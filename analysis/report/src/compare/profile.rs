//! What a comparison keeps of each run.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use downbeat_core::record::{Ending, LinkKind, Mode, Origin, TransferKind};
use downbeat_core::{Nanos, words};
use downbeat_store::rows::{ActionRow, NetworkRow, Row, TransferRow};
use downbeat_store::table::read;
use downbeat_store::tally::{Clustered, Distribution, Mean, Merge, Series, Timing};
use downbeat_store::{Error, Manifest, Names, Run, Summary, Tally};

/// A run is cut into this many stretches, each long enough to have little to do with the next.
const SLICES: usize = 20;
/// Beyond this many access points, only their pooled utilization is compared.
const MOST_LINKS: usize = 12;

/// How much the airtime that one machine needs varies between runs, as a share of the mean. A guess: simulated bursts
/// of 20 to 200 laptops show 0.1 to 0.5.
const MACHINE_LUCK: f64 = 0.25;

words! {
    pub enum Topic {
        Time = "time",
        Utilization = "utilization",
        Actions = "actions",
        Delivery = "delivery",
        Drops = "drops",
        Errors = "errors",
    }
}

/// One figure of one run, with its samples summed in the groups within which they are correlated.
#[derive(Clone, Debug, Default)]
pub struct Figure {
    pub value: f64,
    pub machines: Vec<Mean>,
    pub slices: Vec<Mean>,
    /// The relative variance from luck that all its samples share, and that therefore none of them shows.
    pub shared_luck: f64,
}

/// Which figure.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Key {
    pub topic: Topic,
    pub name: String,
    /// Only where a run has both origins under one name, as a mixed one may.
    pub origin: Option<Origin>,
}

impl Key {
    pub fn new(topic: Topic, name: &str) -> Self {
        Self { topic, name: name.into(), origin: None }
    }
}

impl std::fmt::Display for Key {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(&self.name)?;
        self.origin.map_or(Ok(()), |origin| write!(f, " ({origin})"))
    }
}

/// What a time rests on.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Basis {
    pub is_measured: bool,
    /// Whether any of it is the nominal time of an operation that only pretended.
    pub is_assumed: bool,
}

pub struct Profile {
    pub manifest: Manifest,
    /// `None` for an action that was called and never ended ok.
    pub figures: BTreeMap<Key, Option<Figure>>,
    pub bases: BTreeMap<Key, Basis>,
    /// How each action's calls ended, by [`Ending`].
    pub endings: BTreeMap<Key, [u64; 4]>,
    /// As `(value, share of the weight)`.
    pub curves: BTreeMap<Key, Vec<(f64, f64)>>,
    /// The mean of the access points, as `(start, end, utilization)`.
    pub air_over_time: Vec<(f64, f64, Option<f64>)>,
}

const LAB_TIME: &str = "lab time";
pub const ALL_AIR: &str = "air busy, mean";

/// Equal shares of the weight, in order of time, so that the same slice of two runs covers the same part of the score.
fn slices(buckets: impl Iterator<Item = Mean> + Clone, count: usize) -> Vec<Mean> {
    let (total, mut before, mut slices) = (buckets.clone().sum::<Mean>().weight, 0.0, vec![Mean::default(); count]);
    for bucket in buckets.filter(|bucket| bucket.weight > 0.0) {
        slices[((before / total * count as f64) as usize).min(count - 1)].merge(bucket);
        before += bucket.weight;
    }
    slices
}

impl Figure {
    fn single(value: f64) -> Self {
        Self { value, ..Self::default() }
    }

    fn over_time(buckets: impl Iterator<Item = Mean> + Clone, count: usize) -> Option<Self> {
        Some(Self { value: buckets.clone().sum::<Mean>().get()?, slices: slices(buckets, count), ..Self::default() })
    }

    fn clustered(samples: &Clustered) -> Option<Self> {
        Some(Self {
            machines: samples.machines.clone(),
            ..Self::over_time(samples.times.buckets.iter().copied(), SLICES)?
        })
    }
}

/// Machines that transfer at once all wait for each other's signal and backoff. Their times then agree closely within
/// a run, and move together from one run to the next.
fn shared_luck(timing: &Timing) -> f64 {
    let machines = timing.means.machines.iter().filter(|machine| machine.weight > 0.0).count();
    let crowded = timing.overlapping as f64 / timing.endings[Ending::Ok as usize] as f64;
    (MACHINE_LUCK * crowded * timing.network.get().unwrap_or(0.0)).powi(2) / machines as f64
}

/// At most about 400 points.
fn curve(distribution: &Distribution) -> Vec<(f64, f64)> {
    let mut points: Vec<(f64, f64)> = Vec::new();
    for (value, share) in distribution.shares() {
        match points.last_mut() {
            Some(last) if last.1 + share < 0.005 => *last = (value, last.1 + share),
            _ => points.push((value, share)),
        }
    }
    points
}

/// The tally of only these tests' calls, transfers and samples.
fn tally_of(dir: &Path, tests: &BTreeSet<u32>) -> Result<(Tally, Names), Error> {
    let (mut tally, mut names) = (Tally::default(), Names::default());
    read(dir, &["access_point"], &mut names, |row, names| tally.add(&Row::Component(Box::new(row)), names))?;
    let mut add = |test: u32, row: Row, names: &Names| {
        if tests.contains(&test) {
            tally.add(&row, names);
        }
    };
    read(dir, &[], &mut names, |row: ActionRow, names| add(row.test_id, Row::Action(row), names))?;
    read(dir, &[], &mut names, |row: TransferRow, names| add(row.test_id, Row::Transfer(row), names))?;
    read(dir, &[], &mut names, |row: NetworkRow, names| add(row.test_id, Row::Network(Box::new(row)), names))?;
    Ok((tally, names))
}

impl Profile {
    pub fn of_counts(summary: &Summary) -> Self {
        let mut profile = Self {
            manifest: summary.run.clone(),
            figures: BTreeMap::new(),
            bases: BTreeMap::new(),
            endings: BTreeMap::new(),
            curves: BTreeMap::new(),
            air_over_time: Vec::new(),
        };
        let failed = summary.actions.iter().map(|action| action.errors + action.timeouts).sum::<u64>();
        profile.put(Topic::Drops, "members lost", Figure::single(summary.lost as f64));
        profile.put(Topic::Errors, "failed calls", Figure::single(failed as f64));
        profile
    }

    /// Adds the figures of `only` these tests, or of all. Together they `took` this long.
    pub fn add_times(&mut self, dir: &Path, took: Nanos, only: Option<&BTreeSet<u32>>) -> Result<(), Error> {
        let whole = || Run::open(dir).map(|run| (run.tally, run.names));
        let (tally, names) = only.map_or_else(whole, |tests| tally_of(dir, tests))?;
        self.put(Topic::Time, LAB_TIME, Figure::single(took.0 as f64));
        let is_assumed = tally.calls.timings.iter().any(|timing| timing.assumed > 0);
        let is_measured = self.manifest.mode != Mode::Simulated;
        self.bases.insert(Key::new(Topic::Time, LAB_TIME), Basis { is_measured, is_assumed });
        self.add_air(&tally, &names, took);

        for timing in tally.calls.timings.iter().filter(|timing| !timing.idle) {
            let has_both = tally.calls.timings.iter().filter(|other| other.name == timing.name).count() > 1;
            let key =
                Key { origin: has_both.then_some(timing.origin), ..Key::new(Topic::Actions, &names[timing.name]) };
            let figure =
                Figure::clustered(&timing.means).map(|figure| Figure { shared_luck: shared_luck(timing), ..figure });
            if figure.is_some() || timing.endings[Ending::Error as usize] + timing.endings[Ending::Timeout as usize] > 0
            {
                let basis = Basis { is_measured: timing.origin != Origin::Simulated, is_assumed: timing.assumed > 0 };
                self.bases.insert(key.clone(), basis);
                self.endings.insert(key.clone(), timing.endings);
                self.curves.insert(key.clone(), curve(&timing.durations));
                self.figures.insert(key, figure);
            }
        }
        let kinds = &tally.delivery.kinds;
        for (&(kind, origin), traffic) in kinds.iter().filter(|((kind, _), _)| *kind != TransferKind::Tcp) {
            let has_both = kinds.keys().filter(|other| other.0 == kind).count() > 1;
            let key =
                Key { origin: has_both.then_some(origin), ..Key::new(Topic::Delivery, &format!("{kind} delivered")) };
            self.figures.extend(Figure::clustered(&traffic.delivered).map(|figure| (key, Some(figure))));
        }
        Ok(())
    }

    fn put(&mut self, topic: Topic, name: &str, figure: Figure) {
        self.figures.insert(Key::new(topic, name), Some(figure));
    }

    fn add_air(&mut self, tally: &Tally, names: &Names, took: Nanos) {
        let air = &tally.air;
        let Some(all) = air.pooled().percentiles() else { return };
        // One sample spread over several slices would pass for several observations.
        let samples = took.0 / self.manifest.interval_ns.0.max(1);
        let slices = (samples as usize / 2).clamp(1, SLICES);
        let (mut pooled, count) = (Series::<Mean, 256>::default(), air.wifi().count());
        for ((_, name, _), link) in air.links.iter().filter(|((kind, ..), _)| *kind == LinkKind::Wifi) {
            for (start, end, load) in link.over_time.spans() {
                let length = (end - start).0 as f64;
                let Mean { sum, weight } = load.mean;
                pooled.over(start, end, |mean, ns| {
                    mean.merge(Mean { sum: sum * ns / length, weight: weight * ns / length })
                });
            }
            let figure = Figure::over_time(link.over_time.buckets.iter().map(|load| load.mean), slices);
            if let Some(figure) = figure.filter(|_| (2..=MOST_LINKS).contains(&count)) {
                self.put(Topic::Utilization, &format!("{} busy, mean", &names[*name]), figure);
            }
        }
        Figure::over_time(pooled.buckets.iter().copied(), slices)
            .into_iter()
            .for_each(|it| self.put(Topic::Utilization, ALL_AIR, it));
        self.put(Topic::Utilization, "air busy, p95", Figure::single(all.p95));
        self.curves.insert(Key::new(Topic::Utilization, ALL_AIR), curve(&air.pooled()));
        self.air_over_time =
            pooled.spans().map(|(start, end, mean)| (start.0 as f64, end.0 as f64, mean.get())).collect();
    }
}
