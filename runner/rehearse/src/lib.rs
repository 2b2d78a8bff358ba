//! Finds what would break a score, by breaking it in simulation.

mod deadlines;
mod display;
mod simulator;
mod trials;

use downbeat_core::ExitCode;
use downbeat_core::record::{Cause, Verdict};
use downbeat_run::Error;
use downbeat_store::Summary;
use downbeat_store::summary::NotChecked;
use rayon::prelude::*;
use serde::Serialize;

pub use deadlines::TightDeadline;
pub use simulator::Simulator;
use trials::Trial;

#[derive(Serialize)]
pub struct Rehearsal {
    pub score: String,
    pub lab: String,
    /// Faults are rehearsed with the first. Deadlines are checked with all.
    pub seeds: Vec<u64>,
    pub faults: usize,
    /// Steps that were left out as repeats of one that was rehearsed.
    pub repeats: usize,
    /// The tests that fail with no fault at all, with any seed, each with its reason. Faults tell nothing about those.
    pub failing_anyway: Vec<(String, String)>,
    /// In the runs with no fault. A fault that would break only this is not found.
    pub not_checked: Vec<NotChecked>,
    pub single_points_of_failure: Vec<Weakness>,
    pub unbounded_waits: Vec<Weakness>,
    pub tight_deadlines: Vec<TightDeadline>,
    pub bugs: Vec<String>,
}

/// What came of one member's faults at one step.
#[derive(Clone, Serialize)]
pub struct Weakness {
    /// `file:line`.
    pub place: String,
    pub label: String,
    pub group: String,
    pub member: String,
    pub faults: Vec<&'static str>,
    pub test: String,
    /// What the first of the faults led to.
    pub message: String,
}

/// A test, and what happened in it.
type Harm = (String, String);

/// What is kept of a run with a fault.
struct Effect {
    /// The first test that it failed, and why.
    failed: Option<Harm>,
    /// Why the member was dropped, if it took the default limit.
    waited: Option<String>,
    bugs: Vec<String>,
}

impl Rehearsal {
    /// With `every_round`, a step is rehearsed each time that it runs.
    pub fn hold(simulator: &Simulator, seeds: Vec<u64>, every_round: bool) -> Result<Self, Error> {
        let production = simulator.checked.production();
        let calm = deadlines::loosen(simulator, &seeds)?;
        let (trials, repeats) = trials::choose(&calm.notes, every_round);
        simulator.meter.expect(trials.len());
        let effects = trials.par_iter().with_max_len(1).map(|trial| {
            let (run, _) = simulator.simulate(trial.config(&calm.config, &calm.run))?;
            Ok(Effect::of(&run, &calm.run, &production.lab[trial.fault.member].name))
        });
        let effects = effects.collect::<Result<Vec<_>, Error>>()?;

        let weaknesses = |harm: &dyn Fn(&Trial, &Effect) -> Option<Harm>| {
            let harmful = trials.iter().zip(&effects).filter_map(|(trial, effect)| Some((trial, harm(trial, effect)?)));
            let harmful: Vec<_> = harmful.collect();
            let alike =
                harmful.chunk_by(|(a, _), (b, _)| (a.fault.step, a.fault.member) == (b.fault.step, b.fault.member));
            let each = alike.map(|alike| {
                let (trial, (test, message)) = alike[0].clone();
                Weakness {
                    place: production.sources.locate(trial.step.span),
                    label: trial.step.label.to_string(),
                    group: trial.group.into(),
                    member: production.lab[trial.fault.member].name.to_string(),
                    faults: alike.iter().map(|(trial, _)| trial.word()).collect(),
                    test,
                    message,
                }
            });
            each.collect()
        };
        let (calm_runs, mut failing_anyway) = (|| [&calm.run].into_iter().chain(&calm.others), Vec::<Harm>::new());
        for run in calm_runs() {
            let seed = if run.run.seed == seeds[0] { String::new() } else { format!("with seed {}, ", run.run.seed) };
            for test in run.tests().filter(|test| test.verdict >= Verdict::Blocked) {
                if failing_anyway.iter().all(|(known, _)| *known != test.name) {
                    failing_anyway
                        .push((test.name.clone(), seed.clone() + test.message.as_deref().unwrap_or_default()));
                }
            }
        }
        let own_bugs = calm_runs().flat_map(|run| &run.bugs).map(|bug| bug.message.clone());
        let bugs = own_bugs.chain(effects.iter().flat_map(|effect| effect.bugs.clone())).collect();
        Ok(Self {
            score: production.name.into(),
            lab: production.lab.name.clone(),
            seeds,
            faults: trials.len(),
            repeats,
            failing_anyway,
            not_checked: NotChecked::among(calm_runs()),
            single_points_of_failure: weaknesses(&|_, effect| effect.failed.clone()),
            unbounded_waits: weaknesses(&|trial, effect| Some((trial.step.test.to_string(), effect.waited.clone()?))),
            tight_deadlines: calm.deadlines,
            bugs,
        })
    }

    /// A weakness is advice, and changes nothing here.
    pub fn exit_code(&self) -> ExitCode {
        match self {
            _ if !self.bugs.is_empty() => ExitCode::Bug,
            _ if !self.failing_anyway.is_empty() => ExitCode::Failed,
            _ => ExitCode::Success,
        }
    }
}

impl Effect {
    fn of(run: &Summary, calm: &Summary, member: &str) -> Self {
        let failed_anyway = |id| calm.tests().any(|test| test.test_id == id && test.verdict >= Verdict::Blocked);
        let failed = run.tests().find(|test| test.verdict == Verdict::Failed && !failed_anyway(test.test_id));
        let mut by_default = run.drops.iter().filter(|drops| drops.cause == Cause::DefaultLimit);
        let waited = by_default.find(|drops| drops.members.iter().any(|name| name == member));
        Self {
            failed: failed.map(|test| (test.name.clone(), test.message.clone().unwrap_or_default())),
            waited: waited.map(|drops| drops.message.clone()),
            bugs: run.bugs.iter().map(|bug| bug.message.clone()).collect(),
        }
    }
}
