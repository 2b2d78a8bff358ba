//! Real programs in network namespaces, on the simulated network.

use std::os::unix::fs::PermissionsExt;
use std::process::{Command, Stdio};
use std::time::Duration;

use downbeat_core::record::Ending;
use downbeat_store::rows::NetworkRow;

use crate::support::{DOWNBEAT, Desk, assert_has, needs_command};
use crate::{logs, transfers};

const LAB: &str = r#"
[[access_point]]
name = "ap"
standard = "g"
[[server]]
name = "server"
emulated = true
[[laptop]]
name = "mine"
count = 2
emulated = true
signal = -40
[[laptop]]
name = "model"
count = 3
signal = -40
"#;

const RUN: &str = "run s.score --lab lab.toml --mixed --out out";

/// `None` where nothing can be emulated.
fn desk(score: &str) -> Option<Desk> {
    let possible = needs_command(&["unshare", "-Urnm", "ip", "tuntap", "add", "probe", "mode", "tun"]);
    (possible && needs_command(&["ping", "-V"])).then(|| Desk::new().with("lab.toml", LAB).with("s.score", score))
}

fn output(command: &mut Command) -> (Option<i32>, String) {
    let done = command.output().unwrap();
    (done.status.code(), String::from_utf8([done.stdout, done.stderr].concat()).unwrap())
}

#[test]
fn iperf3_and_ping_cross_the_simulated_air() {
    let Some(desk) = desk("").filter(|_| needs_command(&["iperf3", "--version"])) else { return };
    let inputs = "@/scenarios/mixed/iperf.score --lab @/scenarios/mixed/iperf.toml --set upload_from=0s --set size=2MB --set busy=0";
    desk.run(&format!("run {inputs} --mixed --out out"), 0);
    let logs = logs(&desk);
    assert_has(&logs[1], &["20 packets transmitted", "rtt min/avg/max"]);
    let received = &serde_json::from_str::<serde_json::Value>(&logs[0]).unwrap()["end"]["sum_received"];
    assert!(received["bits_per_second"].as_f64().unwrap() < 54e6, "{received}");
    let on_air = desk.rows("out", |row: NetworkRow, names| row.rx_bytes.filter(|_| &names[row.link] == "ap"));
    assert!(on_air.iter().sum::<u64>() > received["bytes"].as_u64().unwrap().max(1_000_000));
    desk.run(&format!("sim {inputs} --set busy=2 --out dry").replace("--set busy=0", ""), 0);
}

#[test]
fn programs_find_their_peers_until_the_score_cuts_the_link() {
    let score = r#"
        function reaches(peer) { return exec("ping", "-c", 1, "-w", 20, peer, check = false).code == 0 }
        [mine-001] {
          expect(reaches("model-002") && reaches(mine-002.address), "peers answer")
          leave()
          expect(exec("ping", "-c", 1, "-W", 1, "server", check = false).code == 1, "it is off the air")
          join()
          expect(reaches("server"), "it is back")
          reboot()
          expect(reaches("server"), "it is back from a reboot")
          log(exec("uname", "-n").stdout)
        }"#;
    let Some(desk) = desk(score) else { return };
    desk.run(RUN, 0);
    assert_eq!(logs(&desk)[0].trim(), "mine-001");
}

#[test]
fn every_member_of_a_multicast_group_hears_every_other() {
    const MEMBER: &str = "
import socket, time
own, heard = socket.gethostname(), set()
group = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
group.bind(('', 5000))
group.setsockopt(socket.IPPROTO_IP, socket.IP_ADD_MEMBERSHIP, socket.inet_aton('239.1.2.3') + bytes(4))
group.settimeout(0.05)
done = set()
for _ in range(1200):
    group.sendto(f'{own} {len(heard)}'.encode().ljust(3000), ('239.1.2.3', 5000))
    if len(done) == 3:
        break
    try:
        while True:
            name, count = group.recv(4000).decode().split()
            heard.add(name)
            done.update([name] * (count == '3'))
    except TimeoutError:
        pass
print(*sorted(heard))
";
    let score = r#"[server, mine] { copy("member.py", "member.py"); log(exec("python3", "member.py").stdout) }"#;
    let Some(desk) = desk(score).filter(|_| needs_command(&["python3", "-V"])) else { return };
    desk.write("member.py", MEMBER);
    desk.run(RUN, 0);
    assert_eq!(logs(&desk).iter().map(|line| line.trim()).collect::<Vec<_>>(), ["mine-001 mine-002 server"; 3]);
}

#[test]
fn the_scores_own_traffic_joins_emulated_simulated_and_real_members() {
    let score = "[mine-001] send(to = model + server + real, size = 20KB)
                 [model-001] stream(to = mine, rate = 200kbps, duration = 480ms)
                 [server] multicast(to = laptops, size = 12KB, rate = 500kbps)
                 expect(utilization(ap).max > 0%, \"the air was used\")";
    let Some(desk) = desk(score) else { return };
    desk.write("lab.toml", format!("{LAB}[[server]]\nname = \"real\"\nagent = \"real.invalid\"\n"));
    assert!(!desk.run(&format!("{RUN} --local"), 0).contains("not checked"));
    let rows = transfers(&desk);
    assert_eq!(rows.len(), 5 + 2 + 5);
    assert!(rows.iter().all(|(.., row)| row.outcome == Ending::Ok && row.bytes_received == row.bytes_sent), "{rows:?}");
}

/// Runs the score as a user without privileges, in a mount namespace whose /dev/net/tun has `mode`.
fn run_unprivileged(desk: &Desk, mode: &str) -> Option<(Option<i32>, String)> {
    // The device's numbers are from the kernel's Documentation/admin-guide/devices.txt.
    let script = r#"mount -t tmpfs -o mode=755 none /dev/net && mknod -m "$0" /dev/net/tun c 10 200 &&
        exec setpriv --reuid=65534 --regid=65534 --clear-groups "$@""#;
    let as_nobody = ["unshare", "--mount", "--propagation", "private", "sh", "-c", script, mode];
    if !needs_command(&[&as_nobody[..], &["unshare", "-Ur", "true"]].concat()) {
        return None;
    }
    // The checkout may be closed to that user.
    std::fs::copy(DOWNBEAT, desk.path("downbeat")).unwrap();
    std::fs::set_permissions(desk.path(""), PermissionsExt::from_mode(0o777)).unwrap();
    let mut command = Command::new(as_nobody[0]);
    Some(output(command.args(&as_nobody[1..]).arg("./downbeat").args(RUN.split(' ')).current_dir(desk.path(""))))
}

#[test]
fn an_unprivileged_user_can_emulate_and_stays_that_user() {
    let Some(desk) = desk(r#"[mine-001] { exec("ping", "-c", 1, "-w", 20, "server"); log(exec("id", "-u").stdout) }"#)
    else {
        return;
    };
    let Some((code, text)) = run_unprivileged(&desk, "666") else { return };
    assert_eq!(code, Some(0), "{text}");
    assert_eq!(logs(&desk)[0].trim(), "65534");
}

#[test]
fn a_user_who_may_not_open_the_tun_device_is_told_so() {
    let Some(desk) = desk("[mine] ping()") else { return };
    let Some((code, text)) = run_unprivileged(&desk, "600") else { return };
    assert_eq!(code, Some(4), "{text}");
    assert_has(&text, &["cannot be emulated", "this user may not use that device", "chmod 666 /dev/net/tun"]);
}

#[test]
fn a_system_without_namespaces_is_told_what_it_lacks() {
    let Some(desk) = desk("[mine] ping()") else { return };
    // The limit holds only within the user namespace that this test makes.
    let script = r#"echo 0 > /proc/sys/user/max_net_namespaces && exec "$@""#;
    let mut command = Command::new("unshare");
    command.args(["-Ur", "sh", "-c", script, "sh", DOWNBEAT]).args(RUN.split(' ')).current_dir(desk.path(""));
    let (code, text) = output(&mut command);
    assert_eq!(code, Some(4), "{text}");
    assert_has(&text, &["cannot be emulated", "user namespace", "user.max_user_namespaces"]);
}

#[test]
fn kill_9_leaves_no_process_and_the_hosts_network_as_it_was() {
    let Some(desk) = desk("") else { return };
    let pid = desk.path("pid");
    desk.write(
        "s.score",
        format!("[mine-001] shell('echo $$ > $1.new; mv $1.new $1; exec sleep 600', '{}')", pid.display()),
    );
    // Other tests make interfaces of their own meanwhile, so only what emulation could leave is looked for.
    let traces = || {
        let (_, network) = output(Command::new("sh").args(["-c", "ip address; ip route show table all"]));
        let (hosts, name) = (std::fs::read("/etc/hosts").unwrap(), output(Command::new("uname").arg("-n")));
        (network.contains("lab0") || network.contains("198.18."), hosts, name)
    };
    let eventually = |holds: &dyn Fn() -> bool| {
        (0..1200).any(|_| {
            std::thread::sleep(Duration::from_millis(50));
            holds()
        })
    };
    let before = traces();
    let mut run = desk.command(RUN).stdout(Stdio::null()).spawn().unwrap();
    let (started, during) = (eventually(&|| pid.exists()), traces());
    run.kill().and_then(|()| run.wait()).unwrap();
    assert!(started);
    let namespace = format!("/proc/{}/ns/net", desk.read("pid").trim());
    assert!(eventually(&|| std::fs::read_link(&namespace).is_err()), "the program still runs");
    assert_eq!([during, traces()], [before.clone(), before]);
}
