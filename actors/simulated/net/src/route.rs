//! A packet's way from its sender, over the air and the wires, to its receiver or its loss.

use downbeat_operations::Impairment;

use crate::agenda::Timer;
use crate::node::{IN, OUT, Role, STRETCHES, Stretch};
use crate::packet::{EVERYONE, Kind, Packet};
use crate::{MS, NONE, Network, Ns};

/// A packet that will reach the switch this soon books its next port at once, which saves an event.
const LOOKAHEAD: Ns = MS;
/// The most packets that one wire has on their way: a second of full ones at 50 Gbit/s. Any more are lost.
const MOST_HELD: usize = 1 << 22;

impl Network {
    /// Puts a new packet on the network.
    #[inline(always)]
    pub(crate) fn emit(&mut self, from: u32, packet: Packet) {
        self.balance.sent += u64::from(packet.size);
        self.pass_out(from, packet);
    }

    /// A packet leaves its sender, or has come over the air to an access point.
    #[inline(always)]
    pub(crate) fn pass_out(&mut self, node: u32, packet: Packet) {
        if self.hops[node as usize].degraded && !packet.is(Packet::SPARED) {
            self.degrade(node, Stretch::DegradedOut, packet);
        } else {
            self.launch(node, packet);
        }
    }

    #[inline(always)]
    fn launch(&mut self, node: u32, packet: Packet) {
        let hop = self.hops[node as usize];
        match hop.role {
            _ if hop.exit == NONE => self.lose_to_outage(packet),
            Role::Station => self.send_up(node, packet),
            Role::AccessPoint if self.hops.get(packet.to as usize).is_some_and(|to| to.exit == node) => {
                self.accept(node, packet);
            }
            Role::AccessPoint | Role::Wired => self.climb_to_switch(node, packet),
        }
    }

    #[inline(always)]
    fn climb_to_switch(&mut self, node: u32, packet: Packet) {
        // A host's TCP waits for room in its own interface's queue.
        let can_wait = self.hops[node as usize].role == Role::Wired && !packet.is_udp() && !packet.is_foreign()
            || packet.is(Packet::PACED);
        let Some(at) = self.ports[node as usize][OUT].carry(self.now, packet.size, can_wait) else {
            return self.lose(packet);
        };
        let overtakes = !self.nodes[node as usize].lines[Stretch::ToSwitch as usize].is_empty();
        if at - self.now > LOOKAHEAD || overtakes || self.faulty_switch.is_some() {
            self.hold(node, Stretch::ToSwitch, at, packet);
        } else {
            self.cross_switch(at, packet);
        }
    }

    #[inline(always)]
    fn cross_switch(&mut self, at: Ns, packet: Packet) {
        match packet.to {
            EVERYONE if packet.is_foreign() => self.flood_foreign(at, packet),
            EVERYONE => self.fan_out(at, packet),
            _ => self.descend(at, packet),
        }
    }

    /// Sends a packet that is at the switch at `at` down the wire towards its destination.
    #[inline(always)]
    pub(crate) fn descend(&mut self, at: Ns, packet: Packet) {
        let to = self.hops[packet.to as usize];
        if to.exit == NONE {
            return self.lose_to_outage(packet);
        }
        match self.ports[to.exit as usize][IN].carry(at, packet.size, packet.is(Packet::PACED)) {
            None => self.lose(packet),
            // Nothing answers a datagram, so it can be counted a moment early.
            Some(at) if to.role == Role::Wired && packet.is_udp() && !to.degraded && at - self.now <= 2 * LOOKAHEAD => {
                self.balance.delivered += u64::from(packet.size);
                self.datagram_arrived(at, packet);
            }
            Some(at) => self.hold(to.exit, Stretch::FromSwitch, at, packet),
        }
    }

    /// A packet comes to a node from its wire, or to a laptop from the air.
    #[inline]
    pub(crate) fn pass_in(&mut self, node: u32, packet: Packet) {
        if self.hops[node as usize].degraded && !packet.is(Packet::SPARED) {
            self.degrade(node, Stretch::DegradedIn, packet);
        } else {
            self.accept(node, packet);
        }
    }

    fn accept(&mut self, node: u32, packet: Packet) {
        let hop = self.hops[node as usize];
        match hop.role {
            _ if hop.exit == NONE => self.lose_to_outage(packet),
            Role::AccessPoint if packet.to != node || packet.is_group() => self.send_down(node, packet),
            _ => self.receive(packet),
        }
    }

    pub(crate) fn receive(&mut self, packet: Packet) {
        self.balance.delivered += u64::from(packet.size);
        match packet.kind {
            Kind::Datagram | Kind::Group => self.datagram_arrived(self.now, packet),
            Kind::Message => self.message_ended(packet, true),
            Kind::Handshake => self.handshake_arrived(packet),
            Kind::Foreign | Kind::ForeignGroup => self.foreign_arrived(packet),
            _ => self.tcp_arrived(packet),
        }
    }

    #[cold]
    pub(crate) fn lose(&mut self, packet: Packet) {
        self.balance.dropped += u64::from(packet.size);
        match packet.kind {
            Kind::Datagram | Kind::Group => self.datagram_lost(packet),
            Kind::Message => self.message_ended(packet, false),
            Kind::Handshake => self.handshake_lost(packet),
            Kind::Foreign | Kind::ForeignGroup => drop(self.foreign.on_the_way.remove(packet.handle as usize)),
            _ => self.tcp_packet_gone(packet.handle),
        }
    }

    /// A packet meets a link that is degraded or down.
    fn meet_fault(&mut self, packet: Packet) {
        if packet.is_tcp() {
            self.connections[packet.handle as usize].follow_linux();
        }
    }

    #[cold]
    fn lose_to_outage(&mut self, packet: Packet) {
        self.meet_fault(packet);
        self.lose(packet);
    }

    #[cold]
    fn degrade(&mut self, id: u32, stretch: Stretch, packet: Packet) {
        self.meet_fault(packet);
        let (node, side) = (&mut self.nodes[id as usize], if stretch == Stretch::DegradedIn { IN } else { OUT });
        let is_lost = node.random.chance(node.setup.impairment.map_or(0.0, |impairment| impairment.loss));
        let takes_its_turn = (!is_lost || side == IN) && node.lines[stretch as usize].len() < Impairment::MOST_DELAYED;
        let out = takes_its_turn.then(|| node.shapers[side].carry(self.now, packet.size, packet.is(Packet::PACED)));
        if let Some(at) = out.flatten().filter(|_| !is_lost) {
            return self.hold(id, stretch, at, packet);
        }
        match self.cells.get_mut(self.radios[id as usize].cell as usize) {
            Some(cell) => cell.counts.drops += 1,
            None => self.ports[id as usize][side].drops += 1,
        }
        self.lose(packet);
    }

    /// Loses what waits in a node's degraded link, as taking a queue away does.
    pub(crate) fn flush_shapers(&mut self, node: u32) {
        for stretch in [Stretch::DegradedOut, Stretch::DegradedIn, Stretch::DegradedAcross] {
            for (_, packet) in std::mem::take(&mut self.nodes[node as usize].lines[stretch as usize]) {
                self.lose(packet);
            }
        }
    }

    /// Keeps a packet until `at`, and behind those already in that line.
    pub(crate) fn hold(&mut self, node: u32, stretch: Stretch, at: Ns, packet: Packet) {
        let line = &mut self.nodes[node as usize].lines[stretch as usize];
        if line.is_empty() {
            self.agenda.set(at, Timer::Line, node * 8 + stretch as u32);
        } else if line.len() == MOST_HELD {
            return self.lose(packet);
        }
        line.push_back((at, packet));
    }

    pub(crate) fn leave_line(&mut self, index: u32) {
        let (node, stretch) = (index / 8, STRETCHES[index as usize % 8]);
        let line = &mut self.nodes[node as usize].lines[stretch as usize];
        // The timer may be that of a packet which has been thrown out.
        let Some((_, packet)) = line.pop_front_if(|(at, _)| *at <= self.now) else { return };
        if let Some(&(at, _)) = line.front() {
            self.agenda.set(at.max(self.now), Timer::Line, index);
        }
        match (stretch, self.faulty_switch) {
            (Stretch::DegradedOut, _) => self.launch(node, packet),
            (Stretch::DegradedIn, _) => self.accept(node, packet),
            (Stretch::ToSwitch, Some(switch)) if !self.nodes[switch as usize].powered => self.lose(packet),
            (Stretch::ToSwitch, Some(switch)) if !packet.is(Packet::SPARED) => {
                self.degrade(switch, Stretch::DegradedAcross, packet);
            }
            (Stretch::ToSwitch | Stretch::DegradedAcross, _) => self.cross_switch(self.now, packet),
            (Stretch::FromSwitch, _) => self.pass_in(node, packet),
            (Stretch::Dozing, _) => self.wake_and_send(node, packet),
        }
    }
}
