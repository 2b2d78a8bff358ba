//! A laptop under the real systemd: `lab deploy`, the unit, and the real reboot.

use crate::lab::{Control, Lab, logs};
use crate::support::assert_has;

const REACHES: &str = "shell('ping -c 1 -W 20 10.8.0.2')";

fn deployed(name: &'static str) -> Option<Lab> {
    let lab = Lab::new(name)?;
    let program = lab.turn.guest().folder.join("share/downbeat");
    let said = lab
        .desk
        .downbeat(&format!("lab deploy --lab lab.toml --ssh-config ssh_config --binary {}", program.display()), 0);
    assert_has(&said, &["as the systemd service downbeat-agent"]);
    Some(lab)
}

fn serves(lab: &Lab) {
    let agent = || lab.ssh("systemctl show --value -p MainPID downbeat-agent");
    let before = agent();
    lab.ssh("systemctl set-property --runtime downbeat-agent MemoryMax=150M");
    let score = "[laptop] {
        log(shell('echo $HOME').stdout)
        let bystander = start('sleep', 600)
        log(exec('tail', '/dev/zero', check = false).signal)
        sleep(2s)
        log(running(bystander))
    }";
    let said = logs(&lab.run(Control::Wired, score).ends(0));
    assert_eq!(Vec::from_iter(said.iter().map(|text| text.trim())), ["/root", "9", "true"]);
    assert_eq!(agent(), before);
    assert_has(&lab.ssh("dmesg"), &["Memory cgroup out of memory", "(tail)"]);
}

/// systemd kills the agent's helpers with it, so the undoing falls to the agent that it starts next.
fn recovers_from_a_kill(lab: &Lab) {
    let mut run = lab.run(
        Control::Wired,
        "test 't' { [laptop] { configure(rts = true); degrade(delay = 1s); radio(off) }; hold() }",
    );
    lab.await_hold(&mut run);
    let changes = lab.changes();
    assert!(changes.contains("-laptop: Connected") && !changes.contains("wlan1"), "{changes}");
    lab.ssh("systemctl kill --kill-whom=main --signal=KILL downbeat-agent");
    lab.release();
    run.exit_code();
    lab.await_as_found();
}

fn reboots(lab: &Lab, control: Control, changes: &str) {
    let boot = || lab.ssh("cat /proc/sys/kernel/random/boot_id");
    let before = boot();
    // The rest of the lab is built again at the boot, which takes longer than the agent does to start.
    let score = format!(
        "test 'reboot' {{ [laptop] {{ {changes}; reboot(wait = 3min) }} }}
         test 'next' {{ [laptop] {{ shell('until [ -e /run/lab-is-up ]; do sleep 1; done'); {REACHES} }} }}"
    );
    lab.run(control, &score).ends(0);
    lab.turn.guest().script(&["reach"]);
    assert_ne!(boot(), before);
    lab.assert_as_found();
}

#[test]
fn a_deployed_laptop_under_network_manager() {
    let Some(lab) = deployed("deployed-network-manager") else { return };
    serves(&lab);
    recovers_from_a_kill(&lab);
    reboots(&lab, Control::Wired, "configure(rts = true); degrade(loss = 100%); radio(off)");
}

fn more_reboots(name: &'static str) {
    let Some(lab) = deployed(name) else { return };
    recovers_from_a_kill(&lab);
    reboots(&lab, Control::Wired, "radio(off)");
    reboots(&lab, Control::Wired, "configure(mcs = 1); leave()");
    reboots(&lab, Control::InBand, "configure(rts = true); degrade(delay = 1s)");
}

cases! {
    slow every_change_and_a_reboot_under_wpa_supplicant: more_reboots("deployed-supplicant");
    slow every_change_and_a_reboot_under_network_manager: more_reboots("deployed-network-manager");
}
