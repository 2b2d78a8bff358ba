//! `report`, `compare` and `export`, and what outside tools make of a run's folder.

mod commands;
mod dry;
mod fixture;
mod outside;
mod python;
mod recovery;
#[path = "../support/mod.rs"]
mod support;
mod verdicts;
