//! `check` and `sim`, through the binary.

mod failures;
mod flags;
mod inputs;
mod mutations;
#[cfg(unix)]
mod preparing;
mod properties;
mod radios;
mod repeat;
#[cfg(unix)]
mod robustness;
mod scenarios;
#[path = "../support/mod.rs"]
mod support;

const ROOM: &str = r#"
[[access_point]]
name = "ap"
standard = "g"

[[server]]
name = "server"

[[laptop]]
name = "teacher"
groups = ["instructor"]
vars = { model = "x1" }

[[laptop]]
name = "student"
count = 4
groups = ["students"]
vars = { model = "x2" }
"#;

/// A folder with this score as `s.score`, and a small `lab.toml`.
fn desk(score: &str) -> support::Desk {
    support::Desk::new().with("s.score", score).with("lab.toml", ROOM)
}

const SIM: &str = "sim s.score --lab lab.toml";
