//! Scores that cut the air which their own commands travel on.

use crate::harness::{Running, source};
use crate::lab::{ALL_SEND, Control, Lab, logs};

fn seconds(run: &Running, test: &str, action: &str, member: &str, column: &str) -> f64 {
    let rows = run.rows("actions", "test", test);
    let row = rows.iter().find(|row| row["action"] == action && row["component"] == member).unwrap();
    row[column].as_f64().unwrap() / 1e9
}

/// The step after a timed cut starts at once, and must neither slip in before the cut nor be lost to it.
fn timed_cut(control: Control, who: &str, cut: &str, rounds: usize) {
    let Some(lab) = Lab::school() else { return };
    let test = |round| format!("test 'cut {round}' {{ [{who}] {cut}duration = 4s); {ALL_SEND} }}\n");
    let score = (0..rounds).map(test).collect::<String>() + &format!("test 'next' {{ {ALL_SEND} }}");
    let run = lab.run_as_in_sim(control, &score, 0);
    let (action, cutter) = (&cut[..5], who.split(' ').next().unwrap());
    for test in (0..rounds).map(|round| format!("cut {round}")) {
        let took =
            seconds(&run, &test, "send", "student-003", "end_ns") - seconds(&run, &test, action, cutter, "start_ns");
        assert!(took > 4.0, "it sent {took} s after the cut");
    }
}

cases! {
    quick laptops_walk_out: timed_cut(Control::InBand, "student-003 + students", "leave(", 2);
    quick every_access_point_goes_off: timed_cut(Control::InBand, "ap5 + access_points", "radio(off, ", 1);
    slow laptops_radios_go_off: timed_cut(Control::InBand, "student-003 + students", "radio(off, ", 2);
    slow an_access_point_restarts_under_its_laptops: restart();
}

fn restart() {
    let Some(lab) = Lab::school() else { return };
    let score = format!(
        "test 'restart' {{ [access_points] configure(max_clients = 30); {ALL_SEND} }}\ntest 'next' {{ {ALL_SEND} }}"
    );
    lab.run_as_in_sim(Control::InBand, &score, 0);
}

#[test]
fn a_timed_cut_ends_by_itself_beside_wired_control() {
    let Some(lab) = Lab::school() else { return };
    let score = "test 'timed' {
        par { [student-001 + student-004] leave(duration = 8s); [student-002 + student-003] radio(off, duration = 8s) }
        see('lab places | grep -c nowhere')
        see('until [ $(lab places | grep -c /24) = 7 ] && ! lab places | grep -q nowhere; do [ $SECONDS -lt 90 ] || exit; done; echo back')
    }";
    let seen = logs(&lab.run_as_in_sim(Control::Wired, score, 0));
    assert_eq!(Vec::from_iter(seen.iter().map(|text| text.trim())), ["4", "back"]);
}

#[test]
fn the_outage_scenario_passes() {
    let Some(lab) = Lab::school() else { return };
    let strip =
        "[[switch]]\nname = 'strip'\nvia = 'server'\nvars = { host = 'strip', outlet = 'outlet', on = 1, off = 2 }\n";
    // Its one access point is all three of these. The laptops that are there for other tests are not in its class.
    let as_group = |text: String| text.replace("[[access_point]]", "[[access_point]]\ngroups = ['ap']") + strip;
    for file in [Control::InBand.file(), Control::InBand.stated_file()] {
        lab.desk.write(file, as_group(lab.desk.read(file)));
    }
    lab.ssh(
        "printf '#!/bin/sh\\necho $5 >>/lab/outlet' | install /dev/stdin /usr/local/bin/snmpset; rm -f /lab/outlet",
    );
    let score = std::fs::read_to_string(source("scenarios/physical/outage.score")).unwrap();
    assert_eq!(lab.run_as_in_sim(Control::InBand, &score, 0).events("dropped"), [""; 0]);
    assert_eq!(lab.ssh("cat /lab/outlet"), "1\n2\n");
}
