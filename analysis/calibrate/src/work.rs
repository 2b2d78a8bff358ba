//! The part of each real call that no model accounts for.

use std::collections::BTreeMap;

use downbeat_core::Name;
use downbeat_core::record::Ending;
use downbeat_fit::{LAST_NTH, OPERATIONS};
use downbeat_store::{Names, Sym};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::calls::{ActionCall, Family, time_within};
use crate::{Evidence, Observed};

/// The operations that take time in a `model` body, and are still simulated under a fit.
const TRANSFERS: [&str; 4] = ["send", "fetch", "stream", "multicast"];

#[derive(Clone, Copy)]
pub struct Sample {
    /// Nanoseconds, at least 1.
    pub time: f64,
    /// After `Timeout` and `Cancelled`, all that is known is that it would have taken longer.
    pub outcome: Ending,
    /// In [`Samples::names`].
    pub machine: Sym,
    pub step: Option<Sym>,
    pub nth: u32,
}

/// The calls of one operation within one action, or the calls of an action that has a `model` body.
#[derive(Default)]
pub struct Series {
    pub samples: Vec<Sample>,
    pub ignores_speed: bool,
    /// How many sleeps each call of the model made.
    pub sleeps: Vec<f64>,
    /// How many calls of the model failed of their own accord.
    pub model_failures: usize,
}

#[derive(Default)]
pub struct Samples {
    pub names: Names,
    /// By action, which is `""` outside any, and operation.
    pub series: BTreeMap<(Name, Option<Name>), Series>,
}

/// For each action, the names of what it calls that takes time and is simulated in earnest.
type Parts<'a> = FxHashSet<(&'a str, &'a str)>;

fn simulated_parts(run: &Observed) -> Parts<'_> {
    let mut parts = Parts::default();
    for Family { action, children } in run.calls.families() {
        let action = action.map_or("", |action| &run.names[action.name]);
        for call in children.iter().filter(|call| call.end > call.start) {
            let name = &run.names[call.name];
            // A call that was cut off never said whether it pretended.
            let pretends = call.assumed || call.outcome != Ending::Ok && OPERATIONS.contains(&name);
            if !call.operation || TRANSFERS.contains(&name) || !pretends && name != "sleep" && name != "ping" {
                parts.insert((action, name));
            }
        }
    }
    parts
}

/// What `model` bodies do that the real ones hide within a command.
fn hidden_parts<'a, E>(run: &Evidence<E>, dry: &'a Observed) -> Parts<'a> {
    let mut parts = simulated_parts(dry);
    parts.retain(|(action, _)| run.modelled.contains(*action));
    if !parts.is_empty() {
        let real = simulated_parts(&run.real);
        parts.retain(|part| !real.contains(part));
    }
    parts
}

pub fn models_hide_time<E>(run: &Evidence<E>) -> bool {
    !hidden_parts(run, &run.dry).is_empty()
}

impl Samples {
    pub fn add<E>(&mut self, run: &Evidence<E>, dry: &Observed) {
        let (real, mut simulated) = (&run.real, simulated_parts(dry));
        // Where the dry run never came to a `model` body, that is taken to have the real one's transfers and actions.
        let reached: FxHashSet<_> = dry.calls.all.iter().map(|call| &dry.names[call.name]).collect();
        let is_unseen = |action: &str| run.modelled.contains(action) && !reached.contains(action);
        if run.modelled.iter().any(|action| is_unseen(action)) {
            let parts = simulated_parts(real).into_iter();
            simulated.extend(parts.filter(|(action, part)| is_unseen(action) && !OPERATIONS.contains(part)));
        }
        let mut own: FxHashMap<(&str, Option<Sym>), Vec<Sample>> = FxHashMap::default();
        let mut commands: FxHashMap<(&str, Sym), Vec<Sample>> = FxHashMap::default();
        let syms: Vec<_> = real.names.all().iter().map(|name| self.names.intern(name)).collect();
        let sample = |call: &ActionCall, time: f64, nth| {
            let step = call.step.and_then(|step| real.steps.get(&step)).map(|step| syms[step.label.index()]);
            Sample { time: time.max(1.0), outcome: call.outcome, machine: syms[call.component.index()], step, nth }
        };
        for Family { action, children } in real.calls.families() {
            let name = action.map_or("", |action| &real.names[action.name]);
            let is_simulated = |call: &ActionCall| simulated.contains(&(name, &real.names[call.name]));
            if let Some(action) = action.filter(|_| run.modelled.contains(name)) {
                let rest = time_within(children.iter().copied().filter(|call| is_simulated(call)));
                let delay = if is_simulated(children[0]) { 0.0 } else { real.start_delay_in(children[0]) };
                let mut sample = sample(action, action.took() - rest - delay, 1);
                // A failed transfer or inner action is not this action's own failure, but it did cut its work short.
                if children.iter().any(|call| call.outcome == Ending::Error && is_simulated(call)) {
                    sample.outcome = Ending::Cancelled;
                }
                own.entry((name, sample.step)).or_default().push(sample);
                continue;
            }
            let (mut counts, mut latest) = (FxHashMap::default(), None);
            for call in children.iter().filter(|call| call.operation) {
                let operation = &real.names[call.name];
                let nth = *counts.entry(call.name).and_modify(|count| *count += 1).or_insert(1);
                if OPERATIONS.contains(&operation) && !call.assumed && !is_simulated(call) {
                    let time = call.took() - real.start_delay_in(call);
                    commands.entry((name, call.name)).or_default().push(sample(call, time, LAST_NTH.min(nth)));
                    latest = Some((name, call.name));
                } else if operation == "expect" && call.outcome == Ending::Error && action.is_some() {
                    // A dry run cannot check a command's output, so a wrong one counts as that command's failure.
                    let blamed = latest.and_then(|key| commands.get_mut(&key)?.last_mut());
                    blamed.into_iter().for_each(|sample| sample.outcome = Ending::Error);
                }
            }
        }
        for ((action, operation), samples) in commands {
            let key = (action.into(), Some(real.names[operation].into()));
            self.series.entry(key).or_default().samples.extend(samples);
        }
        self.add_modelled(run, dry, own);
    }

    /// Takes out of each action's real time what its model will spend on the network.
    fn add_modelled<E>(&mut self, run: &Evidence<E>, dry: &Observed, own: FxHashMap<(&str, Option<Sym>), Vec<Sample>>) {
        let (hidden, mut spent) = (hidden_parts(run, dry), FxHashMap::<_, Vec<f64>>::default());
        for Family { action, children } in dry.calls.families() {
            let Some(action) = action.filter(|action| run.modelled.contains(&dry.names[action.name])) else { continue };
            let name = &dry.names[action.name];
            let named = |wanted| children.iter().filter(move |call| &dry.names[call.name] == wanted).count();
            let series = self.series.entry((name.into(), None)).or_default();
            series.sleeps.push(named("sleep") as f64);
            series.model_failures += usize::from(named("fail") > 0);
            let label = action.step.and_then(|step| dry.steps.get(&step)).map(|step| &dry.names[step.label]);
            let parts = children.iter().copied().filter(|call| hidden.contains(&(name, &dry.names[call.name])));
            spent.entry((name, label.map(|label| self.names.intern(label)))).or_default().push(time_within(parts));
        }
        for (key, mut samples) in own {
            // Rank by rank, since the slowest real calls are those that waited longest for the network.
            if let Some(spent) = spent.get_mut(&key) {
                spent.sort_by(f64::total_cmp);
                samples.sort_by(|a, b| a.time.total_cmp(&b.time));
                let count = samples.len();
                for (rank, sample) in samples.iter_mut().enumerate() {
                    sample.time = (sample.time - spent[(2 * rank + 1) * spent.len() / (2 * count)]).max(1.0);
                }
            }
            self.series.entry((key.0.into(), None)).or_default().samples.extend(samples);
        }
    }
}
