//! `retry` and `until`.

use crate::harness::{check, story};

#[test]
fn retry_records_each_failed_try() {
    let story = story(
        "action Login() { if now() < 5s { fail('busy') } }
         [a1] { retry <tries = 9, pause = 1s, backoff = 2> Login; log('in') }",
    );
    story.is("0s a1 retried: try 1 of 9 failed: busy (s:1)\n1s a1 retried: try 2\n3s a1 retried: try 3\n7s a1: in\n7s file passed");
    assert_eq!(story.calls("a1").iter().filter(|call| call.starts_with("Login") && call.ends_with("error")).count(), 3);
}

#[test]
fn the_last_failure_of_a_retry_stands() {
    check(
        "[a1, a2] retry <tries = 2> expect(index == 1, 'no')",
        "0s a1 retried: try 1 of 2 failed: no\n0s a1 expect_failed: all 2 tries failed, the last with: no
         0s a1 dropped\n0s file failed",
    );
    check(
        "retry <tries = 100, timelimit = 1.5s> exec('false')",
        "1s retried\n1.5s file failed: the `retry` block ran past its time limit of 1.5s",
    );
    check(
        "retry <tries = 2> try { fail('x') } catch (test_exception) { log('caught') }",
        "0s retried\n0s: caught\n0s file passed",
    );
}

#[test]
fn break_and_return_leave_a_retry() {
    check(
        "function f() { retry <tries = 3> return 4 }\nfor n in 1..3 { retry <tries = 3> { log(f()); break } }",
        "0s: 4\n0s file passed",
    );
}

#[test]
fn until_waits_for_its_condition() {
    check("until <timelimit = 1min> now() > 1.1s\nlog('up')", "1.25s: up\n1.25s file passed");
    check("until <timelimit = 6s> now() > 5s every 3s\nlog('up')", "6s: up\n6s file passed");
    check(
        "function up() { if now() < 2s { fail('refused') } return true }\n[a1] until <timelimit = 5s> up() every 1s",
        "2s file passed",
    );
}

#[test]
fn until_gives_up_at_its_limit_and_says_why() {
    check("until <timelimit = 2s> 1 > 2", "2s file failed: waited 2s in vain until 1 > 2 (s:1)");
    check("until <timelimit = 2s> exec('hang').code == 0", "2s file failed: waited 2s in vain");
    check(
        "try { until <timelimit = 2.5s> exec('false').code == 0 } catch (local_exception) { log(error) }",
        "2.5s: waited 2.5s in vain until exec('false').code == 0; last it failed with: `false`\n2.5s file passed",
    );
}

#[test]
fn until_on_assumed_output_is_not_checked() {
    check("until <timelimit = 9s> exec('x').stdout == 'up'", "1s not_checked: waited until exec\n1s file passed");
    check("until <timelimit = 9s> number(exec('x').stdout) > 1", "1s not_checked\n1s file passed");
    check("until <timelimit = 9s> exec('x', assume = 'up').stdout == 'up'", "1s not_checked\n1s file passed");
    check("until <timelimit = 9s> exec('x', assume = 'down').stdout == 'up'", "9s file failed");
}
