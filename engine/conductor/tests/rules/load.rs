//! Ramps and arrivals.

use downbeat_core::Nanos;
use downbeat_core::record::{Record, VerdictCause};

use crate::harness::{Story, check, story};

fn starts(story: &Story) -> Vec<Nanos> {
    let metric = |record: &Record| if let Record::Metric(metric) = record { Some(metric.time) } else { None };
    story.records.iter().filter_map(metric).collect()
}

#[test]
fn a_ramp_starts_the_live_members_evenly() {
    check("[groupA] <ramp = 20s> log(index)", "0s a1: 0\n5s a2: 1\n10s a3: 2\n15s a4: 3\n15s file passed");
    check(
        "[a1] crash()\n[groupA] <ramp = 3s> log(index)",
        "0s a1 dropped\n0s a2: 1\n1s a3: 2\n2s a4: 3\n2s file passed",
    );
}

#[test]
fn a_factor_times_each_member_of_a_ramp_from_its_own_start() {
    let story = story("[groupA] <ramp = 400s, factor = 1.5> sleep(vars.time * 1s)");
    story.is("307.5s a4 dropped: missed the deadline of 7.5s: factor 1.5 x the mean 5s of 3\n307.5s file degraded");
    let step = story.records.iter().find_map(|record| if let Record::Step(step) = record { Some(step) } else { None });
    assert_eq!(step.unwrap().median, Some(Nanos::secs(5)));
    check(
        "[groupA] <ramp = 8s, factor = 2> sleep([9s, 1s, 1s, 3s][index])",
        "3s a1 dropped: missed the deadline of 2s\n8s a4 dropped: missed the deadline of 2s\n8s file degraded",
    );
}

#[test]
fn arrivals_keep_their_rate_however_slow_the_work_is() {
    for (work, end) in [("0s", "2s"), ("1min", "61.98s")] {
        let story = story(&format!("[groupA] <arrivals = 50, duration = 2s> {{ record('x', 1); sleep({work}) }}"));
        assert_eq!(starts(&story), Vec::from_iter((0..100).map(|n| Nanos::millis(20 * n))));
        story.is(&format!("{end} file passed"));
    }
    check(
        "[groupA] <arrivals = 5, per = 5min, duration = 5min> { let me = index; sleep(10min); log(me) }",
        "10min a1: 0\n11min a2: 1\n12min a3: 2\n13min a4: 3\n14min a1: 0\n14min file passed",
    );
}

#[test]
fn with_a_ramp_the_rate_rises_evenly() {
    let starts = starts(&story("[groupA] <arrivals = 100, ramp = 4s, duration = 6s> record('x', 1)"));
    let in_second = |n| starts.iter().filter(|time| (Nanos::secs(n)..Nanos::secs(n + 1)).contains(time)).count();
    assert_eq!([0, 1, 2, 3, 4, 5, 6].map(in_second), [13, 37, 63, 87, 100, 100, 0]);
}

#[test]
fn poisson_gaps_are_exponential() {
    let starts = starts(&story("[groupA] <arrivals = 100, duration = 100s, gaps = 'poisson'> record('x', 1)"));
    assert!((9600..10400).contains(&starts.len()), "{}", starts.len());
    let long = starts.windows(2).filter(|pair| pair[1] - pair[0] > Nanos::millis(10)).count();
    assert!((long as f64 / starts.len() as f64 - (-1f64).exp()).abs() < 0.02, "{long}");
}

#[test]
fn an_arrival_that_cannot_start_fails_the_test() {
    let story = story("[a1, a2] <arrivals = 1, duration = 10s, at_once = 2> { record('x', 1); sleep(7.5s) }");
    assert_eq!(starts(&story), [0, 1, 2, 3, 8, 9].map(Nanos::secs));
    story
        .is("16.5s overrun: 4 of 10 arrivals could not start, the first 4s into the step: every member had 2 under way
              16.5s file failed: 4 of 10 arrivals");
    let is_blamed =
        |record: &Record| matches!(record, Record::Test(test) if test.cause == Some(VerdictCause::MissedArrival));
    assert!(story.records.iter().any(is_blamed));
    check(
        "h = start { [a1] <arrivals = 1, duration = 1h, at_once = 1> sleep(1h) }\nsleep(2.5s); stop(h)",
        "2.5s overrun: 2 of 3 arrivals could not start\n2.5s file failed",
    );
    check(
        "[a1] <arrivals = 1, duration = 10s> if now() == 3s { crash() }",
        "3s a1 dropped\n3s overrun: 6 of 10 arrivals could not start, the first 4s into the step: no member was left
         3s file failed",
    );
}

#[test]
fn the_others_take_the_arrivals_of_a_member_that_is_dropped() {
    let story =
        story("[a1 + a2] <arrivals = 1, duration = 6s> { record('x', 1); sleep(2.5s); if index == 0 { fail() } }");
    assert_eq!(starts(&story).len(), 6);
    assert_eq!(story.calls("a1").iter().filter(|call| call.ends_with("cancelled")).count(), 1);
    story.is("2.5s a1 dropped\n7.5s file degraded");
}
