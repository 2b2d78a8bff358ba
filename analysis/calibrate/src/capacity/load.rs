//! How many calls at once some times were seen at, and whether they may be believed beyond that.

use downbeat_core::record::Ending;
use downbeat_fit::Load;
use statrs::statistics::{Data, OrderStatistics};

use super::visits::loads;
use crate::FEWEST_CALLS;
use crate::work::Sample;

/// By what factor the usual call, and the slow ones, must be slower to count as slower.
const USUAL_SLOWER: f64 = 1.25;
const TAIL_SLOWER: f64 = 1.5;
/// And by how many nanoseconds.
const LEAST_SLOWER: f64 = 2e8;

/// The load that these calls were timed at. A dry run counts its calls in the same way.
pub fn load(samples: &[Sample]) -> Load {
    let loads = loads(samples.iter().map(|it| (it.run, it.start, it.start + it.at_server.1)));
    let calls = loads.iter().copied().max().unwrap_or(1);
    let done = samples.iter().zip(loads).filter(|(sample, _)| sample.outcome == Ending::Ok);
    let done: Vec<_> = done.map(|(sample, load)| (load, sample.time)).collect();
    Load { calls: calls as u32, slows: may_slow(&done, calls) }
}

/// Each of `done` is a call's load and its time.
fn may_slow(done: &[(usize, f64)], most: usize) -> bool {
    let among = |is_among: &dyn Fn(usize) -> bool| {
        let times: Vec<_> = done.iter().filter(|call| is_among(call.0)).map(|call| call.1).collect();
        (times.len() >= FEWEST_CALLS).then(|| Data::new(times))
    };
    let is_slower = |slow: f64, quick: f64, factor: f64| slow > (quick * factor).max(quick + LEAST_SLOWER);
    match (among(&|load| 2 * load <= most), among(&|load| 4 * load > 3 * most)) {
        (Some(mut few), Some(mut many)) => [(50, USUAL_SLOWER), (90, TAIL_SLOWER)]
            .into_iter()
            .any(|(at, factor)| is_slower(many.percentile(at), few.percentile(at), factor)),
        // With no smaller crowd to hold them against, the slow calls may be those that waited for the quick ones.
        _ => among(&|_| most > 1).is_some_and(|mut all| is_slower(all.percentile(90), all.percentile(10), TAIL_SLOWER)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Three runs of each burst, whose calls take these seconds.
    fn slows(bursts: &[&[f64]]) -> bool {
        let calls = bursts.iter().flat_map(|burst| burst.iter().map(|time| (burst.len(), time * 1e9)));
        may_slow(&Vec::from_iter(calls).repeat(3), bursts.iter().map(|burst| burst.len()).max().unwrap())
    }

    #[test]
    fn a_wide_spread_may_be_a_queue_unless_a_smaller_crowd_has_it_too() {
        let wide = [0.7, 1.4, 1.9, 2.3, 3.0, 3.4, 4.1, 4.8];
        assert!(slows(&[&wide]));
        assert!(!slows(&[&wide, &wide.repeat(2)]));
        assert!(!slows(&[&[0.9, 1.0, 1.0, 1.1, 1.2, 1.0]]));
        assert!(!slows(&[&[1.0], &[5.0]]));
    }

    #[test]
    fn a_crowd_in_which_only_the_last_calls_wait_is_slower() {
        assert!(slows(&[&[1.0; 4], &[1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 2.0, 2.0]]));
    }
}
