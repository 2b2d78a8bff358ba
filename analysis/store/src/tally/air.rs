//! The tally of network.parquet. Every sample weighs as much as its interval is long.

use std::collections::BTreeMap;

use downbeat_core::Coverage;
use downbeat_core::radio::{Band, Standard};
use downbeat_core::record::{LinkKind, Origin};

use super::{Distribution, Mean, Merge, Series};
use crate::Sym;
use crate::rows::NetworkRow;

pub const AIRTIME_CAUSES: [&str; 5] = ["data", "multicast", "retries", "control", "neighbours"];
/// A distribution takes about 150 KB, so only this many tests, and links other than Wi-Fi, have their own.
const MOST_DISTRIBUTIONS: usize = 32;

#[derive(Clone, Debug, Default)]
pub struct Air {
    pub links: BTreeMap<(LinkKind, Sym, Origin), LinkSamples>,
    /// All access points together, by the test's name.
    pub tests: Vec<(Sym, Distribution)>,
    /// Some tests had no room in `tests`.
    pub more_tests: bool,
    /// All access points together, for each of [`AIRTIME_CAUSES`].
    pub airtime: Series<[Mean; 5], 256>,
}

#[derive(Clone, Debug, Default)]
pub struct LinkSamples {
    /// Each standard and channel that it used, in order.
    pub settings: Vec<(Option<Standard>, Option<Band>, Option<u16>)>,
    pub load: Utilization,
    /// The samples that have a utilization.
    pub samples: Coverage,
    pub distribution: Option<Distribution>,
    pub over_time: Series<Utilization>,
    /// For each of [`AIRTIME_CAUSES`].
    pub airtime: [Mean; 5],
    pub bytes: Option<u64>,
    pub frames: Option<u64>,
    pub retries: Option<u64>,
    pub drops: Option<u64>,
    pub stations: Option<u32>,
}

/// Utilization, weighted by nanoseconds.
#[derive(Clone, Copy, Debug, Default)]
pub struct Utilization {
    pub mean: Mean,
    pub peak: f64,
}

impl Merge for Utilization {
    fn merge(&mut self, next: Self) {
        self.mean.merge(next.mean);
        self.peak = self.peak.max(next.peak);
    }
}

impl Merge for [Mean; 5] {
    fn merge(&mut self, next: Self) {
        self.iter_mut().zip(next).for_each(|(mean, next)| mean.merge(next));
    }
}

/// Adds a count that may not have been measured.
pub(super) fn count(total: &mut Option<u64>, more: Option<u64>) {
    if let Some(more) = more {
        *total = Some(total.unwrap_or(0).saturating_add(more));
    }
}

impl Air {
    pub fn add(&mut self, row: &NetworkRow) {
        let (wifi, room) = (row.kind == LinkKind::Wifi, self.links.len() < MOST_DISTRIBUTIONS);
        let link = self.links.entry((row.kind, row.link, row.origin)).or_insert_with(|| LinkSamples {
            distribution: (wifi || room).then(Distribution::of_shares),
            ..LinkSamples::default()
        });
        if wifi && !link.settings.contains(&(row.standard, row.band, row.channel)) {
            link.settings.push((row.standard, row.band, row.channel));
        }
        count(&mut link.bytes, row.tx_bytes);
        count(&mut link.bytes, row.rx_bytes);
        count(&mut link.frames, row.frames);
        count(&mut link.retries, row.retries);
        count(&mut link.drops, row.drops);
        link.stations = link.stations.max(row.stations);
        link.samples.add(row.utilization.is_some());

        let Some(busy) = row.utilization.filter(|busy| busy.is_finite() && row.interval_ns.0 > 0) else { return };
        let (start, end, weight) = (row.start_ns, row.start_ns + row.interval_ns, row.interval_ns.0 as u64);
        let load = |ns: f64| Utilization { mean: Mean { sum: busy * ns, weight: ns }, peak: busy };
        link.load.merge(load(weight as f64));
        link.over_time.over(start, end, |bucket, ns| bucket.merge(load(ns)));
        if let Some(distribution) = &mut link.distribution {
            distribution.add(busy, weight);
        }
        if let (Some(data), Some(multicast), Some(retries), Some(control), Some(neighbours)) =
            (row.airtime_data, row.airtime_multicast, row.airtime_retries, row.airtime_control, row.airtime_neighbours)
        {
            let shares = [data, multicast, retries, control, neighbours];
            let causes = |ns: f64| shares.map(|share| Mean { sum: share * ns, weight: ns });
            link.airtime.merge(causes(weight as f64));
            self.airtime.over(start, end, |bucket, ns| bucket.merge(causes(ns)));
        }
        if let Some(test) = row.test.filter(|_| wifi) {
            if self.tests.len() < MOST_DISTRIBUTIONS && self.tests.iter().all(|(name, _)| *name != test) {
                self.tests.push((test, Distribution::of_shares()));
            }
            match self.tests.iter_mut().find(|(name, _)| *name == test) {
                Some((_, distribution)) => distribution.add(busy, weight),
                None => self.more_tests = true,
            }
        }
    }

    pub fn wifi(&self) -> impl Iterator<Item = &LinkSamples> {
        self.links.iter().filter(|((kind, ..), _)| *kind == LinkKind::Wifi).map(|(_, link)| link)
    }

    /// All access points together.
    pub fn pooled(&self) -> Distribution {
        let mut pooled = Distribution::of_shares();
        self.wifi().flat_map(|link| &link.distribution).for_each(|distribution| pooled.merge(distribution));
        pooled
    }
}
