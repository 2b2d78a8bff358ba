//! `degrade` on radios, on an access point's bridge, and with netem.

use std::collections::BTreeMap;

use crate::harness::{Running, lines};
use crate::lab::{Control, Lab};

/// Each way through or to ap24, and one that does not touch it. `visitor` is on its second network.
const PATHS: [(&str, &str); 10] = [
    ("student-001", "server"),
    ("server", "student-001"),
    ("student-001", "student-002"),
    ("visitor", "student-001"),
    ("server", "visitor"),
    ("ap24", "server"),
    ("server", "ap24"),
    ("ap24", "student-001"),
    ("student-001", "ap24"),
    ("student-003", "server"),
];

/// The share of each stream or multicast that arrived, by its test and its two ends.
fn deliveries(run: &Running) -> BTreeMap<String, f64> {
    let entry = |row: serde_json::Value| {
        let share = row["bytes_received"].as_f64().unwrap() / row["bytes_asked"].as_f64().unwrap();
        (lines(&[row], &["test", "sender", "receiver"], " ").remove(0), share)
    };
    run.table("transfers").into_iter().map(entry).collect()
}

#[track_caller]
fn assert_delivers_as_in_sim(lab: &Lab, control: Control, flags: &str, score: &str, within: f64) {
    let mut dry = lab.sim(control, score);
    assert!([0, 3].contains(&dry.exit_code()), "{}", dry.said());
    let real = lab.play(format!("run --lab {} {flags}", control.file()).trim(), score).ends(dry.exit_code());
    let (dry, real) = (deliveries(&dry), deliveries(&real));
    assert!(!dry.is_empty() && dry.keys().eq(real.keys()), "{dry:#?} {real:#?}");
    let strays: Vec<_> =
        dry.iter().zip(real.values()).filter(|((_, dry), real)| (*dry - *real).abs() > within).collect();
    assert!(strays.is_empty(), "in sim, and for real: {strays:#?}");
    lab.assert_as_found();
}

fn on_every_path(impairment: &str, stream: &str) -> String {
    let streams = PATHS.map(|(from, to)| format!("[{from}] stream(to = {to}, {stream})"));
    // Finding a neighbour's address can take a second, which is as long as a stream.
    let greetings = PATHS.map(|(from, to)| format!("[{from}] send(to = {to}, size = 1KB)")).join("\n");
    format!(
        "test 'greet' {{ {greetings} }}\ntest '{impairment}' {{ [ap24] degrade({impairment})\n{} }}\n",
        streams.join("\n")
    )
}

#[test]
fn an_access_point_loses_each_packet_once_on_every_path() {
    let Some(lab) = Lab::school() else { return };
    // Of 300 datagrams 60% arrive, with a standard error of 3%. Losing them twice would leave 36%.
    let score = on_every_path("loss = 40%", "rate = 240kbps, duration = 1s, payload = 100");
    assert_delivers_as_in_sim(&lab, Control::InBand, "", &score, 0.16);
}

#[test]
fn an_access_point_is_cut_whichever_interface_its_entry_names() {
    let Some(lab) = Lab::school() else { return };
    let streams =
        PATHS.map(|(from, to)| format!("[{from}] stream(to = {to}, rate = 20kbps, duration = 400ms, payload = 100)"));
    let score = format!("[ap24] degrade(loss = 100%)\npar {{ {} }}", streams.join("\n"));
    for flags in ["", "--set lab.ap24.interface=wlan0", "--set lab.ap24.interface=br0", "--set lab.ap24.interface=eth0"]
    {
        assert_delivers_as_in_sim(&lab, Control::InBand, flags, &score, 0.0);
    }
}

#[test]
fn an_access_point_limits_each_direction_as_a_whole() {
    let Some(lab) = Lab::school() else { return };
    let load = "rate = 400kbps, duration = 3s";
    let score = format!(
        "[ap24] degrade(rate = 200kbps)
         test 'both ways' {{ par {{ [student-001] stream(to = server, {load}); [server] stream(to = visitor, {load}) }} }}
         test 'relayed' {{ par {{ [student-001] stream(to = student-002, {load}); [server] stream(to = ap24, {load}) }} }}
         test 'multicast' {{ [server] multicast(to = student-001 + visitor + ap24, {load}) }}"
    );
    assert_delivers_as_in_sim(&lab, Control::Wired, "", &score, 0.1);
}

/// The shortest round trip in what `ping` printed, in milliseconds.
fn round_trip(said: &str) -> f64 {
    said.split_once("mdev = ").unwrap_or_else(|| panic!("{said}")).1.split('/').next().unwrap().parse().unwrap()
}

#[test]
fn a_delay_is_added_once_each_way_and_spares_control() {
    let Some(lab) = Lab::school() else { return };
    let ping = |from: &str, to: u8| format!("[{from}] log(shell('ping -q -c 3 -i 0.2 10.8.0.{to}').stdout)");
    let through_ap24 = [("student-001", 2), ("student-001", 102), ("visitor", 101), ("ap24", 2), ("ap24", 101)];
    let score = format!(
        "test 'access point' {{ [ap24] degrade(delay = 300ms)\n{} }}
         test 'laptop' {{ [student-005] degrade(delay = 300ms)\n{} }}
         test 'with the rest' {{ [student-003] degrade(delay = 300ms, rate = 1Mbps, loss = 0.001%)\n{} }}
         test 'control' {{ [ap24 + student-001] degrade(delay = 1min); [student-001] <timelimit = 50s> ping() }}",
        through_ap24.map(|(from, to)| ping(from, to)).join("\n"),
        ping("student-005", 2),
        ping("student-003", 2),
    );
    let logs = lab.run(Control::InBand, &score).ends(0).events("log");
    assert_eq!(logs.len(), 7);
    assert!(logs.iter().all(|said| (600.0..900.0).contains(&round_trip(said))), "{logs:#?}");
    lab.assert_as_found();
}

#[test]
fn one_radio_of_two_on_a_bridge_is_degraded_alone_and_a_switch_as_a_whole() {
    let Some(lab) = Lab::new("gear") else { return };
    let score = "test 'one' { [ap24] degrade(loss = 100%); [students] stream(to = server, rate = 96kbps, duration = 1s) }
        test 'both' { [access_points] degrade(rate = 200kbps); [students] stream(to = server, rate = 400kbps, duration = 3s) }
        test 'lossy switch' { [core] degrade(loss = 40%); [students] stream(to = server, rate = 240kbps, duration = 2s, payload = 100) }
        test 'slow switch' { [core] degrade(rate = 200kbps); [student-001] stream(to = server, rate = 400kbps, duration = 3s) }";
    assert_delivers_as_in_sim(&lab, Control::Wired, "", score, 0.1);
}
