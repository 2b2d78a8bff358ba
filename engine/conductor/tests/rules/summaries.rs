use crate::harness::check;

#[test]
fn durations_and_recorded_cover_the_test_so_far() {
    check(
        "action S() { sleep(vars.time * 1s); record('t', vars.time - 5) }
         test 'one' { [groupA] S; log(durations('S')); log(recorded('t').min + recorded('t').p50) }
         test 'two' { log(durations('S').count) }",
        "60s: {count = 4, min = 4s, mean = 18.75s, p50 = 5s, p95 = 60s, p99 = 60s, max = 60s}
         60s: -1\n60s one passed\n60s: 0\n60s two passed",
    );
}

#[test]
fn an_expect_on_no_samples_fails_and_says_so() {
    check(
        "expect(utilization(boss).p95 < 70%, 'busy')",
        "0s expect_failed: utilization(boss) has no samples\n0s file failed",
    );
}

#[test]
fn an_expect_that_rests_on_an_assumption_is_not_checked() {
    check(
        "action A() { exec('x') }\n[a1] A\nexpect(durations('A').max < 1ms, 'slow')",
        "1s not_checked: slow\n1s file passed",
    );
    check(
        "function out() { return trim(exec('x').stdout) }\n[a1] { let text = out(); expect(text == 'ok', 'wrong'); expect(1 < 2) }",
        "1s a1 not_checked: wrong\n1s file passed",
    );
}

#[test]
fn an_expect_can_still_fail_on_what_the_score_said_to_assume() {
    check("expect(exec('x', assume = 'ok').stdout == 'ok')", "1s not_checked\n1s file passed");
    check("expect(exec('x', assume = 'no').stdout == 'ok')", "1s expect_failed\n1s file failed");
}
