//! A quick sample of the checker, which judges the results of random scores with random faults. See check.py.

#[path = "../support/mod.rs"]
mod support;

use std::process::Command;

use support::{DOWNBEAT, needs_command, source};

fn check(venue: &str, seeds: &str, jobs: &str) {
    if needs_command(&["python3", "-c", "import pyarrow"]) {
        let mut python = Command::new("python3");
        python.arg("-B").arg(source("tests/checker/check.py")).args([DOWNBEAT, venue, "0", seeds, "--jobs", jobs]);
        let done = python.output().unwrap();
        assert!(done.status.success(), "{}", String::from_utf8_lossy(&[done.stdout, done.stderr].concat()));
    }
}

#[test]
fn dry_runs_have_the_verdicts_that_their_faults_call_for() {
    check("sim", "20", "2");
}

#[test]
#[cfg(target_os = "linux")]
fn local_runs_have_the_verdicts_that_their_faults_call_for() {
    check("local", "4", "4");
}
