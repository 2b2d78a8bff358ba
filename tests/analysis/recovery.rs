//! Real runs that end without finishing their files.

#![cfg(unix)]

use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use downbeat_store::rows::EventRow;

use crate::support::{DOWNBEAT, Desk, assert_has};

const LAB: &str = "[[laptop]]\nname = 'pc'\nwired = true\n";

fn logged(desk: &Desk) -> Vec<u64> {
    desk.rows("run", |row: EventRow, _| row.message.split(' ').next()?.parse().ok())
}

#[test]
fn a_killed_run_keeps_all_that_a_live_report_had_shown() {
    let score = "test \"count\" { for n in 1..6000 { [pc] ping(); log(n + \" sheep\"); sleep(20ms) } }";
    let desk = Desk::new().with("lab.toml", LAB).with("count.score", score);
    let mut command = desk.command("run count.score --lab lab.toml --local --out run");
    let mut run = command.env("TMPDIR", desk.path("")).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    let deadline = Instant::now() + Duration::from_secs(100);
    let seen = || desk.try_run("report run --out live.html").0 == 0 && desk.read("live.html").contains(">20 sheep<");
    while !seen() && Instant::now() < deadline {
        std::thread::sleep(Duration::from_millis(100));
    }
    run.kill().unwrap();
    run.wait().unwrap();
    assert_has(&desk.read("live.html"), &["in progress"]);

    desk.run("report run", 0);
    let counted = logged(&desk);
    assert!(counted.len() >= 20 && counted.iter().copied().eq(1..=counted.len() as u64), "{counted:?}");
    assert_eq!(desk.json("run/run.json")["verdict"], "interrupted");
    assert_has(&desk.read("run/junit.xml"), &["name=\"count\"", "type=\"interrupted\""]);
}

#[test]
fn a_run_that_can_write_no_more_exits_4_and_keeps_what_it_wrote() {
    let score = "test \"count\" { for n in 1..400 { log(n + \" \" + uniform(0, 1) + uniform(0, 1)); sleep(10ms) } }";
    let desk = Desk::new().with("lab.toml", LAB).with("count.score", score);
    // No file may pass 16 blocks of 512 bytes, and a write that would fails as it does on a full disk.
    let limited = "trap '' XFSZ; ulimit -f 16; exec \"$0\" run count.score --lab lab.toml --local --out run";
    let done = Command::new("sh").args(["-c", limited, DOWNBEAT]).current_dir(desk.path("")).output().unwrap();
    assert_eq!(done.status.code(), Some(4), "{}", String::from_utf8_lossy(&done.stderr));

    desk.run("report run", 0);
    let counted = logged(&desk);
    assert!(!counted.is_empty() && counted.iter().copied().eq(1..=counted.len() as u64), "{counted:?}");
    assert_eq!(desk.json("run/run.json")["verdict"], "interrupted");
}
