use crate::harness::{check, story};

#[test]
fn a_lock_is_held_by_one_at_a_time_in_order_of_arrival() {
    check(
        "[groupA - a4] { sleep(9s - vars.time * 1s); lock('x'); log('in'); sleep(5s); unlock('x') }",
        "3s a3: in\n8s a2: in\n13s a1: in\n18s file passed",
    );
}

#[test]
fn a_semaphore_lets_its_count_through() {
    check(
        "semaphore('s', 3)\n[groupA] with acquire('s') { sleep(1s); log('out') }",
        "1s a1\n1s a2\n1s a3\n2s a4\n2s file passed",
    );
}

#[test]
fn a_pool_is_shared_by_the_lab_or_is_each_machines_own() {
    let score = |own| {
        format!(
            "pool('p', ['X', 'Y'], per_machine = {own})\n[a1, a2] par {{ A A }}\naction A() {{ with d = acquire('p') {{ log(d); sleep(1s) }} }}"
        )
    };
    check(&score(false), "0s a1: X\n0s a1: Y\n1s a2: X\n1s a2: Y\n2s file passed");
    check(&score(true), "0s a1: X\n0s a1: Y\n0s a2: X\n0s a2: Y\n1s file passed");
}

#[test]
fn what_a_dropped_member_or_an_ended_test_held_is_released() {
    check(
        "[a1, a2] { lock('x'); sleep(1s); if vars.time == 4 { crash() } log('mine') }",
        "1s a1 dropped\n2s a2: mine\n2s file passed",
    );
    check("test 'a' { [a1] lock('x') }\ntest 'b' { [a2] lock('x', timeout = 0) }", "0s a passed\n0s b passed");
    check("[a1] try { with lock('x') { fail('no') } } catch (local_exception) { }\n[a2] lock('x')", "0s file passed");
}

#[test]
fn a_wait_that_times_out_names_the_holder_and_leaves_the_line() {
    check(
        "[a1] lock('x')\n[a2] try { lock('x', timeout = 2s) } catch (local_exception) { log(error) }\n[a1] unlock('x')\n[a3] lock('x')",
        "2s a2: waited 2s for `x`, held by a1\n2s file passed",
    );
    check("[a1] unlock('x')", "0s a1 dropped: it does not hold `x`\n0s file failed");
}

#[test]
fn a_deadlock_names_who_holds_and_who_waits_even_while_others_are_busy() {
    check(
        "[a3] start { while true { sleep(1s) } }
         par { [a1] { lock('x'); sleep(1s); lock('y') }  [a2] { lock('y'); sleep(2s); lock('x') } }",
        "2s file failed: deadlock: a2 waits for `x`, held by a1; a1 waits for `y`, held by a2 (s:2)",
    );
}

#[test]
fn a_run_in_which_nothing_can_happen_stops_at_once() {
    check(
        "test 'a' { [groupA] wait_for('go') }\ntest 'b' { }",
        "0s a failed: nothing can ever happen again: a1, a2, a3, a4 wait for the event `go`\n0s b passed",
    );
}

#[test]
fn every_member_gets_every_event_of_its_test_in_order_however_late_it_waits() {
    let story = story(
        "test 'old' { publish('up', port = 1) }
         par { [boss] for n in 1..2 { publish('up', port = 80 + n); sleep(4.5s) }
               [a1, a2] { sleep(vars.time * 1s); log(wait_for('up')); log(wait_for('up').port) } }",
    );
    let logged: Vec<_> = story.text().lines().filter(|line| line.contains(" a")).map(str::to_owned).collect();
    assert_eq!(
        logged,
        ["4s a1: {port = 81, from = boss}", "4.5s a1: 82", "5s a2: {port = 81, from = boss}", "5s a2: 82"]
    );
}

#[test]
fn each_value_of_a_queue_goes_to_one_taker() {
    check(
        "par { [a1, a2] for n in 1..2 { log(take('jobs')) }  for job in 1..4 { sleep(1s); put('jobs', job) } }
         [a1] put(a2, 'hello')\n[a2] log(take(computername))",
        "1s a1: 1\n2s a2: 2\n3s a1: 3\n4s a2: 4\n4s a2: hello\n4s file passed",
    );
}

#[test]
fn the_level_mask_decides_which_logs_are_kept() {
    check(
        "log('a', 'debug'); log_levels('error', 'info'); log('b', 'debug'); log('c', level = 'ERROR')",
        "0s: a\n0s: c\n0s file passed",
    );
}

#[test]
fn a_weighted_choice_follows_its_weights() {
    check(
        "n = 0; for i in 1..4000 { if choose(['a', 'b', 'c'], weights = [3, 0, 1]) == 'a' { n++ } } log(abs(n - 3000) < 100)",
        "0s: true\n0s file passed",
    );
}
