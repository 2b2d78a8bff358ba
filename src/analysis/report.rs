//! `downbeat report`.

use std::path::PathBuf;

use downbeat_report::{Found, REPORT, find_runs, many, run_report};
use downbeat_store::{Run, read_summary};

use super::{failure, html_path, say, write_page};
use crate::Failure;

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
    pub fn run(self) -> Result<u8, Failure> {
        let page = match &find_runs(&self.runs).map_err(failure)?[..] {
            [dir] => run_report(&Run::open(dir).map_err(failure)?),
            dirs => {
                let found = Found::read(dirs, read_summary).map_err(failure)?;
                found.left_out.iter().for_each(|why| eprintln!("left out: {why}"));
                many::report(&found.runs, &found.left_out)
            }
        };
        let out = self.out.unwrap_or(if let [dir] = &self.runs[..] { dir.join(REPORT) } else { "runs.html".into() });
        write_page(&out, &page)?;
        say(out.display());
        Ok(0)
    }
}
