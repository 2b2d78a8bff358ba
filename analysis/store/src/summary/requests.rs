//! Where requests spent their time, and how full each queue got.

use std::fmt::{self, Display, Formatter};

use downbeat_core::Nanos;
use downbeat_core::record::{Ending, Origin};
use serde::{Deserialize, Serialize};

use crate::tally::{Distribution, Peer, Percentiles};
use crate::text::{counted, duration, number, percent, whole};
use crate::{Names, Tally};

/// The requests to one server, or to all the laptops.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RequestTimes {
    /// `None` is outside the lab.
    pub to: Option<String>,
    pub origin: Origin,
    pub requests: u64,
    /// How many opened a connection.
    pub connections: u64,
    /// With those that were `refused`, and those that ran out of time.
    pub failed: u64,
    pub refused: u64,
    pub cancelled: u64,
    /// Answers with a status of 4xx, and of 5xx. They are among the `failed` too, unless the call had `check = false`.
    #[serde(default)]
    pub client_errors: u64,
    #[serde(default)]
    pub server_errors: u64,
    /// These are of the requests that ended `ok` with no such status.
    pub duration_ns: Option<Percentiles>,
    pub network_ns: Option<Percentiles>,
    pub waiting_ns: Option<Percentiles>,
    pub service_ns: Option<Percentiles>,
}

/// Means are over the sampling intervals in which it had something to do.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct QueueLength {
    pub server: String,
    pub origin: Origin,
    pub workers: u32,
    /// The mean share of its workers that were busy.
    pub busy: f64,
    pub mean: f64,
    pub longest: u32,
    pub arrived: u64,
    pub refused: u64,
}

/// The most asked first.
pub(super) fn times(tally: &Tally, names: &Names) -> Vec<RequestTimes> {
    let peers = tally.requests.peers.iter().map(|(&(peer, origin), asked)| {
        let [network_ns, waiting_ns, service_ns] = asked.parts.each_ref().map(Distribution::percentiles);
        RequestTimes {
            to: match peer {
                Peer::Server(name) => Some(names[name].into()),
                Peer::Kind(group) => Some(group.into()),
                Peer::Outside => None,
            },
            origin,
            requests: asked.endings.iter().sum(),
            connections: asked.connections,
            failed: asked.endings[Ending::Error as usize] + asked.endings[Ending::Timeout as usize],
            refused: asked.refused,
            cancelled: asked.endings[Ending::Cancelled as usize],
            client_errors: asked.client_errors,
            server_errors: asked.server_errors,
            duration_ns: asked.durations.percentiles(),
            network_ns,
            waiting_ns,
            service_ns,
        }
    });
    let mut peers: Vec<_> = peers.collect();
    peers.sort_by_key(|peer| std::cmp::Reverse(peer.requests));
    peers
}

/// The longest first.
pub(super) fn queues(tally: &Tally, names: &Names) -> Vec<QueueLength> {
    let queues = tally.requests.queues.iter().map(|(&(server, origin), queue)| {
        let active = queue.active.0.max(1) as f64;
        QueueLength {
            server: names[server].into(),
            origin,
            workers: queue.workers,
            busy: queue.total.busy / active / f64::from(queue.workers.max(1)),
            mean: queue.total.waiting / active,
            longest: queue.total.longest,
            arrived: queue.arrived,
            refused: queue.total.refused,
        }
    });
    let mut queues: Vec<_> = queues.collect();
    queues.sort_by(|a, b| b.longest.cmp(&a.longest).then_with(|| a.server.cmp(&b.server)));
    queues
}

impl RequestTimes {
    pub fn peer(&self) -> &str {
        self.to.as_deref().unwrap_or("outside the lab")
    }
}

impl Display for RequestTimes {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let time = |ns: f64| duration(Nanos(ns as i64));
        write!(f, "{}: {} {}", self.peer(), whole(self.requests), self.origin)?;
        for (count, what) in [(self.failed, "failed"), (self.cancelled, "cancelled")] {
            if count > 0 {
                write!(f, ", {} {what}", whole(count))?;
            }
        }
        for (count, class) in [(self.client_errors, "4xx"), (self.server_errors, "5xx")] {
            if count > 0 {
                write!(f, "; {} answered {class}", whole(count))?;
            }
        }
        if let Some(all) = self.duration_ns {
            let which = if self.client_errors + self.server_errors > 0 { "without those, " } else { "" };
            write!(f, "; {which}p50 {}, p95 {}", time(all.p50), time(all.p95))?;
        }
        if let (Some(network), Some(waiting), Some(service)) = (self.network_ns, self.waiting_ns, self.service_ns) {
            let [network, waiting, service] = [network, waiting, service].map(|part| time(part.mean));
            write!(f, "; mean {network} network, {waiting} waiting, {service} service")?;
        }
        Ok(())
    }
}

impl Display for QueueLength {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let (workers, busy) = (counted(self.workers.into(), "worker"), percent(self.busy));
        let (mean, longest) = (number(self.mean), whole(self.longest.into()));
        write!(f, "{}: {workers}, {busy} busy; {mean} waiting on average, {longest} at most", self.server)?;
        if self.refused > 0 { write!(f, "; {} refused", whole(self.refused)) } else { Ok(()) }
    }
}
