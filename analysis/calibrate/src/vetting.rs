//! Leaves out the parts of a fit that predict worse than no fit.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use downbeat_core::record::Ending;
use downbeat_core::{Name, Nanos};
use downbeat_fit::{Fit, MachineFit};
use rayon::prelude::*;
use statrs::statistics::{Data, OrderStatistics};

use crate::accuracy::{Accuracy, SHORTEST_STEP, step_medians};
use crate::{Evidence, Observed};

/// A smaller difference in an error is put down to chance.
const MARGIN: f64 = 0.02;
/// Added to both times before they are compared, so that a few milliseconds are no great error.
const FLOOR: f64 = 2e7;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Part {
    Links,
    Background,
    Speeds,
    Delays,
    /// `""` is what is done outside any action.
    Action(Name),
}

/// A time that a dry run is judged by.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Figure {
    Total,
    Step(String),
    /// A percentile of its calls.
    Action(String, usize),
}

type Figures = BTreeMap<Figure, f64>;

/// A real run, and a fit that is to predict it.
pub struct Trial<'a, E> {
    pub run: &'a Evidence<E>,
    pub fit: Fit,
}

pub struct Vetted {
    /// Each with its mean error where it did harm, and that of no fit.
    pub left_out: Vec<(Part, f64, f64)>,
    /// Of each trial, without those parts.
    pub accuracy: Vec<Accuracy>,
}

impl Part {
    pub fn remove_from(&self, fit: &mut Fit) {
        let machines = fit.machines.iter_mut();
        match self {
            Self::Links => machines.for_each(|machine| machine.link_rate = None),
            Self::Background => machines.for_each(|machine| machine.background = None),
            Self::Speeds => machines.for_each(|machine| (machine.speed, machine.speed_sigma) = (None, None)),
            Self::Delays => (fit.start_delay, fit.transfer_delay) = (Nanos::ZERO, Nanos::ZERO),
            Self::Action(name) => drop(fit.timings.remove(name)),
        }
        fit.machines.retain(|machine| *machine != MachineFit { name: machine.name.clone(), ..MachineFit::default() });
        fit.drop_idle_servers();
    }

    fn may_spoil(&self, figure: &Figure) -> bool {
        match (self, figure) {
            (Self::Action(name), Figure::Action(own, _)) => **name == *own,
            (Self::Action(name), _) => name.is_empty(),
            _ => true,
        }
    }
}

impl fmt::Display for Part {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Links => "links",
            Self::Background => "background load",
            Self::Speeds => "speeds",
            Self::Delays => "delays",
            Self::Action(name) if name.is_empty() => "commands outside any action",
            Self::Action(name) => name,
        })
    }
}

fn figures(run: &Observed) -> Figures {
    let mut times: BTreeMap<&str, Vec<f64>> = BTreeMap::new();
    for call in run.calls.all.iter().filter(|call| !call.operation && call.outcome == Ending::Ok) {
        times.entry(&run.names[call.name]).or_default().push(call.took());
    }
    let actions = times.into_iter().flat_map(|(name, times)| {
        let mut times = Data::new(times);
        [50, 95].map(|share| (Figure::Action(name.into(), share), times.percentile(share)))
    });
    let steps = step_medians(run).into_iter().map(|(site, time)| (Figure::Step(site), time.0 as f64));
    actions.chain(steps).chain([(Figure::Total, run.duration.0 as f64)]).collect()
}

/// For each figure, the mean over the trials of how far the logarithm of its time is off.
fn errors<'a>(pairs: impl Iterator<Item = (&'a Figures, &'a Figures)>) -> Figures {
    let mut all: BTreeMap<&Figure, Vec<f64>> = BTreeMap::new();
    for (real, dry) in pairs {
        for (figure, &real) in real {
            let dry = dry.get(figure).copied().unwrap_or_default();
            let matters = real.max(dry) >= SHORTEST_STEP.0 as f64;
            all.entry(figure).or_default().push(if matters {
                ((dry + FLOOR) / (real + FLOOR)).ln().abs()
            } else {
                0.0
            });
        }
    }
    all.into_iter().map(|(figure, all)| (figure.clone(), all.iter().sum::<f64>() / all.len() as f64)).collect()
}

pub fn vet<E: Send>(trials: &[Trial<E>]) -> Result<Vetted, E> {
    let (real, unfitted): (Vec<_>, Vec<_>) =
        trials.iter().map(|it| (figures(&it.run.real), figures(&it.run.dry))).unzip();
    let play = |fits: &[Fit]| {
        let one = |(Trial { run, .. }, fit): (&Trial<E>, &Fit)| {
            let dry = (run.dry_run)(Some(fit))?;
            Ok((figures(&dry), Accuracy::new(&run.name, &run.real, &run.dry, &dry)))
        };
        let (figures, accuracy): (Vec<_>, Vec<_>) = trials.par_iter().zip(fits).map(one).collect::<Result<_, E>>()?;
        Ok((errors(real.iter().zip(&figures)), accuracy))
    };
    let (baseline, mut fits) =
        (errors(real.iter().zip(&unfitted)), Vec::from_iter(trials.iter().map(|it| it.fit.clone())));
    let ((mut so_far, mut accuracy), mut left_out) = (play(&fits)?, Vec::new());
    let actions: BTreeSet<_> = fits.iter().flat_map(|fit| fit.timings.keys().cloned().map(Part::Action)).collect();
    for part in [Part::Links, Part::Background, Part::Speeds, Part::Delays].into_iter().chain(actions) {
        let is_spoilt = |figure: &&Figure| part.may_spoil(figure) && so_far[figure] > baseline[figure] + MARGIN;
        let (spoilt, mut fewer) = (Vec::from_iter(baseline.keys().filter(is_spoilt)), fits.clone());
        fewer.iter_mut().for_each(|fit| part.remove_from(fit));
        if spoilt.is_empty() || fewer == fits {
            continue;
        }
        let without = play(&fewer)?;
        let there = |errors: &Figures| spoilt.iter().map(|&figure| errors[figure]).sum::<f64>() / spoilt.len() as f64;
        let everywhere = |errors: &Figures| errors.values().sum::<f64>();
        if there(&without.0) + MARGIN < there(&so_far) && everywhere(&without.0) < everywhere(&so_far) {
            left_out.push((part, there(&so_far).exp_m1(), there(&baseline).exp_m1()));
            (fits, (so_far, accuracy)) = (fewer, without);
        }
    }
    Ok(Vetted { left_out, accuracy })
}
