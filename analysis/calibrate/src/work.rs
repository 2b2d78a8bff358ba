//! The part of each real call that no model accounts for.

use std::collections::BTreeMap;

use downbeat_core::Name;
use downbeat_core::record::Ending;
use downbeat_fit::{LAST_NTH, OPERATIONS};
use downbeat_store::{Names, Sym};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::calls::{ActionCall, Family, time_within};
use crate::http::HttpCall;
use crate::{Evidence, Observed};

/// The operations that take time in a `model` body, and are still simulated under a fit.
const TRANSFERS: [&str; 4] = ["send", "fetch", "stream", "multicast"];
/// The operations whose time may depend on how many others are under way.
const CONTENDED: [&str; 5] = ["exec", "shell", "http", "copy", "collect"];
/// What a `model` body has a limit of its own with.
const WAITS: [&str; 3] = ["acquire", "lock", "request"];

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
    pub run: usize,
    /// In nanoseconds, as all times here.
    pub start: f64,
    /// When a server would have had it, and for how long.
    pub at_server: (f64, f64),
    /// Its `host` is in [`Samples::names`].
    pub http: Option<HttpCall>,
    pub served: Option<Served>,
}

/// What was found of a call that took a worker.
#[derive(Clone, Copy)]
pub struct Served {
    /// In [`Samples::names`].
    pub server: Sym,
    pub overhead: f64,
    /// The most calls that this server had at once.
    pub load: u32,
    /// Whether the sample's time is its service. If not, only its outcome counts.
    pub is_timed: bool,
}

/// The calls of one operation within one action, or the calls of an action that has a `model` body.
#[derive(Default)]
pub struct Series {
    pub samples: Vec<Sample>,
    pub ignores_speed: bool,
    /// Whether its calls may slow one another.
    pub may_queue: bool,
    /// Whether the model has traffic or waits that the real body hides, and whether it has such waits.
    pub model_takes_time: bool,
    pub model_has_limit: bool,
    /// Whether the model has such traffic, which did not cross the lab's links in a real run.
    links_unseen: bool,
    /// How many sleeps each call of the model made.
    pub sleeps: Vec<f64>,
    /// How many calls of the model failed of their own accord.
    pub model_failures: usize,
    /// How many `http` calls were left out because the server did not serve them, which the score put up with.
    pub unserved: usize,
}

impl Series {
    /// Whether all that the real runs timed is loopback, in place of the network that the model says is all there is.
    pub fn is_only_loopback(&self) -> bool {
        self.links_unseen && !self.model_has_limit && self.sleeps.iter().all(|&count| count == 0.0)
    }
}

#[derive(Default)]
pub struct Samples {
    pub names: Names,
    runs: usize,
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
            let pretends = pretends || name == "http";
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
        self.runs += 1;
        let number = self.runs;
        let sample = |call: &ActionCall, time: f64, nth| {
            let step = call.step.and_then(|step| real.steps.get(&step)).map(|step| syms[step.label.index()]);
            let (time, start, outcome, machine) =
                (time.max(1.0), call.start.0 as f64, call.outcome, syms[call.component.index()]);
            let at_server = (call.end.0 as f64 - time, time);
            Sample { time, outcome, machine, step, nth, run: number, start, at_server, http: None, served: None }
        };
        for Family { action, children } in real.calls.families() {
            let name = action.map_or("", |action| &real.names[action.name]);
            let is_simulated = |call: &ActionCall| simulated.contains(&(name, &real.names[call.name]));
            if let Some(action) = action.filter(|_| run.modelled.contains(name)) {
                let rest = time_within(children.iter().copied().filter(|call| is_simulated(call)));
                let delay = if is_simulated(children[0]) { 0.0 } else { real.start_delay_in(children[0]) };
                let mut sample = sample(action, action.took() - rest - delay, 1);
                if let Some(first) = children.iter().find(|call| call.end > call.start && !is_simulated(call)) {
                    sample.at_server.0 = first.start.0 as f64 + delay;
                }
                // A failed transfer or inner action is not this action's own failure, but it did cut its work short.
                if children.iter().any(|call| call.outcome == Ending::Error && is_simulated(call)) {
                    sample.outcome = Ending::Cancelled;
                }
                own.entry((name, sample.step)).or_default().push(sample);
                continue;
            }
            let (mut counts, mut latest) = (FxHashMap::default(), None);
            // The conductor stops a block by itself, in no time.
            let is_performed = |call: &ActionCall| call.end > call.start || &real.names[call.name] == "expect";
            for call in children.iter().filter(|call| call.operation && is_performed(call)) {
                let operation = &real.names[call.name];
                let nth = *counts.entry(call.name).and_modify(|count| *count += 1).or_insert(1);
                if OPERATIONS.contains(&operation) && !call.assumed && !is_simulated(call) {
                    let mut sample = sample(call, call.took() - real.start_delay_in(call), LAST_NTH.min(nth));
                    if let Some((mut http, round_trip)) = real.http(call) {
                        let (after, time) = http.at_server(call.took(), round_trip, run.used_links);
                        http.host = http.host.map(|host| syms[host.index()]);
                        (sample.time, sample.at_server, sample.http) = (time, (sample.start + after, time), Some(http));
                    }
                    commands.entry((name, call.name)).or_default().push(sample);
                    latest = Some((name, call.name));
                } else if operation == "expect" && call.outcome == Ending::Error && action.is_some() {
                    // A dry run cannot check a command's output, so a wrong one counts as that command's failure.
                    let blamed = latest.and_then(|key| commands.get_mut(&key)?.last_mut());
                    blamed.into_iter().for_each(|sample| sample.outcome = Ending::Error);
                }
            }
        }
        for ((action, operation), mut samples) in commands {
            let key = (action.into(), Some(real.names[operation].into()));
            let series = self.series.entry(key).or_default();
            series.may_queue = CONTENDED.contains(&&real.names[operation]);
            let is_unserved = |it: &mut Sample| it.outcome == Ending::Ok && it.http.is_some_and(|it| it.is_unserved);
            series.unserved += samples.extract_if(.., is_unserved).count();
            series.samples.extend(samples);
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
            let is_hidden = |call: &&ActionCall| hidden.contains(&(name, &dry.names[call.name]));
            let has =
                |any: &[&str]| children.iter().copied().filter(is_hidden).any(|it| any.contains(&&dry.names[it.name]));
            series.model_has_limit |= WAITS.iter().any(|wait| named(wait) > 0);
            series.links_unseen |= !run.used_links && has(&["send", "fetch"]);
            // What crossed only loopback took the real call next to nothing.
            let was_spent = |call: &&ActionCall| run.used_links || !["send", "fetch"].contains(&&dry.names[call.name]);
            let parts = children.iter().copied().filter(is_hidden).filter(was_spent);
            series.model_takes_time |= parts.clone().next().is_some();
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
            let series = self.series.entry((key.0.into(), None)).or_default();
            series.may_queue = !series.is_only_loopback();
            series.samples.extend(samples);
        }
    }
}
