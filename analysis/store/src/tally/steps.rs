//! The tally of steps.parquet, by the place in the score that each step came from.

use std::collections::BTreeMap;

use downbeat_core::Nanos;
use rustc_hash::FxHashMap;

use super::{Mean, Series};
use crate::Sym;
use crate::rows::StepRow;

#[derive(Clone, Debug, Default)]
pub struct Steps {
    /// In the order that each first ended.
    pub sites: Vec<Site>,
    places: FxHashMap<(Sym, u32, Sym), usize>,
    pub holdups: BTreeMap<Sym, Holdup>,
}

#[derive(Clone, Debug)]
pub struct Site {
    /// The time that it took longest.
    pub longest: StepRow,
    pub first_start: Nanos,
    pub count: u64,
    pub total: Nanos,
    pub dropped: u64,
    pub utilization: Mean,
    pub running: Series<bool, 1024>,
}

/// The steps of several members in which one member was the last.
#[derive(Clone, Copy, Debug, Default)]
pub struct Holdup {
    pub steps: u64,
    /// How much longer than their median member those steps took.
    pub waited: Nanos,
}

impl StepRow {
    /// The member that others had to wait for, if any did.
    pub fn held_up_by(&self) -> Option<Sym> {
        self.slowest.filter(|_| self.members > 1 && self.median_ns != Some(self.end_ns - self.start_ns))
    }
}

impl Steps {
    pub fn add(&mut self, row: &StepRow) {
        let place = *self.places.entry((row.file, row.line, row.label)).or_insert(self.sites.len());
        if place == self.sites.len() {
            self.sites.push(Site {
                longest: row.clone(),
                first_start: row.start_ns,
                count: 0,
                total: Nanos::ZERO,
                dropped: 0,
                utilization: Mean::default(),
                running: Series::default(),
            });
        }
        let (site, took) = (&mut self.sites[place], row.end_ns - row.start_ns);
        if took > site.longest.end_ns - site.longest.start_ns {
            site.longest = row.clone();
        }
        site.count += 1;
        site.total += took;
        site.dropped += u64::from(row.dropped);
        site.running.over(row.start_ns, row.end_ns, |running, _| *running = true);
        if let Some(busy) = row.utilization {
            site.utilization.add(busy, took.0 as f64);
        }
        if let Some((member, median)) = row.held_up_by().zip(row.median_ns) {
            let holdup = self.holdups.entry(member).or_default();
            holdup.steps += 1;
            holdup.waited += (took - median).max(Nanos::ZERO);
        }
    }
}
