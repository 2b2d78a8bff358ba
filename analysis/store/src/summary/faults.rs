//! Which values lie behind the failures of a robustness test.
//!
//! For each symptom, the best suspect takes the failures that it explains, then the next best, and so on. A suspect
//! is a set of values. A call that had them speaks against it only if nothing else could have hidden the fault: the
//! call ended ok, or was refused with no invalid value but the suspect's own.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use crate::tally::{FailedCall, Symptom, Trial, Tried};

/// For one symptom. What they leave is given as having nothing in common.
const MOST_SUSPECTS: usize = 20;
const MOST_SYMPTOMS: usize = 20;
/// A suspect that is wrong more often than right explains nothing.
const LEAST_PRECISION: f64 = 0.5;

/// Up to two values, with [`NONE`] in the empty places.
type Pair = [u32; 2];
const NONE: u32 = u32::MAX;

pub struct Explained<'a> {
    /// Empty if these failures have nothing in common.
    pub values: Vec<u32>,
    pub failures: u64,
    /// All calls that had `values`.
    pub calls: u64,
    /// That of the failures with the fewest invalid values, which is the clearest to replay.
    pub example: &'a FailedCall,
}

#[derive(Clone, Copy, Default)]
struct Evidence {
    calls: u64,
    against: u64,
}

/// No value, each value, and each pair of values.
fn suspects(values: &[u32]) -> impl Iterator<Item = Pair> {
    let from =
        move |at: usize| [NONE].into_iter().chain(values[at + 1..].iter().copied()).map(move |b| [values[at], b]);
    [[NONE; 2]].into_iter().chain((0..values.len()).flat_map(from))
}

fn invalid<'a>(trial: &'a Trial, call: &Tried<'a>) -> impl Iterator<Item = u32> + use<'a> {
    call.values.iter().copied().filter(|&value| !trial.arguments[value as usize].valid)
}

fn has(call: &Tried, values: &[u32]) -> bool {
    values.iter().all(|value| call.values.contains(value))
}

fn speaks_against(trial: &Trial, call: &Tried, suspect: &[u32]) -> bool {
    call.failure.is_none() && (call.ok || invalid(trial, call).all(|value| suspect.contains(&value)))
}

fn count(calls: &[Tried]) -> FxHashMap<Pair, u64> {
    let mut counts = FxHashMap::default();
    calls.iter().flat_map(|call| suspects(call.values)).for_each(|suspect| *counts.entry(suspect).or_default() += 1);
    counts
}

/// Crashes and timeouts first.
pub fn explain(trial: &Trial) -> Vec<Explained<'_>> {
    let mut symptoms = BTreeMap::<Symptom, Vec<Tried>>::new();
    for call in trial.calls() {
        call.failure.into_iter().for_each(|failure| symptoms.entry(failure.symptom).or_default().push(call));
    }
    let mut evidence = FxHashMap::<Pair, Evidence>::default();
    for call in trial.calls().filter(|_| !symptoms.is_empty()) {
        for suspect in suspects(call.values) {
            let evidence = evidence.entry(suspect).or_default();
            evidence.calls += 1;
            evidence.against += u64::from(speaks_against(trial, &call, &suspect));
        }
    }
    symptoms.into_values().rev().take(MOST_SYMPTOMS).flat_map(|failures| cover(trial, &evidence, failures)).collect()
}

fn cover<'a>(trial: &'a Trial, evidence: &FxHashMap<Pair, Evidence>, mut left: Vec<Tried<'a>>) -> Vec<Explained<'a>> {
    let (hits, mut explained) = (count(&left), Vec::new());
    while !left.is_empty() {
        let merit = |(suspect, covered): (Pair, u64)| {
            let (hits, Evidence { calls, against }) = (hits[&suspect] as f64, evidence[&suspect]);
            let values = || suspect.into_iter().filter(|&value| value != NONE);
            let invalid = values().filter(|&value| !trial.arguments[value as usize].valid).count();
            // The fourth power is a guess: a value that fails four times in five still beats its lucky pairs.
            let worth = covered as f64 * (hits / (hits + against as f64)).powi(4);
            ((worth, -(values().count() as f64), hits / calls as f64, invalid), suspect)
        };
        let best = count(&left).into_iter().map(merit).reduce(|a, b| if b > a { b } else { a });
        let best = best.into_iter().flat_map(|(_, suspect)| suspect).filter(|&value| value != NONE);
        let values =
            sharpen(trial, &left, best.collect()).filter(|_| explained.len() < MOST_SUSPECTS).unwrap_or_default();

        let taken: Vec<_> = left.extract_if(.., |call| has(call, &values)).collect();
        let example = taken.iter().min_by_key(|call| invalid(trial, call).count()).and_then(|call| call.failure);
        let calls = trial.calls().filter(|call| has(call, &values)).count() as u64;
        explained.extend(example.map(|example| Explained { values, failures: taken.len() as u64, calls, example }));
    }
    explained
}

/// Adds each value that all the suspect's failures share, if that clears a call that spoke against it. This finds a
/// fault that takes three values or more. `None` if the suspect is still mostly wrong.
fn sharpen(trial: &Trial, left: &[Tried], mut values: Vec<u32>) -> Option<Vec<u32>> {
    let failures: Vec<_> = left.iter().filter(|call| has(call, &values)).collect();
    let against =
        |values: &[u32]| trial.calls().filter(|call| has(call, values) && speaks_against(trial, call, values)).count();
    let mut fewest = against(&values);
    for &shared in failures.first()?.values.iter().filter(|&&value| failures.iter().all(|call| has(call, &[value]))) {
        let more = [&values[..], &[shared]].concat();
        if fewest > 0 && against(&more) < fewest {
            (fewest, values) = (against(&more), more);
        }
    }
    values.sort_by_key(|&value| &trial.arguments[value as usize].parameter);
    (failures.len() as f64 >= LEAST_PRECISION * (failures.len() + fewest) as f64).then_some(values)
}
