//! Deadlines that drop members when nothing is wrong, and the factors that would keep them.

use std::collections::BTreeMap;

use downbeat_conductor::{Config, StepNote};
use downbeat_core::record::Cause;
use downbeat_run::Error;
use downbeat_store::Summary;
use rayon::prelude::*;
use serde::Serialize;

use super::Simulator;

#[derive(Serialize)]
pub struct TightDeadline {
    /// `file:line`.
    pub place: String,
    pub label: String,
    pub cause: Cause,
    /// The most that one run dropped there. It may be 0 where an earlier deadline had dropped them already.
    pub dropped: usize,
    pub factor: Option<f64>,
    /// The smallest that keeps everyone, rounded up to two decimals.
    pub needed_factor: Option<f64>,
    /// Whether runs with every needed factor in place lost no member to a factor.
    pub verified: bool,
    /// For a time limit, why its first member was dropped.
    pub message: Option<String>,
}

/// The first seed's run with no fault, and with factors that keep everyone.
pub struct Calm {
    pub config: Config,
    pub run: Summary,
    /// The other seeds' runs.
    pub others: Vec<Summary>,
    pub notes: Vec<StepNote>,
    pub deadlines: Vec<TightDeadline>,
}

pub fn loosen(simulator: &Simulator, seeds: &[u64]) -> Result<Calm, Error> {
    let production = simulator.checked.production();
    let each_seed = |adjust: &(dyn Fn(Config) -> Config + Sync)| {
        simulator.meter.expect(seeds.len());
        let runs = seeds.par_iter().with_max_len(1).map(|&seed| simulator.simulate(adjust(simulator.config(seed))));
        runs.collect::<Result<(Vec<_>, Vec<_>), _>>()
    };
    let (mut runs, mut notes) = each_seed(&|config| Config { take_notes: true, ..config })?;

    let mut tight = BTreeMap::new();
    for step in notes.iter().flatten() {
        let needed = step.groups.iter().map(|group| group.needed_factor).fold(0.0, f64::max);
        if step.factor.is_some_and(|factor| factor < needed) {
            let (_, most) = tight.entry(step.span).or_insert((step, 0.0));
            *most = round_up(needed).max(*most);
        }
    }
    let least_factors: Vec<_> = tight.iter().map(|(&span, &(_, factor))| (span, factor)).collect();
    let loosened = |config| Config { least_factors: least_factors.clone(), ..config };

    let mut deadlines = Vec::new();
    if !tight.is_empty() {
        let (as_written, kept) = rayon::join(|| each_seed(&|config| config), || each_seed(&loosened));
        let (as_written, kept) = (as_written?.0, kept?.0);
        let verified = kept.iter().flat_map(|run| &run.drops).all(|drops| drops.cause != Cause::Factor);
        deadlines.extend(tight.values().map(|&(step, needed)| {
            let line = production.sources[step.span.source].line(step.span.start);
            let here = format!("{}:{line}", production.program.file_name(step.span));
            let is_here = |place: &str| place == here;
            TightDeadline {
                place: production.sources.locate(step.span),
                label: step.label.to_string(),
                cause: Cause::Factor,
                dropped: most_dropped(&as_written, Cause::Factor, &step.label, is_here),
                factor: step.factor,
                needed_factor: Some(needed),
                verified,
                message: None,
            }
        }));
    }
    let limits = runs.iter().flat_map(|run| &run.drops);
    for drops in limits.filter(|drops| matches!(drops.cause, Cause::Timelimit | Cause::DefaultLimit)) {
        let (Some(place), Some(label), cause) = (drops.place.clone(), drops.label.clone(), drops.cause) else {
            continue;
        };
        if !deadlines.iter().any(|known| (&known.place, &known.label, known.cause) == (&place, &label, cause)) {
            deadlines.push(TightDeadline {
                dropped: most_dropped(&runs, cause, &label, |other| other == place),
                place,
                label,
                cause,
                factor: None,
                needed_factor: None,
                verified: false,
                message: Some(drops.message.clone()),
            });
        }
    }
    let run = runs.remove(0);
    Ok(Calm { config: loosened(simulator.config(seeds[0])), run, others: runs, notes: notes.remove(0), deadlines })
}

/// The allowance is for a ratio such as 1.1 that a float holds a hair too high.
fn round_up(factor: f64) -> f64 {
    (factor * 100.0 * (1.0 - 1e-14)).ceil() / 100.0
}

fn most_dropped(runs: &[Summary], cause: Cause, label: &str, is_here: impl Fn(&str) -> bool) -> usize {
    let in_one = |run: &Summary| {
        let alike = run.drops.iter().filter(|drops| drops.cause == cause && drops.label.as_deref() == Some(label));
        alike.filter(|drops| drops.place.as_deref().is_some_and(&is_here)).map(|drops| drops.members.len()).sum()
    };
    runs.iter().map(in_one).max().unwrap_or(0)
}
