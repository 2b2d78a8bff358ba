use std::process::Stdio;

use crate::running::Site;
use crate::support::assert_has;

const SCORE: &str = "log('begin')\n[clients] { log('fine'); status('busy') }\nsleep(300ms)\n\
                     [pc-002] log('odd', level = 'warning')\n[files] log('bad', level = 'error')\n\
                     log('ready')\nwait_for('go')\nlog('end')";

/// The last word of each line, for each of several queries.
fn answers(site: &Site) -> Vec<String> {
    let odd = site.ctl("logs --run out --member pc-002 --level warning --json");
    let time = serde_json::from_str::<serde_json::Value>(&odd).unwrap()["time_ns"].as_i64().unwrap();
    let queries = [
        "--level warning".into(),
        "--member clients".into(),
        "--member 'files-*1' --member pc-001".into(),
        "--kind status".into(),
        "--member servers --member pc -n 3".into(),
        format!("--until {}ns", time - 1),
        format!("--since {time}ns --member laptops"),
    ];
    let words = |query: &String| {
        let lines = site.ctl(&format!("logs --run out {query}"));
        lines.lines().map(|line| line.rsplit(' ').next().unwrap()).collect::<Vec<_>>().join(" ")
    };
    assert_has(&site.run("ctl logs --run out --member nobody", 2), &["no member or group `nobody`"]);
    assert_has(&site.run("ctl logs --run out --since noon", 2), &["`noon` is not a time"]);
    queries.iter().map(words).collect()
}

const EXPECTED: [&str; 7] =
    ["odd bad bad", "fine fine odd", "fine bad", "busy busy", "odd bad bad", "begin fine fine", "odd"];

#[test]
fn a_query_gives_the_same_live_and_afterwards_and_a_follower_misses_nothing() {
    let site = Site::new(SCORE);
    let mut run = site.local();
    let follower = site.command("ctl logs --follow --run out").stdout(Stdio::piped()).spawn().unwrap();
    site.wait_for("logs", "ready");
    assert_eq!(answers(&site), EXPECTED);
    site.ctl("publish go");
    assert_eq!(run.exit_code(), Some(0));
    assert_eq!(answers(&site), EXPECTED);
    let followed = follower.wait_with_output().unwrap();
    assert!(followed.status.success() && followed.stdout.ends_with(b"end\n"));
    assert_eq!(String::from_utf8(followed.stdout).unwrap(), site.ctl("logs --run out"));
}

#[test]
fn a_killed_run_is_no_longer_live_and_its_log_is_read_from_its_folder() {
    let site = Site::new(SCORE);
    let run = site.local();
    crate::running::until("the journal", || {
        std::fs::read(site.0.path("out/journal")).unwrap().windows(5).any(|bytes| bytes == b"ready").then_some(())
    });
    drop(run);
    assert_has(&site.run("ctl status", 4), &["no run of yours is live"]);
    assert_eq!(answers(&site), EXPECTED);
}
