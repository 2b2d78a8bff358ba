//! Machines that are slow, or are lost, run after run.

use std::collections::{BTreeMap, BTreeSet};

use downbeat_core::record::{Cause, Mode};
use downbeat_store::Summary;
use downbeat_store::text::{self, whole};
use maud::{Markup, html};
use statrs::distribution::{ContinuousCDF, StudentsT};
use statrs::statistics::Statistics;

use crate::page::{number, table};

/// A machine less slow than this is not worth a walk to the lab. A guess.
const NOTABLE: f64 = 1.1;

struct Slow<'a> {
    name: &'a str,
    pace: f64,
    slower_in: usize,
    runs: usize,
}

/// Each machine is set beside the median machine of the same run, so a slow build cancels out.
fn slow<'a>(runs: &[&'a Summary]) -> Vec<Slow<'a>> {
    let mut logs = BTreeMap::<&str, Vec<f64>>::new();
    for (name, pace) in runs.iter().flat_map(|run| &run.pace) {
        logs.entry(name).or_default().push(pace.max(1e-3).ln());
    }
    // Among many machines some look slow by luck, so the 5% chance of naming one wrongly is shared between them.
    let risk = 0.05 / logs.len() as f64;
    let mut slow: Vec<_> = (logs.iter().filter(|(_, logs)| logs.len() >= 3))
        .filter_map(|(name, logs)| {
            let (mean, runs) = (logs.mean(), logs.len());
            let t = mean / (logs.std_dev() / (runs as f64).sqrt()).max(1e-9);
            let luck = StudentsT::new(0.0, 1.0, runs as f64 - 1.0).ok()?.sf(t);
            let slower_in = logs.iter().filter(|&&log| log > 0.0).count();
            (mean.exp() >= NOTABLE && luck < risk).then_some(Slow { name, pace: mean.exp(), slower_in, runs })
        })
        .collect();
    slow.sort_by(|a, b| b.pace.total_cmp(&a.pace));
    slow
}

pub fn section(runs: &[&Summary]) -> Markup {
    // Dry runs of one seed draw the same luck for each machine, so they count once.
    let mut seeds = BTreeSet::new();
    let distinct = runs.iter().copied().filter(|run| seeds.insert(run.run.seed) || run.run.mode != Mode::Simulated);
    let distinct: Vec<_> = distinct.collect();
    let slow = slow(&distinct);
    let rows = slow.iter().map(|slow| {
        html! {
            td { (slow.name) } (number(format!("{}×", text::number(slow.pace))))
            (number(format!("{} of {}", slow.slower_in, slow.runs)))
        }
    });
    let mut lost = BTreeMap::<&str, (u64, BTreeSet<&str>)>::new();
    for run in runs {
        let drops = run.tests().flat_map(|test| &test.dropped).filter(|drop| drop.cause != Cause::Crash);
        let down = run.unreachable.iter().map(|machine| (&*machine.component, Cause::Unreachable));
        for (name, cause) in drops.map(|drop| (&*drop.component, drop.cause)).chain(down).collect::<BTreeMap<_, _>>() {
            let (times, causes) = lost.entry(name).or_default();
            *times += 1;
            causes.insert(cause.as_str());
        }
    }
    let mut lost: Vec<_> = lost.into_iter().collect();
    lost.sort_by_key(|(_, (times, _))| std::cmp::Reverse(*times));
    html! {
        h3 { "Slow whatever the build" }
        @if distinct.len() < 3 { p.faint { "It takes three real runs, or three seeds, to tell." } }
        @else if slow.is_empty() { p.faint { "No machine is clearly 10% slower than the median machine of its runs." } }
        @else if seeds.len() == 1 {
            p.advice { "These runs share a seed, so a long random sleep falls on the same machine each time." }
        }
        (table(&["Machine", "#Action times, beside the median machine's", "#Runs in which it was slower"], 30, rows))
        @if !lost.is_empty() {
            h3 { "Dropped, or down at the start" }
            (table(&["Machine", "Causes", "#Runs"], 20, lost.into_iter().map(|(name, (times, causes))| html! {
                td { (name) } td { (Vec::from_iter(causes).join(", ")) }
                (number(format!("{} of {}", whole(times), runs.len())))
            })))
        }
    }
}
