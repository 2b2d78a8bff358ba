//! The tally of requests.parquet and queues.parquet.

use std::collections::BTreeMap;

use downbeat_core::record::{Ending, Origin};
use downbeat_core::{Kind, Nanos};

use super::{Distribution, Merge, Series};
use crate::Sym;
use crate::rows::{ComponentRow, QueueRow, RequestRow};

/// A lab can give workers to any number of machines. Only this many queues are followed over time.
const MOST_SERIES: usize = 64;

#[derive(Clone, Debug, Default)]
pub struct Requests {
    /// Simulated and measured requests are never pooled.
    pub peers: BTreeMap<(Peer, Origin), Asked>,
    /// Those that have a number of workers. No request waits in the others.
    pub queues: BTreeMap<(Sym, Origin), Queue>,
}

/// Whom requests went to. A push goes to many laptops, which are taken together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Peer {
    Server(Sym),
    /// The name of the group of all of that kind.
    Kind(&'static str),
    Outside,
}

#[derive(Clone, Debug)]
pub struct Asked {
    /// By [`Ending`].
    pub endings: [u64; 4],
    pub refused: u64,
    /// Answers with a status of 4xx, and of 5xx.
    pub client_errors: u64,
    pub server_errors: u64,
    pub connections: u64,
    /// These cover the requests that ended `ok` with no such status. The parts are network, waiting and service,
    /// where they are known.
    pub durations: Distribution,
    pub parts: [Distribution; 3],
}

#[derive(Clone, Debug, Default)]
pub struct Queue {
    pub workers: u32,
    /// For how long it had something to do, to within the sampling interval.
    pub active: Nanos,
    pub arrived: u64,
    pub total: Backlog,
    pub over_time: Option<Series<Backlog>>,
}

/// A queue over a stretch of time.
#[derive(Clone, Copy, Debug, Default)]
pub struct Backlog {
    /// Requests times nanoseconds.
    pub waiting: f64,
    pub busy: f64,
    pub longest: u32,
    pub refused: u64,
}

impl Merge for Backlog {
    fn merge(&mut self, next: Self) {
        (self.waiting, self.busy) = (self.waiting + next.waiting, self.busy + next.busy);
        (self.longest, self.refused) = (self.longest.max(next.longest), self.refused.saturating_add(next.refused));
    }
}

impl Asked {
    fn time(&mut self, row: &RequestRow) {
        self.durations.add((row.end_ns - row.start_ns).0 as f64, 1);
        for (part, time) in self.parts.iter_mut().zip([row.network_ns, row.waiting_ns, row.service_ns]) {
            time.into_iter().for_each(|time| part.add(time.0 as f64, 1));
        }
    }
}

impl Requests {
    pub fn add(&mut self, row: &RequestRow, components: &BTreeMap<Sym, ComponentRow>) {
        let peer = match row.server.and_then(|server| components.get(&server)) {
            Some(server) if server.kind == Kind::Server => Peer::Server(server.component),
            Some(other) => Peer::Kind(other.kind.plural()),
            None => Peer::Outside,
        };
        let asked = self.peers.entry((peer, row.origin)).or_insert_with(|| Asked {
            endings: [0; 4],
            refused: 0,
            client_errors: 0,
            server_errors: 0,
            connections: 0,
            durations: Distribution::of_nanos(),
            parts: [(); 3].map(|()| Distribution::of_nanos()),
        });
        asked.endings[row.outcome as usize] += 1;
        asked.refused += u64::from(row.refused);
        asked.connections += u64::from(row.connect_ns.is_some());
        match row.status {
            Some(400..500) => asked.client_errors += 1,
            Some(500..) => asked.server_errors += 1,
            _ if row.outcome == Ending::Ok => asked.time(row),
            _ => {}
        }
    }

    pub fn add_queue(&mut self, row: &QueueRow) {
        let Some(workers) = row.workers else { return };
        let over_time = (self.queues.len() < MOST_SERIES).then(Series::default);
        let queue = self.queues.entry((row.server, row.origin)).or_insert(Queue { over_time, ..Queue::default() });
        let over =
            |ns: f64| Backlog { waiting: row.waiting * ns, busy: row.busy * ns, longest: row.longest, refused: 0 };
        (queue.workers, queue.arrived) = (workers, queue.arrived.saturating_add(row.arrived));
        queue.active += row.interval_ns;
        queue.total.merge(Backlog { refused: row.refused, ..over(row.interval_ns.0 as f64) });
        if let Some(series) = &mut queue.over_time {
            series.over(row.start_ns, row.start_ns + row.interval_ns, |bucket, ns| bucket.merge(over(ns)));
            series.at(row.start_ns).merge(Backlog { refused: row.refused, ..Backlog::default() });
        }
    }
}
