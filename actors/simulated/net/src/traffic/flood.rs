//! `rate = max`: keeps the narrowest link's queue full without overflowing it.
//!
//! Each flood gets its share of every radio queue on its way, and sends a datagram when one of its own leaves the
//! air. It also keeps to its share of every wire.

use std::collections::BTreeMap;

use super::datagram::fragments;
use crate::agenda::Timer;
use crate::node::{IN, OUT, Role};
use crate::packet::{EVERYONE, Kind, Packet};
use crate::wifi::{down_link, own_link};
use crate::{MS, NEVER, NONE, Network, Ns};

/// How soon a lost datagram is replaced. Without a wait, a dead link would lose them without end.
const REPLACE_AFTER: Ns = 5 * MS;
/// How far ahead of a wire's pace a flood may run.
const BURST: Ns = MS;

/// Sends for the legs of one job that share a queue, in turn.
pub struct Feeder {
    legs: Vec<u32>,
    turn: usize,
    /// Packets in one datagram.
    fragments: u32,
    /// How many packets it may have before or on the air; zero if its way is all wire.
    window: u32,
    outstanding: u32,
    /// The time that one datagram takes of its share of the narrowest wire.
    pace: Ns,
    /// When that share is next free.
    free_at: Ns,
    timer: Ns,
}

/// Something that floods share: a node's radio queue, or one of its ports or shapers.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Narrow {
    Radio(u32),
    Port(u32, usize),
    Shaper(u32, usize),
}

impl Network {
    pub(super) fn start_feeders(&mut self, legs: &[u32]) {
        let mut by_queue = BTreeMap::new();
        for &id in legs {
            let leg = &self.legs[id as usize];
            if leg.left == 0 {
                self.stop_leg(id, downbeat_core::record::Ending::Ok);
                continue;
            }
            // Under airtime fairness each laptop has a queue of its own, and a degraded one has its own pace.
            let shares_fifo = |&to: &crate::node::Hop| {
                let is_on_air = to.role == Role::Station && to.exit != NONE && !to.degraded;
                is_on_air && !self.cells[self.radios[to.exit as usize].cell as usize].fair
            };
            let queue = self.hops.get(leg.to as usize).copied().filter(shares_fifo).map_or(leg.to, |to| to.exit);
            let (fragments, now) = (fragments(leg.payload).len() as u32, self.now);
            let feeder = *by_queue.entry(queue).or_insert_with(|| {
                let legs = Vec::new();
                let feeder =
                    Feeder { legs, turn: 0, fragments, window: 0, outstanding: 0, pace: 0, free_at: now, timer: now };
                let index = self.feeders.insert(feeder) as u32;
                self.agenda.set(now, Timer::Feeder, index);
                index
            });
            self.feeders[feeder as usize].legs.push(id);
            self.legs[id as usize].feeder = feeder;
        }
        self.feeders_changed = true;
    }

    fn narrows(&self, feeder: &Feeder) -> Vec<Narrow> {
        let leg = &self.legs[feeder.legs[0] as usize];
        let ends = leg.group.as_ref().map_or_else(|| vec![leg.to], |group| group.branches().collect());
        let (mut narrows, from) = (Vec::new(), self.hops[leg.from as usize]);
        for (node, side) in ends.into_iter().map(|to| (to, IN)).chain([(leg.from, OUT)]) {
            let hop = self.hops[node as usize];
            let exit = if hop.exit == NONE { node } else { hop.exit };
            if hop.role == Role::Station || hop.role == Role::AccessPoint && leg.to == EVERYONE && side == IN {
                narrows.push(Narrow::Radio(if side == IN { exit } else { node }));
            }
            if self.hops.get(leg.to as usize).is_none_or(|to| to.exit != from.exit) {
                narrows.push(Narrow::Port(exit, side));
            }
            narrows.push(Narrow::Shaper(node, side));
            narrows.extend((exit != node).then_some(Narrow::Shaper(exit, side)));
        }
        narrows.extend(self.faulty_switch.map(|switch| Narrow::Shaper(switch, OUT)));
        narrows
    }

    /// Works out each flood's shares again, if floods or links have changed.
    #[inline]
    pub(crate) fn share_among_feeders(&mut self) {
        if std::mem::take(&mut self.feeders_changed) && !self.feeders.is_empty() {
            self.reshare();
        }
    }

    fn reshare(&mut self) {
        let ways: Vec<_> = self.feeders.iter().map(|(index, feeder)| (index, self.narrows(feeder))).collect();
        let mut users = BTreeMap::<Narrow, usize>::new();
        for (index, narrows) in &ways {
            narrows.iter().for_each(|&narrow| *users.entry(narrow).or_default() += self.feeders[*index].legs.len());
        }
        for (index, narrows) in ways {
            let feeder = &mut self.feeders[index];
            let (legs, payload) = (feeder.legs.len(), self.legs[feeder.legs[0] as usize].payload);
            let (mut window, mut pace) = (None::<usize>, 1);
            for narrow in narrows {
                let sizes = fragments(payload);
                let time: Ns = match narrow {
                    Narrow::Port(node, side) => sizes.map(|size| self.ports[node as usize][side].time_for(size)).sum(),
                    Narrow::Shaper(node, side) => {
                        sizes.map(|size| self.nodes[node as usize].shapers[side].time_for(size)).sum()
                    }
                    Narrow::Radio(node) => {
                        let capacity = self.nodes[node as usize].setup.radio.map_or(0, |radio| radio.queue_packets);
                        let share = capacity as usize * legs / users[&narrow];
                        window = Some(window.map_or(share, |window| window.min(share)));
                        continue;
                    }
                };
                pace = pace.max(time.saturating_mul(users[&narrow] as Ns) / legs as Ns);
            }
            (feeder.window, feeder.pace) = (window.map_or(0, |window| (window as u32).max(feeder.fragments)), pace);
            self.wake_feeder(index as u32, self.now);
        }
    }

    pub(crate) fn feeder_due(&mut self, index: u32) {
        self.share_among_feeders();
        if let Some(feeder) = self.feeders.get_mut(index as usize).filter(|feeder| feeder.timer == self.now) {
            feeder.timer = NEVER;
            self.feed(index);
        }
    }

    fn wake_feeder(&mut self, index: u32, at: Ns) {
        let feeder = &mut self.feeders[index as usize];
        if at < feeder.timer {
            feeder.timer = at;
            self.agenda.set(at, Timer::Feeder, index);
        }
    }

    #[inline]
    fn feed(&mut self, index: u32) {
        let Feeder { window, outstanding, fragments, .. } = self.feeders[index as usize];
        // Counted once, so that datagrams which are lost at once do not make room for more.
        let mut room = if window == 0 { u32::MAX } else { window.saturating_sub(outstanding) };
        while room >= fragments
            && let Some(feeder) = self.feeders.get_mut(index as usize)
        {
            if feeder.free_at > self.now + BURST {
                let at = feeder.free_at - BURST / 2;
                return self.wake_feeder(index, at);
            }
            // A radio takes packets in bursts, and may make up for the time that it spent waiting.
            let credit = feeder.pace.saturating_mul(window.min(64).into());
            feeder.free_at = feeder.free_at.max(self.now - credit) + feeder.pace;
            feeder.turn = if feeder.turn + 1 < feeder.legs.len() { feeder.turn + 1 } else { 0 };
            feeder.outstanding += if window == 0 { 0 } else { fragments };
            room -= fragments;
            let leg = feeder.legs[feeder.turn];
            self.send_datagram(leg, if window == 0 { 0 } else { Packet::PACED });
        }
    }

    /// Gives a paced packet's place back to its feeder.
    #[inline]
    fn release(&mut self, leg: u32) -> Option<u32> {
        let index = self.legs[leg as usize].feeder;
        let feeder = self.feeders.get_mut(index as usize)?;
        feeder.outstanding = feeder.outstanding.saturating_sub(1);
        Some(index)
    }

    /// A paced packet has left the air.
    #[inline]
    pub(crate) fn feed_another(&mut self, leg: u32) {
        if let Some(feeder) = self.release(leg) {
            self.feed(feeder);
        }
    }

    /// A paced packet has ended in some other way.
    pub(super) fn feed_later(&mut self, leg: u32) {
        if let Some(feeder) = self.release(leg) {
            self.wake_feeder(feeder, self.now + REPLACE_AFTER);
        }
    }

    pub(super) fn leave_feeder(&mut self, id: u32) {
        let leg = &mut self.legs[id as usize];
        let index = std::mem::replace(&mut leg.feeder, NONE) as usize;
        let Some(feeder) = self.feeders.get_mut(index) else { return };
        feeder.outstanding = feeder.outstanding.saturating_sub(leg.in_flight - 1);
        feeder.legs.retain(|&other| other != id);
        if feeder.legs.is_empty() {
            self.feeders.remove(index);
        }
        self.feeders_changed = true;
    }

    /// Takes a leg's packets out of the radio queues, as if they had never been sent.
    pub(super) fn take_back(&mut self, id: u32) {
        let leg = &self.legs[id as usize];
        let mut links = vec![own_link(leg.from)];
        match &leg.group {
            Some(group) => links.extend(group.branches().map(own_link)),
            None => links.push(down_link(leg.to)),
        }
        let mut packets = Vec::new();
        for link in links {
            self.recall(link, |packet| packet.is_udp() && packet.handle == id, &mut packets);
        }
        let mut previous = None;
        for packet in packets {
            self.balance.sent -= u64::from(packet.size);
            let is_another_datagram =
                previous.replace((packet.to, packet.number)) != Some((packet.to, packet.number)) || packet.extent == 0;
            let leg = &mut self.legs[id as usize];
            match &mut leg.group {
                Some(group) if packet.kind == Kind::Group => group.unsend(&packet, is_another_datagram),
                _ => *leg.sent.of(&packet) -= u64::from(is_another_datagram).min(*leg.sent.of(&packet)),
            }
            self.datagram_lost(packet);
        }
    }
}
