//! Finds servers' workers, and each call's service time, from calls that overlapped.
//!
//! `visits` puts the calls into busy periods. `likelihood` holds them against one queue, with the help of `matching`.
//! `search` tries queues, and ways to share them. `services` gives the times, and checks them by replaying the calls.
//! `load` says how far the times hold where no queue was found.

mod likelihood;
mod load;
mod matching;
#[cfg(test)]
mod planted;
mod search;
mod services;
mod visits;

use std::collections::BTreeMap;

use downbeat_core::record::Ending;
use downbeat_core::{Kind, Name};
use downbeat_fit::ServerFit;
use downbeat_store::Sym;
use rustc_hash::FxHashMap;
use statrs::statistics::Statistics;

use crate::work::{Samples, Served};
use crate::{Evidence, FEWEST_CALLS};
pub use load::load;
use search::Server;
use visits::Visit;

/// In seconds, how much later than another a command, or an `http` call, may reach its server. Guesses.
const COMMAND_JITTER: f64 = 0.02;
const HTTP_JITTER: f64 = 0.002;

/// Calls that are taken to be alike, as places in one series.
struct Class {
    series: usize,
    samples: Vec<usize>,
    host: Option<Sym>,
}

fn classes(work: &Samples) -> Vec<Class> {
    let mut classes: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for (series, ((action, _), own)) in work.series.iter().enumerate().filter(|(_, (_, own))| own.may_queue) {
        for (at, sample) in own.samples.iter().enumerate() {
            classes.entry((series, sample.step.filter(|_| action.is_empty()), sample.nth)).or_default().push(at);
        }
    }
    let all: Vec<_> = work.series.values().collect();
    let class = |((series, ..), samples): ((usize, _, _), Vec<usize>)| {
        let mut hosts = samples.iter().map(|&at| all[series].samples[at].http.and_then(|http| http.host));
        let host = hosts.next().flatten().filter(|&first| hosts.all(|host| host.is_none_or(|own| own == first)));
        Class { series, samples, host }
    };
    classes.into_iter().filter(|(_, samples)| samples.len() >= FEWEST_CALLS).map(class).collect()
}

/// A visit's `id` is its place in its series, times the number of classes, plus its class.
fn visits(work: &Samples, classes: &[Class]) -> Vec<Visit> {
    let (all, mut visits) = (Vec::from_iter(work.series.values()), Vec::new());
    for (class, own) in classes.iter().enumerate() {
        let samples = || own.samples.iter().map(|&at| (at, &all[own.series].samples[at]));
        let done = samples().filter(|(_, sample)| sample.outcome == Ending::Ok);
        let quickest = done.map(|(_, sample)| sample.at_server.1).fold(f64::INFINITY, f64::min);
        // One that failed sooner than any succeeded was turned away, and had no worker.
        let served = samples().filter(|(_, sample)| sample.outcome != Ending::Error || sample.at_server.1 >= quickest);
        visits.extend(served.map(|(at, sample)| Visit {
            id: at * classes.len() + class,
            class,
            run: sample.run,
            arrived: sample.at_server.0 / 1e9,
            left: (sample.at_server.0 + sample.at_server.1) / 1e9,
            jitter: if sample.http.is_some() { HTTP_JITTER } else { COMMAND_JITTER },
            lag: sample.http.map_or(0.0, |http| http.lag(sample.at_server.1) / 1e9),
            abandoned: !matches!(sample.outcome, Ending::Ok | Ending::Error),
        }));
    }
    visits
}

/// The component that each server is, where that is known: the one that its calls name, or else the lab's only server.
fn hosts<E>(found: &[Server], classes: &[Class], work: &mut Samples, runs: &[&Evidence<E>]) -> Vec<Option<Sym>> {
    let mut in_lab = runs.iter().flat_map(|run| &run.lab.components).filter(|it| it.kind == Kind::Server);
    let only = in_lab.next().filter(|first| found.len() == 1 && in_lab.all(|other| other.name == first.name));
    let only = only.map(|server| work.names.intern(&server.name));
    // The workers that a real `request` waited for are the lab file's, and not the application's.
    let mut taken: Vec<_> = runs.iter().flat_map(|run| run.real.requested()).map(|it| work.names.intern(it)).collect();
    let host = |server: &Server| {
        let own = || server.overheads.keys().map(|&class| &classes[class]);
        let host = own().find_map(|class| class.host).or(only).filter(|host| !taken.contains(host));
        taken.extend(host);
        host
    };
    found.iter().map(host).collect()
}

/// Leaves each call that waited for a worker with only its service time.
pub fn fit<E>(work: &mut Samples, runs: &[&Evidence<E>]) -> Vec<ServerFit> {
    let classes = classes(work);
    let (visits, named) = (visits(work, &classes), Vec::from_iter(classes.iter().map(|it| it.host.map(Sym::index))));
    let found = search::servers(&visits, &named);
    let mut servers: Vec<ServerFit> = Vec::new();
    for (server, host) in found.iter().zip(hosts(&found, &classes, work, runs)) {
        let name: Name = host.map_or_else(|| format!("pool {}", servers.len() + 1).into(), |it| work.names[it].into());
        let load = peak(visits.iter().filter(|it| server.overheads.contains_key(&it.class)).map(Visit::span));
        let name_sym = work.names.intern(&name);
        let mut all: Vec<_> = work.series.values_mut().collect();
        for (&at, &overhead) in &server.overheads {
            let own = || server.services.iter().filter(|service| service.visit.class == at);
            let level = own().map(|it| it.expected).mean() / own().map(|it| it.drawn).mean();
            let times: FxHashMap<_, _> =
                own().map(|it| (it.visit.id / classes.len(), it.drawn * level * 1e9)).collect();
            let series = &mut *all[classes[at].series];
            let overhead = if series.model_takes_time { 0.0 } else { overhead * 1e9 };
            for &place in &classes[at].samples {
                let (sample, time) = (&mut series.samples[place], times.get(&place));
                sample.served = Some(Served { server: name_sym, overhead, load, is_timed: time.is_some() });
                sample.time = time.map_or(sample.time, |time| time.max(1.0));
            }
        }
        servers.push(ServerFit { name, workers: server.workers as u32 });
    }
    servers
}

fn peak(spans: impl IntoIterator<Item = visits::Span>) -> u32 {
    visits::loads(spans).into_iter().max().unwrap_or(1) as u32
}
