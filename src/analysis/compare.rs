//! `downbeat compare`.

use std::path::PathBuf;

use downbeat_core::ExitCode;
use downbeat_report::compare::{self, Comparison, Gate, Side};

use super::{html_path, write_page};
use crate::{Failure, output};

#[derive(clap::Args)]
pub struct Args {
    /// The baseline: a run's folder, or a folder of runs
    a: PathBuf,
    /// What to set against it
    b: PathBuf,
    /// Exit 1 if B has a worse verdict or is worse by more than this, and 5 if the runs cannot tell:
    /// actions=5%, action:NAME=10%, time=10%, utilization=5%, delivery=1%,
    /// drops=0 or errors=0
    #[arg(long, value_name = "WHAT=LIMIT", value_delimiter = ',')]
    fail_on: Vec<Gate>,
    /// The page to write, with both sides on each plot
    #[arg(long, value_name = "FILE", default_value = "compare.html", value_parser = html_path)]
    out: PathBuf,
    /// Print the comparison as JSON
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn run(self) -> Result<ExitCode, Failure> {
        let comparison = Comparison::new(Side::read(&self.a)?, Side::read(&self.b)?, &self.fail_on)?;
        write_page(&self.out, &compare::page(&comparison))?;
        if self.json {
            output::line(format_args!("{:#}", serde_json::json!(comparison)));
        } else {
            output::line(format_args!("{comparison}\nPlots: {}", self.out.display()));
        }
        Ok(comparison.exit_code())
    }
}
