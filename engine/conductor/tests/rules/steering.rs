use downbeat_core::Nanos;
use downbeat_core::steer::Steer;

use crate::harness::{Story, play};

fn steered(score: &str, steers: Vec<(i64, Steer)>) -> Story {
    let replay = steers.into_iter().map(|(second, steer)| (Nanos::secs(second), steer)).collect();
    let mut story = play(score, |config| config.replay = replay, Vec::new());
    story
        .records
        .retain(|record| !matches!(record, downbeat_core::record::Record::Incident(one) if one.kind == "steered"));
    story
}

fn set(value: &str, member: Option<&str>) -> Steer {
    Steer::Set { name: "gap".into(), value: value.into(), member: member.map(Into::into) }
}

#[test]
fn a_param_that_says_what_is_read_cannot_change() {
    steered("param gap = 'a'\nsleep(10s); log(env('UNSET', gap))", vec![(5, set("b", None))])
        .is("5s not_replayed: `gap` says what the score reads\n10s: a\n10s file passed");
}

#[test]
fn a_param_changes_for_one_member_or_for_everyone() {
    steered(
        "param gap = 1s\nfor n in 1..3 { sleep(10s); [a1, a2] log(gap) }",
        vec![(5, set("2s", Some("a2"))), (15, set("4KB", None)), (25, set("3s", None))],
    )
    .is("10s a1: 1s\n10s a2: 2s\n15s not_replayed: `gap` is a duration, not a size; its default is 1s\n20s a1: 1s\n20s a2: 2s\n30s a1: 3s\n30s a2: 3s\n30s file passed");
}

#[test]
fn a_hold_takes_effect_at_the_next_synchronization_point() {
    steered("[a1] { sleep(5s); log('first') }\n[a1] log('second')", vec![(1, Steer::Hold), (9, Steer::Release)])
        .is("5s a1: first\n9s a1: second\n9s file passed");
}

#[test]
fn a_member_can_be_dropped_and_the_run_stopped() {
    steered(
        "[groupA] sleep(9s)\nreset { log('reset') }",
        vec![(1, Steer::Drop { member: "a2".into() }), (2, Steer::Hold), (3, Steer::Stop)],
    )
    .is("1s a2 dropped: taken out by hand\n3s: reset\n3s file interrupted");
}
