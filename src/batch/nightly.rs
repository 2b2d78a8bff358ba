//! `downbeat nightly`.

use std::path::{Path, PathBuf};

use downbeat_batch::nightly::{Night, Options, Plan, Task, Watcher, notify};
use downbeat_diagnostic::Sources;
use downbeat_store::text::one_line;
use rayon::prelude::*;

use super::prospect::{Prepared, prepare};
use super::workers::Workers;
use crate::inputs::{add_file, mistakes};
use crate::play::Interrupts;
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

impl Watcher for Interrupts {
    fn tell(&self, news: &str) {
        if std::io::IsTerminal::is_terminal(&std::io::stderr()) {
            anstream::eprintln!("{}", one_line(news));
        }
    }

    fn has_interrupted(&self) -> bool {
        self.came()
    }
}

pub fn run(flags: &Flags) -> Result<u8, Failure> {
    let mut sources = Sources::default();
    let file = add_file(&mut sources, &flags.plan, "plan")?;
    let versions: Vec<_> = flags.part.iter().map(|text| sources.add_flag("--part", text)).collect();
    let plan = Plan::read(&sources, file, &flags.plan, &versions).map_err(|errors| mistakes(&sources, &errors))?;
    let options = Options::new(&plan, flags.all, flags.date);
    if flags.check {
        prepare_all(&plan, options.seed)?
            .1
            .iter()
            .for_each(|note| output::line(format_args!("Note: {}", one_line(note))));
        output::line(format_args!("{}: no mistakes", flags.plan.display()));
        return Ok(0);
    }
    perform(flags, &plan, options).inspect_err(|failure| {
        let message = anstream::adapter::strip_str(&failure.to_string()).to_string();
        let headline = format!("{}: the night could not be run", plan.name);
        let code = if matches!(failure, Failure::Lab(_)) { 4 } else { 2 };
        tell_people(&plan, &message, vec![("DOWNBEAT_HEADLINE", headline)], "undecided", code);
    })
}

fn perform(flags: &Flags, plan: &Plan, options: Options) -> Result<u8, Failure> {
    let (tasks, notes) = prepare_all(plan, options.seed)?;
    let interrupts = Interrupts::listen();
    let night = Night::open(plan, options, &interrupts)?;
    let outcome = night.perform(&tasks, notes, &interrupts)?;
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
fn tell_people(plan: &Plan, message: &str, mut variables: Vec<(&str, String)>, build: &str, code: u8) {
    variables.extend([("DOWNBEAT_BUILD", build.into()), ("DOWNBEAT_EXIT_CODE", code.to_string())]);
    if let Err(why) = notify(plan, message, &variables) {
        anstream::eprintln!("warning: nobody was notified: {why}");
    }
}

/// Checks and dry-runs every job on each of its labs. Gives the tasks, and notes on dry runs that failed.
fn prepare_all(plan: &Plan, seed: u64) -> Result<(Vec<Task<'_>>, Vec<String>), Failure> {
    let each: Vec<Vec<_>> = Workers::default().install(|| {
        Ok(plan
            .jobs
            .par_iter()
            .map(|job| job.labs.par_iter().map(|lab| prepare(plan, job, lab, seed)).collect())
            .collect())
    })?;
    let mut refusals = Vec::new();
    for refusal in each.iter().flatten().filter_map(|it| it.as_ref().err()).map(Failure::to_string) {
        if !refusals.contains(&refusal) {
            refusals.push(refusal);
        }
    }
    if !refusals.is_empty() {
        return Err(Failure::Mistakes(refusals.join("\n\n")));
    }
    let each: Vec<Vec<Prepared>> = each.into_iter().map(|labs| labs.into_iter().flatten().collect()).collect();
    let is_taken = |param: &String| each.iter().flatten().any(|prepared| prepared.params.contains(param));
    if let Some((param, _)) = plan.build.params().find(|(param, _)| !is_taken(param)) {
        return Err(Failure::Input(format!("a part gives its version to `{param}`, but no score has that param")));
    }
    let notes: Vec<_> = each.iter().flatten().filter_map(|prepared| prepared.dry_failure.clone()).collect();
    if plan.require_dry_run && !notes.is_empty() {
        return Err(Failure::Input(notes.join("\n")));
    }
    let tasks = plan
        .jobs
        .iter()
        .zip(each)
        .map(|(job, labs)| Task::new(plan, job, labs.into_iter().map(|it| it.prospect).collect()));
    Ok((tasks.collect::<Result<_, _>>()?, notes))
}
