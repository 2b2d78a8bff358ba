//! Watching and steering a live run: `ctl`, the API, the page, and the processes that a score starts.

#![cfg(unix)]

mod guards;
mod logs;
mod page;
mod processes;
mod running;
mod steering;
#[path = "../support/mod.rs"]
mod support;
