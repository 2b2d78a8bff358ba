//! `downbeat nightly`.

use std::path::{Path, PathBuf};

use downbeat_core::ExitCode;
use downbeat_diagnostic::Sources;
use downbeat_nightly::{Night, Options, Plan, notify, prepare};
use downbeat_run::{Interrupts, add_file, mistakes};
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

pub fn run(flags: &Flags) -> Result<ExitCode, Failure> {
    let mut sources = Sources::default();
    let file = add_file(&mut sources, &flags.plan, "plan")?;
    let versions: Vec<_> = flags.part.iter().map(|text| sources.add_flag("--part", text)).collect();
    let plan = Plan::read(&sources, file, &flags.plan, &versions).map_err(|errors| mistakes(&sources, &errors))?;
    let options = Options::new(&plan, flags.all, flags.date);
    if flags.check {
        prepare(&plan, options.seed)?.1.iter().for_each(|note| output::line(format_args!("Note: {}", one_line(note))));
        output::line(format_args!("{}: no mistakes", flags.plan.display()));
        return Ok(ExitCode::Success);
    }
    perform(flags, &plan, options).inspect_err(|failure| {
        let message = anstream::adapter::strip_str(&failure.to_string()).to_string();
        let headline = format!("{}: the night could not be run", plan.name);
        let code = if matches!(failure, Failure::Lab(_)) { ExitCode::Unavailable } else { ExitCode::BadInput };
        tell_people(&plan, &message, vec![("DOWNBEAT_HEADLINE", headline)], "undecided", code);
    })
}

fn perform(flags: &Flags, plan: &Plan, options: Options) -> Result<ExitCode, Failure> {
    let (tasks, notes) = prepare(plan, options.seed)?;
    Interrupts::listen();
    let night = Night::open(plan, options, &Terminal)?;
    let outcome = night.perform(&tasks, notes, &Terminal)?;
    if let Some(copy) = &flags.junit {
        let made = std::fs::create_dir_all(copy.parent().unwrap_or(Path::new("")));
        made.and_then(|()| std::fs::copy(night.junit(), copy)).map_err(downbeat_store::Error::writing(copy))?;
    }
    let summary = format!("{outcome}\nReport: {}", night.index().display());
    if flags.json {
        output::json(&outcome)
    } else {
        output::line(&summary)
    }
    let absolute = |path: PathBuf| std::path::absolute(&path).unwrap_or(path).display().to_string();
    let variables = vec![
        ("DOWNBEAT_HEADLINE", outcome.headline()),
        ("DOWNBEAT_REPORT", absolute(night.index())),
        ("DOWNBEAT_JUNIT", absolute(night.junit())),
    ];
    tell_people(plan, &summary, variables, outcome.build.as_str(), outcome.exit_code);
    Ok(outcome.exit_code)
}

/// A message that cannot be sent changes no verdict.
fn tell_people(plan: &Plan, message: &str, mut variables: Vec<(&str, String)>, build: &str, code: ExitCode) {
    variables.extend([("DOWNBEAT_BUILD", build.into()), ("DOWNBEAT_EXIT_CODE", code.to_string())]);
    if let Err(why) = notify(plan, message, &variables) {
        output::note(format_args!("warning: nobody was notified: {why}"));
    }
}
