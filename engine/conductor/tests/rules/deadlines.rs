use crate::harness::{check, story};

/// The members take 4, 5, 6 and 60 seconds.
const S: &str = "\naction S() { sleep(vars.time * 1s) }";

#[test]
fn completions_at_4_5_and_6_seconds_move_the_deadline_to_7_5() {
    check(
        &format!("[groupA] 1.5 10 S{S}"),
        "7.5s a4 dropped: missed the deadline of 7.5s: factor 1.5 x the mean 5s of 3 completions (s:1)
         7.5s file degraded: lost a4",
    );
}

#[test]
fn the_first_two_deadlines_are_6_and_6_75_seconds() {
    check(&format!("[a1 + a4] 1.5 10 S{S}"), "6s a4 dropped\n6s file degraded");
    check(&format!("[groupA - a3] 1.5 10 S{S}"), "6.75s a4 dropped\n6.75s file degraded");
}

#[test]
fn a_factor_of_1_05_drops_the_rest_at_4_2_seconds() {
    check(&format!("[groupA] 1.05 10 S{S}"), "4.2s a2 dropped\n4.2s a3 dropped\n4.2s a4 dropped\n4.2s file degraded");
}

#[test]
fn a_completion_exactly_on_the_deadline_is_in_time() {
    check(&format!("[a1 + a3] 1.5 S{S}"), "6s file passed");
    check("[a1] <timelimit = 2s> { sleep(1s); exec('x'); ping(); ping() }", "2s a1 not_checked\n2s file passed");
    check("try <timelimit = 1s> { [a1] exec('x') }", "1s a1 not_checked\n1s file passed");
}

#[test]
fn each_group_has_its_own_mean() {
    check(&format!("[a1, a4] <factor = 1.1> S{S}"), "60s file passed");
}

#[test]
fn the_factor_waits_for_its_quorum() {
    for quorum in ["3", "75%"] {
        check(&format!("[groupA] <factor = 1.3 quorum = {quorum}> S{S}"), "6.5s a4 dropped\n6.5s file degraded");
    }
}

#[test]
fn the_floor_spares_a_quick_step() {
    let quick = "sleep(vars.time * 10ms)";
    check(&format!("[groupA] <factor = 1.5> {quick}"), "600ms file passed");
    check(
        &format!("[groupA] <factor = 1.5, floor = 100ms> {quick}"),
        "100ms a4 dropped: missed the deadline of 100ms: the floor\n100ms file degraded",
    );
}

#[test]
fn a_failure_is_no_completion() {
    check("[groupA] 1.5 { if vars.time == 4 { fail('x') } sleep(9s) }", "0s a1 dropped\n9s file degraded");
}

#[test]
fn a_steps_time_limit_drops_those_still_running() {
    let story = story(&format!("[groupA] <timelimit = 5500> S{S}"));
    story.is("5.5s a3 dropped: missed the step's time limit of 5.5s\n5.5s a4 dropped\n5.5s file degraded");
    assert_eq!(story.calls("a3"), ["sleep 1 0s-5.5s timeout", "S 0 0s-5.5s timeout"]);
}

#[test]
fn inner_options_override_outer_ones_but_not_an_outer_time_limit() {
    let outer = "try <response-average-deadline-factor=1.5 timelimit=2*10*1000>";
    check(&format!("{outer} {{ [groupA] S }}{S}"), "7.5s a4 dropped\n7.5s file degraded");
    check(
        &format!("{outer} {{ [groupA] <factor = 99 timelimit = 1h> S }}{S}"),
        "20s file failed: the `try` block ran past its time limit of 20s",
    );
}

#[test]
fn an_operation_times_out_after_an_hour_unless_a_limit_says_otherwise() {
    check(
        "[groupA] if vars.time == 4 { exec('hang') }",
        "1h a1 dropped: `exec` ran 1h past its time\n1h file degraded",
    );
    check("[groupA] <timelimit = 3h> if vars.time == 4 { exec('hang') }", "3h a1 dropped\n3h file degraded");
    check("[a1] sleep(5h)", "5h file passed");
}

#[test]
fn rounds_start_on_the_beat_and_a_late_one_is_an_overrun() {
    check(
        "for n in 1..4 every 10s { log(n); sleep(n == 2 ? 13s : 1s) }",
        "0s: 1\n10s: 2\n23s overrun: round 2 took 13s, and ended 3s past its beat\n23s: 3\n30s: 4\n31s file passed",
    );
}
