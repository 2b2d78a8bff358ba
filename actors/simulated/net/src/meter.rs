//! Reads the network's running counts as samples.

use downbeat_core::record::{Airtime, LinkKind, Origin, Sample};
use downbeat_core::{ComponentId, Nanos, TestId};

use crate::node::{IN, OUT, Role};
use crate::wifi::{Counts, Spent};
use crate::{Network, Ns};

/// Bytes of every packet so far, from the IP header on. A multicast packet ends at the switch, which sends copies.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Balance {
    pub sent: u64,
    pub delivered: u64,
    pub dropped: u64,
    pub queued: u64,
}

/// One link's counts at the start of the open interval.
pub struct Meter {
    node: u32,
    since: Ns,
    reading: Reading,
}

#[derive(Clone, Copy, Default)]
struct Reading {
    /// A channel's busy time, or that of a wire's two directions.
    busy: [Ns; 2],
    own: Spent,
    counts: Counts,
}

impl Network {
    pub(crate) fn new_meters(&self) -> Vec<Meter> {
        let metered = self.lab.ids().filter(|id| self.hops[id.index()].role != Role::Station);
        metered.map(|id| Meter { node: id.0, since: 0, reading: Reading::default() }).collect()
    }

    /// Gives one sample for each access point and wired component, unless no time has passed, and starts anew.
    pub fn cut(&mut self, test: TestId, mut sink: impl FnMut(Sample)) {
        for index in 0..self.meters.len() {
            if let Some((sample, reading)) = self.sample(index, test) {
                self.meters[index] = Meter { node: sample.link.0, since: self.now, reading };
                sink(sample);
            }
        }
    }

    /// The open intervals as they stand.
    pub fn peek_samples(&mut self, test: TestId) -> Vec<Sample> {
        (0..self.meters.len()).filter_map(|index| Some(self.sample(index, test)?.0)).collect()
    }

    /// For each access point in the lab's order, how long its channel has been busy.
    pub fn busy_times(&mut self) -> Vec<Nanos> {
        (0..self.cells.len()).map(|cell| Nanos(self.airtime_of(cell).0)).collect()
    }

    /// Counts `queued` by visiting every queue, so that it can be checked against the rest.
    pub fn balance(&self) -> Balance {
        let held = self.nodes.iter().flat_map(|node| &node.lines).flatten().map(|(_, packet)| packet);
        let queued = self.links.iter().flat_map(|link| &link.queue).chain(held);
        Balance { queued: queued.map(|packet| u64::from(packet.size)).sum(), ..self.balance }
    }

    fn read(&mut self, node: usize) -> Reading {
        if self.hops[node].role == Role::AccessPoint {
            let cell = self.radios[node].cell as usize;
            let (busy, own) = self.airtime_of(cell);
            let mut counts = self.cells[cell].counts;
            counts.drops += self.ports[node][OUT].drops + self.ports[node][IN].drops;
            return Reading { busy: [busy, 0], own, counts };
        }
        let [out, inward] = &self.ports[node];
        let counts = Counts {
            tx_bytes: out.bytes,
            rx_bytes: inward.bytes,
            frames: out.packets + inward.packets,
            drops: out.drops + inward.drops,
            ..Counts::default()
        };
        Reading { busy: [out.busy_until(self.now), inward.busy_until(self.now)], own: Spent::default(), counts }
    }

    fn sample(&mut self, meter: usize, test: TestId) -> Option<(Sample, Reading)> {
        let Meter { node, since, reading: before } = self.meters[meter];
        let interval = Some(self.now - since).filter(|&interval| interval > 0)?;
        let after = self.read(node as usize);
        let share = |time: Ns| (time as f64 / interval as f64).clamp(0.0, 1.0);
        let utilization = share((after.busy[0] - before.busy[0]).max(after.busy[1] - before.busy[1]));
        let count = |field: fn(&Counts) -> u64| Some(field(&after.counts) - field(&before.counts));
        let setup = &self.nodes[node as usize].setup;
        let cell = self.cells.get(self.radios[node as usize].cell as usize);
        let airtime = cell.map(|_| {
            let mut left = utilization;
            let [data, multicast, retries, control] = std::array::from_fn(|cause| {
                let part = share(after.own[cause] - before.own[cause]).min(left);
                left -= part;
                part
            });
            Airtime { data, multicast, retries, control, neighbours: if left < 1e-12 { 0.0 } else { left } }
        });
        let sample = Sample {
            test,
            link: ComponentId(node),
            kind: if cell.is_some() { LinkKind::Wifi } else { LinkKind::Wired },
            origin: Origin::Simulated,
            standard: setup.radio.map(|radio| radio.standard),
            band: setup.cell.map(|cell| cell.band),
            channel: setup.cell.map(|cell| cell.channel),
            start: Nanos(since),
            interval: Nanos(interval),
            utilization: Some(utilization),
            tx_bytes: count(|counts| counts.tx_bytes),
            rx_bytes: count(|counts| counts.rx_bytes),
            frames: count(|counts| counts.frames),
            retries: cell.and(count(|counts| counts.retries)),
            collisions: cell.and(count(|counts| counts.collisions)),
            drops: count(|counts| counts.drops),
            stations: cell.map(|cell| cell.joined),
            airtime,
        };
        Some((sample, after))
    }
}
