//! One use of the channel, from the first frame to the last acknowledgement.

use super::contention::Activity;
use super::frame::Frame;
use super::medium::{CONTROL, RETRIES, Spent};
use super::queue::{Owed, down_link};
use crate::node::Role;
use crate::packet::{Kind, Packet};
use crate::{Network, Ns};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Fate {
    Arrived,
    /// Some frames of an aggregate arrived, and are marked `LANDED`.
    Partial,
    Spoilt,
    Collided,
}

/// A frame that has the air to itself.
#[derive(Clone, Copy, Debug)]
pub struct Attempt {
    pub sender: u32,
    pub link: u32,
    /// Packets in it; none if it is what the link owed.
    frames: u16,
    fate: Fate,
    /// When the sender has its answer, or gives up on one.
    ready: Ns,
}

impl Network {
    #[inline]
    pub(crate) fn take_turn(&mut self, index: usize, scratch: &mut Vec<u32>) {
        let medium = &mut self.media[index];
        if let Some(Attempt { sender, link, frames, fate, ready }) = medium.on_air {
            medium.on_air = None;
            self.end_exchange(index, &Attempt { sender, link, frames, fate, ready });
        } else if medium.pulse_time() <= self.now {
            medium.send_pulse(&mut self.cells);
        } else {
            self.begin_exchange(index, scratch);
        }
        self.turns.set(index, self.media[index].next_turn());
    }

    #[inline]
    fn begin_exchange(&mut self, index: usize, winners: &mut Vec<u32>) {
        let (now, mut longest) = (self.now, 0);
        winners.clear();
        let mut all_loaded = true;
        self.media[index].contention.take_winners(now, &mut self.radios, |id, radio| {
            all_loaded &= radio.frame.good_until >= now;
            longest = longest.max(radio.frame.exposed);
            winners.push(id);
        });
        if !all_loaded {
            winners.retain(|&sender| {
                let has_frame = self.radios[sender as usize].frame.good_until >= now || self.load_frame(sender);
                self.radios[sender as usize].activity = if has_frame { Activity::Sending } else { Activity::Idle };
                has_frame
            });
            longest = winners.iter().map(|&sender| self.radios[sender as usize].frame.exposed).fold(0, u32::max);
        }
        match winners[..] {
            [] => self.media[index].contention.resume_after(now),
            [sender] => {
                let (time, spent) = self.send_alone(index, sender);
                self.book(index, sender, time, spent);
            }
            _ => self.collide(index, winners, longest.into()),
        }
    }

    #[inline]
    fn book(&mut self, index: usize, sender: u32, time: Ns, spent: Spent) {
        let medium = &mut self.media[index];
        medium.occupy(self.now, self.now + time, self.radios[sender as usize].cell, spent, &mut self.cells);
        medium.contention.resume_after(self.now + time);
    }

    /// How long the only sender holds the channel, and on what.
    #[inline]
    fn send_alone(&mut self, index: usize, sender: u32) -> (Ns, Spent) {
        let (medium, radio) = (&mut self.media[index], &mut self.radios[sender as usize]);
        radio.frame.count(&mut self.cells[radio.cell as usize].counts);
        let (Frame { link: link_id, length, packets: frames, .. }, sifs) = (radio.frame, medium.sifs);
        let link = radio.frame.launch(&mut self.links);
        let (mode, length) = (&link.modes[usize::from(link.fallen_back)], Ns::from(length));
        let attempt = Attempt { sender, link: link_id, frames, fate: Fate::Arrived, ready: self.now };
        let (attempt, mut spent) = (medium.on_air.insert(attempt), Spent::default());
        if attempt.frames == 0 {
            let (answer, gaps) = if link.owed == Owed::Request { (mode.block_ack, 1) } else { (mode.agreement, 6) };
            spent[CONTROL] = length + Ns::from(answer);
            return (spent[CONTROL] + gaps * sifs, spent);
        }
        let mut wasted = 0;
        if !mode.noise.is_none() {
            let mut lost = 0;
            for packet in link.queue.range_mut(..usize::from(link.on_air)).filter(|packet| !packet.is(Packet::LANDED)) {
                if mode.noise.spoils(u32::from(packet.size) + u32::from(mode.framing), &mut radio.random) {
                    lost += 1;
                } else {
                    packet.flags |= Packet::LANDED;
                }
            }
            if lost > 0 {
                attempt.fate = if lost == attempt.frames { Fate::Spoilt } else { Fate::Partial };
                wasted = length * Ns::from(lost) / Ns::from(attempt.frames);
            }
        }
        let answer = match attempt.fate {
            Fate::Spoilt => 0,
            _ if attempt.frames > 1 => mode.block_ack,
            _ => mode.ack,
        };
        let cause = usize::from(mode.cause);
        let control = Ns::from(mode.rts + mode.cts + answer);
        spent = std::array::from_fn(|other| if other == cause { length - wasted } else { 0 });
        spent[RETRIES] = wasted;
        spent[CONTROL] += control;
        let gaps = Ns::from(mode.rts > 0) + Ns::from(mode.cts > 0) + Ns::from(answer > 0);
        let time = length + control + gaps * sifs;
        if attempt.fate == Fate::Spoilt {
            attempt.ready += time + Ns::from(mode.timeout) + medium.contention.slot;
        }
        let cell = &self.cells[radio.cell as usize];
        if cell.fair {
            // What a laptop sends counts against its share too, though its debt is bounded.
            let account = if radio.serves { attempt.link } else { down_link(attempt.sender) };
            let credit = &mut self.links[account as usize].credit;
            *credit = (*credit - time).max(-4 * time).min(*credit);
        }
        (time, spent)
    }

    /// Every frame is lost, and the channel is busy until the longest ends. Nothing else happens then, so the senders
    /// back off now.
    #[inline]
    fn collide(&mut self, index: usize, senders: &[u32], longest: Ns) {
        self.book(index, senders[0], longest, [0, 0, longest, 0]);
        self.cells[self.radios[senders[0] as usize].cell as usize].counts.collisions += 1;
        let timed_from = self.now + self.media[index].contention.slot;
        for &sender in senders {
            let radio = &mut self.radios[sender as usize];
            radio.frame.count(&mut self.cells[radio.cell as usize].counts);
            let Frame { link, packets: frames, patience, .. } = radio.frame;
            if !radio.frame.shrug_off_collision() {
                radio.frame.launch(&mut self.links);
                self.conclude_collision(&Attempt { sender, link, frames, fate: Fate::Collided, ready: 0 });
            }
            let radio = &mut self.radios[sender as usize];
            radio.note(patience == 0);
            self.media[index].contention.back_off(sender, radio, timed_from + Ns::from(patience));
        }
    }

    #[inline]
    fn end_exchange(&mut self, index: usize, attempt: &Attempt) {
        self.conclude(attempt);
        let radio = &mut self.radios[attempt.sender as usize];
        radio.note(attempt.fate != Fate::Spoilt);
        self.media[index].contention.back_off(attempt.sender, radio, attempt.ready);
    }

    /// Hands on the packets that arrived, in order, and drops those that have had all their attempts.
    #[inline(always)]
    fn conclude(&mut self, attempt: &Attempt) {
        let link = &mut self.links[attempt.link as usize];
        let (covered, aggregates) = (usize::from(std::mem::take(&mut link.on_air)), link.modes[0].window > 1);
        if attempt.fate == Fate::Arrived {
            (link.owed, link.fallen_back) = (Owed::Nothing, link.fallen_back && covered == 0);
            for _ in 0..covered {
                let packet = self.links[attempt.link as usize].queue.pop_front().expect("it was on the air");
                self.hand_on(attempt, packet);
            }
        } else {
            self.conclude_failure(attempt, covered);
        }
        let link = &mut self.links[attempt.link as usize];
        if link.queue.is_empty() {
            // This also moves its start back to the front of its buffer.
            link.queue.clear();
            if !std::mem::replace(&mut link.offers_buffer, true) {
                self.emptied.push(attempt.link);
            }
        }
        // The queue is in the cache now. An aggregate is left to grow until its turn comes.
        if !aggregates && self.radios[attempt.sender as usize].queued > 0 {
            self.load_frame(attempt.sender);
        }
    }

    #[inline(never)]
    fn conclude_collision(&mut self, attempt: &Attempt) {
        self.conclude(attempt);
    }

    fn conclude_failure(&mut self, attempt: &Attempt, covered: usize) {
        let link = &mut self.links[attempt.link as usize];
        let mode = &link.modes[usize::from(link.fallen_back)];
        let (limit, collisions) = (mode.most_tries(), self.radios[attempt.sender as usize].frame.collisions);
        let was_sent = attempt.fate != Fate::Collided || mode.rts == 0;
        if attempt.frames > 1 && attempt.fate != Fate::Partial && was_sent && covered > 0 {
            link.owed = Owed::Request;
        }
        if attempt.fate != Fate::Collided {
            link.fallen_back = attempt.fate == Fate::Spoilt;
        }
        for place in 0..covered {
            link.queue[place].tries = link.queue[place].tries.saturating_add(1 + collisions);
        }
        let is_over = |packet: &mut Packet| packet.is(Packet::LANDED) || packet.tries >= limit;
        while let Some(packet) = self.links[attempt.link as usize].queue.pop_front_if(is_over) {
            if packet.is(Packet::LANDED) { self.hand_on(attempt, packet) } else { self.give_up(attempt.sender, packet) }
        }
    }

    fn give_up(&mut self, sender: u32, mut packet: Packet) {
        if packet.is(Packet::PACED) && packet.is_udp() {
            // As an ordinary packet, it gives back a place that it never took.
            packet.flags &= !Packet::PACED;
            self.radios[sender as usize].room -= 1;
            self.feed_another(packet.handle);
        }
        self.discard(sender, packet);
    }

    #[inline(always)]
    fn hand_on(&mut self, attempt: &Attempt, mut packet: Packet) {
        self.unqueue(attempt.sender, &packet);
        packet.flags &= !Packet::LANDED;
        let radio = &self.radios[attempt.sender as usize];
        let (serves, cell) = (radio.serves, &mut self.cells[radio.cell as usize]);
        let access_point = cell.node;
        *(if serves { &mut cell.counts.tx_bytes } else { &mut cell.counts.rx_bytes }) += u64::from(packet.size);
        if packet.is(Packet::PACED) && packet.is_udp() {
            let last_air = serves || self.hops.get(packet.to as usize).is_some_and(|to| to.role != Role::Station);
            if last_air {
                packet.flags &= !Packet::PACED;
                self.feed_another(packet.handle);
            }
        }
        match packet.kind {
            Kind::Group | Kind::ForeignGroup | Kind::Handshake => self.receive(packet),
            _ if serves => self.pass_in(packet.to, packet),
            _ => self.pass_out(access_point, packet),
        }
    }
}
