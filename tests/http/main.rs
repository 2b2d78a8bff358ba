//! `http`, against Python's server and nginx: on agents, from simulated laptops, and in a dry run.
#![cfg(unix)]

mod dry;
mod nginx;
mod paced;
mod real;
#[path = "../support/mod.rs"]
mod support;

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use downbeat_store::rows::{EventRow, RequestRow};
use support::{Desk, needs_command, source};

const LAB: &str = "[[access_point]]\nname = 'ap'\nstandard = 'g'
[[server]]\nname = 'server'\nagent = 'server.invalid'
[[laptop]]\nname = 'pc'\ncount = 2\nsignal = -40\n";

/// The laptops have agents in the one, and are simulated in the other.
const AGENTS: &str = "run --local";
const MIXED: &str = "run --mixed --local";

/// `app.py`, which ends with its input.
struct App {
    port: u16,
    process: Child,
}

impl App {
    fn start() -> Option<Self> {
        needs_command(&["python3", "-c", "match 0:\n case _: pass"]).then_some(())?;
        let mut command = Command::new("python3");
        command.arg(source("tests/http/app.py")).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut process = command.spawn().unwrap();
        let port = BufReader::new(process.stdout.take().unwrap()).lines().next().unwrap().unwrap().parse().unwrap();
        Some(Self { port, process })
    }
}

impl Drop for App {
    fn drop(&mut self) {
        let _ = self.process.wait();
    }
}

/// A run that has ended.
struct Played {
    desk: Desk,
    said: String,
}

/// The score has `port`, and `app` for the server's origin.
#[track_caller]
fn play_on(desk: Desk, command: &str, port: u16, score: &str, code: i32) -> Played {
    desk.write("s.score", format!("let port = {port}; let app = 'http://server:' + port\n{score}"));
    let said = desk.run(&format!("{command} s.score --lab lab.toml --out out"), code);
    Played { desk, said }
}

#[track_caller]
fn play(command: &str, port: u16, score: &str, code: i32) -> Played {
    play_on(Desk::new().with("lab.toml", LAB), command, port, score, code)
}

impl Played {
    fn events(&self, kind: &str) -> Vec<String> {
        self.desk.rows("out", |row: EventRow, names| (&names[row.kind] == kind).then_some(row.message))
    }

    fn logs(&self) -> Vec<String> {
        self.events("log")
    }

    fn requests(&self) -> Vec<RequestRow> {
        self.desk.rows("out", |row: RequestRow, _| Some(row))
    }
}
