//! The checks that need Python.

use std::process::Command;

use crate::support::{Desk, needs_command, source};

/// Whether a test that needs these modules can go on.
pub fn have(modules: &str) -> bool {
    needs_command(&["python3", "-c", &format!("import {modules}")])
}

/// Runs a script of checks/ in the desk's `folder`.
#[track_caller]
pub fn check(desk: &Desk, folder: &str, script: &str, arguments: &[&str]) {
    let script = source("tests/analysis/checks").join(script);
    let done = Command::new("python3").arg(script).args(arguments).current_dir(desk.path(folder)).output().unwrap();
    assert!(done.status.success(), "{}", String::from_utf8_lossy(&[done.stdout, done.stderr].concat()));
}
