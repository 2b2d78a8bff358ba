//! `downbeat calibrate`.

use std::path::PathBuf;

use downbeat_calibrate::Calibration;
use downbeat_core::ExitCode;
use downbeat_evidence::RealRuns;

use crate::{Failure, output};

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
    let (real, out) = (RealRuns::find(&flags.runs)?, flags.out.display());
    real.left_out.iter().for_each(|why| output::note(format_args!("left out: {why}")));
    let Some(calibration) = real.calibrate(&flags.out, flags.force)? else { return Ok(ExitCode::Interrupted) };
    if flags.json {
        let Calibration { runs, not_fitted, accuracy, .. } = &calibration;
        output::json(&serde_json::json!({
            "fit": out.to_string(), "runs": runs, "left_out": real.left_out, "not_fitted": not_fitted,
            "accuracy": accuracy,
        }));
    } else {
        output::line(format_args!("{calibration}\nFit: {out}"));
    }
    Ok(ExitCode::Success)
}
