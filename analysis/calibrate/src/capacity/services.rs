//! Each call's service time under a queue, and whether that queue gives back the times that were seen.

use std::collections::{BTreeMap, BTreeSet};

use downbeat_core::lab::Capacity;
use downbeat_core::random::Stream;
use downbeat_core::{Nanos, TestId};
use downbeat_operations::Workers;

use super::likelihood::Reading;
use super::matching::pick;
use super::search::Server;
use super::visits::{BusyPeriod, Visit};
use crate::laws::nanos;
use crate::median;

/// In seconds.
#[derive(Clone, Copy)]
pub struct Service {
    pub visit: Visit,
    /// Drawn from the times that it may have had, so that these vary as the true ones did.
    pub drawn: f64,
    /// Their mean. Whoever had which turn, these add up to the time for which the workers were busy.
    pub expected: f64,
}

pub fn of(periods: &[BusyPeriod], reading: &Reading) -> Vec<Service> {
    let mut stream = Stream::new(0, "calibrate", "turns");
    let service = |(&visit, times): (&Visit, Vec<(f64, f64)>)| {
        let expected = times.iter().map(|(time, chance)| time * chance).sum();
        Service { visit, drawn: pick(times, stream.unit()).unwrap_or(expected), expected }
    };
    let mut all: Vec<_> = periods.iter().flatten().zip(reading.services()).map(service).collect();
    let stalled = stalled(&all, reading.queue.workers);
    all.retain(|service| !stalled.contains(&service.visit.id));
    all
}

/// The calls that were slow because the whole machine stood still. Then every worker is late at once, where a server
/// that has slow calls of its own has them one at a time, and in every run.
fn stalled(all: &[Service], workers: usize) -> BTreeSet<usize> {
    let mut times: BTreeMap<usize, Vec<f64>> = BTreeMap::new();
    all.iter().for_each(|service| times.entry(service.visit.class).or_default().push(service.drawn));
    times.values_mut().for_each(|times| times.sort_by(f64::total_cmp));
    // Tukey's outer fence.
    let is_slow = |service: &&Service| {
        let times = &times[&service.visit.class];
        let [low, high] = [1, 3].map(|quarter| times[times.len() * quarter / 4]);
        service.drawn > high + 3.0 * (high - low)
    };
    let slow: Vec<_> = all.iter().filter(is_slow).collect();
    let meet = |a: &Service, b: &Service| {
        a.visit.run == b.visit.run && a.visit.left - a.drawn < b.visit.left && b.visit.left - b.drawn < a.visit.left
    };
    let is_alone = |one: &&&Service| slow.iter().filter(|other| meet(one, other)).count() < (workers / 2).max(2);
    let runs: BTreeSet<_> = slow.iter().filter(is_alone).map(|service| service.visit.run).collect();
    slow.iter().filter(|_| runs.len() < 2).map(|service| service.visit.id).collect()
}

/// What a call takes besides its service was seen to have no limit only at this load. So the workers are not known to
/// be the bottleneck unless they take longer than that to work the load off.
pub fn is_bottleneck(periods: &[BusyPeriod], server: &Server) -> bool {
    /// A wait of fewer times a call's jitter is as likely the clients' own, as when many programs start on one machine.
    const SHORTEST_WAIT: f64 = 10.0;
    let of_class = |class| server.services.iter().filter(move |it| it.visit.class == class).map(|it| it.drawn);
    let usual: BTreeMap<_, _> = server.overheads.keys().map(|&at| (at, median(of_class(at)).unwrap_or(0.0))).collect();
    let is_long = |period: &BusyPeriod| {
        let (first, load) = (&period[0], f64::from(super::peak(period.iter().map(Visit::span))));
        let service = period.iter().map(|visit| usual[&visit.class]).sum::<f64>() / period.len() as f64;
        let wait = (load / server.workers as f64 - 1.0).ceil() * service;
        wait > (first.took() - usual[&first.class]).max(SHORTEST_WAIT * first.jitter)
    };
    periods.iter().any(is_long)
}

/// The seconds that the calls spend in all. `time` gives each its overhead and its service.
fn replay(period: &[Visit], workers: usize, mut time: impl FnMut(&Visit) -> (f64, f64)) -> f64 {
    let timed = |visit: &Visit| {
        let (overhead, service) = time(visit);
        (nanos((visit.arrived + overhead) * 1e9), nanos(service * 1e9))
    };
    let mut calls: Vec<_> = period.iter().map(timed).collect();
    calls.sort_by_key(|call| call.0);
    let mut queue = Workers::new(Capacity { workers: Some(workers as u32), queue_limit: u32::MAX }, Nanos::ZERO);
    let mut ends = 0.0;
    for call in calls.into_iter().map(Some).chain([None]) {
        let now = call.map_or(Nanos::NEVER - Nanos(1), |call| call.0);
        while let due = queue.next_due()
            && due <= now
        {
            queue.finish(due);
            ends += due.as_secs_f64();
        }
        call.and_then(|(now, service)| queue.arrive(now, (), TestId::default(), service));
    }
    ends - period.iter().map(|visit| visit.arrived).sum::<f64>()
}

/// The likelihood follows the calls one step at a time, and forgives a stray. A dry run has no such help.
pub fn replays_well(periods: &[BusyPeriod], server: &Server) -> bool {
    const REPLAYS: usize = 8;
    /// The share of all the time by which it may do worse than no queue, by chance.
    const SLACK: f64 = 0.15;
    let (mut services, mut times) = (BTreeMap::<_, Vec<f64>>::new(), BTreeMap::<_, (f64, f64)>::new());
    for Service { visit, drawn, .. } in &server.services {
        services.entry(visit.class).or_default().push(*drawn);
        let (sum, count) = times.entry(visit.class).or_default();
        (*sum, *count) = (*sum + visit.took(), *count + 1.0);
    }
    let mut stream = Stream::new(0, "calibrate", "replay");
    let mut draw = |visit: &Visit| {
        let all = &services[&visit.class];
        (server.overheads[&visit.class], all[stream.below(all.len() as u64) as usize])
    };
    let (mut total, mut queued, mut unqueued) = (0.0, 0.0, 0.0);
    for period in periods {
        let real: f64 = period.iter().map(Visit::took).sum();
        let replayed: f64 = (0..REPLAYS).map(|_| replay(period, server.workers, &mut draw)).sum();
        let usual: f64 = period.iter().map(|visit| times[&visit.class].0 / times[&visit.class].1).sum();
        total += real;
        queued += (replayed / REPLAYS as f64 - real).abs();
        unqueued += (usual - real).abs();
    }
    queued <= unqueued + SLACK * total
}
