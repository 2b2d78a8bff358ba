//! A verdict rests on everything that was asked for, and says why it is what it is.

use std::sync::Arc;

use downbeat_conductor::Config;
use downbeat_core::record::VerdictCause::{self, *};
use downbeat_core::record::{Ending, LinkKind, Mode, Origin, Record, Sample, Test, Transfer};
use downbeat_core::{ComponentId, Nanos, TestId};
use downbeat_operations::{Answer, Command, Event, Lifecycle, Op, Outcome, Output, Presence, ProcessOp};

use crate::harness::{Answers, Story, check, play, play_against, story};

fn member(name: &str) -> ComponentId {
    let lab = story("log(1)").lab;
    lab.ids().find(|&id| &*lab[id].name == name).unwrap()
}

fn real(config: &mut Config) {
    config.mode = Mode::Real;
    config.presence.fill(Presence::Real);
}

fn tests(story: &Story) -> Vec<&Test> {
    story.records.iter().filter_map(|record| if let Record::Test(test) = record { Some(test) } else { None }).collect()
}

#[track_caller]
fn has_causes(story: &Story, wanted: &[Option<VerdictCause>]) {
    assert_eq!(tests(story).iter().map(|test| test.cause).collect::<Vec<_>>(), wanted, "{}", story.text());
}

#[test]
fn each_way_of_not_passing_has_its_cause_and_says_whether_it_cut_the_test_short() {
    for (body, cause, cut_short) in [
        ("[a1] ping()", None, false),
        ("try { fail() } catch (test_exception) { }", None, false),
        (r#"[groupA] if computername == "a1" { fail() }"#, Some(LostMember), false),
        (r#"[groupA] expect(computername != "a1")"#, Some(Expect), false),
        ("expect(false)", Some(Expect), true),
        ("fail()", Some(Failure), true),
        ("[a1] fail()", Some(BelowMinimum), true),
        ("try <timelimit = 1s> { sleep(2s) } catch (component_exception) { }", Some(Timelimit), true),
        (r#"wait_for("never")"#, Some(Stuck), true),
        ("log(1)\nreset { fail() }", Some(Failure), false),
        // Failures that happen together, or just as the test ends.
        ("[groupA] if computername == \"a1\" { par {\nfail()\nexpect(false)\n} }", Some(Expect), false),
        (
            "[groupA] if vars.time == 4 { fail() }\ntry { [groupA] ping() } catch (component_exception) { }",
            Some(LostMember),
            false,
        ),
        ("start { fail() }", Some(Failure), false),
        ("log(1)\nreset { start { fail() } }", Some(Failure), false),
    ] {
        let story = story(&format!("test \"t\" {{\n{body}\n}}"));
        assert_eq!(
            (tests(&story)[0].cause, tests(&story)[0].cut_short),
            (cause, cut_short),
            "{body}\n{}",
            story.text()
        );
    }
}

#[test]
fn a_failure_that_comes_as_the_body_ends_does_not_cost_the_reset() {
    check("test \"t\" {\nstart { fail(\"x\") }\nreset { sleep(1s); log(1) }\n}", "1s: 1\n1s t failed: x");
}

#[test]
fn a_score_that_shows_nothing_does_not_pass() {
    for score in ["", "let x = 1", "test \"t\" { if false { log(1) } }", "[groupA] { }"] {
        assert_eq!(tests(&story(score)).last().unwrap().cause, Some(Empty), "{score}");
    }
    let none = |config: &mut Config| config.selection = Some(Arc::new(|_| false));
    play("[a1] ping()\ntest \"t\" { log(1) }", none, vec![]).is("0s t skipped\n0s file failed: every test was skipped");
}

/// a1 gets `received` of each 1000 bytes, and its transfer ends as `outcome`. An op fails if a1 is its only peer.
fn with_poor_a1(score: &str, outcome: Ending, received: u64, events: Vec<(Nanos, Event)>) -> Story {
    let a1 = member("a1");
    let quirk = |start, command: &Command| {
        let &Command::Perform { component, id, op: Op::Traffic(ref traffic), .. } = command else { return None };
        let row = |&receiver: &ComponentId| Transfer {
            sender: component,
            receiver,
            kind: traffic.load.kind(),
            origin: Origin::Simulated,
            start,
            end: start + Nanos::secs(1),
            bytes_asked: Some(1000),
            bytes_sent: Some(if receiver == a1 { received } else { 1000 }),
            bytes_received: Some(if receiver == a1 { received } else { 1000 }),
            packets_sent: None,
            packets_received: None,
            latency: None,
            outcome: if receiver == a1 { outcome } else { Ending::Ok },
        };
        let counts = Event::Transferred { id, transfers: traffic.peers.iter().map(row).collect() };
        let outcome = if *traffic.peers == [a1] { Outcome::failed("no") } else { Outcome::DONE };
        let landing = if traffic.load.datagrams().is_some() { Nanos::secs(2) } else { Nanos::ZERO };
        Some(vec![(Nanos::secs(1) + landing, counts), (Nanos::secs(1), Event::Finished { id, outcome })])
    };
    play_against(score, |_| {}, events, quirk)
}

const SEND: &str = "[boss] send(to = groupA, size = 1KB)";

#[test]
fn a_live_peer_that_missed_its_transfer_degrades_the_test() {
    with_poor_a1(&format!("{SEND}\nlog(delivery(groupA).min)"), Ending::Error, 250, vec![])
        .is("1s: 25%\n1s file degraded: a1 missed a transfer with boss at 0s");
    let stream = "[boss] stream(to = groupA, rate = 8kbps, duration = 1s)";
    has_causes(&with_poor_a1(stream, Ending::Ok, 0, vec![]), &[Some(MissedTransfer)]);
    has_causes(&with_poor_a1(stream, Ending::Ok, 1, vec![]), &[None]);
    // A planned loss just after it, or just before its test, is no excuse.
    for (transfer, outcome) in [(SEND, Ending::Error), (stream, Ending::Ok)] {
        for end in ["a1", "boss"] {
            let score = format!("test 'one' {{ [{end}] crash() }}\ntest 'two' {{ {transfer}\n[{end}] crash() }}");
            has_causes(&with_poor_a1(&score, outcome, 0, vec![]), &[None, Some(MissedTransfer)]);
        }
    }
}

#[test]
fn a_miss_that_the_score_answered_for_does_not() {
    let dies = || vec![(Nanos::secs(2), Event::Lost { component: member("a1"), why: "gone".into() })];
    for (score, events) in [
        ("[boss] try { send(to = a1, size = 1KB) } catch (local_exception) { }".to_owned(), vec![]),
        (format!("par {{\n{SEND}\n[a1] {{ sleep(10ms); crash() }}\n}}"), vec![]),
        (format!("try {{\n{SEND}\n[groupA] sleep(5s)\n}} catch (component_exception) {{ }}"), dies()),
    ] {
        has_causes(&with_poor_a1(&score, Ending::Error, 0, events), &[None]);
    }
}

#[test]
fn counts_that_never_come_degrade_the_test() {
    let no_counts = |_, command: &Command| match *command {
        Command::Perform { id, op: Op::Traffic(_), .. } => {
            Some(vec![(Nanos::ZERO, Event::Finished { id, outcome: Outcome::DONE })])
        }
        _ => None,
    };
    has_causes(&play_against(SEND, |_| {}, vec![], no_counts), &[Some(Uncounted)]);
    let no_peek = |_, command: &Command| matches!(command, Command::Peek(_)).then(Vec::new);
    has_causes(&play_against("log(delivery(groupA).count)", |_| {}, vec![], no_peek), &[Some(Uncounted)]);
}

#[test]
fn a_summary_of_mostly_null_samples_says_how_few_it_had() {
    let link = member("boss");
    let sample = |second| {
        let sample = Sample {
            test: TestId(0),
            link,
            kind: LinkKind::Interface,
            origin: Origin::Measured,
            standard: None,
            band: None,
            channel: None,
            start: Nanos::secs(second),
            interval: Nanos::secs(1),
            utilization: (second == 0).then_some(0.1),
            tx_bytes: None,
            rx_bytes: None,
            frames: None,
            retries: None,
            collisions: None,
            drops: None,
            stations: None,
            airtime: None,
        };
        (Nanos::secs(second + 1), Event::Sampled(sample))
    };
    play("sleep(9s)\nexpect(utilization(boss).max < 50%)", |_| {}, (0..5).map(sample).collect())
        .is("9s few_samples: utilization(boss) has only 1 of 5 samples measured\n9s file passed");
}

#[test]
fn a_dead_machine_is_waited_for_once_is_missed_where_it_is_needed_and_returns() {
    let (a1, back) = (member("a1"), Nanos::secs(45));
    let quirk = |now, command: &Command| match *command {
        Command::Perform { id, op: Op::Lifecycle(Lifecycle::Revive), .. } if now < back => {
            Some(vec![(back - now, Event::Finished { id, outcome: Outcome::DONE })])
        }
        _ => None,
    };
    let score = r#"
        test "dies" { [groupA] sleep(2s) }
        test "step" { [groupA] sleep(1s) }
        test "peer" { [boss] send(to = groupA, size = 1KB) }
        test "loop" { for one in groupA { sleep(1s) } }
        test "alone" { [a1] ping() }
        test "other" { [boss] sleep(1s) }
        sleep(1min)
        test "whole" { [groupA] sleep(1s) }"#;
    let story =
        play_against(score, |_| {}, vec![(Nanos::secs(1), Event::Lost { component: a1, why: "gone".into() })], quirk);
    story.is("
        1s a1 dropped: gone
        22s dies degraded: lost a1
        23s step degraded: ran without a1, lost before it began
        23s peer degraded: ran without a1
        26s loop degraded: ran without a1
        26s alone failed: `a1` is below its minimum at the step's start: 0 live, 1 needed (s:6); it ran without a1
        27s other passed
        88s whole passed
        88s file passed");
    assert_eq!(tests(&story).iter().map(|test| test.absent.len()).collect::<Vec<_>>(), [0, 1, 1, 1, 1, 0, 0, 0]);
}

#[test]
fn a_machine_that_was_never_there_is_missed_too_unless_the_score_took_it_out() {
    let (test, a1) = ("test \"t\" { [groupA] ping() }", member("a1"));
    let down = |config: &mut Config| config.presence[a1.index()] = Presence::Unreachable("no".into());
    has_causes(&play(test, down, vec![]), &[Some(AbsentMember), Some(LostMember)]);
    let handled = "try { [groupA] if computername == \"a1\" { fail() } } catch (component_exception) { }";
    has_causes(&story(&format!("{handled}\n{test}")), &[Some(AbsentMember), None]);
    has_causes(&story(&format!("[a1] crash()\n{test}")), &[None, None]);
}

/// Each started process exits with `code` after `life`.
fn exiting(score: &str, life: Nanos, code: i32) -> Story {
    let quirk = |_, command: &Command| {
        let &Command::Perform { component, id, op: Op::Process(ProcessOp::Start(_)), .. } = command else {
            return None;
        };
        let output = Box::new(Output { code: Some(code), stderr: "oh dear".into(), ..Output::default() });
        let started = Event::Finished { id, outcome: Outcome::DONE };
        Some(vec![(Nanos::ZERO, started), (life, Event::Exited { component, handle: id, output })])
    };
    play_against(score, real, vec![], quirk)
}

#[test]
fn a_started_process_that_fails_is_its_members_failure() {
    let second = Nanos::secs(1);
    exiting("[a1] start(\"app\")\nsleep(5s)", second, 3)
        .is("1s a1 dropped: the started process `app` exited with code 3: oh dear (s:1)\n5s file degraded: lost a1");
    exiting("start(\"app\")\nsleep(5s)", second, 3).is("1s file failed: the started process `app` exited with code 3");
    has_causes(&exiting("[a1] start(\"app\")\nsleep(5s)", second, 0), &[None]);
    has_causes(&exiting("[a1] start(\"app\", check = false)\nsleep(5s)", second, 3), &[None]);
    has_causes(&exiting("[a1] stop(start(\"app\"))\nsleep(5s)", second, 3), &[None]);
}

#[test]
fn so_is_one_that_fails_just_after_the_last_statement() {
    let soon = Nanos::millis(100);
    let story = exiting("test \"t\" { [a1] start(\"app\") }\ntest \"next\" { [a1] ping() }", soon, 1);
    has_causes(&story, &[Some(LostMember), None]);
    exiting("test \"t\" {\nstart(\"app\")\nreset { sleep(1s); log(1) }\n}", soon, 1).is("1s: 1\n1s t failed");
}

#[test]
fn a_watched_service_that_dies_after_the_last_call_has_crashed() {
    let quirk = |now, command: &Command| {
        let &Command::Perform { id, op: Op::Process(ProcessOp::Running(_)), .. } = command else { return None };
        let outcome = Outcome::ok(Answer::Flag(now < Nanos::millis(2120)));
        Some(vec![(Nanos::ZERO, Event::Finished { id, outcome })])
    };
    let score = r#"action Serve() { return start("app") }
        action Ask(n) { sleep(1s) }
        [a1] combine <watch = Serve> Ask(n = [1, 2])"#;
    let story = play_against(score, real, vec![], quirk);
    let calls =
        story.records.iter().filter_map(|record| if let Record::Call(call) = record { Some(call) } else { None });
    assert_eq!(calls.map(|call| call.service_died).collect::<Vec<_>>(), [false, true]);
    has_causes(&story, &[Some(Robustness)]);
}

/// a1 fails the ops that `fails` picks by their time.
fn stubborn(fails: impl Fn(Nanos, Lifecycle) -> bool + Send) -> impl FnMut(Nanos, &Command) -> Option<Answers> + Send {
    let a1 = member("a1");
    move |now, command| match *command {
        Command::Perform { component, id, op: Op::Lifecycle(op), .. } if component == a1 && fails(now, op) => {
            Some(vec![(Nanos::ZERO, Event::Finished { id, outcome: Outcome::failed("it is stuck") })])
        }
        _ => None,
    }
}

#[test]
fn an_undo_that_fails_degrades_each_test_until_another_try_succeeds() {
    let score = r#"
        test "changes" { [a1] degrade(loss = 5%) }
        test "suffers" { sleep(5s) }
        test "is clean" { sleep(5s) }"#;
    let story = play_against(score, real, vec![], stubborn(|now, _| now < Nanos::secs(1)));
    has_causes(&story, &[Some(UndoFailed), Some(UndoFailed), None]);
    assert!(story.text().starts_with("0s a1 undo_failed: it is stuck"), "{}", story.text());
}

#[test]
fn so_does_what_cannot_be_undone_at_the_end_of_the_run() {
    play_against("test \"t\" { sleep(1s) }", real, vec![], stubborn(|_, op| op == Lifecycle::EndRun))
        .is("1s t passed\n1s a1 undo_failed: it is stuck\n1s file degraded: a1: it is stuck");
    let mute = |_, command: &Command| {
        matches!(command, Command::Perform { op: Op::Lifecycle(Lifecycle::EndTest), .. }).then(Vec::new)
    };
    has_causes(&play_against("[a1] exec(\"app\")", real, vec![], mute), &[Some(UndoFailed)]);
}

#[test]
fn time_on_the_network_is_null_where_it_was_not_measured() {
    let score = r#"action Get() { exec("curl"); send(to = groupA, size = 1KB) }
        action Put() { sleep(1s); send(to = groupA, size = 1KB) }
        [boss] { Get; Put; try <timelimit = 300ms> { fetch(from = groupA, size = 1KB) } catch (local_exception) { } }"#;
    let story = with_poor_a1(score, Ending::Ok, 1000, vec![]);
    let calls = story.records.iter().filter_map(|record| match record {
        Record::Action(call) => {
            Some(format!("{} {}", call.name, call.network.map_or("-".into(), |time| time.to_string())))
        }
        _ => None,
    });
    assert_eq!(
        calls.collect::<Vec<_>>(),
        ["exec -", "send 1s", "Get -", "sleep 0s", "send 1s", "Put 1s", "fetch 300ms"]
    );
}

#[test]
fn so_is_the_spread_of_a_start() {
    let spreads = |story: Story| -> Vec<_> {
        let spread = |record: &Record| if let Record::Step(step) = record { Some(step.start_spread) } else { None };
        story.records.iter().filter_map(spread).collect()
    };
    let score = "[groupA] ping()\n[groupA] if vars.time == 4 { ping() }";
    assert_eq!(spreads(story(score)), [Some(Nanos::ZERO), None]);
    // These machines do not say when they began.
    assert_eq!(spreads(play(score, real, vec![])), [None, None]);
}

#[test]
fn a_group_that_came_up_short_runs_short_of_the_machine_that_was_out() {
    let a1 = member("a1");
    for (group, is_short) in [
        ("first(groupA, 4)", true),
        ("first(groupA, 9)", true),
        ("pick(groupA, 100%)", true),
        ("first(pick(groupA, 100%), 4) - a2", true),
        ("first(groupA, 4) - a1", false),
        ("first(groupA, 3)", false),
        ("pick(groupA, 3)", false),
        ("pick(groupA, 50%)", false),
    ] {
        for score in [
            format!("group g = {group}\ntest 't' {{ [g] ping() }}"),
            format!("let g = {group}\ntest 't' {{ [boss] send(to = g, size = 1KB) }}"),
            format!("let g = {group}\ntest 't' {{ for one in g {{ log(one) }} }}"),
            format!("test 't' {{ [{group}] ping() }}"),
        ] {
            let story = play(&score, |config| config.presence[a1.index()] = Presence::Unreachable("no".into()), vec![]);
            let (test, wanted) = (tests(&story)[0], is_short.then_some(a1));
            assert_eq!((test.cause, test.absent.first().copied()), (wanted.map(|_| AbsentMember), wanted), "{score}");
        }
    }
    let planned = story("[a1] crash()\nlet g = pick(groupA, 100%)\ntest 't' { [g] ping() }");
    has_causes(&planned, &[None, None]);
}
