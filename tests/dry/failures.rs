//! The failure rules, with the network model behind them.

use downbeat_core::Nanos;
use downbeat_core::record::{Ending, Verdict};
use downbeat_store::rows::{NetworkRow, StepRow, TestRow, TransferRow};

use crate::support::{Desk, assert_has};
use crate::{SIM, desk};

fn verdicts(desk: &Desk) -> Vec<Verdict> {
    desk.rows("out", |row: TestRow, _| Some(row.verdict))
}

#[test]
fn the_exit_code_summary_and_files_agree() {
    for (score, flags, code, verdict) in [
        ("[students] ping()", "", 0, Verdict::Passed),
        ("[students] expect(computername != 'student-002')", "--allow-losses", 1, Verdict::Failed),
        ("[students] if computername == 'student-002' { fail('no') }", "", 3, Verdict::Degraded),
        ("[students] if computername == 'student-002' { fail('no') }", "--allow-losses", 0, Verdict::Degraded),
    ] {
        let desk = desk(score);
        let printed: serde_json::Value =
            serde_json::from_str(&desk.run(&format!("{SIM} --out out --json {flags}"), code)).unwrap();
        assert_eq!([&printed["verdict"], &desk.json("out/run.json")["verdict"]], [verdict.as_str(); 2]);
        assert_eq!(verdicts(&desk), [verdict]);
        assert_eq!(desk.read("out/junit.xml").contains("<failure"), code != 0);
    }
}

#[test]
fn a_dropped_members_traffic_stops() {
    let desk = desk(
        "[student-001] start { stream(to = server, rate = 8Mbps, duration = 1h) }\nsleep(2s)\n[student-001] crash()\nsleep(5s)",
    );
    desk.run(&format!("{SIM} --out out"), 0);
    let streams =
        desk.rows("out", |row: TransferRow, _| Some((row.end_ns, row.bytes_sent.unwrap() / 100_000, row.outcome)));
    assert_eq!(streams, [(Nanos::secs(2), 20, Ending::Cancelled)]);
    let busy = desk.rows("out", |row: NetworkRow, _| row.channel.map(|_| row.utilization.unwrap() > 0.05));
    assert_eq!(busy, [true, true, false, false, false, false, false]);
}

#[test]
fn a_peer_that_dies_fails_only_its_own_transfer() {
    let desk = desk("par { [instructor] send(to = students, size = 2MB)  [student-002] { sleep(100ms); crash() } }");
    desk.run(&format!("{SIM} --out out"), 0);
    let whole = desk
        .rows("out", |row: TransferRow, _| Some(row.outcome == Ending::Ok && row.bytes_received == Some(2_000_000)));
    assert_eq!(whole, [true, false, true, true]);
}

#[test]
fn a_dead_instructor_ends_the_test_and_the_next_still_runs() {
    let desk = desk(
        "test 'one' { [instructor] <timelimit = 1s> send(to = students, size = 1GB)\n[students] ping() }
         test 'two' { [instructor] send(to = students, size = 1KB) }",
    );
    assert_has(&desk.run(&format!("{SIM} --out out"), 1), &["teacher", "time limit of 1s", "below its minimum"]);
    assert_eq!(verdicts(&desk), [Verdict::Failed, Verdict::Passed]);
}

#[test]
fn a_steps_utilization_covers_exactly_that_step() {
    let desk = desk("[students] sleep(300ms)\n[students] stream(to = server, rate = max, duration = 300ms)");
    desk.run(&format!("{SIM} --out out"), 0);
    let shares = desk.rows("out", |row: StepRow, _| row.utilization);
    assert!(shares[0] < 0.02 && shares[1] > 0.7, "{shares:?}");
}

#[cfg(unix)]
#[test]
fn an_interrupted_dry_run_resets_and_keeps_its_results() {
    let desk = desk("test 't' { report(); while true { [students] sleep(1ms) } reset { log('tidied') } }");
    let mut run = desk.command(&format!("{SIM} --out out")).stdout(std::process::Stdio::null()).spawn().unwrap();
    while !desk.path("out/report.html").exists() && run.try_wait().unwrap().is_none() {
        std::thread::sleep(std::time::Duration::from_millis(10));
    }
    std::process::Command::new("kill").arg(run.id().to_string()).status().unwrap();
    assert_eq!(run.wait().unwrap().code(), Some(130));
    assert_eq!(verdicts(&desk)[0], Verdict::Interrupted);
    assert_has(&desk.read("out/report.html"), &["tidied"]);
}

#[test]
fn failed_tries_and_missed_arrivals_are_in_the_summary_and_the_report() {
    let desk = desk(
        "test 'tries' { let t = now(); [students] retry <tries = 5, pause = 1s> if now() < t + 2s { fail('busy') } }
         test 'load' { [server] <arrivals = 10, duration = 1s, at_once = 4> sleep(2s) }",
    );
    let printed = desk.run(&format!("{SIM} --out out --allow-losses"), 1);
    let shown = ["try 1 of 5 failed: busy", "6 of 10 arrivals could not start"];
    assert_has(&printed, &["Retried", shown[0], shown[1]]);
    assert_has(&desk.read("out/report.html"), &shown);
    let causes = desk.rows("out", |row: downbeat_store::rows::TestRow, _| row.cause.map(|cause| cause.as_str()));
    assert_eq!(causes, ["missed-arrival"]);
}
