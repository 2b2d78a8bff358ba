//! One set of scores, played on the models, on throw-away agents, and on agents in the namespace lab. All three
//! must agree on everything but time.

use crate::harness::{Desk, Running, lines, source};
use crate::netlab::Netlab;

const MACHINES: &[(&str, &str, &str)] = &[
    ("access_point", "ap", "standard = 'g'\nchannel = 6"),
    ("server", "server", ""),
    ("laptop", "a", "groups = ['class']\nsignal = -40"),
    ("laptop", "b", "groups = ['class']\nsignal = -40"),
];

fn story(run: &Running) -> Vec<Vec<String>> {
    let transfers = run.table("transfers");
    let whole: Vec<_> = transfers.iter().filter(|row| row["outcome"] == "ok").cloned().collect();
    let tcp: Vec<_> = whole.iter().filter(|row| row["kind"] == "tcp").cloned().collect();
    let datagrams: Vec<_> = whole.iter().filter(|row| row["kind"] != "tcp").cloned().collect();
    vec![
        run.verdicts(),
        run.events("log"),
        lines(&run.rows("events", "kind", "dropped"), &["test", "component", "cause"], " "),
        lines(&run.table("steps"), &["line", "members", "completed", "dropped"], " "),
        lines(&run.table("actions"), &["test", "component", "action", "outcome"], " "),
        lines(&transfers, &["test", "sender", "receiver", "kind", "outcome"], " "),
        lines(&tcp, &["sender", "receiver", "bytes_sent", "bytes_received"], " "),
        lines(&datagrams, &["sender", "receiver", "bytes_sent", "packets_sent"], " "),
    ]
}

fn conforms(name: &str, code: i32) {
    let (desk, score) = (Desk::new(), source(&format!("tests/physical/conformance/{name}.score")));
    let table = |(kind, name, keys): &(&str, &str, &str)| format!("[[{kind}]]\nname = '{name}'\n{keys}\n");
    desk.write("lab.toml", MACHINES.iter().map(table).collect::<String>());
    let expected = story(&desk.play("sim --lab lab.toml", &score).ends(code));
    assert!(!expected[0].is_empty() && !expected[4].is_empty());
    let agrees = |run: Running, venue| {
        for (found, expected) in story(&run.ends(code)).iter().zip(&expected) {
            assert_eq!(found, expected, "{venue}, against the models");
        }
    };
    agrees(desk.play("run --local --lab lab.toml", &score), "throw-away agents");
    if let Some(lab) = Netlab::new(MACHINES) {
        agrees(lab.desk.play("run --lab lab.toml", &score), "the namespace lab");
        lab.assert_clean();
    }
}

#[test]
fn processes() {
    conforms("processes", 0);
}

#[test]
fn traffic() {
    conforms("traffic", 0);
}

#[test]
fn losses() {
    conforms("losses", 3);
}

#[test]
fn network() {
    conforms("network", 0);
}
