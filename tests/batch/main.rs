//! `sweep`, `rehearse` and `nightly`, and what they share with single runs, through the binary.

mod hangup;
mod nightly;
mod nightly_labs;
mod nightly_reuse;
mod not_checked;
mod rehearse;
mod replay;
#[path = "../support/mod.rs"]
mod support;
mod sweep;

/// Waits for something that another process is about to do.
#[track_caller]
fn wait_until(mut has_happened: impl FnMut() -> bool) {
    let pause = || std::thread::sleep(std::time::Duration::from_millis(10));
    assert!((0..6_000).any(|_| has_happened() || (pause(), false).1), "it never happened");
}
