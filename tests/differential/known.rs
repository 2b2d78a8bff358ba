//! Scores whose right result is known, each played in sim and for real.

use serde_json::Value;

use crate::harness::{Desk, Running};
use crate::lab::Lab;

const SIM_AND_AGENTS: [&str; 2] = ["sim --lab lab.toml", "run --lab lab.toml"];
/// The laptop `b` is simulated.
const EVERY_VENUE: [&str; 3] = ["sim --lab lab.toml", "run --lab lab.toml", "run --mixed --lab mixed-0.toml"];

fn in_sim_and_on_agents(score: &str, code: i32, check: impl Fn(&Running)) {
    play(&SIM_AND_AGENTS, score, code, check);
}

/// Runs `check` on what each command makes of the score, if there can be a namespace lab.
fn play(commands: &[&str], score: &str, code: i32, check: impl Fn(&Running)) {
    let Some(Lab(lab)) = Lab::new() else { return };
    lab.desk.write("s.score", score);
    for command in commands {
        println!("{command}");
        check(&lab.desk.play(command, "s.score").ends(code));
    }
    lab.assert_clean();
}

fn delivery(row: &Value) -> f64 {
    row["bytes_received"].as_f64().unwrap() / row["bytes_asked"].as_f64().unwrap()
}

#[test]
fn a_change_that_a_shorter_one_covered_holds_again() {
    let score = "[a] { degrade(loss = 100%, duration = 1min); degrade(rate = 100Mbps, duration = 1s); sleep(4s) }
        [a] stream(to = server, rate = 100kbps, duration = 1s)";
    in_sim_and_on_agents(score, 3, |run| assert_eq!(delivery(&run.table("transfers")[0]), 0.0));
}

/// Of 521 frames of 1,242 bytes, a token bucket passes its burst of 3,200 bytes, five seconds' worth, and its queue.
#[test]
fn a_limited_link_passes_what_its_token_bucket_does() {
    let score = "for rate in [64kbps, 10kbps] {
        test '' + rate { [a] { degrade(rate = rate); stream(to = server, rate = 1Mbps, duration = 5s); sleep(3s) } }
    }";
    in_sim_and_on_agents(score, 0, |run| {
        let rows = run.table("transfers");
        assert_eq!(rows.len(), 2);
        for (row, bytes_a_second) in rows.iter().zip([8000.0, 1250.0]) {
            let frames = (2.0 * 3200.0 + 5.2 * bytes_a_second) / 1242.0;
            assert!((delivery(row) * 521.0 - frames).abs() < 3.0, "{row}");
        }
    });
}

/// Linux needs minutes for this. It is done at once if its losses are refused to it, or fall on bundles of segments.
#[test]
fn heavy_loss_slows_tcp_either_way_and_on_a_connection_that_is_open_already() {
    let slow = |call| format!("try <timelimit = 8s> {{ {call} }} catch (local_exception) {{ log('slow') }}");
    let (send, fetch) = (slow("send(to = server, size = 2MB)"), slow("fetch(from = server, size = 2MB)"));
    let long = slow("send(to = server, size = 12MB)");
    let score = format!(
        "test 'new' {{ [a] {{ degrade(loss = 20%); par {{ {send}; {fetch} }} }} }}
         test 'open' {{ [server] degrade(rate = 20Mbps); [a] par {{ {long}; degrade(loss = 20%) }} }}"
    );
    in_sim_and_on_agents(&score, 0, |run| assert_eq!(run.events("log"), ["a: slow"; 3]));
}

#[test]
fn what_waits_in_a_limited_link_is_lost_when_the_limit_ends() {
    let score = "[a] { degrade(rate = 1kbps); stream(to = server, rate = 1Mbps, duration = 100ms); restore() }";
    in_sim_and_on_agents(score, 0, |run| assert_eq!(run.table("transfers")[0]["packets_received"], 2));
}

#[test]
fn a_cut_holds_beside_a_loss_and_a_limit() {
    let score = "[a] { degrade(loss = 10%, rate = 1Mbps); leave() }
        [class] stream(to = class, rate = 100kbps, duration = 1s)";
    in_sim_and_on_agents(score, 3, |run| {
        assert_eq!(Vec::from_iter(run.table("transfers").iter().map(delivery)), [0.0; 2])
    });
}

#[test]
fn nothing_slips_through_between_one_impairment_and_the_next() {
    let next =
        ["loss = 100%", "rate = 500kbps", "loss = 1%, rate = 400kbps", "loss = 100%, rate = 1Gbps", "rate = 1Mbps"];
    let changes: String = next.iter().map(|next| format!("sleep(300ms); degrade({next}); ")).collect();
    let score = format!(
        "[b] degrade(rate = 1Mbps)
         [server] start {{ stream(to = b, rate = 20Mbps, duration = 1min) }}
         [b] {{ {changes} }}
         expect(delivery(b).max < 6%)"
    );
    in_sim_and_on_agents(&score, 0, |run| assert!(run.table("transfers")[0]["packets_received"].as_u64() > Some(20)));
}

#[test]
fn what_both_ends_do_to_a_stream_happens_to_the_same_datagrams() {
    let score = "test 'two limits' {
          [server] degrade(rate = 500kbps)
          [b] degrade(rate = 500kbps)
          [server] stream(to = b, rate = 1Mbps, duration = 2s)
          expect(delivery(b).min > 48% && delivery(b).min < 60%)
        }
        test 'one cut after another' {
          [server] degrade(loss = 100%)
          [server] start { stream(to = b, rate = 96kbps, duration = 3s) }
          sleep(1s)
          [b] degrade(loss = 100%)
          [server] { restore(); sleep(3s) }
        }";
    play(&EVERY_VENUE, score, 3, |run| {
        assert_eq!(run.verdicts(), ["one cut after another degraded", "two limits passed"]);
        assert_eq!(delivery(&run.table("transfers")[1]), 0.0);
    });
}

/// Two frames pass at once, and two more wait a second each.
#[test]
fn datagrams_that_a_slow_link_holds_up_are_waited_for() {
    let score = "[a] degrade(rate = 10kbps)
        [b] stream(to = a, rate = 1Mbps, duration = 200ms)
        expect(delivery(a).min > 18%)";
    play(&EVERY_VENUE, score, 0, |run| assert!(run.table("transfers")[0]["packets_received"].as_u64() >= Some(4)));
}

#[test]
fn what_is_asked_of_a_machine_that_reboots_waits_for_it() {
    let score = "par {
          [a] reboot()
          [a] { sleep(10ms); ping(); exec('true'); send(to = b, size = 1KB) }
          [b] { sleep(10ms); fetch(from = a, size = 1KB) }
        }";
    play(&EVERY_VENUE, score, 0, |run| assert!(run.table("actions").iter().all(|row| row["outcome"] == "ok")));
}

#[test]
fn a_reboot_that_nobody_waits_for_any_more_is_no_loss() {
    let score = "[a] { degrade(rate = 1Mbps); let block = start { reboot() }; sleep(20ms); stop(block); ping() }";
    play(&EVERY_VENUE, score, 0, |run| assert_eq!(run.events("dropped"), [""; 0]));
}

#[test]
fn stop_gives_signal_15_on_a_model_an_agent_and_a_stand_in() {
    let desk = Desk::new();
    desk.write("lab.toml", "[[access_point]]\nname = 'ap'\n[[server]]\nname = 'server'");
    desk.write("s.score", "[all] { let ended = stop(start('sleep', 600)); log(ended.code + ' ' + ended.signal) }");
    for command in ["sim --lab lab.toml", "run --local --lab lab.toml"] {
        assert_eq!(desk.play(command, "s.score").ends(0).events("log"), ["ap: -1 15", "server: -1 15"], "{command}");
    }
}

#[test]
fn a_stream_that_a_machine_cannot_keep_up_ends_on_time_and_owes_the_rest() {
    let desk = Desk::new();
    desk.write("lab.toml", "[[server]]\nname = 'a'\n[[server]]\nname = 'b'");
    let stream = "stream(to = b, rate = 1000Gbps, payload = 1000, duration = 1s)";
    desk.write("s.score", format!("[a] for round in 1..3 {{ {stream} }}\nexpect(delivery(b).max < 10%)"));
    let rows = desk.play("run --local --lab lab.toml", "s.score").ends(0).table("transfers");
    let number = |row: &Value, column: &str| row[column].as_i64().unwrap();
    for row in &rows {
        assert_eq!(number(row, "bytes_asked"), 125_000_000_000);
        assert!(number(row, "packets_received") <= number(row, "packets_sent"), "{row}");
    }
    assert!(rows.iter().any(|row| number(row, "end_ns") - number(row, "start_ns") < 1_400_000_000), "{rows:?}");
}

#[test]
fn a_written_file_reads_back_the_same_in_every_venue() {
    let score = r#"[a, b] <ramp = 200ms> {
        let settings = { name = computername, place = index }
        retry <tries = 2> write("in/settings.json", settings)
        until <timelimit = 30s> exec("test", "-f", "in/settings.json", check = false).code == 0
        log(parse_json(exec("cat", "in/settings.json", assume = settings).stdout))
    }"#;
    play(&EVERY_VENUE, score, 0, |run| {
        let mut logs = run.events("log");
        logs.sort();
        assert_eq!(logs, ["a: {name = a, place = 0}", "b: {name = b, place = 1}"]);
        assert_eq!((run.rows("actions", "action", "write").len(), run.events("retried").len()), (2, 0));
    });
}
