//! The share of each access point's channel that neighbours take.

use std::collections::BTreeMap;

use downbeat_core::Nanos;
use downbeat_core::lab::Attachment;
use downbeat_store::Sym;
use statrs::statistics::Statistics;

use crate::{Evidence, FEWEST_CALLS, Findings, Observed, class_of, median};

/// An access point that carries fewer bytes a second than this is idle. A guess.
const IDLE_RATE: f64 = 5e3;
/// A shorter sample is mostly rounding, as radios count busy time in milliseconds.
const SHORTEST: Nanos = Nanos::millis(200);

/// For each access point, how busy its channel was in each interval in which the lab itself was quiet.
fn quiet(run: &Observed) -> BTreeMap<Sym, Vec<f64>> {
    // Access points may share a channel, so any transfer at all rules an interval out.
    let mut spans: Vec<_> = run.transfers.iter().map(|row| (row.start_ns, row.end_ns)).collect();
    spans.sort();
    let mut reached = Nanos::ZERO;
    for span in &mut spans {
        reached = reached.max(span.1);
        span.1 = reached;
    }
    let mut shares: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for row in run.air.iter().filter(|row| row.interval_ns >= SHORTEST) {
        let end = row.start_ns + row.interval_ns;
        let begun = &spans[..spans.partition_point(|span| span.0 < end)];
        let bytes = row.tx_bytes.unwrap_or(0) + row.rx_bytes.unwrap_or(0);
        let is_idle = bytes as f64 <= IDLE_RATE * row.interval_ns.as_secs_f64();
        if is_idle && begun.last().is_none_or(|span| span.1 <= row.start_ns) && run.is_undisturbed(row.test_id, end) {
            shares.entry(row.link).or_default().extend(row.utilization);
        }
    }
    shares
}

pub fn fit<E>(runs: &[&Evidence<E>], found: &mut Findings) {
    let mut all: BTreeMap<(&str, &str), Vec<f64>> = BTreeMap::new();
    for run in runs.iter().filter(|run| run.used_links) {
        let (mut real, dry) = (quiet(&run.real), quiet(&run.dry));
        for (at, component) in (0..).map(Sym).zip(&run.lab.components) {
            let Attachment::AccessPoint { cell, .. } = component.attachment else { continue };
            // The model has the lab's own beacons already.
            let modelled = dry.get(&at).and_then(|shares| median(shares.iter().copied()));
            let beacons = modelled.map_or(0.0, |share| (share - cell.background).max(0.0));
            let shares = real.remove(&at).into_iter().flatten().map(|share| share - beacons);
            all.entry((class_of(&run.lab, component), &component.name)).or_default().extend(shares);
        }
    }
    let mut classes: BTreeMap<&str, Vec<f64>> = BTreeMap::new();
    for ((class, name), shares) in all {
        if shares.len() < FEWEST_CALLS {
            let why = format!("{} samples of its channel while the lab was quiet, and a fit needs", shares.len());
            found.not_fitted.push(format!("background load at {name}: {why} {FEWEST_CALLS}"));
            continue;
        }
        let share = shares.mean().clamp(0.0, 1.0);
        found.machine(name).background = Some(share);
        classes.entry(class).or_default().push(share);
    }
    classes.into_iter().for_each(|(class, shares)| found.machine(class).background = Some(shares.mean()));
}
