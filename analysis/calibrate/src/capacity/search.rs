//! The queue that best explains some calls, and which calls share one.

use std::collections::{BTreeMap, BTreeSet};

use rayon::prelude::*;

use super::likelihood::{Evidence, Queue, Reading};
use super::services::{self, Service};
use super::visits::{Visit, busy_periods, sample};

/// Logarithms of likelihood ratios: how much better than none a limit must explain the calls, how much better an
/// overhead must, and how clearly a class must share workers, or not, against what is presumed.
const LIMIT_COSTS: f64 = 4.0;
const OVERHEAD_COSTS: f64 = 1.5;
const CLEARLY: f64 = 3.0;
/// The overheads that are tried, with the most telling first.
const OVERHEADS: [f64; 9] = [0.0, 0.9, 0.5, 0.04, 0.1, 0.2, 0.35, 0.7, 0.8];
const MOST_SEEDS: usize = 3;

type Classes = BTreeSet<usize>;

/// Workers that some classes of calls share.
pub struct Server {
    pub workers: usize,
    /// By class, in seconds.
    pub overheads: BTreeMap<usize, f64>,
    /// Of the calls that were read.
    pub services: Vec<Service>,
}

/// The likeliest queue, and by how much it beats having none, less what a limit costs.
struct Best {
    reading: Reading,
    /// Over the likeliest of any distributions.
    gain: f64,
    /// Over distributions of the shape that its own service times have, which is fair between two queues.
    like_gain: f64,
}

fn best_queue(evidence: &Evidence) -> Option<Best> {
    let visits = || evidence.periods.iter().flatten();
    let load = super::peak(visits().map(Visit::span)) as usize;
    let worth = |it: &Reading| it.log_likelihood - if it.queue.overhead > 0.0 { OVERHEAD_COSTS } else { 0.0 };
    let best_of = |queues: Vec<Queue>| {
        let queues = queues.into_par_iter().filter(|queue| (1..load).contains(&queue.workers));
        let readings = queues.map(|queue| evidence.read(queue)).filter(|it| it.log_likelihood.is_finite());
        readings.max_by(|a, b| worth(a).total_cmp(&worth(b)))
    };
    let ladder = std::iter::successors(Some(1), |&workers| Some(workers + 1 + workers / 6)).take_while(|&n| n < load);
    let tried = |workers: usize, count: usize| {
        let all = OVERHEADS[..count].iter().copied().chain(evidence.first_overhead(workers));
        all.map(move |overhead| Queue { workers, overhead })
    };
    let Queue { workers, .. } = best_of(ladder.flat_map(|workers| tried(workers, 2)).collect())?.queue;
    let Queue { overhead, .. } = best_of(tried(workers, OVERHEADS.len()).collect())?.queue;
    let near = workers - workers / 7 - 1..=workers + workers / 6 + 1;
    let best = best_of(near.map(|workers| Queue { workers, overhead }).collect())?;

    let gain = worth(&best) - LIMIT_COSTS;
    let mut best = Best { reading: best, gain, like_gain: gain };
    for (&class, own) in &evidence.classes {
        let alone = Evidence::apart(visits().filter(|visit| visit.class == class));
        let shifted = |&overhead: &f64| worth(&alone.read(Queue { workers: 1, overhead }));
        let alike = OVERHEADS[..3].iter().map(shifted).fold(f64::MIN, f64::max);
        best.like_gain -= alike;
        best.gain -= alike.max(own.shapeless_log_likelihood());
    }
    Some(best)
}

fn gain(visits: &[Visit]) -> f64 {
    best_queue(&Evidence::new(visits)).map_or(-LIMIT_COSTS, |best| best.like_gain.max(-LIMIT_COSTS))
}

impl Server {
    /// The one that all these calls waited for, if they show it.
    fn behind(visits: &[Visit]) -> Option<Self> {
        let evidence = Evidence::new(visits);
        let reading = best_queue(&evidence).filter(|best| best.gain > 0.0)?.reading;
        let overheads = evidence.classes.iter().map(|(&at, class)| (at, class.overhead(reading.queue))).collect();
        let services = services::of(&evidence.periods, &reading);
        let server = Self { workers: reading.queue.workers, overheads, services };
        let periods = &evidence.periods;
        (services::is_bottleneck(periods, &server) && services::replays_well(periods, &server)).then_some(server)
    }
}

struct Search<'a> {
    visits: &'a [Visit],
    /// For each class, the server that it is known to call.
    hosts: &'a [Option<usize>],
}

impl Search<'_> {
    fn of(&self, classes: &Classes) -> impl Iterator<Item = Visit> {
        self.visits.iter().copied().filter(|visit| classes.contains(&visit.class))
    }

    fn host(&self, classes: &Classes) -> Option<usize> {
        classes.iter().find_map(|&class| self.hosts[class])
    }

    /// Calls to one server are presumed to share its workers, and commands not to.
    fn joins(&self, others: &Classes, class: usize) -> bool {
        let needed = match self.host(others).zip(self.hosts[class]) {
            Some((a, b)) if a != b => return false,
            Some(_) => -CLEARLY,
            None => CLEARLY,
        };
        let all = sample(self.of(&others.iter().copied().chain([class]).collect()));
        let (own, rest): (Vec<_>, Vec<_>) = all.iter().partition(|visit| visit.class == class);
        // Clients that crowd one machine look like a queue too, which is no sign of sharing a server's.
        let crowding = if needed < 0.0 || Server::behind(&own).is_some() { 0.0 } else { LIMIT_COSTS };
        !own.is_empty() && gain(&all) - gain(&rest) - (gain(&own) + crowding).max(0.0) > needed
    }

    /// Calls that wait for others make no sense alone, so the search also starts from all that overlap.
    fn seeds(&self, free: &Classes) -> Vec<Classes> {
        let together = busy_periods(self.of(free)).into_iter().map(|period| period.iter().map(|it| it.class).collect());
        let mut groups: Vec<Classes> = Vec::new();
        for mut classes in together.collect::<BTreeSet<Classes>>() {
            let joined: Vec<_> = groups.extract_if(.., |group| !group.is_disjoint(&classes)).flatten().collect();
            classes.extend(joined);
            groups.push(classes);
        }
        let hosts: BTreeSet<_> = free.iter().map(|&class| self.hosts[class]).collect();
        let of_host = |group: &Classes, host| -> Classes {
            group.iter().copied().filter(|&class| self.hosts[class].is_none_or(|own| Some(own) == host)).collect()
        };
        let groups = groups.iter().flat_map(|group| hosts.iter().map(move |&host| of_host(group, host)));
        let all: BTreeSet<_> = groups.chain(free.iter().map(|&class| [class].into())).collect();
        let mut all: Vec<_> = all.into_iter().map(|classes| (gain(&sample(self.of(&classes))), classes)).collect();
        all.sort_by(|a, b| b.0.total_cmp(&a.0));
        all.into_iter().filter(|(gain, _)| *gain > -LIMIT_COSTS).take(MOST_SEEDS).map(|it| it.1).collect()
    }

    fn grow(&self, mut classes: Classes, free: &Classes) -> Classes {
        for _ in 0..2 {
            let before = classes.clone();
            for &class in free {
                classes.remove(&class);
                if classes.is_empty() || self.joins(&classes, class) {
                    classes.insert(class);
                }
            }
            if classes == before {
                break;
            }
        }
        classes
    }
}

/// `hosts` has, for each class, the server that it is known to call.
pub fn servers(visits: &[Visit], hosts: &[Option<usize>]) -> Vec<Server> {
    let (search, mut found) = (Search { visits, hosts }, Vec::new());
    let mut free: Classes = visits.iter().map(|visit| visit.class).collect();
    while let Some(server) =
        search.seeds(&free).into_iter().find_map(|seed| Server::behind(&sample(search.of(&search.grow(seed, &free)))))
    {
        free.retain(|class| !server.overheads.contains_key(class));
        found.push(server);
    }
    found
}
