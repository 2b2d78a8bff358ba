//! A lab of network namespaces on a bridge, which is in a namespace of its own, with the conductor.
//!
//! Each host also has its own processes, mounts and /run, and lacks the right to reboot. So nothing that an agent
//! does there can reach this machine, and all of it ends when the test does.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use crate::harness::{Desk, check, eventually};
use crate::support::{DOWNBEAT, needs};

const TOOLS: &str =
    "unshare nsenter setpriv ps ip ss tc nft hostapd hostapd_cli ssh ssh-keygen /usr/sbin/sshd faketime";
const NO_REBOOT: [&str; 2] = ["--bounding-set", "-sys_boot"];

/// The first process of a host. It ends with its input, and takes all the others with it.
const INIT: &str = "set -e
    mount -t tmpfs tmpfs /run
    mount -t tmpfs tmpfs /dev/shm
    mount -t sysfs sysfs /sys
    cat /proc/sys/kernel/random/uuid > boot_id
    mount --bind boot_id /proc/sys/kernel/random/boot_id
    ip link set dev lo up
    echo ready
    exec 3<&0
    cat <&3 &
    wait $!";

/// hostapd_cli names a socket in /tmp after its process id, which is unique only on one host.
const OWN_SOCKET: &str = "#!/bin/sh\nPATH=${PATH#*/own-socket:} exec hostapd_cli -s /run \"$@\"\n";

/// Stands in for the service manager: it starts the agent again after a reboot, but not after a kill.
const SERVICE: &str = r#"touch rebooted
    while rm rebooted; do
        "$@" agent --keys ../keys --dir work \
            --reboot-command 'cat /proc/sys/kernel/random/uuid > boot_id; touch rebooted; kill -9 $PPID' &
        echo $! > agent.pid
        wait $!
    done"#;

pub struct Netlab {
    pub desk: Desk,
    hub: Holder,
    hosts: Vec<(&'static str, Holder)>,
}

/// The process that keeps some namespaces in being.
struct Holder(Child);

impl Holder {
    fn start(command: &mut Command) -> Self {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let line = BufReader::new(child.stdout.take().unwrap()).lines().next();
        assert_eq!(line.transpose().unwrap().as_deref(), Some("ready"), "{command:?}");
        let network = |pid: &str| std::fs::read_link(format!("/proc/{pid}/ns/net")).unwrap();
        assert_ne!(network(&child.id().to_string()), network("self"));
        Self(child)
    }

    fn namespace(&self, flag: &str, name: &str) -> String {
        format!("--{flag}=/proc/{}/ns/{name}", self.0.id())
    }
}

impl Drop for Holder {
    fn drop(&mut self) {
        // This closes its input first.
        let _ = self.0.wait();
    }
}

impl Netlab {
    /// Each machine is a kind of table, a name, and more keys for the lab file. No agent runs yet.
    pub fn bare(machines: &[(&str, &'static str, &str)]) -> Option<Self> {
        let probe =
            format!("for tool in {TOOLS}; do command -v $tool || exit 1; done; unshare -nmpf --mount-proc true");
        let found = Command::new("sh").args(["-c", &probe]).output().is_ok_and(|done| done.status.success());
        if !needs(&format!("root, namespaces and {TOOLS}"), found) {
            return None;
        }
        let hub = Holder::start(Command::new("unshare").args(["--net", "sh", "-c", "echo ready; exec cat"]));
        let mut lab = Self { desk: Desk::new(), hub, hosts: Vec::new() };
        lab.desk.launcher = vec!["nsenter".into(), lab.hub.namespace("net", "net")];
        lab.at_hub("ip link set dev lo up; ip link add name air up type bridge mcast_snooping 0");
        lab.at_hub("ip address add 10.77.0.1/24 dev air");
        lab.desk.downbeat("lab keys", 0);
        let mut file = String::new();
        for (kind, name, keys) in machines {
            lab.add_host(name);
            let keys = keys.replace("HERE", &lab.desk.path(name).to_string_lossy());
            file += &format!("[[{kind}]]\nname = '{name}'\nagent = '{}:7470'\n{keys}\n\n", lab.address(name));
        }
        lab.desk.write("lab.toml", file);
        Some(lab)
    }

    /// With an agent on every machine, and hostapd on each access point.
    pub fn new(machines: &[(&str, &'static str, &str)]) -> Option<Self> {
        let lab = Self::bare(machines)?;
        for (kind, name, _) in machines {
            if *kind == "access_point" {
                lab.start_hostapd(name);
            }
            lab.start_agent(name, "");
        }
        Some(lab)
    }

    fn add_host(&mut self, name: &'static str) {
        self.desk.write(&format!("{name}/service.sh"), SERVICE);
        let mut init = Command::new("unshare");
        init.args(["--net", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc", "sh", "-c", INIT]);
        let host = Holder::start(init.current_dir(self.desk.path(name)));
        self.at_hub(&format!(
            "ip link add name to-{name} up master air type veth peer name eth0 netns {}",
            host.0.id()
        ));
        self.hosts.push((name, host));
        self.at(name, &format!("ip address add {}/24 dev eth0; ip link set dev eth0 up", self.address(name)));
        self.limit(name, "200mbit");
    }

    pub fn address(&self, name: &str) -> String {
        format!("10.77.0.{}", 2 + self.hosts.iter().position(|(host, _)| *host == name).unwrap())
    }

    #[track_caller]
    pub fn at_hub(&self, script: &str) -> String {
        check(Command::new("nsenter").args([&self.hub.namespace("net", "net"), "sh", "-ec", script]))
    }

    /// Runs a script on a host, in that host's folder.
    #[track_caller]
    pub fn at(&self, name: &str, script: &str) -> String {
        let (_, host) = self.hosts.iter().find(|(host, _)| *host == name).unwrap();
        let namespaces = [("net", "net"), ("mount", "mnt"), ("pid", "pid_for_children")];
        let mut command = Command::new("nsenter");
        command.args(namespaces.map(|(flag, name)| host.namespace(flag, name))).arg("setpriv").args(NO_REBOOT);
        check(
            command
                .args(["sh", "-ec", &format!("cd \"$0\"; PATH=$0/own-socket:$PATH; {script}")])
                .arg(self.desk.path(name)),
        )
    }

    /// Limits both directions of a host's link.
    pub fn limit(&self, name: &str, rate: &str) {
        let tbf = format!("root tbf rate {rate} burst 32k latency 100ms");
        self.at_hub(&format!("tc qdisc replace dev to-{name} {tbf}"));
        self.at(name, &format!("tc qdisc replace dev eth0 {tbf}"));
    }

    pub fn start_hostapd(&self, name: &str) {
        let config = "driver=none\ninterface=wlan0\nctrl_interface=/run/hostapd\nssid=lab\nhw_mode=g\nchannel=6\n";
        self.desk.write(&format!("{name}/hostapd.conf"), config);
        self.desk.write(&format!("{name}/own-socket/hostapd_cli"), OWN_SOCKET);
        self.at(name, "chmod +x own-socket/hostapd_cli; hostapd -B hostapd.conf >/dev/null 2>&1");
    }

    /// `wrapper` is the words to start it behind.
    pub fn start_agent(&self, name: &str, wrapper: &str) {
        self.at(name, &format!("sh service.sh {wrapper} '{DOWNBEAT}' >agent.log 2>&1 &"));
        eventually("the agent listened", || self.desk.read(&format!("{name}/agent.log")).contains("listening"));
    }

    pub fn signal_agent(&self, name: &str, signal: &str) {
        self.at(name, &format!("kill -{signal} $(cat agent.pid)"));
    }

    /// Takes a host off the bridge, or puts it back. Its own link stays up, so it is told nothing.
    pub fn partition(&self, name: &str, apart: bool) {
        self.at_hub(&format!("ip link set dev to-{name} {}", if apart { "nomaster" } else { "master air" }));
    }

    /// The path of a file in a member's working folder.
    pub fn work(name: &str, file: &str) -> String {
        format!("{name}/work/{name}/{file}")
    }

    /// The processes on a host that a score started, and the traces of any change to its network.
    pub fn leftovers(&self, name: &str) -> String {
        let processes = "ps -e -o stat=,args= | grep -E '^[^Z]\\S* +(sleep|yes|/bin/sh -c --)' || true";
        let network = "nft list tables; ip -o link show type ifb; tc qdisc show dev eth0 | grep clsact || true";
        // The agent keeps its own port, and the loopback one that its processes report to.
        let ports = "ss -Hlntu | grep -v -e ':7470 ' -e '^tcp .* 127.0.0.1:' || true";
        self.at(name, &format!("{processes}; {network}; {ports}"))
    }

    #[track_caller]
    pub fn assert_clean(&self) {
        for (name, _) in &self.hosts {
            assert_eq!(self.leftovers(name), "", "on {name}");
        }
    }
}
