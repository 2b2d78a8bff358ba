//! `request`, and servers with workers: in a dry run, on throw-away agents, and in mixed runs.

mod linux;
mod queueing;
#[path = "../support/mod.rs"]
mod support;
mod venues;

use downbeat_store::rows::{QueueRow, RequestRow};
use support::Desk;

/// Each with the names of its client and its server.
fn requests(desk: &Desk, run: &str) -> Vec<(String, String, RequestRow)> {
    desk.rows(run, |row: RequestRow, names| Some((names[row.client].into(), names[row.server?].into(), row)))
}

fn queue(desk: &Desk, run: &str, server: &str) -> Vec<QueueRow> {
    desk.rows(run, |row: QueueRow, names| (&names[row.server] == server).then_some(row))
}
