//! `downbeat calibrate`.

use std::path::PathBuf;

use downbeat_calibrate::Calibration;
use downbeat_calibrate::seal::{is_sealed, sealed};
use downbeat_core::ExitCode;
use downbeat_core::record::Mode;
use downbeat_report::{Found, find_runs};
use downbeat_run::Interrupts;
use downbeat_store::{Run, write_whole};

use crate::{Failure, output};

/// One to fit to, and one to measure the error on.
const FEWEST_RUNS: usize = 2;

#[derive(clap::Args)]
pub struct Flags {
    /// The folders of real runs, or folders that hold some.
    #[arg(required = true, value_name = "RUN")]
    runs: Vec<PathBuf>,
    /// Where the fit is written.
    #[arg(long, value_name = "FILE", default_value = "fit.toml")]
    out: PathBuf,
    /// Replaces that file if it exists.
    #[arg(long)]
    force: bool,
    /// Prints the errors, and what was not fitted, as JSON.
    #[arg(long)]
    json: bool,
}

pub fn run(flags: &Flags) -> Result<ExitCode, Failure> {
    let out = flags.out.display();
    // A fit may have been edited, so only one that is as it was written goes without asking.
    if flags.out.exists() && !flags.force && !std::fs::read_to_string(&flags.out).is_ok_and(|text| is_sealed(&text)) {
        return Err(Failure::Input(format!(
            "`{out}` exists, and is not as `calibrate` left it; name another file, or replace it with --force"
        )));
    }
    let found = Found::read(&find_runs(&flags.runs)?, |dir| Ok((dir.to_owned(), Run::settle(dir)?)))?;
    let (dry, real): (Vec<_>, Vec<_>) = found.runs.into_iter().partition(|(_, run)| run.mode == Mode::Simulated);
    let dry = dry.iter().map(|(dir, _)| format!("{} is a dry run, and measured nothing", dir.display()));
    let left_out: Vec<_> = found.left_out.into_iter().chain(dry).collect();
    left_out.iter().for_each(|why| output::note(format_args!("left out: {why}")));
    if real.len() < FEWEST_RUNS {
        return Err(Failure::Input(format!(
            "too little data: a fit needs {FEWEST_RUNS} real runs, so that its error can be measured on one that it \
             has not seen, and this has {}",
            real.len()
        )));
    }
    let calibration = downbeat_evidence::calibrate(&real);
    if Interrupts::listen().came() {
        return Ok(ExitCode::Interrupted);
    }
    let calibration = calibration?;
    if !calibration.has_learnt() {
        let reasons: String = calibration.not_fitted.iter().map(|why| format!("\n  {why}")).collect();
        let why = if reasons.is_empty() { "\n  they ran no command, and filled no link" } else { &reasons };
        return Err(Failure::Input(format!("too little data: nothing can be fitted from these runs{why}")));
    }
    write_whole(&flags.out, sealed(&calibration.file()).as_bytes())?;
    if flags.json {
        let Calibration { runs, not_fitted, accuracy, .. } = &calibration;
        output::json(&serde_json::json!({
            "fit": out.to_string(), "runs": runs, "left_out": left_out, "not_fitted": not_fitted, "accuracy": accuracy,
        }));
    } else {
        output::line(format_args!("{calibration}\nFit: {out}"));
    }
    Ok(ExitCode::Success)
}
