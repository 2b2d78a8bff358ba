//! The packets that wait at a radio, kept apart for each receiver.

use std::collections::VecDeque;

use super::bss::{BEACON_PERIOD, DTIM_PERIOD};
use super::contention::Activity;
use super::frame::Frame;
use super::mode::Mode;
use crate::node::Stretch;
use crate::packet::{Kind, Packet};
use crate::{MS, NEVER, NONE, Network, Ns};

/// How long a laptop that saves power stays awake after traffic: the default of Linux's mac80211.
const AWAKE: Ns = 100 * MS;

/// A laptop's link to its access point, or an access point's link to the whole group.
#[inline]
pub fn own_link(node: u32) -> u32 {
    2 * node
}

/// The link from its access point to a laptop.
#[inline]
pub fn down_link(laptop: u32) -> u32 {
    2 * laptop + 1
}

/// What a link must send before its next data.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Owed {
    #[default]
    Nothing,
    /// The ADDBA exchange that allows aggregates (10.25.2).
    Agreement,
    /// A BlockAckReq, since an aggregate went unanswered (10.25.3).
    Request,
}

#[derive(Default)]
#[repr(C, align(64))]
pub struct RadioLink {
    pub queue: VecDeque<Packet>,
    /// How many packets from the front the frame on the air covers.
    pub on_air: u16,
    pub owed: Owed,
    /// Whether the second of `modes` is in use.
    pub fallen_back: bool,
    /// Whether it is in the network's list of emptied links.
    pub offers_buffer: bool,
    /// Its entries in its access point's order of service.
    pub listed: u32,
    pub modes: [Mode; 2],
    /// Airtime that it may still use under airtime fairness.
    pub credit: Ns,
}

impl Network {
    #[inline(always)]
    pub(crate) fn send_up(&mut self, laptop: u32, packet: Packet) {
        if self.hops[laptop as usize].dozes {
            self.nodes[laptop as usize].awake_until = self.now + AWAKE;
        }
        self.enqueue(laptop, own_link(laptop), packet);
    }

    /// An access point has a packet for one of its laptops, or for all of them.
    pub(crate) fn send_down(&mut self, access_point: u32, packet: Packet) {
        let (to, cell) = (self.hops[packet.to as usize], &self.cells[self.radios[access_point as usize].cell as usize]);
        let node = &self.nodes[packet.to as usize];
        let period = match packet.kind {
            _ if to.exit != access_point => return self.lose(packet),
            Kind::Group | Kind::ForeignGroup if cell.dozers > 0 => DTIM_PERIOD,
            _ if to.dozes && (self.now > node.awake_until || !node.lines[Stretch::Dozing as usize].is_empty()) => {
                BEACON_PERIOD
            }
            _ => return self.wake_and_send(packet.to, packet),
        };
        self.hold(packet.to, Stretch::Dozing, cell.next_beacon(self.now, period), packet);
    }

    /// `to` is a laptop, or the access point itself for multicast.
    pub(crate) fn wake_and_send(&mut self, to: u32, packet: Packet) {
        let hop = self.hops[to as usize];
        if hop.dozes {
            self.nodes[to as usize].awake_until = self.now + AWAKE;
        }
        match packet.kind {
            Kind::Group | Kind::ForeignGroup if self.is_serving(to) => self.enqueue(to, own_link(to), packet),
            _ if packet.is_group() || hop.exit == NONE => self.lose(packet),
            _ => self.enqueue(hop.exit, down_link(to), packet),
        }
    }

    #[inline(always)]
    pub(crate) fn enqueue(&mut self, sender: u32, link: u32, packet: Packet) {
        let paced = packet.is(Packet::PACED);
        if !paced && self.radios[sender as usize].room <= 0 && !self.make_room(sender, link) {
            self.cells[self.radios[sender as usize].cell as usize].counts.drops += 1;
            return self.lose(packet);
        }
        let radio = &mut self.radios[sender as usize];
        let expires = if paced { NEVER } else { self.now.saturating_add(radio.lifetime) };
        radio.queued += 1;
        radio.room -= i32::from(!paced);
        while self.links[link as usize].queue.capacity() == 0
            && let Some(donor) = self.emptied.pop()
        {
            let donor = &mut self.links[donor as usize];
            donor.offers_buffer = false;
            if donor.queue.is_empty() {
                self.links[link as usize].queue = std::mem::take(&mut donor.queue);
            }
        }
        self.links[link as usize].queue.push_back(Packet { expires, tries: 0, ..packet });
        if radio.serves {
            self.cells[radio.cell as usize].admit(link, &mut self.links);
        }
        if radio.activity == Activity::Idle {
            self.contend(sender);
        }
    }

    pub(super) fn contend(&mut self, sender: u32) {
        let radio = &mut self.radios[sender as usize];
        let medium = &mut self.media[radio.medium as usize];
        medium.catch_up(self.now, &mut self.cells);
        medium.contention.arrive(sender, radio, self.now, self.now < medium.free_at);
        self.turns.set(radio.medium as usize, medium.next_turn());
    }

    /// Frees a place in a full queue: one whose packet has expired or, under fairness, one of the longest queue's.
    #[cold]
    fn make_room(&mut self, sender: u32, link: u32) -> bool {
        if self.radios[sender as usize].activity != Activity::Sending {
            self.next_link(sender);
        }
        let radio = &self.radios[sender as usize];
        let cell = &self.cells[radio.cell as usize];
        if radio.room > 0 || !(radio.serves && cell.fair) || cell.longest == NONE {
            return radio.room > 0;
        }
        let shorter = self.links[link as usize].queue.len();
        let longest = &mut self.links[cell.longest as usize];
        let can_spare = longest.queue.len() > (shorter + 1).max(longest.on_air.into());
        let victim = longest.queue.pop_back_if(|last| can_spare && !last.is(Packet::PACED | Packet::LANDED));
        victim.map(|packet| self.discard(sender, packet)).is_some()
    }

    /// The link that a radio would serve now, after dropping the packets that have waited too long.
    #[inline(always)]
    pub(super) fn next_link(&mut self, sender: u32) -> Option<u32> {
        loop {
            let radio = &self.radios[sender as usize];
            let id = match radio.serves {
                true => self.cells[radio.cell as usize].next_link(&mut self.links)?,
                false => own_link(sender),
            };
            let queue = &mut self.links[id as usize].queue;
            let first = queue.front()?;
            if first.expires >= self.now || first.is(Packet::LANDED) {
                return Some(id);
            }
            let packet = queue.pop_front()?;
            self.discard(sender, packet);
        }
    }

    /// Notes that a packet has been taken out of a radio's queue.
    #[inline]
    pub(super) fn unqueue(&mut self, sender: u32, packet: &Packet) {
        let radio = &mut self.radios[sender as usize];
        radio.queued -= 1;
        radio.frame.good_until = Frame::STALE;
        radio.room += i32::from(!packet.is(Packet::PACED));
    }

    /// Drops a packet that has been taken out of a radio's queue.
    #[cold]
    pub(super) fn discard(&mut self, sender: u32, packet: Packet) {
        self.unqueue(sender, &packet);
        self.cells[self.radios[sender as usize].cell as usize].counts.drops += 1;
        self.lose(packet);
    }

    /// Drops everything on a link, even what is on the air.
    pub(super) fn flush(&mut self, sender: u32, link: u32) {
        self.links[link as usize].on_air = 0;
        for packet in std::mem::take(&mut self.links[link as usize].queue) {
            self.discard(sender, packet);
        }
    }

    /// Takes the chosen packets out of a link's queue, except those that have gone on the air.
    pub(crate) fn recall(&mut self, link: u32, chosen: impl Fn(&Packet) -> bool, into: &mut Vec<Packet>) {
        let (node, first) = (link / 2, into.len());
        let RadioLink { queue, on_air, .. } = &mut self.links[link as usize];
        let mut place = 0;
        queue.retain(|packet| {
            place += 1;
            let taken = place > usize::from(*on_air) && !packet.is(Packet::LANDED) && chosen(packet);
            into.extend(taken.then_some(*packet));
            !taken
        });
        for packet in &into[first..] {
            let sender =
                if link == own_link(node) { node } else { self.cells[self.radios[node as usize].cell as usize].node };
            self.unqueue(sender, packet);
        }
    }
}
