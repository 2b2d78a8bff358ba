//! One test's use of a lab in a guest.

use std::io::Write;
use std::process::Command;
use std::time::{Duration, Instant};

use crate::guest::{self, Turn};
use crate::harness::{Desk, Running, check, lines};

/// Longer than a grace, a radar check and a scan together.
const RECOVERY: Duration = Duration::from_secs(150);

/// It fails for a laptop that does not have its address yet.
pub const ALL_SEND: &str = "[laptops] <timelimit = 1min> send(to = server, size = 10KB)";
const HELPERS: &str = "function see(script) { log(exec('./guest', 'ssh', script).stdout) }
    function hold() { shell('touch held; until rm released; do sleep 0.1; done 2>/dev/null') }";

/// How the conductor reaches the laptops.
#[derive(Clone, Copy, Debug)]
pub enum Control {
    Wired,
    InBand,
}

pub struct Lab {
    /// It has the lab's files, and `./guest`, which is `guest.sh` for this guest.
    pub desk: Desk,
    pub turn: Turn,
}

/// Whether a test that does not fit the usual time is to run. If not, it has said so.
pub fn is_thorough() -> bool {
    let is_asked = std::env::var("RADIO_TESTS").as_deref() == Ok("all");
    if !is_asked {
        let _ = writeln!(std::io::stderr(), "skipped: needs RADIO_TESTS=all");
    }
    is_asked
}

/// What a run logged, in order.
pub fn logs(run: &Running) -> Vec<String> {
    run.rows("events", "kind", "log").iter().map(|row| row["message"].as_str().unwrap().to_owned()).collect()
}

/// Declares a test for each call of a function. `slow` ones run only with `RADIO_TESTS=all`.
macro_rules! cases {
    ($($(#[$note:meta])* $speed:ident $name:ident: $call:expr;)*) => {
        $($(#[$note])* #[test] fn $name() { if cases!($speed) { $call } })*
    };
    (quick) => { true };
    (slow) => { $crate::lab::is_thorough() };
}

impl Control {
    pub fn file(self) -> &'static str {
        match self {
            Self::Wired => "lab.toml",
            Self::InBand => "in-band.toml",
        }
    }

    /// The same, stating the settings that the radios have, which a dry run cannot look up.
    pub fn stated_file(self) -> &'static str {
        match self {
            Self::Wired => "stated.toml",
            Self::InBand => "stated-in-band.toml",
        }
    }
}

impl Lab {
    /// `name` is one of `guest/labs`.
    pub fn new(name: &'static str) -> Option<Self> {
        let turn = guest::is_built().then(|| Turn::take(name))?;
        let (mut desk, guest) = (Desk::new(), turn.guest());
        desk.launcher = vec!["nsenter".into(), format!("--net=/proc/{}/ns/net", guest.file("qemu.pid").trim())];
        desk.write(
            "guest",
            format!("#!/bin/sh\nexec '{}' '{}' \"$@\"\n", guest::script().display(), guest.folder.display()),
        );
        let copy = "chmod +x guest; cp -r \"$0\"/keys \"$0\"/*.toml \"$0\"/ssh_config .";
        check(Command::new("sh").args(["-ec", copy]).arg(&guest.folder).current_dir(desk.path("")));
        Some(Self { desk, turn })
    }

    pub fn school() -> Option<Self> {
        Self::new("school")
    }

    /// Runs a script in the guest.
    #[track_caller]
    pub fn ssh(&self, script: &str) -> String {
        self.turn.guest().script(&["ssh", script])
    }

    #[track_caller]
    pub fn on(&self, machine: &str, script: &str) -> String {
        self.turn.guest().script(&["on", machine, script])
    }

    /// Starts `command`, such as "run --lab lab.toml", on the score `text`. There, `see(SCRIPT)` logs what a script
    /// prints in the guest, and `hold()` waits for [`Self::release`].
    pub fn play(&self, command: &str, text: &str) -> Running {
        self.desk.write("s.score", format!("{text}\n{HELPERS}"));
        self.desk.play(command, "s.score")
    }

    pub fn run(&self, control: Control, text: &str) -> Running {
        self.play(&format!("run --lab {}", control.file()), text)
    }

    pub fn sim(&self, control: Control, text: &str) -> Running {
        self.play(&format!("sim --lab {}", control.stated_file()), text)
    }

    /// Plays a score for real and dry. Both must give `code`, and the same verdicts and drops, and the lab must be left
    /// as it was.
    #[track_caller]
    pub fn run_as_in_sim(&self, control: Control, text: &str, code: i32) -> Running {
        let (dry, real) = (self.sim(control, text).ends(code), self.run(control, text).ends(code));
        let drops = |run: &Running| lines(&run.rows("events", "kind", "dropped"), &["test", "component"], " ");
        assert_eq!((real.verdicts(), drops(&real)), (dry.verdicts(), drops(&dry)), "{}", real.said());
        self.assert_as_found();
        real
    }

    #[track_caller]
    pub fn await_hold(&self, run: &mut Running) {
        crate::harness::eventually("the score held", || {
            assert!(!run.has_ended(), "{}", run.said());
            std::fs::remove_file(self.desk.path("held")).is_ok()
        });
    }

    pub fn release(&self) {
        self.desk.write("released", "");
    }

    /// The lines of the lab's snapshot that have gone, after a minus, and those that are new, after a plus.
    pub fn changes(&self) -> String {
        let (before, now) = (&self.turn.guest().lab.as_ref().unwrap().1, self.ssh("lab snapshot"));
        let only = |one: &str, other: &str, sign: char| -> String {
            let mut others: Vec<_> = other.lines().collect();
            let mut is_matched =
                |line: &str| others.iter().position(|it| *it == line).map(|at| others.remove(at)).is_some();
            one.lines().filter(|line| !is_matched(line)).map(|line| format!("{sign}{line}\n")).collect()
        };
        only(before, &now, '-') + &only(&now, before, '+')
    }

    #[track_caller]
    pub fn assert_as_found(&self) {
        let changes = self.changes();
        assert!(changes.is_empty(), "the lab was left changed:\n{changes}");
    }

    /// For where no conductor waits for the undoing.
    #[track_caller]
    pub fn await_as_found(&self) {
        let start = Instant::now();
        while start.elapsed() < RECOVERY {
            if self.changes().is_empty() {
                return;
            }
        }
        self.assert_as_found();
    }
}

impl Drop for Lab {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let logs = "tail -n 12 /lab/*/agent.log /lab/*/hostapd.log /lab/*/wpa_supplicant.log";
            if let Ok(done) = self.turn.guest().command(&["ssh", logs]).output() {
                println!("{}", String::from_utf8_lossy(&done.stdout));
            }
        }
    }
}
