//! Running the binary, and the checks that need Python.

use std::path::{Path, PathBuf};
use std::process::Command;

pub const DOWNBEAT: &str = env!("CARGO_BIN_EXE_downbeat");

pub fn source(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// Runs `downbeat` in `dir`, checks its exit code, and gives all that it printed.
#[track_caller]
pub fn downbeat(dir: &Path, arguments: &str, code: i32) -> String {
    let done = Command::new(DOWNBEAT).args(arguments.split(' ')).current_dir(dir).output().unwrap();
    let text = String::from_utf8([done.stdout, done.stderr].concat()).unwrap();
    assert_eq!(done.status.code(), Some(code), "downbeat {arguments}\n{text}");
    text
}

/// Whether a test that needs these Python modules and programs can go on. If not it has said so, or failed in CI.
pub fn have(modules: &str, programs: &[&str]) -> bool {
    let works = |command: &mut Command| command.output().is_ok_and(|done| done.status.success());
    let found = works(Command::new("python3").args(["-c", &format!("import {modules}")]))
        && programs.iter().all(|program| works(Command::new(program).arg("--version")));
    if !found {
        let needs = format!("needs Python with {modules} {}", programs.join(" "));
        assert!(std::env::var("CI").as_deref() != Ok("true"), "{needs}");
        // Past the test harness, which would hide it.
        let _ = std::io::Write::write_all(&mut std::io::stderr(), format!("skipped: {needs}\n").as_bytes());
    }
    found
}

/// Runs a script of checks/ in `dir`.
#[track_caller]
pub fn check(dir: &Path, script: &str, arguments: &[&str]) {
    let script = source("tests/analysis/checks").join(script);
    let done = Command::new("python3").arg(script).args(arguments).current_dir(dir).output().unwrap();
    assert!(done.status.success(), "{}", String::from_utf8_lossy(&[done.stdout, done.stderr].concat()));
}
