//! What the end-to-end tests share: a folder to work in, the binary, and the tables that it writes.

#![allow(dead_code, reason = "each test target uses its own part")]

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;

use downbeat_store::Names;
use downbeat_store::table::{self, Table};

pub const DOWNBEAT: &str = env!("CARGO_BIN_EXE_downbeat");

/// A path in the checkout.
pub fn source(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// The files below a folder that end in `.extension`, in order.
pub fn files_in(folder: &Path, extension: &str) -> Vec<PathBuf> {
    let mut entries: Vec<_> = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    entries.sort();
    let expand = |path: PathBuf| if path.is_dir() { files_in(&path, extension) } else { vec![path] };
    entries.into_iter().flat_map(expand).filter(|path| path.extension().is_some_and(|own| own == extension)).collect()
}

/// Whether a test that needs something can go on. If not, it has said that it skipped, or in CI has failed.
pub fn needs(what: &str, found: bool) -> bool {
    if !found {
        assert!(std::env::var("CI").as_deref() != Ok("true"), "this test needs {what}");
        // Past the test harness, which would hide it.
        let _ = writeln!(std::io::stderr(), "skipped: needs {what}");
    }
    found
}

/// As [`needs`], for a command that must succeed.
pub fn needs_command(words: &[&str]) -> bool {
    needs(
        &format!("`{}`", words.join(" ")),
        Command::new(words[0]).args(&words[1..]).output().is_ok_and(|done| done.status.success()),
    )
}

/// A temporary folder to run the binary in.
pub struct Desk(tempfile::TempDir);

impl Desk {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn with(self, name: &str, text: impl AsRef<[u8]>) -> Self {
        self.write(name, text);
        self
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, text: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), text).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn json(&self, name: &str) -> serde_json::Value {
        serde_json::from_str(&self.read(name)).unwrap()
    }

    /// `arguments` are split as a shell would, and `@/` stands for the checkout.
    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(DOWNBEAT);
        let in_checkout = |word: String| word.strip_prefix("@/").map_or_else(|| word.clone().into(), source);
        command.args(shlex::split(arguments).unwrap().into_iter().map(in_checkout)).current_dir(self.0.path());
        command
    }

    /// The exit code, and all that was printed.
    pub fn try_run(&self, arguments: &str) -> (i32, String) {
        let done = self.command(arguments).output().unwrap();
        (done.status.code().unwrap_or(-1), String::from_utf8([done.stdout, done.stderr].concat()).unwrap())
    }

    /// Checks the exit code, and gives all that was printed.
    #[track_caller]
    pub fn run(&self, arguments: &str, code: i32) -> String {
        let (actual, text) = self.try_run(arguments);
        assert_eq!(actual, code, "downbeat {arguments}\n{text}");
        text
    }

    /// What `pick` makes of each row of a run's table.
    pub fn rows<T: Table, U>(&self, run: &str, mut pick: impl FnMut(T, &Names) -> Option<U>) -> Vec<U> {
        let mut picked = Vec::new();
        table::read(&self.path(run), &[], &mut Names::default(), |row, names| picked.extend(pick(row, names))).unwrap();
        picked
    }
}

#[track_caller]
pub fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "no {part:?} in:\n{text}");
    }
}
