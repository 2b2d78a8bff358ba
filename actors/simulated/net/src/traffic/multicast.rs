//! Multicast: one packet for each access point or wired listener, however many laptops listen.
//!
//! A laptop's own losses are independent of each other, so they are drawn all at once when its count is wanted.

use downbeat_core::ComponentId;
use downbeat_core::random::Stream;
use downbeat_core::record::{Ending, Latency, Transfer};
use downbeat_operations::Datagrams;

use super::arrivals::{Arrivals, Count};
use super::datagram::fragments;
use crate::node::{IN, Role};
use crate::packet::{EVERYONE, Kind, Packet};
use crate::{NONE, Network, Ns};

pub struct Group {
    /// Both are sorted by node.
    branches: Vec<Branch>,
    listeners: Vec<Listener>,
}

/// An access point or a wired listener.
#[derive(Default)]
struct Branch {
    node: u32,
    listeners: u32,
    in_flight: u32,
    /// Datagrams that were taken back from its queue.
    unsent: u64,
    arrived: Arrivals,
}

struct Listener {
    node: u32,
    /// The branch that it hears, or `NONE`.
    branch: u32,
    /// The one that it heard last, for its latency.
    last_branch: u32,
    /// The branch's count when `received` was last brought up to date.
    seen: Count,
    /// Its chance of getting a full datagram, and a short one, that the branch gets.
    chances: [f64; 2],
    received: Count,
    /// When it was cut off, and what had been sent by then.
    cut: Option<(Ns, Count)>,
}

impl Group {
    pub fn branches(&self) -> impl Iterator<Item = u32> {
        self.branches.iter().map(|branch| branch.node)
    }

    pub fn counts(&self) -> impl Iterator<Item = (u32, Count)> {
        self.branches.iter().map(|branch| (branch.node, branch.arrived.count))
    }

    fn find(&self, node: u32) -> Result<usize, usize> {
        self.branches.binary_search_by_key(&node, |branch| branch.node)
    }

    fn branch(&mut self, node: u32) -> &mut Branch {
        let place = self.find(node).unwrap_or_else(|place| {
            self.branches.insert(place, Branch { node, ..Branch::default() });
            place
        });
        &mut self.branches[place]
    }

    /// A packet for a branch is no longer on its way.
    pub fn settle(&mut self, node: u32) -> &mut Arrivals {
        let branch = self.branch(node);
        branch.in_flight -= 1;
        &mut branch.arrived
    }

    pub fn unsend(&mut self, packet: &Packet, is_another_datagram: bool) {
        self.branch(packet.to).unsent += u64::from(is_another_datagram);
    }

    /// Draws how many of the datagrams that its branch has had since last time a listener got.
    fn update(&mut self, place: usize, random: &mut Stream) {
        let Ok(branch) = self.find(self.listeners[place].branch) else { return };
        let (count, listener) = (self.branches[branch].arrived.count, &mut self.listeners[place]);
        listener.received.full += binomial(count.full - listener.seen.full, listener.chances[0], random);
        listener.received.short += binomial(count.short - listener.seen.short, listener.chances[1], random);
        listener.seen = count;
    }
}

/// How many of `n` tries succeed.
fn binomial(n: u64, chance: f64, random: &mut Stream) -> u64 {
    if chance > 0.5 {
        return n - binomial(n, 1.0 - chance, random);
    }
    let mean = n as f64 * chance;
    if mean == 0.0 {
        return 0;
    }
    if mean > 30.0 {
        return (random.normal(mean, (mean * (1.0 - chance)).sqrt()).round() as u64).min(n);
    }
    let (mean_gap, mut tried, mut successes) = (-1.0 / libm::log1p(-chance), 0u64, 0);
    loop {
        tried = tried.saturating_add(random.exponential(mean_gap) as u64).saturating_add(1);
        if tried > n {
            return successes;
        }
        successes += 1;
    }
}

impl Network {
    pub(super) fn new_multicast(&mut self, job: u32, from: u32, to: &[ComponentId], datagrams: &Datagrams) -> u32 {
        let id = self.new_leg(job, from, EVERYONE, datagrams);
        let listener = |node: &ComponentId| Listener {
            node: node.0,
            branch: NONE,
            last_branch: NONE,
            seen: Count::default(),
            chances: [0.0; 2],
            received: Count::default(),
            cut: None,
        };
        let mut listeners: Vec<_> = to.iter().map(listener).collect();
        listeners.sort_by_key(|listener| listener.node);
        let leg = &mut self.legs[id as usize];
        leg.group = Some(Box::new(Group { branches: Vec::new(), listeners }));
        leg.beat.gap = datagrams.gap().unwrap_or(0.0);
        self.multicasts.push(id);
        (0..to.len()).for_each(|place| self.tune_in(id, place));
        id
    }

    fn group(&mut self, leg: u32) -> &mut Group {
        self.legs[leg as usize].group.as_mut().expect("the leg is a multicast")
    }

    /// The chance that a laptop gets a datagram that its access point sends to the group.
    fn chance_of_hearing(&self, laptop: u32, payload: u32, gap: f64) -> f64 {
        let node = &self.nodes[laptop as usize];
        let passes = 1.0 - node.setup.impairment.map_or(0.0, |impairment| impairment.loss);
        let shaped: Ns = fragments(payload).map(|size| node.shapers[IN].time_for(size)).sum();
        let fits = if gap > 0.0 && shaped > 0 { (gap / shaped as f64).min(1.0) } else { 1.0 };
        fits * fragments(payload).map(|size| passes * self.hears_group(laptop, size)).product::<f64>()
    }

    /// Closes a listener's count under its old conditions, and starts one under the present ones.
    fn tune_in(&mut self, id: u32, place: usize) {
        let &super::datagram::Leg { payload, short_payload, ref beat, .. } = &self.legs[id as usize];
        let gap = beat.gap;
        let listener = &self.group(id).listeners[place];
        let (node, is_cut) = (listener.node, listener.cut.is_some());
        let hop = self.hops[node as usize];
        let (branch, chances) = match hop.role {
            _ if is_cut => (NONE, [0.0; 2]),
            Role::Station if hop.exit == NONE => (NONE, [0.0; 2]),
            Role::Station => {
                let chance = |size| if size == 0 { 0.0 } else { self.chance_of_hearing(node, size, gap) };
                (hop.exit, [payload, short_payload].map(chance))
            }
            _ => (node, [1.0; 2]),
        };
        let group = self.legs[id as usize].group.as_mut().expect("the leg is a multicast");
        group.update(place, &mut self.nodes[node as usize].random);
        let before = std::mem::replace(&mut group.listeners[place].branch, branch);
        if before != NONE {
            group.branch(before).listeners -= 1;
        }
        if branch != NONE {
            group.branch(branch).listeners += 1;
            let seen = group.branch(branch).arrived.count;
            let listener = &mut group.listeners[place];
            (listener.seen, listener.chances, listener.last_branch) = (seen, chances, branch);
        }
    }

    /// A node's link has changed.
    pub(crate) fn relisten(&mut self, node: u32) {
        self.for_each_listening(node, Self::tune_in);
    }

    /// A node stops listening for good.
    pub(super) fn deafen(&mut self, node: u32) {
        self.for_each_listening(node, |network, id, place| {
            let cut = (network.now, network.legs[id as usize].sent);
            network.group(id).listeners[place].cut.get_or_insert(cut);
            network.tune_in(id, place);
        });
    }

    fn for_each_listening(&mut self, node: u32, visit: impl Fn(&mut Self, u32, usize)) {
        for index in 0..self.multicasts.len() {
            let id = self.multicasts[index];
            if let Ok(place) = self.group(id).listeners.binary_search_by_key(&node, |listener| listener.node) {
                visit(self, id, place);
            }
        }
    }

    /// Copies a packet that is at the switch at `at` to each branch with a listener.
    pub(crate) fn fan_out(&mut self, at: Ns, packet: Packet) {
        let id = packet.handle;
        // A flood follows the cell that multicasts most slowly.
        let slowest = self.legs[id as usize].group.as_ref().filter(|_| packet.is(Packet::PACED)).and_then(|group| {
            let heard = group.branches.iter().filter(|branch| branch.listeners > 0).map(|branch| branch.node);
            heard.filter(|&node| self.hops[node as usize].role == Role::AccessPoint).max_by_key(|&n| self.group_time(n))
        });
        for place in 0..self.group(id).branches.len() {
            let branch = &mut self.group(id).branches[place];
            if branch.listeners > 0 {
                branch.in_flight += 1;
                let to = branch.node;
                let flags = if Some(to) == slowest { packet.flags } else { packet.flags & !Packet::PACED };
                self.legs[id as usize].in_flight += 1;
                self.balance.sent += u64::from(packet.size);
                self.descend(at, Packet { kind: Kind::Group, to, flags, ..packet });
            }
        }
        self.balance.delivered += u64::from(packet.size);
        if packet.is(Packet::PACED) && slowest.is_none() {
            self.feed_later(id);
        }
        self.packet_settled(id);
    }

    pub(super) fn listener_rows(&mut self, id: u32, start: Ns, end: Ns, is_final: bool, rows: &mut Vec<Transfer>) {
        let group = self.legs[id as usize].group.as_mut().expect("the leg is a multicast");
        for place in 0..group.listeners.len() {
            group.update(place, &mut self.nodes[group.listeners[place].node as usize].random);
        }
        let latencies: Vec<_> = group.branches.iter_mut().map(|branch| branch.arrived.latency()).collect();
        let leg = &self.legs[id as usize];
        let Some(group) = &leg.group else { return };
        let before_switch = leg.in_flight - group.branches.iter().map(|branch| branch.in_flight).sum::<u32>();
        rows.extend(group.listeners.iter().map(|listener| {
            let (place, received) = (group.find(listener.last_branch).ok(), listener.received);
            let (in_flight, unsent) =
                place.map_or((0, 0), |at| (group.branches[at].in_flight, group.branches[at].unsent));
            let (end, sent) = listener.cut.unwrap_or_else(|| {
                let sent = leg.sent_but_for(if is_final { 0 } else { before_switch + in_flight });
                (end, Count { full: sent.full.saturating_sub(unsent), ..sent })
            });
            let sent = Count { full: sent.full.max(received.full), short: sent.short.max(received.short) };
            let mut row = leg.row(listener.node, start, end, sent, received);
            let is_laptop = listener.last_branch != listener.node;
            let impairment = self.nodes[listener.node as usize].setup.impairment.filter(|_| is_laptop);
            let delay = impairment.unwrap_or_default().delay;
            row.latency = place.filter(|_| received.packets() > 0).and_then(|place| latencies[place]).map(|it| {
                Latency { p50: it.p50 + delay, p95: it.p95 + delay, p99: it.p99 + delay, max: it.max + delay }
            });
            Transfer { outcome: if listener.cut.is_some() { Ending::Error } else { row.outcome }, ..row }
        }));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn binomial_draws_have_the_right_mean_and_variance() {
        let mut random = Stream::new(1, "a", "b");
        for (n, chance) in [(1, 0.3), (50, 0.1), (50, 0.97), (5000, 0.4), (10, 0.0), (10, 1.0)] {
            let draws: Vec<f64> = (0..20_000).map(|_| binomial(n, chance, &mut random) as f64).collect();
            let mean = draws.iter().sum::<f64>() / 2e4;
            let variance = draws.iter().map(|draw| (draw - mean).powi(2)).sum::<f64>() / 2e4;
            let expected = n as f64 * chance;
            assert!((mean - expected).abs() <= 0.03 * expected, "{n} {chance}: mean {mean}");
            assert!((variance - expected * (1.0 - chance)).abs() <= 0.05 * variance, "{n} {chance}: {variance}");
        }
    }
}
