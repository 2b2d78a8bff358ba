//! Running the binary in the background, so that a test can act while a run goes on.

use std::fs;
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, Instant};

use serde_json::Value;

use crate::support::{self, DOWNBEAT};

/// Far longer than anything takes, even on a busy machine.
const PATIENCE: Duration = Duration::from_secs(240);

/// A member's script that marks its start, waits for the test's word, and counts how often it got that far.
pub const GATE: &str = "shell('touch started; until [ -e go ]; do sleep 0.05; done; echo once >> ran; echo through')";

pub fn source(path: &str) -> String {
    support::source(path).display().to_string()
}

#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < PATIENCE, "waited in vain until {what}");
        std::thread::sleep(Duration::from_millis(25));
    }
}

/// Runs a command that must succeed, and gives its output.
#[track_caller]
pub fn check(command: &mut Command) -> String {
    let done = command.stdin(Stdio::null()).output().unwrap();
    assert!(done.status.success(), "{command:?}: {}", String::from_utf8_lossy(&done.stderr));
    String::from_utf8_lossy(&done.stdout).into_owned()
}

/// A working directory, and the words that the binary is started behind.
pub struct Desk {
    dir: support::Desk,
    pub launcher: Vec<String>,
    count: AtomicU32,
}

impl Deref for Desk {
    type Target = support::Desk;

    fn deref(&self) -> &support::Desk {
        &self.dir
    }
}

impl Desk {
    pub fn new() -> Self {
        Self { dir: support::Desk::new(), launcher: vec!["env".into()], count: AtomicU32::new(0) }
    }

    /// A file that does not exist yet is empty.
    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.path(path)).unwrap_or_default()
    }

    pub fn wait_for(&self, path: &str) {
        eventually(&format!("{path} existed"), || self.path(path).exists());
    }

    pub fn start(&self, args: &[&str]) -> Running {
        let log = self.path(&format!("{}.log", self.count.fetch_add(1, Ordering::Relaxed)));
        let file = fs::File::create(&log).unwrap();
        let mut command = Command::new(&self.launcher[0]);
        command.args(&self.launcher[1..]).arg(DOWNBEAT).args(args).current_dir(self.path(""));
        let child = command.stdin(Stdio::null()).stdout(file.try_clone().unwrap()).stderr(file).spawn().unwrap();
        Running { child, log, folder: PathBuf::new() }
    }

    /// Runs the binary to its end, checks its exit code, and gives all that it printed.
    #[track_caller]
    pub fn downbeat(&self, args: &str, code: i32) -> String {
        self.start(&args.split(' ').collect::<Vec<_>>()).ends(code).said()
    }

    /// Starts a run of the score at `path`.
    pub fn play(&self, command: &str, path: &str) -> Running {
        let out = format!("run-{}", self.count.fetch_add(1, Ordering::Relaxed));
        let mut running = self.start(&command.split(' ').chain([path, "--out", &out]).collect::<Vec<_>>());
        running.folder = self.path(&out);
        running
    }

    /// Starts `run --lab lab.toml` and `flags` on the score `text`.
    pub fn run(&self, flags: &str, text: &str) -> Running {
        let score = format!("score-{}.score", self.count.fetch_add(1, Ordering::Relaxed));
        self.write(&score, text);
        self.play(format!("run --lab lab.toml {flags}").trim(), &score)
    }
}

/// The binary at work. It is killed if the test ends first.
pub struct Running {
    child: Child,
    log: PathBuf,
    pub folder: PathBuf,
}

impl Running {
    pub fn said(&self) -> String {
        fs::read_to_string(&self.log).unwrap()
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn signal(&self, signal: &str) {
        check(Command::new("sh").args(["-c", &format!("kill -{signal} {}", self.child.id())]));
    }

    pub fn kill(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }

    pub fn has_ended(&mut self) -> bool {
        self.child.try_wait().unwrap().is_some()
    }

    /// Waits for its end. It is -1 after a signal.
    #[track_caller]
    pub fn exit_code(&mut self) -> i32 {
        eventually("downbeat ended", || self.has_ended());
        self.child.wait().unwrap().code().unwrap_or(-1)
    }

    #[track_caller]
    pub fn ends(mut self, code: i32) -> Self {
        assert_eq!(self.exit_code(), code, "{}", self.said());
        self
    }

    pub fn file(&self, path: &str) -> String {
        fs::read_to_string(self.folder.join(path)).unwrap_or_else(|why| panic!("{path}: {why}"))
    }

    pub fn table(&self, name: &str) -> Vec<Value> {
        if !self.folder.join("export").exists() {
            check(Command::new(DOWNBEAT).args(["export", "--format", "jsonl"]).arg(&self.folder));
        }
        self.file(&format!("export/{name}.jsonl")).lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// The rows whose `column` is `value`.
    pub fn rows(&self, table: &str, column: &str, value: &str) -> Vec<Value> {
        self.table(table).into_iter().filter(|row| row[column] == value).collect()
    }

    /// "member: message" for each event of a kind, sorted.
    pub fn events(&self, kind: &str) -> Vec<String> {
        lines(&self.rows("events", "kind", kind), &["component", "message"], ": ")
    }

    /// "test verdict" for each test, sorted.
    pub fn verdicts(&self) -> Vec<String> {
        let named = self.table("tests").into_iter().filter(|row| row["test_id"] != 0);
        lines(&named.collect::<Vec<_>>(), &["test", "verdict"], " ")
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.kill();
    }
}

/// Some columns of each row as text, sorted.
pub fn lines(rows: &[Value], columns: &[&str], between: &str) -> Vec<String> {
    let text = |value: &Value| value.as_str().map_or(value.to_string(), str::to_owned);
    let line = |row: &Value| columns.iter().map(|&column| text(&row[column])).collect::<Vec<_>>().join(between);
    let mut lines: Vec<_> = rows.iter().map(line).collect();
    lines.sort();
    lines
}

/// Whether the process whose number is in this file is still at work.
pub fn is_alive(pid_file: &Path) -> bool {
    let pid = fs::read_to_string(pid_file).unwrap();
    let state = Command::new("ps").args(["-o", "stat=", "-p", pid.trim()]).output().unwrap().stdout;
    !matches!(state.trim_ascii().first(), None | Some(b'Z'))
}
