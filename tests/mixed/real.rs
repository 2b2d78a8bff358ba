//! Real components among simulated ones.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use downbeat_core::Nanos;
use downbeat_core::record::{End, Ending, Origin, TransferKind};
use downbeat_store::rows::{MetricRow, NetworkRow};

use crate::support::{Desk, assert_has};
use crate::{logs, transfers};

const LAB: &str = r#"
[[access_point]]
name = "ap"
standard = "g"
rate = 6
[[server]]
name = "server"
agent = "server.invalid"
[[laptop]]
name = "real"
groups = ["students"]
agent = "real.invalid"
[[laptop]]
name = "model"
count = 3
groups = ["students"]
signal = -40
"#;

const RUN: &str = "run s.score --lab lab.toml --mixed --local --out out";

fn desk(score: &str) -> Desk {
    Desk::new().with("lab.toml", LAB).with("s.score", score)
}

#[test]
fn a_real_server_counts_the_bytes_of_a_whole_class() {
    let (desk, inputs) = (Desk::new(), "@/scenarios/mixed/class.score --lab @/scenarios/mixed/class.toml");
    let text = desk.run(&format!("run {inputs} --set rounds=1 --mixed --local --out out"), 0);
    assert_has(&text, &["mixed, seed 1", "Wall clock", "at the 99th percentile"]);
    let rows = transfers(&desk);
    let tcp: Vec<_> = rows.iter().filter(|(.., row)| row.kind == TransferKind::Tcp).collect();
    assert_eq!(tcp.len(), 2 * 199);
    for (sender, receiver, row) in tcp {
        let end = if sender == "server" { End::Sender } else { End::Receiver };
        let is_real = sender.starts_with("real") || receiver.starts_with("real");
        let origin = if is_real { (Origin::Measured, None) } else { (Origin::Simulated, Some(end)) };
        assert_eq!((row.origin, row.measured_end), origin);
        assert_eq!((row.bytes_sent, row.bytes_received, row.outcome), (Some(100_000), Some(100_000), Ending::Ok));
    }
    // The agent samples what it has read, apart from any transfer's count.
    let sampled = desk.rows("out", |row: NetworkRow, names| {
        (&names[row.link] == "server").then(|| (assert_eq!(row.origin, Origin::Measured), row.rx_bytes.unwrap()).1)
    });
    let received = rows.iter().filter(|(_, to, _)| to == "server").map(|(.., row)| row.bytes_received.unwrap());
    assert_eq!(sampled.iter().sum::<u64>(), received.sum::<u64>());
    let metrics = desk.rows("out", |row: MetricRow, names| Some(names[row.name].to_owned()));
    assert_eq!(metrics, ["model_lag_p50", "model_lag_p99", "model_lag_max"]);
}

#[test]
fn one_operation_reaches_both_kinds_of_peer_at_the_pace_of_the_model() {
    let desk = desk(
        "[server] send(to = students, size = 200KB)
         [server] fetch(from = students, size = 0)
         [server] stream(to = students, rate = 200kbps, duration = 480ms)
         [server] multicast(to = students, size = 12.5KB, rate = 500kbps)
         [model-001] multicast(to = students + server, size = 12.5KB, rate = 500kbps)
         [model-001] stream(to = students + server, rate = 200kbps, duration = 480ms)",
    );
    desk.run(RUN, 0);
    let rows = transfers(&desk);
    assert_eq!(rows.len(), 6 * 4);
    for (sender, receiver, row) in &rows {
        let context = format!("{sender} to {receiver}: {row:?}");
        assert_eq!(row.outcome, Ending::Ok, "{context}");
        let size = [200_000, 0, 12_000, 12_500, 12_500, 12_000][row.step.unwrap() as usize - 1];
        // A real sender that is held up sends less, and the air loses a multicast that collides.
        let is_whole = row.kind == TransferKind::Tcp || row.kind == TransferKind::Udp && sender != "server";
        let (sent, received) = (row.bytes_sent.unwrap(), row.bytes_received.unwrap());
        assert!(0 < received.max(u64::from(size == 0)) && received <= sent && sent <= size, "{context}");
        assert!(!is_whole || received == size, "{context}");
    }
    // Three times 200 KB cannot cross 6 Mbit/s of air any sooner.
    let paced = rows.iter().filter(|(.., row)| row.step == Some(1)).map(|(.., row)| row.end_ns - row.start_ns);
    assert!(paced.max().unwrap() > Nanos::millis(800));
}

#[test]
fn a_peer_that_goes_away_fails_only_its_own_transfer() {
    let desk = desk(
        "test \"a simulated peer\" {
           par { [server] send(to = students, size = 500KB); [model-002] crash() }
         }
         test \"a real peer\" {
           par { [model-001] send(to = server + real, size = 1MB); [real] crash() }
         }
         test \"a deadline\" {
           try <timelimit = 300ms> { [server, model-001] send(to = real + model-003, size = 100GB) }
           catch (test_exception) { log(\"stopped\") }
         }",
    );
    desk.run(RUN, 0);
    let rows = transfers(&desk);
    let failed = rows.iter().filter(|(.., row)| row.test_id < 3 && row.outcome != Ending::Ok);
    assert_eq!(failed.map(|(_, to, _)| to).collect::<Vec<_>>(), ["model-002", "real"]);
    let stopped: Vec<_> = rows.iter().filter(|(.., row)| row.test_id == 3).map(|(.., row)| row.outcome).collect();
    assert_eq!((stopped, logs(&desk)), (vec![Ending::Cancelled; 4], vec!["stopped".to_owned()]));
}

#[test]
fn each_side_runs_its_own_body_and_air_that_was_gone_around_is_not_checked() {
    let desk = desk(
        "action Where() { real { log(exec(\"echo\", server.address).stdout) } model { sleep(1ms); log(\"model\") } }
         [real] Where()
         [model-001] Where()
         expect(utilization(ap).max > 200%, \"never\")",
    );
    assert_has(&desk.run(RUN, 0), &["Expects not checked"]);
    assert_eq!(logs(&desk).iter().map(|line| line.trim()).collect::<Vec<_>>(), ["127.0.0.1", "model"]);
}

#[test]
fn check_refuses_only_what_the_real_components_cannot_do() {
    let desk = desk("action Think() { model { sleep(1s) } }\n[ap] radio(false)\n[model] Think()");
    desk.run("check s.score --lab lab.toml --mixed", 0);
    assert_has(&desk.run("check s.score --lab lab.toml --real", 2), &["neither an `agent`", "only a `model` body"]);
    desk.write("s.score", "action Think() { model { sleep(1s) } }\n[students] Think()");
    assert_has(&desk.run("check s.score --lab lab.toml --mixed", 2), &["only a `model` body"]);
    assert_has(&desk.run("run s.score --lab lab.toml --set lab.real.emulated=true --mixed", 2), &["has no `agent`"]);
}

#[test]
fn an_installed_agent_plays_with_simulated_gear() {
    let desk = desk(
        "[ap] configure(rate = 54)
         [model] send(to = server, size = 50KB)
         [ap] radio(false)
         [server] stream(to = model, rate = 200kbps, duration = 480ms)
         expect(utilization(ap).max > 0%, \"the air was used\")",
    );
    desk.run("lab keys", 0);
    let mut agent = desk.command("agent --listen 127.0.0.1:0 --reboot-command true");
    let mut agent = agent.stdout(Stdio::piped()).spawn().unwrap();
    let line = BufReader::new(agent.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    let lab = LAB.replace("server.invalid", line.rsplit(' ').next().unwrap()).replace("agent = \"real.invalid\"", "");
    desk.write("lab.toml", lab);
    let (code, text) = desk.try_run("run s.score --lab lab.toml --mixed --out out");
    agent.kill().and_then(|()| agent.wait()).unwrap();
    assert!(code == 3 && text.contains("missed a transfer") && !text.contains("not checked"), "{text}");
    let received: Vec<_> = transfers(&desk).iter().map(|(.., row)| row.bytes_received.unwrap()).collect();
    assert_eq!(received, [50_000, 50_000, 50_000, 0, 0, 0]);
}
