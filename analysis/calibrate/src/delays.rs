//! The small delays of a real lab: members start a step one after another, and a transfer has to be arranged.

use downbeat_core::Nanos;
use downbeat_core::record::{Ending, TransferKind};
use rustc_hash::FxHashMap;

use crate::laws::nanos;
use crate::{Evidence, FEWEST_CALLS, Observed, median};

/// The median of what `measure` finds in the real runs, less what the models give already.
fn beyond_model<E>(runs: &[&Evidence<E>], measure: impl Fn(&Observed) -> Vec<f64>) -> Nanos {
    let real: Vec<_> = runs.iter().flat_map(|run| measure(&run.real)).collect();
    let modelled = median(runs.iter().flat_map(|run| measure(&run.dry))).unwrap_or(0.0);
    let is_enough = real.len() >= FEWEST_CALLS;
    nanos(median(real).filter(|_| is_enough).map_or(0.0, |real| (real - modelled).max(0.0)))
}

pub fn start<E>(runs: &[&Evidence<E>]) -> Nanos {
    let whole: Vec<_> = runs.iter().copied().filter(|run| run.is_whole).collect();
    beyond_model(&whole, |run| {
        let several = run.steps.values().filter(|step| step.members > 1);
        several.filter_map(|step| Some(step.start_spread_ns?.0 as f64 / f64::from(step.members - 1))).collect()
    })
}

/// From each `send` or `fetch` that was a member's only transfer in its step.
pub fn transfer<E>(runs: &[&Evidence<E>]) -> Nanos {
    beyond_model(runs, |run| {
        let mut only = FxHashMap::default();
        for row in run.transfers.iter().filter(|row| row.kind == TransferKind::Tcp) {
            for end in [(row.step, row.sender, "send"), (row.step, row.receiver, "fetch")] {
                only.entry(end).and_modify(|only| *only = None).or_insert(Some(row));
            }
        }
        let done = run.calls.all.iter().filter(|call| call.operation && call.outcome == Ending::Ok);
        let beyond = done.filter_map(|call| {
            let row = (*only.get(&(call.step, call.component, &run.names[call.name]))?)?;
            Some(call.took() - (row.end_ns - row.start_ns).0 as f64 - run.start_delay_in(call))
        });
        beyond.collect()
    })
}
