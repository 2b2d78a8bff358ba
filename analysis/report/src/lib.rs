//! Statistics, plots and reports, made from what `downbeat_store` keeps of a run.

pub mod compare;
pub mod export;
mod find;
pub mod many;
pub mod page;
pub mod plot;
mod run;

use std::path::Path;

use downbeat_store::{Error, Run, write_whole};

pub use find::{Found, find_runs};

pub const REPORT: &str = "report.html";

/// The report on one run, as a self-contained page.
pub fn run_report(run: &Run) -> String {
    run::render(run)
}

/// Writes report.html in the run's folder.
pub fn write_run_report(dir: &Path, run: &Run) -> Result<(), Error> {
    write_whole(&dir.join(REPORT), run_report(run).as_bytes())
}
