//! A lost terminal stops each command as SIGTERM does.
#![cfg(unix)]

use std::process::{Command, Stdio};

use crate::support::{DOWNBEAT, Desk, assert_has, files_in, needs_command, source};
use crate::wait_until;

const LAB: &str = "[[laptop]]\nwired = true\nname = 'pc'";
const PLAN: &str = "results = 'out'\n[[part]]\nname = 'app'\nversion = '1'
[[lab]]\nname = 'a'\nfile = 'lab.toml'\nmode = 'local'\n[[score]]\nfile = 'real.score'";
const ENDLESS: &str = "group one = pick(laptops, 1)
test 't' { report(); while true { [one] sleep(1ms) } reset { sleep(300ms); log('tidied') } }";

fn desk() -> Desk {
    let real = ENDLESS.replace("while true { [one] sleep(1ms) }", "[one] sleep(10min)");
    Desk::new().with("lab.toml", LAB).with("plan.toml", PLAN).with("dry.score", ENDLESS).with("real.score", real)
}

#[test]
fn every_command_resets_and_keeps_its_results_when_its_terminal_closes() {
    if !needs_command(&["python3", "-c", "import pty"]) {
        return;
    }
    for arguments in [
        "sim dry.score --lab lab.toml --out out",
        "run real.score --lab lab.toml --out out --local",
        "run real.score --lab lab.toml --out out --local --rotate one",
        "run real.score --lab lab.toml --out out --local --mixed",
        "nightly plan.toml",
        "sweep dry.score --lab lab.toml --out out --seeds 1",
    ] {
        let (desk, mut python) = (desk(), Command::new("python3"));
        python.arg(source("tests/batch/hang_up.py")).args(["out/**/report.html", DOWNBEAT]).args(arguments.split(' '));
        assert_eq!(python.current_dir(desk.path("")).status().unwrap().code(), Some(130), "{arguments}");
        let runs = files_in(&desk.path("out"), "json").into_iter().filter(|file| file.ends_with("run.json"));
        let runs: Vec<_> = runs.collect();
        // A sweep keeps only whole runs, and leaves no draft.
        assert_eq!(runs.len(), usize::from(!arguments.starts_with("sweep")), "{arguments}");
        assert!(!desk.path("out/unfinished").exists());
        for run in runs {
            assert_has(
                &std::fs::read_to_string(run.with_file_name("report.html")).unwrap(),
                &["interrupted", "tidied"],
            );
        }
    }
}

#[test]
fn under_nohup_a_hangup_changes_nothing() {
    let score = "report()\n[pc] ping()\nfor n in 1..20 { sleep(100ms) }";
    for command in ["sim --watch", "run --local"] {
        let desk = desk().with("s.score", score);
        let mut nohup = Command::new("nohup");
        nohup.arg(DOWNBEAT).args(format!("{command} s.score --lab lab.toml --out out").split(' '));
        let mut run = nohup.current_dir(desk.path("")).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        wait_until(|| desk.path("out/report.html").exists());
        assert!(Command::new("kill").args(["-s", "HUP", &run.id().to_string()]).status().unwrap().success());
        assert_eq!(run.wait().unwrap().code(), Some(0), "{command}");
    }
}
