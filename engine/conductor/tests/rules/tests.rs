use std::sync::Arc;

use downbeat_conductor::Candidate;
use downbeat_core::Nanos;
use downbeat_core::record::Record;
use downbeat_operations::{Event, FileOp, Lifecycle, Op};

use crate::harness::{check, play, story};

#[test]
fn a_dead_instructor_ends_the_test_and_the_next_still_runs() {
    check(
        "test 'one' { [boss] fail('dead'); log('skipped') }\ntest 'two' { [boss] log('back') }",
        "0s boss dropped: dead\n0s one failed: `boss` is below its minimum\n0s boss: back\n0s two passed",
    );
}

#[test]
fn a_member_dropped_outside_any_test_stays_out() {
    check(
        "[groupA] if vars.time == 4 { fail('install') }\ntest 'one' { }\ntest 'two' { log(count(groupA)) }",
        "0s a1 dropped\n0s one passed\n0s: 3\n0s two degraded: ran without a1\n0s file degraded",
    );
}

#[test]
fn a_failure_outside_any_test_ends_the_run() {
    check("test 'one' { }\nfail('no')\ntest 'two' { }", "0s one passed\n0s file failed: no (s:2)");
}

#[test]
fn reset_runs_whatever_happened_on_dropped_members_too() {
    check(
        "test 't' { let x = 7\n reset { [boss, switches] log('reset ' + x) }  setup { [boss] fail('no') } }",
        "0s boss dropped\n0s boss: reset 7\n0s t failed",
    );
    check(
        "test 't' <timelimit = 2s> { sleep(9s); reset { sleep(3s); log('reset') } }",
        "5s: reset\n5s t failed: the test ran past",
    );
    check("test 't' { reset { fail('no') } }", "0s t failed: in reset: no");
}

#[test]
fn a_limit_around_tests_stops_the_one_under_way_and_lets_it_reset() {
    check(
        "try <timelimit = 3s> { for n in 1..9 { test 't' + n { sleep(2s); reset { log('reset') } } } } catch (test_exception) { log('out') }",
        "2s: reset\n2s t1 passed\n3s: reset\n3s t2 failed: the `try` block ran past\n3s: out\n3s file passed",
    );
}

#[test]
fn an_interrupt_runs_the_reset_blocks() {
    let score =
        "test 'one' { [a1] sleep(9s); reset { sleep(1s); log('inner') } }\ntest 'two' { }\nreset { log('outer') }";
    play(score, |_| {}, vec![(Nanos::secs(2), Event::Interrupted)])
        .is("3s: inner\n3s one interrupted\n3s: outer\n3s file interrupted");
}

#[test]
fn a_function_named_like_a_test_runs_as_one() {
    check(
        "tests = new Array(test1, test-two)\nfor test in tests { test(); }\ntest_size(4KB)\ntesting()
         function test1() { fail('no') }  function test-two() { return }  function test_size(n) { }  function testing() { }",
        "0s test1 failed\n0s test-two passed\n0s test_size(4KB) passed",
    );
}

#[test]
fn the_end_of_a_test_ends_what_it_started_and_undoes_its_changes() {
    let story = story(
        "[a2] start { sleep(5s); log('outlives') }
         test 't' { [a1] { start { sleep(5s); log('ended') }; start('daemon'); degrade(loss = 1%) } sleep(1s) }
         sleep(9s)",
    );
    story.is("1s t passed\n5s a2: outlives\n10s file passed");
    assert_eq!(
        story.ops[2..],
        [
            (Nanos::secs(1), "a1".into(), Lifecycle::Undo.into()),
            (Nanos::secs(1), "a1".into(), Lifecycle::EndTest.into())
        ]
    );
}

#[test]
fn a_test_that_needs_a_failed_one_is_blocked() {
    check(
        "test 'a' { fail('no') }  test 'b' <needs = 'a'> { log('skipped') }  test 'c' <needs = ['b']> { }  test 'd' { }  test 'e' <needs = 'd'> { }",
        "0s a failed\n0s b blocked: it needs `a`, which failed\n0s c blocked\n0s d passed\n0s e passed",
    );
}

#[test]
fn suites_and_use_cases_label_their_tests_and_can_be_selected() {
    let score = "suite 's' <covers = 'ui'> { usecase 'u' <requirement = 'R1' covers = ['net']> { test 'a' { sleep(0s) } } test 'b' { log('skipped') } }";
    let covering = Arc::new(|test: &Candidate| test.covers == ["ui", "net"]);
    let story = play(score, |config| config.selection = Some(covering), Vec::new());
    story.is("0s a passed\n0s b skipped");
    let Some(Record::Test(first)) = story.records.iter().find(|record| matches!(record, Record::Test(_))) else {
        panic!()
    };
    assert_eq!(
        [&first.head.suite, &first.head.usecase, &first.head.requirement].map(|name| name.as_deref().unwrap()),
        ["s", "u", "R1"]
    );
}

#[test]
fn collected_files_stay_in_a_folder_of_their_own_test() {
    let story = story("for name in ['../x', 'same', 'same'] { test name { [a1] collect('log') } }");
    let folders = story
        .ops
        .iter()
        .filter_map(|(.., op)| if let Op::File(FileOp::Collect { into, .. }) = op { into.to_str() } else { None });
    assert_eq!(folders.collect::<Vec<_>>(), ["files/_x/a1", "files/same/a1", "files/same#3/a1"]);
}
