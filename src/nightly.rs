//! `downbeat nightly`.

use std::path::PathBuf;

use downbeat_core::ExitCode;
use downbeat_nightly::Request;
use downbeat_store::text::one_line;

use crate::progress::Terminal;
use crate::{Failure, output};

#[derive(clap::Args)]
pub struct Flags {
    /// The plan file.
    plan: PathBuf,
    /// Gives a part this version, whatever the plan says.
    #[arg(long, value_name = "PART=VERSION")]
    part: Vec<String>,
    /// Runs every test, and reuses no pass from another night.
    #[arg(long)]
    all: bool,
    /// Stops after checking and dry-running everything.
    #[arg(long)]
    check: bool,
    /// Takes the seed from this date rather than today's.
    #[arg(long, value_name = "YYYY-MM-DD")]
    date: Option<jiff::civil::Date>,
    /// Also writes the night's JUnit file here.
    #[arg(long, value_name = "FILE", value_parser = xml_path)]
    junit: Option<PathBuf>,
    /// Prints the outcome as JSON.
    #[arg(long)]
    json: bool,
}

/// A slip here must not replace a score or the plan.
fn xml_path(text: &str) -> Result<PathBuf, &'static str> {
    if text.to_lowercase().ends_with(".xml") { Ok(text.into()) } else { Err("name a file that ends in .xml") }
}

pub fn run(Flags { plan, part, all, check, date, junit, json }: Flags) -> Result<ExitCode, Failure> {
    let request = Request { plan, versions: part, all, date, junit };
    if check {
        request.check()?.iter().for_each(|note| output::line(format_args!("Note: {}", one_line(note))));
        output::line(format_args!("{}: no mistakes", request.plan.display()));
        return Ok(ExitCode::Success);
    }
    let mut night = request.perform(&Terminal);
    match night.error.take() {
        Some(error) => drop(Failure::from(error).report()),
        None if json => output::json(&night.outcome),
        None => output::line(night.summary()),
    }
    if let Err(why) = night.notify() {
        output::note(format_args!("warning: nobody was notified: {why}"));
    }
    Ok(night.outcome.exit_code)
}
