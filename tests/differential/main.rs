//! Random scores must mean the same in sim, on agents in network namespaces, and in mixed runs.
//!
//! Every fact must be that of one dry run: the exit code, verdicts, drops and their causes, steps, logs, each call's
//! outcome, and the transfers and requests that exist. Times and delivery must be within the bounds in `story`. Where chance or a
//! race decides, dry runs differ among themselves, by their seed and by a random lag. A real run that disagrees is
//! made again, since a machine may stall, and fails the test if it disagrees three times running.
//!
//! `DIFFERENTIAL_SEEDS=0..300 cargo test --test differential -- --nocapture` runs more than the usual sample.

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

use std::ops::Range;
use std::sync::Mutex;

use lab::{Lab, Venue};
use score::Score;

const SAMPLE: Range<u64> = 0..16;
/// Most of a run is waiting.
const LABS: usize = 4;
const TRIES: usize = 3;

/// How many tries it took to agree, or how the last one differed.
fn compare(lab: &Lab, score: &Score, venue: Venue, dry: &mut Vec<story::Story>) -> Result<usize, Vec<String>> {
    let mut differences = Vec::new();
    for tries in 1..=TRIES {
        differences = lab.differences(score, venue, dry);
        if differences.is_empty() {
            return Ok(tries);
        }
    }
    Err(differences)
}

/// Leaves statements out for as long as the score still disagrees.
fn shrink(lab: &Lab, mut score: Score, mut differences: Vec<String>, venue: Venue) -> String {
    let fails = |smaller: Score| Some((compare(lab, &smaller, venue, &mut Vec::new()).err()?, smaller));
    while let Some(smaller) = score.smaller().into_iter().find_map(fails) {
        (differences, score) = smaller;
    }
    format!("{}{}", score.text(None), differences.join("\n"))
}

fn seeds() -> Range<u64> {
    let Ok(text) = std::env::var("DIFFERENTIAL_SEEDS") else { return SAMPLE };
    let (start, end) = text.split_once("..").expect("seeds are written as 0..300");
    start.parse().unwrap()..end.parse().unwrap()
}

#[test]
fn random_scores_mean_the_same_in_every_venue() {
    let Some(labs) = (0..LABS).map(|_| Lab::new()).collect::<Option<Vec<_>>>() else { return };
    let (seeds, results) = (Mutex::new(seeds()), Mutex::new(Vec::new()));
    let next_seed = || seeds.lock().unwrap().next();
    let work = |lab: &Lab| {
        for seed in std::iter::from_fn(next_seed) {
            let (score, mut dry) = (Score::random(seed), Vec::new());
            for venue in [Venue::Namespaces, Venue::Mixed(seed as usize)] {
                let result = compare(lab, &score, venue, &mut dry).map_err(|differences| {
                    println!("seed {seed}, {venue:?}:\n{}\n", shrink(lab, score.clone(), differences, venue));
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
