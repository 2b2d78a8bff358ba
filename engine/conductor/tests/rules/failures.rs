use downbeat_core::{ComponentId, Nanos};
use downbeat_operations::{Event, Lifecycle, Presence};

use crate::harness::{check, play, story};

#[test]
fn a_caught_local_failure_keeps_the_member() {
    for (cause, error) in
        [("fail('no')", "no"), ("expect(1 > 2)", "expected 1 > 2"), ("sleep(-1 * len('x'))", "`sleep` cannot be -1ms")]
    {
        let score = format!(
            "[a1] try {{ {cause}; log('skipped') }} catch (local_exception) {{ log(error) }}\nlog(count(groupA))"
        );
        check(&score, &format!("0s a1: {error}\n0s: 4\n0s file passed"));
    }
    check(
        "[a1] try { exec('false') } catch (local_exception) { log(error) }",
        "1s a1: `false` exited with code 1: last\n1s file passed",
    );
    check("[a1] log(exec('false', check = false).code)", "1s a1: 1\n1s file passed");
}

#[test]
fn an_uncaught_local_failure_drops_and_silences_only_that_member() {
    let story = story("[groupA] { if vars.time == 5 { fail('no') } sleep(1s) }\nlog(count(groupA))");
    story.is("0s a2 dropped: no (s:1)\n1s: 3\n1s file degraded: lost a2");
    assert_eq!(story.ops, [(Nanos::ZERO, "a2".into(), Lifecycle::Silence.into())]);
}

#[test]
fn a_component_handler_runs_when_the_step_ends_and_the_survivors_go_on() {
    check(
        "try {
           [groupA] try { sleep(vars.time * 1ms); expect(vars.time > 5) } catch (local_exception) { fail('again') }
           log('next')
         } catch (component_exception) { log(dropped) }",
        "4ms a1 dropped: again\n5ms a2 dropped\n60ms: [a1, a2]\n60ms: next\n60ms file passed",
    );
}

#[test]
fn a_group_below_its_minimum_fails_the_test() {
    check(
        "group g = groupA min 4\n[g] if vars.time == 4 { fail('no') }\nlog('skipped')",
        "0s a1 dropped\n0s file failed: `g` is below its minimum at the step's end: 3 live, 4 needed (s:2); a1 was dropped: no",
    );
    check("[switches] sleep(1s)", "0s file failed: `switches` is below its minimum at the step's start");
}

#[test]
fn a_test_handler_leaves_the_block_and_goes_on() {
    let handled = |body: &str| {
        format!(
            "try <timelimit = 5s> {{ {body}; log('skipped') }} catch (test_exception) {{ log('caught') }} log('on')"
        )
    };
    check(&handled("fail('no')"), "0s: caught\n0s: on\n0s file passed");
    check(&handled("[groupA] sleep(9s)"), "5s: caught\n5s: on\n5s file passed");
    check(&handled("[boss] fail('no')"), "0s boss dropped\n0s: caught\n0s: on\n0s file degraded");
}

#[test]
fn a_local_handler_further_out_comes_before_a_test_handler() {
    let score =
        "try { try { fail('no') } catch (test_exception) { log('test') } } catch (local_exception) { log('local') }";
    check(score, "0s: local\n0s file passed");
}

#[test]
fn a_time_limit_inside_a_step_is_a_local_failure() {
    check(
        "[a1] try <timelimit = 2s> { sleep(9s) } catch (local_exception) { log(error) }",
        "2s a1: ran past the time limit of 2s\n2s file passed",
    );
}

#[test]
fn a_crash_is_a_planned_loss_and_its_own_step_ignores_the_minimum() {
    check(
        "[boss] { crash(); log('skipped') }\nlog(count(boss))",
        "0s boss dropped: a planned crash()\n0s: 0\n0s file passed",
    );
    check("[boss] crash()\n[boss] ping()", "0s boss dropped\n0s file failed: `boss` is below");
}

#[test]
fn a_false_expect_fails_the_test_though_it_goes_on() {
    check(
        "try { [groupA] expect(vars.time < 60, 'slow') } catch (component_exception) { }\nlog('on')",
        "0s a4 expect_failed: slow\n0s a4 dropped: slow\n0s: on\n0s file failed: a4: slow (s:1)",
    );
}

#[test]
fn a_failure_in_the_background_is_the_members_own() {
    check(
        "[groupA] start { sleep(vars.time * 1s); if vars.time == 5 { fail('no') } }\n[groupA] sleep(8s)",
        "5s a2 dropped: no\n8s file degraded",
    );
    check("start { sleep(1s); fail('no') }\nsleep(9s)", "1s file failed: no");
}

#[test]
fn a_drop_ends_every_branch_and_background_block_of_the_member() {
    let story = story(
        "[groupA] start { sleep(9s) }\npar { [groupA] sleep(7s)  [groupA] { sleep(1s); if vars.time == 4 { fail('no') } } }",
    );
    assert_eq!(
        story.calls("a1"),
        ["sleep 0 0s-1s ok", "fail 0 1s-1s error", "sleep 0 0s-1s cancelled", "sleep 0 0s-1s cancelled"]
    );
}

#[test]
fn a_silent_member_is_dropped_after_its_grace() {
    let (component, at) = (ComponentId(0), Nanos::secs);
    let silent = (at(2), Event::Silent { component, since: at(1) });
    play("[groupA] sleep(30s)", |_| {}, vec![silent.clone()])
        .is("16s a1 dropped: silent for longer than its grace of 15s\n30s file degraded");
    play("[groupA] sleep(30s)", |_| {}, vec![silent, (at(16), Event::Answering { component })]).is("30s file passed");
}

#[test]
fn a_machine_that_is_down_at_the_start_is_a_loss_and_is_never_picked() {
    let down =
        |config: &mut downbeat_conductor::Config| config.presence[..3].fill(Presence::Unreachable("down".into()));
    play("group one = pick(groupA, 1)\ntest 't' { log(one) }", down, Vec::new())
        .is("0s a1 dropped: down\n0s a2 dropped\n0s a3 dropped\n0s: a4\n0s t passed\n0s file degraded");
}
