//! `run --mixed`: real agents among models, and real programs on simulated air.
#![cfg(unix)]

#[cfg(target_os = "linux")]
mod emulated;
mod real;
#[path = "../support/mod.rs"]
mod support;

use downbeat_store::rows::{EventRow, TransferRow};
use support::Desk;

/// Each transfer of the run in `out`, with its sender's name and its receiver's.
fn transfers(desk: &Desk) -> Vec<(String, String, TransferRow)> {
    desk.rows("out", |row: TransferRow, names| Some((names[row.sender].into(), names[row.receiver].into(), row)))
}

fn logs(desk: &Desk) -> Vec<String> {
    desk.rows("out", |row: EventRow, names| (&names[row.kind] == "log").then_some(row.message))
}
