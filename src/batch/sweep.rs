//! `downbeat sweep`.

use std::path::{Path, PathBuf};

use downbeat_batch::sweep::{Axis, Estimate, Estimates, Identity, MOST_RUNS, Point, Shard, SweepFolder, points};
use downbeat_batch::{digest, worst_exit_code};
use downbeat_core::record::{Mode, Verdict};
use downbeat_report::{REPORT, many};
use downbeat_store::{RunInfo, Summary, is_finished, read_summary, write_whole};
use indicatif::ProgressBar;
use rayon::prelude::*;
use serde_json::json;

use super::workers::{Workers, progress_bar};
use crate::inputs::{Checked, Inputs};
use crate::play::{Conduct, Folder, Interrupts};
use crate::{Failure, output};

#[derive(clap::Args)]
pub struct Flags {
    #[command(flatten)]
    pub inputs: Inputs,
    #[command(flatten)]
    conduct: Conduct,
    /// Runs seeds 1 to N for each combination of values.
    #[arg(long, value_name = "N", default_value_t = 20, value_parser = clap::value_parser!(u64).range(1..=MOST_RUNS))]
    pub seeds: u64,
    /// Gives a param, or with lab.TABLE.KEY a key of the lab, several values: a,b,c or 20..200:20.
    #[arg(long, value_name = "NAME=VALUES")]
    pub vary: Vec<Axis>,
    /// Finds the largest value of this param or lab key at which every seed passes.
    #[arg(long, value_name = "NAME", conflicts_with = "shard")]
    find_max: Option<String>,
    /// Makes only this share of the runs, counted from 1. The last shard to finish writes the report.
    #[arg(long, value_name = "I/N", requires = "out")]
    shard: Option<Shard>,
    #[command(flatten)]
    pub workers: Workers,
    /// The sweep's folder. One that holds the same sweep is resumed [default: runs/<time>-<score>].
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Prints the estimate as JSON.
    #[arg(long)]
    pub json: bool,
}

/// One combination of values, ready to run.
pub struct Variant {
    pub point: Point,
    pub checked: Checked,
}

impl Flags {
    pub fn variant(&self, point: Point) -> Result<Variant, Failure> {
        let set = self.inputs.set.iter().cloned().chain(point.settings()).collect();
        let checked = Inputs { set, ..self.inputs.clone() }.check(false)?;
        checked.settle(1)?;
        Ok(Variant { point, checked })
    }

    /// All that the rows depend on. The number of seeds is left out, so that a sweep can be made longer.
    fn identity(&self, first: &Variant) -> Identity {
        let Checked { name, resolved_lab, lab, .. } = &first.checked;
        let (Inputs { set, group, .. }, conduct) = (&self.inputs, self.conduct.arguments());
        let parts = [
            ("the score or one of its imports", digest(&(name, score_texts(&first.checked)))),
            ("the varied values", digest(&(&self.vary, &self.find_max))),
            ("the lab or its settings", digest(&(&lab.name, resolved_lab))),
            ("the fit", digest(&first.checked.fit_text())),
            ("the flags", digest(&(set, group, conduct))),
            ("the version of Downbeat", env!("CARGO_PKG_VERSION").into()),
        ];
        parts.into_iter().map(|(what, digest)| (what.into(), digest)).collect()
    }
}

pub fn score_texts(checked: &Checked) -> Vec<&str> {
    checked.files.iter().map(|(_, id)| checked.sources[*id].text.as_str()).collect()
}

pub fn run(flags: &Flags) -> Result<u8, Failure> {
    let is_set =
        |axis: &&Axis| flags.inputs.set.iter().any(|set| set.split('=').next().map(str::trim) == Some(&axis.name));
    if let Some(axis) = flags.vary.iter().find(is_set) {
        return Err(Failure::Input(format!("`{}` is given to both --set and --vary; leave one out", axis.name)));
    }
    if let Some(name) = &flags.find_max {
        return super::find_max::run(flags, name.trim());
    }
    let points = points(&flags.vary).map_err(Failure::Input)?;
    let total = points.len() as u64 * flags.seeds;
    if total > MOST_RUNS {
        return Err(Failure::Input(format!("that is {total} runs, and a sweep has at most {MOST_RUNS}")));
    }
    let variants: Vec<_> = points.into_par_iter().map(|point| flags.variant(point)).collect();
    let variants = variants.into_iter().collect::<Result<Vec<_>, _>>()?;
    let sweep = Sweep::open(flags, &variants[0])?;
    let own = sweep.fill(&variants, flags.shard.unwrap_or(Shard::WHOLE))?;
    let done = sweep.runs(&variants).filter(|(variant, seed)| sweep.has(variant, *seed)).count() as u64;
    if done < total {
        let code = if sweep.interrupts.came() { 130 } else { own };
        return Ok(sweep.stop_short(&format!("{done} of {total} runs are done"), code));
    }
    let runs = variants.iter().map(|variant| sweep.read(variant)).collect::<Result<Vec<_>, _>>()?;
    let estimates: Vec<_> = variants.iter().zip(&runs).map(|(variant, runs)| sweep.estimate(variant, runs)).collect();
    let runs: Vec<_> = runs.into_iter().flatten().collect();
    let report = sweep.report(&runs)?;
    if flags.json {
        output::json(&json!({ "folder": sweep.path().to_string_lossy(), "complete": true, "estimates": estimates }));
    } else {
        output::line(format_args!("{}Report: {}", Estimates(&estimates), report.display()));
    }
    Ok(if flags.shard.is_some() { own } else { worst_exit_code(runs.iter().map(Summary::exit_code)) })
}

pub struct Sweep<'a> {
    flags: &'a Flags,
    folder: SweepFolder,
    pub bar: ProgressBar,
    pub interrupts: Interrupts,
}

impl<'a> Sweep<'a> {
    pub fn open(flags: &'a Flags, first: &Variant) -> Result<Self, Failure> {
        flags.conduct.selection.check(&first.checked, 1)?;
        first.checked.show_warnings();
        let fresh = flags.out.is_none().then(|| Folder::claim(None, &first.checked.name)).transpose()?;
        let dir = flags.out.as_deref().or(fresh.as_ref().map(Folder::path)).expect("one or the other");
        let folder = SweepFolder::open(dir, flags.identity(first))?;
        Ok(Self { flags, folder, bar: progress_bar(), interrupts: Interrupts::listen() })
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    fn runs<'v>(&self, variants: &'v [Variant]) -> impl Iterator<Item = (&'v Variant, u64)> + use<'v> {
        let seeds = self.flags.seeds;
        variants.iter().flat_map(move |variant| (1..=seeds).map(move |seed| (variant, seed)))
    }

    fn has(&self, variant: &Variant, seed: u64) -> bool {
        is_finished(&self.folder.run(&variant.point, seed))
    }

    /// Makes those of the shard's runs that the folder lacks, and gives the exit code of all of the shard's.
    pub fn fill(&self, variants: &[Variant], shard: Shard) -> Result<u8, Failure> {
        let own = self.runs(variants).enumerate().filter(|(at, _)| shard.has(*at)).map(|(_, run)| run);
        let (done, mut missing): (Vec<_>, Vec<_>) = own.partition(|(variant, seed)| self.has(variant, *seed));
        // Large labs go first, so that no core is left with one at the end.
        missing.sort_by_key(|(variant, _)| std::cmp::Reverse(variant.checked.lab.components.len()));
        self.bar.inc_length(missing.len() as u64);
        let made = missing.into_iter().par_bridge().map(|(variant, seed)| self.make(variant, seed));
        let stored = |(variant, seed): (&Variant, u64)| read_summary(&self.folder.run(&variant.point, seed));
        let done = done.into_par_iter().map(|run| Ok(stored(run)?.exit_code()));
        Ok(worst_exit_code(made.chain(done).collect::<Result<Vec<_>, _>>()?))
    }

    fn make(&self, Variant { point, checked }: &Variant, seed: u64) -> Result<u8, Failure> {
        if self.interrupts.came() {
            return Ok(130);
        }
        let (conduct, folder) = (&self.flags.conduct, &self.folder);
        let config = conduct.config(&checked.lab, seed, Mode::Simulated);
        let name =
            |info| RunInfo { run_id: Some(folder.run_id(point, seed)), started_at: Some(folder.started_at), ..info };
        let (summary, _) = crate::sim::quietly(checked, conduct, config, Some(&folder.draft(point, seed)), name)?;
        if summary.run.verdict != Verdict::Interrupted {
            folder.keep(point, seed)?;
            self.bar.inc(1);
        }
        Ok(summary.exit_code())
    }

    pub fn read(&self, variant: &Variant) -> Result<Vec<Summary>, Failure> {
        let each =
            (1..=self.flags.seeds).into_par_iter().map(|seed| read_summary(&self.folder.run(&variant.point, seed)));
        Ok(each.collect::<Result<_, _>>()?)
    }

    pub fn estimate(&self, variant: &Variant, runs: &[Summary]) -> Estimate {
        let Inputs { score, lab, set, group, fit, files: _ } = &variant.checked.inputs;
        let mut words = vec!["downbeat".into(), "sim".into(), score.display().to_string()];
        let flag = |name: &str, value: &String| [format!("--{name}"), value.clone()];
        words.extend(lab.iter().flat_map(|lab| flag("lab", &lab.display().to_string())));
        words.extend(fit.iter().flat_map(|fit| flag("fit", &fit.display().to_string())));
        words.extend(set.iter().flat_map(|set| flag("set", set)).chain(group.iter().flat_map(|it| flag("group", it))));
        words.extend(self.flags.conduct.arguments());
        let command = shlex::try_join(words.iter().map(String::as_str)).expect("an argument has no NUL");
        Estimate::new(&variant.point, runs, |seed| format!("{command} --seed {seed}"))
    }

    pub fn report(&self, runs: &[Summary]) -> Result<PathBuf, Failure> {
        self.bar.finish_and_clear();
        let path = self.path().join(REPORT);
        write_whole(&path, many::report(runs, &[]).as_bytes())?;
        Ok(path)
    }

    /// Says how far the sweep has got, and how to go on.
    pub fn stop_short(&self, progress: &str, code: u8) -> u8 {
        self.bar.finish_and_clear();
        let dir = self.path().display();
        match code {
            _ if self.flags.json => output::json(&json!({ "folder": dir.to_string(), "complete": false })),
            130 => output::line(format_args!("Interrupted: {progress}. The same command with --out {dir} goes on.")),
            _ => output::line(format_args!("This shard is finished, and {progress}. The last one writes the report.")),
        }
        code
    }
}
