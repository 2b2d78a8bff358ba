//! The tests of a run, set against those that its dry run foresaw.

use std::collections::{BTreeMap, BTreeSet};

use downbeat_conductor::Candidate;
use downbeat_core::record::Cause;
use downbeat_store::Summary;

use crate::fingerprint::{Path, path_of};

/// The foreseen tests that the run had under other names: the same `test` of the score made tests that were not
/// foreseen, as when names come from a command's output. With a machine out, that could hide the tests of that machine.
pub fn replaced(foreseen: &[Candidate], met: &[Candidate], summary: &Summary) -> BTreeSet<Path> {
    let is_out =
        |test: u32, cause| matches!(cause, Cause::Lost | Cause::Unreachable) || test == 0 && cause != Cause::Crash;
    if summary.tests().any(|test| test.dropped.iter().any(|loss| is_out(test.test_id, loss.cause))) {
        return BTreeSet::new();
    }
    let [foreseen, met] = [foreseen, met].map(|tests| {
        let mut places = BTreeMap::<_, BTreeSet<_>>::new();
        for test in tests {
            places.entry(path_of(&test.head)).or_default().insert(test.written);
        }
        places
    });
    let own = met.iter().filter(|(path, _)| !foreseen.contains_key(*path));
    let own: BTreeSet<_> = own.flat_map(|(_, places)| places).copied().collect();
    let gone = foreseen.into_iter().filter(|(path, places)| !met.contains_key(path) && places.is_subset(&own));
    gone.map(|(path, _)| path).collect()
}
