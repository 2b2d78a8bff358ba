//! No process gets away from its run, whoever the agent runs as, and no other process is touched.

use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use crate::harness::{Desk, Running, check, eventually, is_alive};
use crate::loopback::{agent, server};
use crate::support::{DOWNBEAT, needs, needs_command};

const NOBODY: [&str; 4] = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"];

/// Forks twice, leaves its session, writes its title over its environment, ignores SIGTERM and notes its number.
const DAEMON: &str = r#"use POSIX; fork && exit; setsid; fork && exit; close STDOUT; close STDERR;
    $SIG{TERM} = 'IGNORE'; $0 = 'daemon' . ' ' x 9000;
    open F, ">$ARGV[0].new"; print F $$; close F; rename "$ARGV[0].new", $ARGV[0]; sleep 600"#;

const ACTIONS: &str = r#"
    action Await(name) { shell('until [ -e $1 ]; do sleep 0.02; done', name) }
    action Alive(name) { log(name + " " + (shell('kill -0 $(cat $1)', name, check = false).code == 0)) }
"#;

/// An agent for `a` as this user, and then one as an unprivileged user.
fn with_each_user(test: impl Fn(&Desk, Running)) {
    if !needs("Linux", cfg!(target_os = "linux")) || !needs_command(&["perl", "-MPOSIX", "-e", "1"]) {
        return;
    }
    for unprivileged in [false, true] {
        let mut desk = Desk::new();
        if unprivileged {
            if !needs_command(&[&NOBODY[..], &["true"]].concat()) {
                return;
            }
            // The checkout may be closed to that user.
            std::fs::copy(DOWNBEAT, desk.path("downbeat")).unwrap();
            std::fs::set_permissions(desk.path(""), PermissionsExt::from_mode(0o777)).unwrap();
            let words = NOBODY.into_iter().chain(["sh", "-c", "shift; exec ./downbeat \"$@\"", "sh"]);
            desk.launcher = words.map(String::from).collect();
        }
        let (agent, address) = agent(&desk, "work");
        desk.write("lab.toml", server("a", &address) + "grace = '60s'\n");
        desk.write("work/daemon.pl", DAEMON);
        test(&desk, agent);
    }
}

#[test]
fn a_daemon_ends_with_stop_and_with_its_test_and_no_other_does() {
    with_each_user(|desk, _agent| {
        let score = r#"
            [a] { exec("perl", "../daemon.pl", "outer"); Await("outer") }
            test "one" { [a] {
              let first = start("sh", "-c", "perl ../daemon.pl first; exec sleep 600")
              start("sh", "-c", "perl ../daemon.pl second; exec sleep 600")
              exec("perl", "../daemon.pl", "third")
              for name in ["first", "second", "third"] { Await(name) }
              stop(first)
              for name in ["first", "second", "third"] { Alive(name) }
            } }
            test "two" { [a] for name in ["second", "third", "outer"] { Alive(name) } }"#;
        let run = desk.run("", &format!("{ACTIONS}{score}")).ends(0);
        let said = run.rows("events", "kind", "log").into_iter().map(|row| row["message"].clone());
        let expected = ["first false", "second true", "third true", "second false", "third false", "outer true"];
        assert_eq!(said.collect::<Vec<_>>(), expected);
        assert!(!is_alive(&desk.path("work/a/outer")));
    });
}

/// Leaves a daemon, and a process with no environment, and waits. `reaper` has the number of the latter's parent.
fn linger(desk: &Desk) -> Running {
    let score = r#"test "t" { [a] {
        start("env", "-i", "sh", "-c", 'perl ../daemon.pl daemon; echo $PPID > reaper; echo $$ > bare; exec sleep 44000')
        Await("daemon"); Await("bare")
        shell('touch ready')
        sleep(10min)
    } }"#;
    let run = desk.run("", &format!("{ACTIONS}{score}"));
    desk.wait_for("work/a/ready");
    assert!(is_alive(&desk.path("work/a/daemon")) && is_alive(&desk.path("work/a/bare")));
    run
}

fn all_gone(desk: &Desk) -> bool {
    ["daemon", "bare", "reaper"].iter().all(|name| !is_alive(&desk.path(&format!("work/a/{name}"))))
}

#[test]
fn a_killed_agent_takes_its_processes_with_it_and_leaves_a_stranger() {
    with_each_user(|desk, mut agent| {
        let mut stranger = Command::new("sleep").arg("44000").spawn().unwrap();
        let _run = linger(desk);
        agent.kill();
        eventually("its processes were gone", || all_gone(desk));
        let untouched = stranger.try_wait().unwrap().is_none();
        stranger.kill().and_then(|()| stranger.wait()).unwrap();
        assert!(untouched);
    });
}

/// A desk whose agent has made a cgroup for [`linger`], and that cgroup's folder.
fn in_a_cgroup() -> Option<(Desk, Running, Running, std::path::PathBuf)> {
    let desk = Desk::new();
    let find = |name: &str| {
        let script = "echo $(findmnt -nft cgroup2 -o TARGET)$(sed -n 's/^0:://p' /proc/$1/cgroup)";
        std::path::PathBuf::from(check(Command::new("sh").args(["-c", script, "sh", name])).trim())
    };
    let probe = find("self").join(format!("probe-{}-{:?}", std::process::id(), std::thread::current().id()));
    let usable = probe.with_file_name("cgroup.procs").exists() && std::fs::create_dir(&probe).is_ok();
    let usable = usable && probe.join("cgroup.kill").exists() & std::fs::remove_dir(&probe).is_ok();
    if !needs("the right to make a cgroup", usable) || !needs_command(&["perl", "-MPOSIX", "-e", "1"]) {
        return None;
    }
    let (agent, address) = agent(&desk, "work");
    desk.write("lab.toml", server("a", &address) + "grace = '60s'\n");
    desk.write("work/daemon.pl", DAEMON);
    let run = linger(&desk);
    let cgroup = find(desk.read("work/a/daemon").trim());
    assert!(cgroup != find("self") && cgroup.is_dir());
    Some((desk, agent, run, cgroup))
}

fn signal_reaper(desk: &Desk, signal: &str) {
    check(Command::new("sh").args(["-c", &format!("kill -{signal} {}", desk.read("work/a/reaper"))]));
}

#[test]
fn a_member_whose_reaper_is_killed_is_dropped_and_its_cgroup_cleared() {
    let Some((desk, agent, run, cgroup)) = in_a_cgroup() else { return };
    signal_reaper(&desk, "KILL");
    eventually("its processes were gone", || all_gone(&desk) && !cgroup.exists());
    eventually("the run ended", || run.folder.join("summary.json").exists());
    let drops = run.events("dropped");
    assert!(drops.len() == 1 && drops[0].contains("score-reaper was killed"), "{drops:?}");
    agent.signal("TERM");
    agent.ends(0);
    assert!(!cgroup.parent().unwrap().exists());
}

#[test]
fn a_killed_agent_whose_folder_is_gone_leaves_no_cgroup() {
    let Some((desk, mut agent, _run, cgroup)) = in_a_cgroup() else { return };
    std::fs::rename(desk.path("work"), desk.path("moved")).unwrap();
    agent.kill();
    eventually("its cgroup was gone", || !cgroup.parent().unwrap().exists());
}

#[test]
fn a_cgroup_holds_the_processes_when_the_agent_and_its_reaper_are_both_killed() {
    let Some((desk, mut agent, _run, cgroup)) = in_a_cgroup() else { return };
    agent.signal("STOP");
    signal_reaper(&desk, "KILL");
    agent.kill();
    eventually("its processes were gone", || all_gone(&desk) && !cgroup.parent().unwrap().exists());
}
