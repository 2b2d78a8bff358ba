//! `lab deploy` over a real sshd, and the scenarios for a physical lab.

use crate::harness::{Desk, GATE, source};
use crate::netlab::Netlab;

/// In place of a reboot into a fresh image: the agent and all its files are gone.
const SHUTDOWN: &str = "#!/bin/sh
    cat /proc/sys/kernel/random/uuid > HERE/boot_id
    agent=$(cat /opt/downbeat/agent.pid)
    rm -r /opt/downbeat
    kill -9 $agent";

/// In place of systemd: it starts what the unit says.
const SYSTEMCTL: &str = r#"#!/bin/sh
    echo "$*" >> HERE/systemctl.log
    [ "$1" = restart ] || exit 0
    $(sed -n 's/^ExecStart=//p' "/etc/systemd/system/$2.service") </dev/null >/dev/null 2>&1 &
    echo $! > /opt/downbeat/agent.pid"#;

/// Starts sshd on each host, with an empty /opt and with those two first on the path.
fn with_ssh(lab: &Netlab, names: &[&str]) {
    let root = lab.desk.path("").display().to_string();
    lab.at_hub(&format!("cd '{root}'; for key in host user; do ssh-keygen -q -t ed25519 -N '' -f $key; done"));
    lab.desk.write("known_hosts", format!("10.77.0.* {}", lab.desk.read("host.pub")));
    lab.desk
        .write("ssh_config", format!("User root\nIdentityFile {root}/user\nUserKnownHostsFile {root}/known_hosts\n"));
    for name in names {
        let here = lab.desk.path(name).display().to_string();
        for (program, script) in [("shutdown", SHUTDOWN), ("systemctl", SYSTEMCTL)] {
            lab.desk.write(&format!("{name}/bin/{program}"), script.replace("HERE", &here));
        }
        let config = format!(
            "HostKey {root}/host\nAuthorizedKeysFile {root}/user.pub\nStrictModes no\nPidFile none\n\
             SetEnv HOME={here} PATH={here}/bin:/usr/sbin:/usr/bin:/sbin:/bin\n"
        );
        lab.desk.write(&format!("{name}/sshd_config"), config);
        let mounts =
            "mount -t tmpfs tmpfs /opt; mount -t tmpfs tmpfs /etc/systemd; mkdir /etc/systemd/system /run/sshd";
        lab.at(name, &format!("chmod +x bin/*; {mounts}; /usr/sbin/sshd -f \"$PWD/sshd_config\""));
    }
}

#[test]
fn a_deployed_lab_is_reimaged_and_runs_a_class() {
    let laptop = |name, group| ("laptop", name, group);
    let machines = [
        ("server", "server", ""),
        laptop("teacher", "wired = true\ngroups = ['instructor']"),
        laptop("student", "wired = true\ngroups = ['students']"),
    ];
    let Some(lab) = Netlab::bare(&machines) else { return };
    with_ssh(&lab, &["server", "teacher", "student"]);
    machines.iter().for_each(|(_, name, _)| lab.limit(name, "2gbit"));
    lab.at("server", "mkdir -p /run/systemd/system");
    let (desk, access) = (&lab.desk, "--lab lab.toml --ssh-config ssh_config");

    desk.write("foreign", "\x7fELF for some other machine");
    assert!(
        desk.downbeat(&format!("lab deploy {access} --only server --binary foreign"), 4).contains("does not run on")
    );
    assert!(desk.downbeat(&format!("lab deploy {access}"), 0).contains("3 deployed, 0 failed"));
    assert_eq!(
        desk.read("server/systemctl.log"),
        "daemon-reload\n--quiet enable downbeat-agent\nrestart downbeat-agent\n"
    );
    assert_eq!(lab.at("student", "stat -c '%a %n' /opt/downbeat/*.pem"), "600 /opt/downbeat/agent.pem\n");
    desk.downbeat(&format!("lab deploy {access} --only student"), 0);

    let holding = desk.run(
        "",
        &format!("[student] {}", GATE.replace("shell('", &format!("shell('cd {}; ", desk.path("").display()))),
    );
    desk.wait_for("started");
    assert!(desk.downbeat(&format!("lab deploy {access} --only student"), 4).contains("held by"));
    desk.write("go", "");
    holding.ends(0);

    let boot = desk.read("student/boot_id");
    let flags = format!("run {access} --set slides=2 --set pace=100ms");
    let run = desk.play(&flags, &source("scenarios/physical/acceptance.score")).ends(0);
    assert_ne!(desk.read("student/boot_id"), boot);
    assert!(run.file("files/class/student/chalk.log").contains("slide 2"));
    let broken = desk.play(
        &format!("{flags} --set reimage=false --set course=none"),
        &source("scenarios/physical/acceptance.score"),
    );
    assert!(broken.ends(1).said().contains("ERROR no such course"));
}

#[test]
fn the_physical_scenarios_pass_in_a_dry_run() {
    for name in ["acceptance", "outage"] {
        let path = source(&format!("scenarios/physical/{name}"));
        Desk::new().start(&["sim", &format!("{path}.score"), "--lab", &format!("{path}.toml")]).ends(0);
    }
}
