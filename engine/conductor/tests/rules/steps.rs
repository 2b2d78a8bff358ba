use downbeat_core::record::Record;
use downbeat_core::{ComponentId, Nanos};
use downbeat_operations::{Op, Presence};

use crate::harness::{check, play, story};

#[test]
fn a_step_ends_when_its_slowest_member_does() {
    let story = story("[groupA, a1] sleep(vars.time * 1s) // four\n[boss] log(computername + \" \\1\")");
    story.is("60s boss: boss boss\n60s file passed");
    let Some(Record::Step(step)) = story.records.iter().find(|record| matches!(record, Record::Step(_))) else {
        panic!()
    };
    assert_eq!((step.members, step.completed, step.slowest, step.end), (4, 4, Some(ComponentId(3)), Nanos::secs(60)));
    assert_eq!(&*step.label, "[groupA, a1] sleep(vars.time * 1s)");
}

#[test]
fn par_starts_its_statements_together() {
    let actions = "action A() { sleep(1s) } action B() { sleep(2s) } action C() { sleep(3s) }";
    check(&format!("Par {{ A B C }} {actions}"), "3s file passed");
    check(&format!("[a1] A [a2] B par {{ [a1] A [a1, a2] par {{ B C }} }} {actions}"), "6s file passed");
}

#[test]
fn a_failed_branch_ends_the_others() {
    check(
        "[a1] try { par { { sleep(9s); log('ended') } { sleep(1s); fail('no') } } } catch (local_exception) { }\nsleep(20s)",
        "21s file passed",
    );
}

#[test]
fn a_background_block_runs_until_it_is_stopped() {
    check(
        "[a1] { let h = start { while true { sleep(2s); log('beat') } } }\nsleep(5s)\n[a1] { log(running(h)); stop(h); log(running(h)) }\nsleep(5s)",
        "2s a1: beat\n4s a1: beat\n5s a1: true\n5s a1: false\n10s file passed",
    );
    check("for n in 1..2 { start { sleep(1s); log(n) } }\nsleep(2s)", "1s: 1\n1s: 2\n2s file passed");
}

#[test]
fn what_a_member_assigns_is_its_own_until_the_test_ends() {
    check(
        "let x = 1\n[a2] x = 5\ntest 't' { [a1, a2] x += 1\n[a1, a2, a3] log(x)\nlog(x) }\n[a1, a2] log(x)",
        "0s a1: 2\n0s a2: 6\n0s a3: 1\n0s: 1\n0s t passed\n0s a1: 1\n0s a2: 5\n0s file passed",
    );
}

#[test]
fn actions_can_share_a_members_variable() {
    check(
        "action Open() { app = vars.time }  action Close() { log(app) }\n[a1, a2] Open\n[a1, a2] Close",
        "0s a1: 4\n0s a2: 5\n0s file passed",
    );
}

#[test]
fn a_real_machine_runs_the_real_body_and_a_simulated_one_the_model() {
    let score = "action A() { real { exec('x') } model { sleep(3s) } }\n[a1, a2] A";
    let story = play(score, |config| config.presence[0] = Presence::Real, Vec::new());
    assert_eq!(story.calls("a1"), ["exec 1 0s-1s ok", "A 0 0s-1s ok"]);
    assert_eq!(story.calls("a2"), ["sleep 1 0s-3s ok", "A 0 0s-3s ok"]);
}

#[test]
fn groups_are_sets_of_live_members() {
    check(
        "log(rest); log(count(half)); [a1] crash(); log(count(groupA)); log(first(groupA, 1)); for m in a1 + a3 { log(m.vars.time) }
         let n = 3\ngroup rest = all - first(groupA, n)\ngroup half = pick(groupA, 50%)",
        "0s: a4, boss\n0s: 2\n0s a1 dropped\n0s: 3\n0s: a2\n0s: 6\n0s file passed",
    );
}

#[test]
fn a_favoured_member_is_always_picked() {
    for id in 0..4 {
        let story = play(
            "group g = pick(groupA, 1)\nlog(g)",
            |config| config.favoured = Some(("g".into(), ComponentId(id))),
            Vec::new(),
        );
        story.is(&format!("0s: a{}\n0s file passed", id + 1));
    }
}

#[test]
fn a_transfer_goes_to_live_peers_other_than_the_sender() {
    let story = story("[a3] crash()\n[a1] { send(to = groupA, size = 1KB); send(vars.peer, 1KB) }");
    let peers = story
        .ops
        .iter()
        .filter_map(|(.., op)| if let Op::Traffic(traffic) = op { Some(traffic.peers.to_vec()) } else { None });
    assert_eq!(peers.collect::<Vec<_>>(), [vec![ComponentId(1), ComponentId(3)], vec![ComponentId(1)]]);
    check("[boss] crash()\n[a1] stream(to = boss, rate = 1kbps, duration = 3s)", "0s boss dropped\n3s file passed");
    check(
        "[boss] crash()\n[a1] send(to = boss, size = 1)",
        "0s boss dropped\n0s a1 dropped: `boss` has no live member\n0s file failed",
    );
}

#[test]
fn each_member_draws_from_its_own_stream() {
    let draws = |score: &str, seed| play(score, |config| config.seed = seed, Vec::new()).calls("a2");
    let alone = draws("[a2] sleep(uniform(1s, 9s))", 1);
    assert_eq!(alone, draws("[groupA] sleep(uniform(1s, 9s))", 1));
    assert_ne!(alone, draws("[a2] sleep(uniform(1s, 9s))", 2));
}
