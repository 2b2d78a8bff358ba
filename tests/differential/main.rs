//! Random scores must mean the same in sim, on agents in network namespaces, and in mixed runs.
//!
//! Every fact must be that of one dry run: the exit code, verdicts, drops and their causes, steps, logs, each call's
//! outcome, and the transfers and requests that exist. Times and delivery must be within the bounds in `story`. Where chance or a
//! race decides, dry runs differ among themselves, by their seed and by a random lag. A real run that disagrees is
//! made again, since a machine may stall, and fails the test if it disagrees three times running.
//!
//! `DIFFERENTIAL_SEEDS=0..300 cargo test --test differential -- --nocapture` runs more than the usual sample.
//! `tests/radios` does the same on radios.

#[allow(dead_code, reason = "each test target uses its own part")]
#[path = "../physical/harness.rs"]
mod harness;
mod known;
mod lab;
#[allow(dead_code, reason = "each test target uses its own part")]
#[path = "../physical/netlab.rs"]
mod netlab;
mod requests;
mod score;
mod story;
#[path = "../support/mod.rs"]
mod support;
mod trial;

use std::ops::Range;
use std::sync::Mutex;

use lab::{Lab, Venue};
use score::{Medium, Score};
use trial::{Trial, seeds};

const SAMPLE: Range<u64> = 0..16;
/// Most of a run is waiting.
const LABS: usize = 4;

/// Leaves statements out for as long as the score still disagrees.
fn shrink(trial: &Trial, mut score: Score, mut differences: Vec<String>) -> String {
    let fails = |smaller: Score| Some((trial.compare(&smaller, &mut Vec::new()).err()?, smaller));
    while let Some(smaller) = score.smaller().into_iter().find_map(fails) {
        (differences, score) = smaller;
    }
    format!("{}{}", score.text(None), differences.join("\n"))
}

#[test]
fn random_scores_mean_the_same_in_every_venue() {
    let Some(labs) = (0..LABS).map(|_| Lab::new()).collect::<Option<Vec<_>>>() else { return };
    let (seeds, results) = (Mutex::new(seeds(SAMPLE)), Mutex::new(Vec::new()));
    let next_seed = || seeds.lock().unwrap().next();
    let work = |lab: &Lab| {
        for seed in std::iter::from_fn(next_seed) {
            let (score, mut dry) = (Score::random(seed, Medium::Wire), Vec::new());
            for venue in [Venue::Namespaces, Venue::Mixed(seed as usize)] {
                let (real, assert_clean) = (venue.command(), || lab.0.assert_clean());
                let trial =
                    Trial { desk: &lab.0.desk, real: &real, dry: "sim --lab lab.toml", assert_clean: &assert_clean };
                let result = trial.compare(&score, &mut dry).map_err(|differences| {
                    println!("seed {seed}, {venue:?}:\n{}\n", shrink(&trial, score.clone(), differences));
                    seed
                });
                results.lock().unwrap().push((result, dry.len()));
            }
        }
    };
    std::thread::scope(|scope| labs.iter().for_each(|lab| drop(scope.spawn(|| work(lab)))));
    let results = results.into_inner().unwrap();
    let tried = |tries| results.iter().filter(|(result, _)| *result == Ok(tries)).count();
    let plain = results.iter().filter(|(_, dry_runs)| *dry_runs == 1).count();
    println!("{} runs: {:?} agreed at each try, {plain} with the first dry run", results.len(), [1, 2, 3].map(tried));
    assert_eq!(
        results.iter().filter_map(|(result, _)| result.err()).collect::<Vec<_>>(),
        [0; 0],
        "these seeds disagree"
    );
}
