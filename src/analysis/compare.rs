//! `downbeat compare`.

use std::path::PathBuf;

use downbeat_core::ExitCode;
use downbeat_report::compare::{self, Comparison, Gate, Profile};
use downbeat_report::{Found, find_runs};
use downbeat_store::Run;

use super::{html_path, write_page};
use crate::{Failure, output};

#[derive(clap::Args)]
pub struct Args {
    /// The baseline: a run's folder, or a folder of runs
    a: PathBuf,
    /// What to set against it
    b: PathBuf,
    /// Exit 1 if B is worse by more than this: actions=5%, action:NAME=10%, time=10%, utilization=5%, delivery=1%,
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

fn profiles(path: &PathBuf) -> Result<Vec<Profile>, downbeat_store::Error> {
    let dirs = find_runs(std::slice::from_ref(path))?;
    let found = Found::read(&dirs, |dir| Run::settle(dir).and_then(|_| Run::open(dir)).map(|run| Profile::new(&run)))?;
    found.left_out.iter().for_each(|why| output::note(format_args!("left out: {why}")));
    Ok(found.runs)
}

impl Args {
    pub fn run(self) -> Result<ExitCode, Failure> {
        let (a, b) = rayon::join(|| profiles(&self.a), || profiles(&self.b));
        let (a, b) = (a?, b?);
        let mut comparison = Comparison::new((&self.a.to_string_lossy(), &a), (&self.b.to_string_lossy(), &b));
        comparison.apply(&self.fail_on).map_err(Failure::Input)?;
        write_page(&self.out, &compare::page(&comparison, [&a, &b]))?;
        if self.json {
            output::line(format_args!("{:#}", serde_json::json!(comparison)));
        } else {
            output::line(format_args!("{comparison}\nPlots: {}", self.out.display()));
        }
        Ok(if comparison.passes() { ExitCode::Success } else { ExitCode::Failed })
    }
}
