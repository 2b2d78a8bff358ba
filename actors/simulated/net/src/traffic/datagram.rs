//! UDP from one sender to one receiver or one group.

use downbeat_core::random::Stream;
use downbeat_core::record::{Ending, Transfer, TransferKind};
use downbeat_operations::{Datagrams, Extent, Gaps};

use super::arrivals::{Arrivals, Count};
use super::beat::Beat;
use super::blank_row;
use super::multicast::Group;
use crate::packet::{IP_HEADER, Kind, MTU, Packet, UDP_HEADER};
use crate::wifi::own_link;
use crate::{NEVER, NONE, Network, Ns};

const FRAGMENT: u32 = MTU - IP_HEADER;

pub struct Leg {
    job: u32,
    pub from: u32,
    pub to: u32,
    /// What fills the queues for it, if its rate is `max`.
    pub feeder: u32,
    pub payload: u32,
    /// The payload of its last datagram, if that is shorter, or else zero.
    pub short_payload: u32,
    /// Datagrams still to send.
    pub left: u64,
    pub sent: Count,
    /// Packets on their way.
    pub in_flight: u32,
    /// Set once it has stopped sending.
    pub outcome: Option<Ending>,
    /// When it stopped, or when its latest datagram arrived if that is later.
    pub end: Ns,
    arrived: Arrivals,
    pub group: Option<Box<Group>>,
    pub beat: Beat,
}

/// The sizes of the IP packets that carry a datagram (RFC 791).
pub fn fragments(payload: u32) -> impl ExactSizeIterator<Item = u32> {
    let whole = payload + UDP_HEADER;
    (0..whole.div_ceil(FRAGMENT)).map(move |n| IP_HEADER + (whole - n * FRAGMENT).min(FRAGMENT))
}

impl Leg {
    pub fn row(&self, to: u32, start: Ns, end: Ns, sent: Count, received: Count) -> Transfer {
        let bytes = |count: Count| count.full * u64::from(self.payload) + count.short * u64::from(self.short_payload);
        let kind = if self.group.is_some() { TransferKind::Multicast } else { TransferKind::Udp };
        Transfer {
            bytes_sent: Some(bytes(sent)),
            bytes_received: Some(bytes(received)),
            packets_sent: Some(sent.packets()),
            packets_received: Some(received.packets()),
            ..blank_row(self.from, to, kind, start, end, self.outcome.unwrap_or(Ending::Ok))
        }
    }

    /// What has arrived so far, for its receiver or for each branch of its group.
    pub fn arrivals(&self, mut visit: impl FnMut(&Transfer)) {
        let mut visit = |(to, count)| visit(&self.row(to, 0, 0, self.sent, count));
        match &self.group {
            Some(group) => group.counts().for_each(visit),
            None => visit((self.to, self.arrived.count)),
        }
    }

    /// What it has sent, less the datagrams that `packets` on their way belong to.
    pub fn sent_but_for(&self, packets: u32) -> Count {
        let datagrams = u64::from(packets).div_ceil(fragments(self.payload).len() as u64);
        let short = self.sent.short.min(datagrams);
        Count { full: self.sent.full.saturating_sub(datagrams - short), short: self.sent.short - short }
    }
}

impl Network {
    pub(super) fn new_leg(&mut self, job: u32, from: u32, to: u32, datagrams: &Datagrams) -> u32 {
        let payload = datagrams.payload.0.clamp(1, Datagrams::LARGEST_PAYLOAD.0);
        let short_payload = if let Extent::Size(size) = datagrams.extent { (size.0 % payload) as u32 } else { 0 };
        let leg = Leg {
            job,
            from,
            to,
            feeder: NONE,
            payload: payload as u32,
            short_payload,
            left: datagrams.count().unwrap_or(u64::MAX),
            sent: Count::default(),
            in_flight: 0,
            outcome: None,
            end: self.now,
            arrived: Arrivals::default(),
            group: None,
            beat: Beat::default(),
        };
        if let Some(id) = self.free_legs.pop() {
            (self.legs[id as usize], self.senders[id as usize]) = (leg, from);
            return id;
        }
        self.beats.make_room_for(self.legs.len());
        self.legs.push(leg);
        self.senders.push(from);
        self.legs.len() as u32 - 1
    }

    pub(super) fn free_leg(&mut self, id: u32) {
        let leg = &mut self.legs[id as usize];
        leg.arrived = Arrivals::default();
        if leg.group.take().is_some() {
            self.multicasts.retain(|&other| other != id);
        }
        self.free_legs.push(id);
    }

    pub(super) fn schedule_leg(&mut self, id: u32, gap: f64, datagrams: &Datagrams) {
        let leg = &mut self.legs[id as usize];
        let random = &mut self.nodes[leg.from as usize].traffic_random;
        if let Extent::Duration(duration) = datagrams.extent {
            leg.arrived.expect(1.25 * duration.0 as f64 / gap);
        }
        if datagrams.gaps == Gaps::Poisson {
            leg.beat = Beat::poisson(self.now, gap, Stream::new(random.bits(), "", "gaps"));
        } else {
            leg.beat = Beat::even(self.now + datagrams.first_due(random.unit()) as Ns, gap);
        }
        if leg.left == 0 { self.stop_leg(id, Ending::Ok) } else { self.beats.set(id as usize, leg.beat.next) }
    }

    pub(crate) fn datagram_due(&mut self, id: u32) {
        let leg = &mut self.legs[id as usize];
        self.beats.set(id as usize, if leg.left > 1 { leg.beat.step() } else { NEVER });
        leg.arrived.prefetch();
        self.prefetch_next_sender();
        self.send_datagram(id, 0);
    }

    /// In a large lab a sender has left the processor's cache by the time that its turn comes again.
    #[inline]
    fn prefetch_next_sender(&self) {
        fn prefetch<T>(value: &T) {
            prefetch_index::prefetch_index(std::slice::from_ref(value), 0);
        }
        let next = self.beats.first().1;
        let Some((leg, &from)) = self.legs.get(next).zip(self.senders.get(next)) else { return };
        let (radio, link) = (&self.radios[from as usize], &self.links[own_link(from) as usize]);
        prefetch(&leg.beat);
        prefetch(&leg.arrived);
        prefetch(&leg.sent);
        prefetch(&leg.group);
        prefetch(&leg.arrived.count);
        prefetch(&leg.left);
        prefetch(&radio.random);
        prefetch(&radio.frame);
        prefetch(&radio.room);
        prefetch(&link.queue);
        prefetch(&link.modes[0].block_ack);
    }

    #[inline]
    pub(super) fn send_datagram(&mut self, id: u32, mut flags: u8) {
        let leg = &mut self.legs[id as usize];
        leg.left -= 1;
        let (from, is_last, mut payload) = (leg.from, leg.left == 0, leg.payload);
        if is_last && leg.short_payload > 0 {
            (payload, flags) = (leg.short_payload, flags | Packet::SHORT);
        }
        let packet =
            Packet { flags, ..Packet::new(Kind::Datagram, id, leg.to, IP_HEADER + UDP_HEADER + payload, self.now) };
        *leg.sent.of(&packet) += 1;
        if payload + UDP_HEADER <= FRAGMENT {
            leg.in_flight += 1;
            self.emit(from, packet);
        } else {
            self.send_fragments(id, payload, flags);
        }
        // A stream with a duration ends with its job.
        if is_last && !self.jobs[self.legs[id as usize].job as usize].is_timed() {
            self.halt_leg(id, Ending::Ok, false);
        }
    }

    #[inline(never)]
    fn send_fragments(&mut self, id: u32, payload: u32, flags: u8) {
        let (leg, sizes) = (&mut self.legs[id as usize], fragments(payload));
        let (from, to, number, extent) = (leg.from, leg.to, leg.sent.packets() as u16, sizes.len() as u8);
        leg.in_flight += u32::from(extent);
        for size in sizes {
            self.emit(from, Packet { number, extent, flags, ..Packet::new(Kind::Datagram, id, to, size, self.now) });
        }
    }

    pub(super) fn stop_leg(&mut self, id: u32, outcome: Ending) {
        self.halt_leg(id, outcome, true);
    }

    fn halt_leg(&mut self, id: u32, outcome: Ending, early: bool) {
        let leg = &mut self.legs[id as usize];
        if leg.outcome.is_some() {
            return;
        }
        (leg.outcome, leg.left, leg.end) = (Some(outcome), 0, leg.end.max(self.now));
        self.beats.set(id as usize, NEVER);
        // Counted as a packet, so that the leg cannot drain before its job knows that it has stopped.
        leg.in_flight += 1;
        let (job, is_flood) = (leg.job, leg.feeder != NONE);
        if early && (is_flood || outcome != Ending::Ok) {
            self.take_back(id);
        }
        self.leave_feeder(id);
        self.leg_stopped(job);
        self.packet_settled(id);
    }

    #[inline(always)]
    pub(crate) fn datagram_arrived(&mut self, at: Ns, packet: Packet) {
        let leg = &mut self.legs[packet.handle as usize];
        leg.end = leg.end.max(at);
        match &mut leg.group {
            Some(group) => group.settle(packet.to).add(at, &packet),
            None => leg.arrived.add(at, &packet),
        }
        if packet.is(Packet::PACED) {
            self.feed_later(packet.handle);
        }
        self.packet_settled(packet.handle);
    }

    pub(crate) fn datagram_lost(&mut self, packet: Packet) {
        if let (Kind::Group, Some(group)) = (packet.kind, &mut self.legs[packet.handle as usize].group) {
            group.settle(packet.to);
        }
        if packet.is(Packet::PACED) {
            self.feed_later(packet.handle);
        }
        self.packet_settled(packet.handle);
    }

    #[inline]
    pub(super) fn packet_settled(&mut self, id: u32) {
        let leg = &mut self.legs[id as usize];
        leg.in_flight -= 1;
        if leg.outcome.is_some() && leg.in_flight == 0 {
            let job = leg.job;
            self.leg_drained(job);
        }
    }

    /// Packets on their way are left out, unless the count is final.
    pub(super) fn leg_rows(&mut self, id: u32, start: Ns, is_final: bool, rows: &mut Vec<Transfer>) {
        let leg = &mut self.legs[id as usize];
        let end = if leg.outcome.is_some() { leg.end } else { self.now };
        if leg.group.is_some() {
            return self.listener_rows(id, start, end, is_final, rows);
        }
        let latency = leg.arrived.latency();
        let (sent, received) = (leg.sent_but_for(if is_final { 0 } else { leg.in_flight }), leg.arrived.count);
        let sent = Count { full: sent.full.max(received.full), short: sent.short.max(received.short) };
        rows.push(Transfer { latency, ..leg.row(leg.to, start, end, sent, received) });
    }
}
