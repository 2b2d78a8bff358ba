//! What a sweep is asked to do, and what it finds.

use std::path::PathBuf;

use downbeat_core::{ExitCode, Venue};
use downbeat_run::files::digest;
use downbeat_run::{Checked, Conduct, Inputs, Meter};
use downbeat_store::{FORMAT, Summary};
use rayon::prelude::*;

use crate::folder::Identity;
use crate::runs::Sweep;
use crate::{Axis, Edge, Error, Estimate, MOST_RUNS, Point, Shard, find_max, points};

pub struct Request {
    pub inputs: Inputs,
    pub conduct: Conduct,
    /// Seeds 1 to this are run for each combination of values.
    pub seeds: u64,
    pub vary: Vec<Axis>,
    /// The param or lab key whose largest passing value is wanted.
    pub find_max: Option<String>,
    pub shard: Option<Shard>,
    /// `None` makes a new folder.
    pub out: Option<PathBuf>,
}

pub struct Swept {
    pub folder: PathBuf,
    pub found: Conclusion,
    pub exit_code: ExitCode,
}

pub enum Conclusion {
    /// For each combination of values.
    Estimates(Vec<Estimate>),
    /// For each combination of the other values.
    Largest(Vec<Edge>),
    /// It was interrupted, or other shards have yet to finish.
    NothingYet(Unfinished),
}

pub enum Unfinished {
    Runs { done: u64, total: u64 },
    Searching,
}

/// One combination of values, ready to run.
pub(crate) struct Variant {
    pub point: Point,
    pub checked: Checked,
    /// Its `--set` flags, without secrets.
    pub set: Vec<String>,
}

impl Request {
    /// `starting` sees the first combination, once nothing has been refused.
    pub fn perform(&self, meter: &dyn Meter, starting: &dyn Fn(&Checked)) -> Result<Swept, Error> {
        let is_set =
            |axis: &&Axis| self.inputs.set.iter().any(|set| set.split('=').next().map(str::trim) == Some(&axis.name));
        if let Some(axis) = self.vary.iter().find(is_set) {
            return Err(Error::SetAndVaried(axis.name.clone()));
        }
        if let Some(name) = &self.find_max {
            return find_max::search(self, name.trim(), meter, starting);
        }
        let points = points(&self.vary)?;
        let total = points.len() as u64 * self.seeds;
        if total > MOST_RUNS {
            return Err(Error::TooManyRuns(total));
        }
        let variants: Vec<_> = points.into_par_iter().map(|point| self.variant(point)).collect();
        let variants = variants.into_iter().collect::<Result<Vec<_>, _>>()?;
        let sweep = Sweep::open(self, &variants, meter)?;
        starting(&variants[0].checked);
        let own = sweep.fill(&variants, self.shard.unwrap_or(Shard::WHOLE))?;
        let done = sweep.runs(&variants).filter(|(variant, seed)| sweep.has(variant, *seed)).count() as u64;
        if done < total {
            let code = if sweep.interrupts.came() { ExitCode::Interrupted } else { own };
            return Ok(sweep.end(Conclusion::NothingYet(Unfinished::Runs { done, total }), code));
        }
        let runs = variants.iter().map(|variant| sweep.read(variant)).collect::<Result<Vec<_>, _>>()?;
        let estimates = variants.iter().zip(&runs).map(|(variant, runs)| sweep.estimate(variant, runs)).collect();
        let runs: Vec<_> = runs.into_iter().flatten().collect();
        sweep.report(&runs)?;
        let code = if self.shard.is_some() { own } else { ExitCode::worst(runs.iter().map(Summary::exit_code)) };
        Ok(sweep.end(Conclusion::Estimates(estimates), code))
    }

    pub(crate) fn variant(&self, point: Point) -> Result<Variant, Error> {
        let set = self.inputs.set.iter().cloned().chain(point.settings()).collect();
        let checked = Inputs { set, ..self.inputs.clone() }.check(Venue::Simulated)?;
        let settled = checked.settle(1)?;
        checked.refuse_varied_secrets(point.settings(), &settled)?;
        Ok(Variant { point, set: checked.shown_sets(&settled), checked })
    }

    /// All that the rows depend on. The number of seeds is left out, so that a sweep can be made longer.
    pub(crate) fn identity(&self, variants: &[Variant]) -> Identity {
        let first = &variants[0];
        // A varied param may name a file.
        let read: Vec<_> =
            variants.iter().flat_map(|variant| variant.checked.read_texts()).map(|it| digest(&it)).collect();
        let Checked { name, resolved_lab, lab, .. } = &first.checked;
        let (Inputs { set, group, .. }, conduct) = (&self.inputs, self.conduct.arguments());
        let parts = [
            ("the score or one of its imports", digest(&(name, first.checked.score_texts()))),
            ("the varied values", digest(&(&self.vary, &self.find_max))),
            ("the lab or its settings", digest(&(&lab.name, resolved_lab))),
            ("the fit", digest(&first.checked.fit_text())),
            ("the flags", digest(&(set, group, conduct))),
            ("the version of Downbeat", format!("{} format {FORMAT}", env!("CARGO_PKG_VERSION"))),
        ];
        let read = (!read.is_empty()).then(|| ("a file or a variable that the score reads", digest(&read)));
        parts.into_iter().chain(read).map(|(what, digest)| (what.into(), digest)).collect()
    }
}
