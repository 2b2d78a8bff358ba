//! Fits a dry run to real runs.
//!
//! Each real run is set beside a dry run of the same score, lab and seed. That shows what the models account for
//! already, such as transfers, so that only the rest is fitted and nothing is counted twice.

mod accuracy;
mod air;
mod calls;
mod capacity;
mod delays;
mod display;
mod http;
mod laws;
mod links;
mod observed;
mod speeds;
mod survival;
mod throughput;
mod timings;
mod vetting;
mod work;

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use downbeat_core::{Lab, Name};
pub use downbeat_fit::seal;
use downbeat_fit::{Fit, MachineFit};
use downbeat_store::text::percent;
use rayon::prelude::*;
use statrs::statistics::{Data, Median};

pub use accuracy::{Accuracy, Miss};
pub use laws::{ENOUGH_CALLS, FEWEST_CALLS};
pub use observed::Observed;
use vetting::{Trial, Vetted};

/// How many runs are left out, one at a time, to measure the error.
const MOST_LEFT_OUT: usize = 5;

/// Plays a real run's score again in virtual time.
pub type DryRun<E> = Box<dyn Fn(Option<&Fit>) -> Result<Observed, E> + Send + Sync>;

/// One real run.
pub struct Evidence<E> {
    pub name: String,
    pub lab: Arc<Lab>,
    /// The score's actions that have a `model` body.
    pub modelled: HashSet<Name>,
    /// Whether its traffic crossed the links that the lab file describes.
    pub used_links: bool,
    /// Whether it ran to its end and all of it was real, so that a dry run can be judged by it.
    pub is_whole: bool,
    pub real: Observed,
    /// Without a fit.
    pub dry: Observed,
    pub dry_run: DryRun<E>,
}

pub struct Calibration {
    pub fit: Fit,
    pub runs: Vec<String>,
    /// What could not be fitted, and why.
    pub not_fitted: Vec<String>,
    pub accuracy: Vec<Accuracy>,
}

impl Calibration {
    pub fn new<E: Send>(runs: &[Evidence<E>]) -> Result<Self, E> {
        let all: Vec<_> = runs.iter().collect();
        let (mut fit, mut not_fitted) = fit_to(&all)?;
        let whole: Vec<_> = runs.iter().filter(|run| run.is_whole).collect();
        let judges: Vec<_> = whole.iter().copied().step_by(whole.len().div_ceil(MOST_LEFT_OUT).max(1)).collect();
        let unseen = judges.par_iter().map(|&run| {
            let others: Vec<_> = runs.iter().filter(|&other| !std::ptr::eq(other, run)).collect();
            Ok(Trial { run, fit: fit_to(&others)?.0 })
        });
        let mut trials = unseen.collect::<Result<Vec<_>, E>>()?;
        // Fewer runs may be too few for some part, so the whole fit is tried too.
        trials.extend(judges.iter().map(|&run| Trial { run, fit: fit.clone() }));
        let Vetted { left_out, mut accuracy } = vetting::vet(&trials)?;
        accuracy.truncate(judges.len());
        for (part, with, without) in left_out {
            let (before, [with, without]) = (fit.clone(), [with, without].map(percent));
            part.remove_from(&mut fit);
            let why = format!("{part}: the error was {with} with it, and {without} with no fit");
            not_fitted.extend((fit != before).then_some(why));
        }
        Ok(Self { fit, runs: runs.iter().map(|run| run.name.clone()).collect(), not_fitted, accuracy })
    }

    /// Whether the runs were enough for anything beyond the delays, which are small.
    pub fn has_learnt(&self) -> bool {
        !self.fit.timings.is_empty() || !self.fit.machines.is_empty()
    }
}

/// What a fit's parts have found, by the name of a component or group.
#[derive(Default)]
struct Findings {
    machines: BTreeMap<String, MachineFit>,
    not_fitted: Vec<String>,
}

impl Findings {
    fn machine(&mut self, name: &str) -> &mut MachineFit {
        self.machines.entry(name.into()).or_insert_with(|| MachineFit { name: name.into(), ..MachineFit::default() })
    }
}

fn fit_to<E: Send>(runs: &[&Evidence<E>]) -> Result<(Fit, Vec<String>), E> {
    let (mut found, mut fit) = (Findings::default(), Fit::default());
    (fit.start_delay, fit.transfer_delay) = (delays::start(runs), delays::transfer(runs));
    air::fit(runs, &mut found);
    links::fit(runs, &mut found);
    fit.machines = found.machines.values().cloned().collect();

    let mut work = work::Samples::default();
    for run in runs {
        // A model's traffic is taken out of the real time as it will be simulated: on the fitted links.
        let again = work::models_hide_time(run).then(|| (run.dry_run)(Some(&fit))).transpose()?;
        work.add(run, again.as_ref().unwrap_or(&run.dry));
    }
    fit.servers = capacity::fit(&mut work, runs);
    speeds::fit(&mut work, runs, &mut found);
    fit.timings = timings::fit(&work, &mut found.not_fitted);
    fit.drop_idle_servers();
    fit.machines = found.machines.into_values().collect();
    Ok((fit, found.not_fitted))
}

/// The name under which a component is pooled with its like, which a larger lab has more of.
fn class_of<'a>(lab: &'a Lab, component: &'a downbeat_core::lab::Component) -> &'a str {
    downbeat_fit::table_of(lab, &component.name).unwrap_or_else(|| match component.kind {
        downbeat_core::Kind::Laptop => component.groups.first().map_or(component.kind.plural(), |group| group),
        _ => &component.name,
    })
}

fn median(values: impl IntoIterator<Item = f64>) -> Option<f64> {
    let values: Vec<_> = values.into_iter().collect();
    (!values.is_empty()).then(|| Data::new(values).median())
}
