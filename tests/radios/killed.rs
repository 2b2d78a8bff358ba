//! The lab is left as it was found, also when the conductor or an agent is killed with every kind of change in force.

use crate::harness::Running;
use crate::lab::{ALL_SEND, Control, Lab};

const CHANGED: [&str; 8] =
    ["ap24", "ap6", "student-001", "student-002", "student-003", "student-004", "student-005", "visitor"];
const CHANGES: &str = "test 'changed' {
      par {
        [ap24] { configure(channel = 1, width = 40, rts = true, multicast_rate = 24, max_clients = 30, mcs = 5); degrade(loss = 1%, delay = 5ms) }
        [ap6] { configure(channel = 37, width = 20); radio(off, duration = CUT) }
      }
      par {
        [student-001] { join(ap5); configure(rts = false, mcs = 2) }
        [student-002] leave(duration = CUT)
        [student-003] { configure(rts = true); radio(off, duration = CUT) }
        [student-004] degrade(rate = 1Mbps)
        [student-005] NETWORK_MANAGER
        [visitor] radio(off, duration = CUT)
      }
      hold()
    }";

fn changed(lab: &Lab, control: Control, network_manager: &str) -> Running {
    // A laptop that has cut its own control cannot learn that the conductor has gone until the cut ends.
    let cut = if matches!(control, Control::InBand) { "1min" } else { "10min" };
    let mut run = lab.run(control, &CHANGES.replace("NETWORK_MANAGER", network_manager).replace("CUT", cut));
    lab.await_hold(&mut run);
    let changes = lab.changes();
    assert!(CHANGED.iter().all(|name| changes.contains(&format!("{name}: "))), "{changes}");
    run
}

fn assert_recovers(lab: &Lab) {
    lab.await_as_found();
    assert_eq!(lab.ssh("lab room ap24; lab multicast-rate ap24"), "3\n6.0\n");
    for (from, to, fixed) in [("ap24", "student-002", "MCS 13"), ("student-001", "ap24", "MCS 10")] {
        assert!(!lab.ssh(&format!("lab rates {from} {to}")).lines().all(|rate| rate.contains(fixed)));
    }
    lab.play("run --wait --lab lab.toml", ALL_SEND).ends(0);
}

fn conductor_killed(control: Control, network_manager: &str) {
    let Some(lab) = Lab::school() else { return };
    changed(&lab, control, network_manager).kill();
    // The script in which it held has outlived it.
    lab.release();
    assert_recovers(&lab);
}

fn agents_killed(network_manager: &str) {
    let Some(lab) = Lab::school() else { return };
    let mut run = changed(&lab, Control::Wired, network_manager);
    lab.ssh(&CHANGED.map(|name| format!("lab kill-agent {name}")).join("; "));
    lab.release();
    run.exit_code();
    lab.await_as_found();
    lab.ssh("lab restart-agents");
    assert_recovers(&lab);
}

cases! {
    quick the_conductor: conductor_killed(Control::Wired, "radio(off)");
    quick the_agents: agents_killed("join(ap24)");
    slow the_conductor_with_network_manager_elsewhere: conductor_killed(Control::Wired, "join(ap24)");
    slow the_agents_with_network_managers_radio_off: agents_killed("radio(off)");
    slow the_agents_with_network_manager_gone: agents_killed("leave()");
    slow the_conductor_in_band: conductor_killed(Control::InBand, "join(ap24)");
}
