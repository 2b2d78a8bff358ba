//! `run`, `agent` and `lab`, against real agents: on loopback, and in a lab of network namespaces.
#![cfg(unix)]

mod conformance;
mod deploy;
mod faults;
mod files;
mod harness;
mod leases;
mod local;
mod loopback;
mod netlab;
mod network;
mod output;
mod processes;
#[path = "../support/mod.rs"]
mod support;
