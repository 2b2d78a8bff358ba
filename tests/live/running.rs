//! A run in the background, and the ways to reach it.

use std::fs::File;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use serde_json::Value;

use crate::support::Desk;

const LAB: &str = "[[server]]\nname = 'files'\ncount = 2\n\n\
                   [[laptop]]\nname = 'pc'\ncount = 2\nwired = true\ngroups = ['clients']\nvars = { room = '教室' }\n";

/// Holds `s.score` and `lab.toml`, and the cards of its own runs alone.
pub struct Site(pub Desk);

pub struct Running {
    pub child: Child,
    pub address: String,
    pub token: String,
}

#[track_caller]
pub fn until<T>(what: &str, mut attempt: impl FnMut() -> Option<T>) -> T {
    let began = Instant::now();
    loop {
        if let Some(found) = attempt() {
            return found;
        }
        assert!(began.elapsed() < Duration::from_secs(90), "waited in vain for {what}");
        std::thread::sleep(Duration::from_millis(25));
    }
}

impl Site {
    pub fn new(score: &str) -> Self {
        Self(Desk::new().with("s.score", score).with("lab.toml", LAB))
    }

    pub fn command(&self, arguments: &str) -> Command {
        let mut command = self.0.command(arguments);
        command.env("XDG_STATE_HOME", self.0.path("state")).env_remove("DOWNBEAT_URL");
        command
    }

    /// Checks the exit code, and gives all that was printed.
    #[track_caller]
    pub fn run(&self, arguments: &str, code: i32) -> String {
        let done = self.command(arguments).output().unwrap();
        let text = String::from_utf8([done.stdout, done.stderr].concat()).unwrap();
        assert_eq!(done.status.code(), Some(code), "downbeat {arguments}\n{text}");
        text
    }

    #[track_caller]
    pub fn ctl(&self, arguments: &str) -> String {
        self.run(&format!("ctl {arguments}"), 0)
    }

    #[track_caller]
    pub fn wait_for(&self, arguments: &str, text: &str) {
        until(text, || self.ctl(arguments).contains(text).then_some(()));
    }

    /// Plays the score under `--local`, into `out`.
    pub fn local(&self) -> Running {
        self.start("run s.score --lab lab.toml --local", "out")
    }

    /// What it prints goes to `<out>.txt`.
    pub fn start(&self, arguments: &str, out: &str) -> Running {
        let printed = File::create(self.0.path(&format!("{out}.txt"))).unwrap();
        let mut command = self.command(&format!("{arguments} --out {out}"));
        let child = command.stdout(printed.try_clone().unwrap()).stderr(printed).spawn().unwrap();
        let mut running = Running { child, address: String::new(), token: String::new() };
        let link = until("the run to start", || {
            assert!(running.child.try_wait().unwrap().is_none(), "{}", self.0.read(&format!("{out}.txt")));
            let asked = self.command(&format!("ctl link --run {out}")).output().unwrap();
            asked.status.success().then(|| String::from_utf8(asked.stdout).unwrap())
        });
        let (address, token) = link.trim().trim_start_matches("http://").split_once("/#").unwrap();
        (running.address, running.token) = (address.into(), token.into());
        running
    }
}

/// The status, and the whole response.
pub fn http(address: &str, request: &str, headers: &[&str], body: &str) -> (u16, String) {
    let mut socket = TcpStream::connect(address).unwrap();
    let mut headers: Vec<_> = headers.iter().map(|&header| header.to_owned()).collect();
    for (name, value) in [("Host", address.to_owned()), ("Content-Length", body.len().to_string())] {
        if !headers.iter().any(|header| header.starts_with(name)) {
            headers.push(format!("{name}: {value}"));
        }
    }
    let text = format!("{request} HTTP/1.1\r\nConnection: close\r\n{}\r\n\r\n{body}", headers.join("\r\n"));
    socket.write_all(text.as_bytes()).unwrap();
    let mut response = Vec::new();
    // A refusal may close the connection with the body unread, which resets it.
    let _ = socket.read_to_end(&mut response);
    let response = String::from_utf8(response).unwrap();
    (response[9..12].parse().unwrap(), response)
}

impl Running {
    pub fn bearer(&self) -> String {
        format!("Authorization: Bearer {}", self.token)
    }

    pub fn api(&self, request: &str, body: &str) -> (u16, Value) {
        let (status, response) = http(&self.address, request, &[&self.bearer()], body);
        (status, serde_json::from_str(response.split_once("\r\n\r\n").unwrap().1).unwrap())
    }

    pub fn status(&self) -> Value {
        self.api("GET /api/status", "").1
    }

    pub fn exit_code(&mut self) -> Option<i32> {
        until("the run to end", || self.child.try_wait().unwrap()).code()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}
