//! `downbeat sweep`.

use std::path::{Path, PathBuf};

use downbeat_core::ExitCode;
use downbeat_run::on_workers;
use downbeat_sweep::{Axis, Conclusion, Estimates, MOST_RUNS, Request, Shard, Unfinished};
use serde_json::json;

use crate::flags::{ConductFlags, InputFlags, WorkerFlags};
use crate::progress::RunBar;
use crate::{Failure, output};

#[derive(clap::Args)]
pub struct Flags {
    #[command(flatten)]
    inputs: InputFlags,
    #[command(flatten)]
    conduct: ConductFlags,
    /// Runs seeds 1 to N for each combination of values.
    #[arg(long, value_name = "N", default_value_t = 20, value_parser = clap::value_parser!(u64).range(1..=MOST_RUNS))]
    seeds: u64,
    /// Gives a param, or with lab.TABLE.KEY a key of the lab, several values: a,b,c or 20..200:20.
    #[arg(long, value_name = "NAME=VALUES")]
    vary: Vec<Axis>,
    /// Finds the largest value of this param or lab key at which every seed passes.
    #[arg(long, value_name = "NAME", conflicts_with = "shard")]
    find_max: Option<String>,
    /// Makes only this share of the runs, counted from 1. The last shard to finish writes the report.
    #[arg(long, value_name = "I/N", requires = "out")]
    shard: Option<Shard>,
    #[command(flatten)]
    workers: WorkerFlags,
    /// The sweep's folder. One that holds the same sweep is resumed [default: runs/<time>-<score>].
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Prints the estimate as JSON.
    #[arg(long)]
    json: bool,
}

pub fn run(flags: Flags) -> Result<ExitCode, Failure> {
    let Flags { inputs, conduct, seeds, vary, find_max, shard, workers, out, json } = flags;
    let request = &Request { inputs: inputs.inputs(), conduct: conduct.conduct(), seeds, vary, find_max, shard, out };
    let swept = on_workers(workers.threads, || request.perform(&RunBar::new(), &output::warnings))??;
    if json {
        as_json(&swept.found, &swept.folder)
    } else {
        as_text(&swept.found, &swept.folder, swept.exit_code)
    }
    Ok(swept.exit_code)
}

fn as_json(found: &Conclusion, folder: &Path) {
    let folder = folder.to_string_lossy();
    output::json(&match found {
        Conclusion::Estimates(estimates) => json!({ "folder": folder, "complete": true, "estimates": estimates }),
        Conclusion::Largest(edges) => json!({ "folder": folder, "complete": true, "largest": edges }),
        Conclusion::NothingYet(_) => json!({ "folder": folder, "complete": false }),
    });
}

fn as_text(found: &Conclusion, folder: &Path, code: ExitCode) {
    let (report, dir) = (folder.join(downbeat_report::REPORT), folder.display());
    match found {
        Conclusion::Estimates(estimates) => {
            output::line(format_args!("{}Report: {}", Estimates(estimates), report.display()))
        }
        Conclusion::Largest(edges) => {
            edges.iter().for_each(|edge| output::line(format_args!("{}{edge}\n", Estimates(&edge.estimates))));
            output::line(format_args!("Report: {}", report.display()));
        }
        Conclusion::NothingYet(progress) => {
            let progress = match progress {
                Unfinished::Runs { done, total } => format!("{done} of {total} runs are done"),
                Unfinished::Searching => "the search is not over".into(),
            };
            output::line(match code {
                ExitCode::Interrupted => format!("Interrupted: {progress}. The same command with --out {dir} goes on."),
                _ => format!("This shard is finished, and {progress}. The last one writes the report."),
            });
        }
    }
}
