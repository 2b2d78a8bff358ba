//! `downbeat report`.

use std::path::PathBuf;

use downbeat_core::ExitCode;
use downbeat_report::{Found, REPORT, find_runs, many, run_report};
use downbeat_store::{Run, read_summary};

use super::{html_path, write_page};
use crate::{Failure, output};

#[derive(clap::Args)]
pub struct Args {
    /// A run's folder, or a folder of runs
    #[arg(required = true, value_name = "RUN")]
    runs: Vec<PathBuf>,
    /// The page to write [default: report.html in the folder named, or runs.html here if several are]
    #[arg(long, value_name = "FILE", value_parser = html_path)]
    out: Option<PathBuf>,
}

impl Args {
    pub fn run(self) -> Result<ExitCode, Failure> {
        let page = match &find_runs(&self.runs)?[..] {
            [dir] => run_report(&Run::open(dir)?),
            dirs => {
                let found = Found::read(dirs, read_summary)?;
                found.left_out.iter().for_each(|why| output::note(format_args!("left out: {why}")));
                many::report(&found.runs, &found.left_out)
            }
        };
        let out = self.out.unwrap_or(if let [dir] = &self.runs[..] { dir.join(REPORT) } else { "runs.html".into() });
        write_page(&out, &page)?;
        output::line(out.display());
        Ok(ExitCode::Success)
    }
}
