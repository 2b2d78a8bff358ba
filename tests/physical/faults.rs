//! What goes wrong in a lab at night. Each ends with the right verdict, and leaves nothing behind.

use std::time::{Duration, Instant};

use crate::harness::{GATE, Running, eventually};
use crate::netlab::Netlab;

/// A victim with this grace, and a bystander.
fn lab(grace: &str) -> Option<Netlab> {
    Netlab::new(&[("server", "victim", &format!("grace = '{grace}'")), ("server", "other", "grace = '60s'")])
}

/// The victim is in the middle of a step, with a daemon and an impaired link to its name.
fn mid_step(lab: &Netlab) -> Running {
    let score = format!(
        r#"test "hit" {{
             [victim] {{ shell('setsid sleep 600 >/dev/null 2>&1 &'); degrade(loss = 10%, rate = 1Mbps) }}
             [servers] if computername == "victim" {{ log({GATE}.stdout) }}
             [servers] log("went on")
           }}"#
    );
    let run = lab.desk.run("", &score);
    lab.desk.wait_for(&Netlab::work("victim", "started"));
    assert!(["sleep 600", "table inet", "clsact"].iter().all(|trace| lab.leftovers("victim").contains(trace)));
    run
}

#[track_caller]
fn assert_dropped(run: Running, why: &str) -> Running {
    let run = run.ends(3);
    assert_eq!((run.verdicts(), run.events("log")), (vec!["hit degraded".into()], vec!["other: went on".into()]));
    let drops = run.events("dropped");
    assert!(drops.len() == 1 && drops[0].starts_with("victim: ") && drops[0].contains(why), "{drops:?}");
    run
}

#[test]
fn an_agent_that_is_killed_is_cleaned_up_after() {
    let Some(lab) = lab("4s") else { return };
    let run = mid_step(&lab);
    lab.signal_agent("victim", "KILL");
    assert_dropped(run, "grace");
    lab.assert_clean();
}

#[test]
fn an_agent_that_restarts_mid_step_is_dropped_and_comes_back() {
    let Some(lab) = lab("60s") else { return };
    let run = mid_step(&lab);
    lab.at("victim", "touch rebooted; kill -9 $(cat agent.pid)");
    assert_eq!(assert_dropped(run, "restarted").events("returned"), ["victim: answers again"]);
    eventually("it was clean", || lab.leftovers("victim").is_empty());
    assert_eq!(lab.desk.read(&Netlab::work("victim", "ran")), "");
}

#[test]
fn a_frozen_agent_is_dropped_and_silences_itself_when_it_thaws() {
    let Some(lab) = lab("4s") else { return };
    let run = mid_step(&lab);
    lab.signal_agent("victim", "STOP");
    assert_dropped(run, "grace");
    lab.signal_agent("victim", "CONT");
    eventually("it was clean", || lab.leftovers("victim").is_empty());
}

#[test]
fn a_long_partition_drops_the_member_which_silences_itself() {
    let Some(lab) = lab("4s") else { return };
    let run = mid_step(&lab);
    lab.partition("victim", true);
    eventually("it was clean", || lab.leftovers("victim").is_empty());
    lab.partition("victim", false);
    assert_dropped(run, "grace");
    lab.assert_clean();
}

#[test]
fn a_short_partition_loses_nothing_and_repeats_nothing() {
    let Some(lab) = lab("60s") else { return };
    let run = mid_step(&lab);
    lab.partition("victim", true);
    lab.desk.write(&Netlab::work("victim", "go"), "");
    lab.desk.wait_for(&Netlab::work("victim", "ran"));
    std::thread::sleep(Duration::from_secs(5));
    lab.partition("victim", false);
    assert_eq!(run.ends(0).events("log"), ["other: went on", "victim: through\n", "victim: went on"]);
    assert_eq!(lab.desk.read(&Netlab::work("victim", "ran")), "once\n");
    lab.assert_clean();
}

#[test]
fn when_the_conductor_is_killed_the_lab_frees_itself_and_the_results_are_recovered() {
    let Some(lab) = Netlab::new(&[("server", "victim", ""), ("access_point", "ap", "")]) else { return };
    let changes = "[ap] configure(channel = 11)\n[victim] { degrade(loss = 10%); record('kept', 7) }";
    let mut run = lab.desk.run("", &format!("test 'hit' {{ {changes}\n[victim] {{ sleep(2500ms); {GATE} }} }}"));
    lab.desk.wait_for(&Netlab::work("victim", "started"));
    assert!(lab.at("ap", "hostapd_cli status").contains("\nchannel=11\n"));
    run.kill();
    let killed = Instant::now();
    eventually("the lab was free", || !lab.desk.downbeat("lab status --lab lab.toml", 0).contains("held by"));
    assert!(killed.elapsed() < Duration::from_secs(30));
    lab.assert_clean();
    assert!(lab.at("ap", "hostapd_cli status").contains("\nchannel=6\n"));
    lab.desk.downbeat(&format!("report {}", run.folder.display()), 0);
    assert_eq!(run.verdicts(), ["hit interrupted"]);
    assert_eq!(run.table("metrics")[0]["value"], 7.0);
}

#[test]
fn a_clock_that_is_an_hour_off_is_measured_and_corrected() {
    let Some(lab) = Netlab::bare(&[("server", "off", ""), ("server", "right", "")]) else { return };
    lab.start_agent("off", "faketime -f +1h");
    lab.start_agent("right", "");
    let run = lab.desk.run("", "[servers] ping()\n[right] stream(to = off, rate = 96kbps, duration = 1s)").ends(0);
    let host = &run.rows("components", "component", "off")[0];
    let (offset, error) = (host["clock_offset_ns"].as_i64().unwrap(), host["clock_error_ns"].as_i64().unwrap());
    assert!((offset - 3_600_000_000_000).abs() <= error + 100_000_000 && error < 1_000_000_000, "{host}");
    assert!(run.table("transfers")[0]["latency_p50_ns"].as_i64().unwrap() < 5_000_000_000);
    let end = run.table("runs")[0]["duration_ns"].as_i64().unwrap();
    let samples = run.rows("network", "link", "off");
    assert!(!samples.is_empty() && samples.iter().all(|row| (0..=end).contains(&row["start_ns"].as_i64().unwrap())));
}

#[test]
fn a_process_can_run_as_another_user() {
    let Some(lab) = lab("60s") else { return };
    let run = lab.desk.run("", "[victim] log(shell('id -un; echo $USER', user = 'nobody', cwd = '/').stdout)");
    assert_eq!(run.ends(0).events("log"), ["victim: nobody\nnobody\n"]);
}

#[test]
fn children_that_hold_stdout_or_escape_end_with_their_test_and_yes_is_cut() {
    let Some(lab) = lab("60s") else { return };
    let score = r#"
        action Sleepers() { log(trim(shell('ps -e -o stat=,args= | grep -c "^[^Z]* sleep 60" || true').stdout)) }
        test "children" {
          [victim] log(shell('sleep 600 & env -i sleep 601 >&- 2>&- & setsid sleep 602 & echo done').stdout)
          [victim] shell('until [ $(ps -e -o args= | grep -c "^sleep 60") = 3 ]; do sleep 0.05; done')
        }
        test "gone" { [victim] { Sleepers; shell('setsid env -i sleep 603 >&- 2>&- &') } }
        test "yes" { [servers] <timelimit = 3s> if computername == "other" { exec("yes") } }"#;
    let run = lab.desk.run("", score).ends(3);
    assert_eq!(run.verdicts(), ["children passed", "gone passed", "yes degraded"]);
    assert_eq!(run.events("log"), ["victim: 0", "victim: done\n"]);
    let output = run.file("output/other.log");
    assert!(output.len() < 1_100_000 && output.contains("bytes of output were cut") && output.contains("signal 9"));
    lab.assert_clean();
}
