//! Requests in sim and on Linux: how long they take, and what a cut link or a dead peer does to them.

use serde_json::Value;

use crate::harness::{Running, lines};
use crate::netlab::Netlab;
use crate::support::{needs_command, source};

const WIRE: &str = "link_rate = '200Mbps'\ngrace = '3s'";
const SERVER: &str = "link_rate = '200Mbps'\ngrace = '3s'\nworkers = 2";
const EVERY_VENUE: [&str; 4] = [
    "sim --lab lab.toml",
    "run --lab lab.toml",
    "run --mixed --lab only-server.toml",
    "run --mixed --lab only-client.toml",
];

fn lab(score: &str) -> Option<Netlab> {
    let lab = Netlab::new(&[("server", "server", SERVER), ("server", "client", WIRE)])?;
    for (real, modelled) in [("server", "client"), ("client", "server")] {
        lab.at(real, "ip route replace 10.77.0.0/24 dev eth0 congctl cubic");
        lab.at(real, "echo 1 > /proc/sys/net/ipv4/tcp_no_metrics_save");
        let agent = format!("agent = '{}:7470'", lab.address(modelled));
        lab.desk.write(&format!("only-{real}.toml"), lab.desk.read("lab.toml").replace(&agent, ""));
    }
    lab.desk.write("s.score", score);
    Some(lab)
}

/// For each test, the mean seconds that its requests took: on the client, and as the conductor saw them.
fn means(run: &Running) -> Vec<(String, f64, f64)> {
    let tests = run.table("tests").into_iter().filter(|test| test["test_id"] != 0);
    let means = |test: Value| {
        let name = test["test"].as_str().unwrap();
        let rows = run.rows("requests", "test", name);
        let mean = |column| rows.iter().map(|row| row[column].as_f64().unwrap() / 1e9).sum::<f64>() / rows.len() as f64;
        (
            name.to_owned(),
            mean("network_ns") + mean("waiting_ns") + mean("service_ns"),
            mean("end_ns") - mean("start_ns"),
        )
    };
    tests.map(means).collect()
}

/// Each case has three tries to come within 15%, since a machine may stall. A limited link saves up while the conductor
/// is slow to ask again, so only with that time counted is there a least that a request takes.
#[test]
fn requests_take_as_long_as_on_linux() {
    let case = |rate, count, call| {
        format!("test '{rate} {call}' {{ [client] {{ degrade(rate = {rate}); for n in 1..{count} {{ {call} }} }} }}\n")
    };
    let eight = format!("par {{ {} }}", ["request(server, 10KB, 10KB, work = 200ms)"; 8].join("; "));
    let score = [
        case("256kbps", 40, "request(server, 1KB, 1KB)"),
        case("2Mbps", 10, "request(server, 20KB, 200B)"),
        case("2Mbps", 10, "request(server, 200B, 20KB, work = 50ms)"),
        case("10Mbps", 3, "request(server, 500KB, 500KB)"),
        case("2Mbps", 1, "request(server, 1KB, 500KB)"),
        format!("test 'eight at once' {{ [client] {{ degrade(rate = 10Mbps); {eight} }} }}"),
    ];
    let Some(lab) = lab(&score.concat()) else { return };
    let play = |command| means(&lab.desk.play(command, "s.score").ends(0));
    let dry = play(EVERY_VENUE[0]);
    for command in &EVERY_VENUE[1..] {
        let mut apart: Vec<_> = (0..dry.len()).collect();
        for _ in 0..3 {
            if !apart.is_empty() {
                let real = play(command);
                apart.iter().for_each(|&at| println!("{command}: {:.4?}, and {:.4} in sim", real[at], dry[at].1));
                apart.retain(|&at| real[at].1 > 1.15 * dry[at].1 || real[at].2 < 0.85 * dry[at].1);
            }
        }
        assert_eq!(apart, [0; 0], "{command}");
    }
    lab.assert_clean();
}

/// The one score calls Python's server from an agent and from a simulated client, and is dry-run.
#[test]
fn http_ends_alike_and_takes_as_long_as_on_linux() {
    let case = |rate, count, call| {
        let calls = format!("for n in 1..{count} {{ try {{ {call} }} catch (local_exception) {{ log(error) }} }}");
        format!("test '{rate} {count}' {{ [client] {{ degrade(rate = {rate}); {calls} }} }}\n")
    };
    let score = [
        format!("[server] start('python3', '{}', server.address, 80)\n", source("tests/http/app.py").display()),
        "let app = 'http://server'\n[server] retry <tries = 300, pause = 200ms> { http(app + '/whoami') }\n".into(),
        case("256kbps", 20, "http(app + '/blob/4000', assume = { size = 4KB })"),
        case("2Mbps", 5, "http(app + '/upload', body = 100KB)"),
        case("2Mbps", 1, "http(app + '/blob/500000', assume = { size = 500KB })"),
        case("10Mbps", 3, "http(app + '/work/0.3', assume = { work = 300ms })"),
        case("2Mbps", 10, "http(app + '/status/404', body = 20KB, assume = { status = 404, size = 20KB })"),
        case("10Mbps", 1, "http(app + '/hang', timeout = 1s, assume = { work = 1h })"),
    ];
    let Some(lab) = lab(&score.concat()).filter(|_| needs_command(&["python3", "-V"])) else { return };
    let play = |command| {
        let run = lab.desk.play(command, "s.score").ends(0);
        let mut rows = run.table("requests");
        rows.retain(|row| row["test_id"] != 0);
        let tests: Vec<_> = rows.chunk_by(|a, b| a["test_id"] == b["test_id"]).collect();
        let time = |row: &Value| (row["end_ns"].as_f64().unwrap() - row["start_ns"].as_f64().unwrap()) / 1e9;
        let connections = rows.iter().filter(|row| row["status"] != Value::Null && row["connect_ns"] != Value::Null);
        let facts = lines(&rows, &["client", "server", "method", "path", "status", "outcome"], " ");
        let seconds: Vec<f64> = tests.iter().map(|rows| rows.iter().map(time).sum()).collect();
        ((facts, connections.count(), run.events("log")), seconds)
    };
    let (dry_facts, dry) = play(EVERY_VENUE[0]);
    for command in &EVERY_VENUE[1..3] {
        let mut apart: Vec<_> = (0..dry.len()).collect();
        for _ in 0..3 {
            if !apart.is_empty() {
                let (facts, real) = play(command);
                println!("{command}: {real:.3?}, and {dry:.3?} in sim");
                assert_eq!(facts, dry_facts, "{command}");
                apart.retain(|&at| (real[at] / dry[at] - 1.0).abs() > 0.15);
            }
        }
        assert_eq!(apart, [0; 0], "{command}");
    }
    lab.assert_clean();
}

#[test]
fn a_request_outlasts_a_cut_link_on_the_same_connection() {
    let score = "[client] {
          request(server, 1KB, 1KB)
          degrade(loss = 100%, duration = 2s)
          request(server, 1KB, 1KB)
          par { request(server, 1KB, 1KB, work = 1s); for once in 1..1 { sleep(500ms); degrade(loss = 100%, duration = 2s) } }
        }";
    let Some(lab) = lab(score) else { return };
    for command in EVERY_VENUE {
        let rows = lab.desk.play(command, "s.score").ends(0).table("requests");
        assert_eq!(lines(&rows[1..], &["outcome", "connect_ns"], " "), ["ok null"; 2], "{command}");
        assert!(rows[1..].iter().all(|row| row["network_ns"].as_f64() > Some(1e9)), "{command}: {rows:?}");
    }
    lab.assert_clean();
}

#[test]
fn a_server_that_dies_fails_the_requests_that_it_held() {
    let score = "[client] par {
          try { request(server, 1KB, 1KB, work = 1h) } catch (local_exception) { log('failed') }
          shell('sleep 1; touch started')
        }";
    let Some(lab) = lab(score) else { return };
    let run = lab.desk.play(EVERY_VENUE[1], "s.score");
    lab.desk.wait_for(&Netlab::work("client", "started"));
    lab.partition("server", true);
    let run = run.ends(3);
    assert_eq!((run.events("log"), run.events("dropped").len()), (vec!["client: failed".to_owned()], 1));
    assert_eq!(lines(&run.table("requests"), &["outcome"], ""), ["error"]);
}
