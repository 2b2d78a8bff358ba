//! One use of the channel, from the first frame to the last acknowledgement.

use super::contention::{Activity, RETRY_LIMIT};
use super::medium::{CONTROL, DATA, MULTICAST, RETRIES, Spent};
use super::queue::{Link, Owed, down_link};
use crate::node::Role;
use crate::packet::{Kind, Packet};
use crate::{Network, Ns};

/// The standard bounds retries under a block acknowledgement agreement only by lifetime. This is ath9k's bound.
const AGGREGATE_RETRY_LIMIT: u8 = 30;
/// An A-MPDU subframe's delimiter. Subframes are padded to a multiple of it (9.7.1).
const DELIMITER: u32 = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Fate {
    Arrived,
    /// Some frames of an aggregate arrived, and are marked `LANDED`.
    Partial,
    Spoilt,
    Collided,
}

/// What one radio sends when it wins the channel. Durations are nanoseconds.
#[derive(Clone, Copy, Debug)]
pub struct Attempt {
    pub sender: u32,
    pub link: u32,
    /// The data frame or aggregate, or what the link owed.
    length: u32,
    /// Packets in it; none if it is what the link owed.
    frames: u16,
    fate: Fate,
    /// From the start until the sender gives up on an answer; zero if it gets one or wants none.
    patience: u32,
}

impl Network {
    pub(crate) fn take_turn(&mut self, index: usize) {
        let medium = &mut self.media[index];
        if !medium.attempts.is_empty() {
            self.end_exchange(index);
        } else if medium.pulse_time() <= self.now {
            medium.send_pulse(&mut self.cells);
        } else {
            self.begin_exchange(index);
        }
        self.turns.set(index, self.media[index].next_turn());
    }

    #[inline]
    fn begin_exchange(&mut self, index: usize) {
        let medium = &mut self.media[index];
        medium.winners.clear();
        medium.contention.take_winners(self.now, &mut self.radios, &mut medium.winners);
        for place in 0..medium.winners.len() {
            let sender = self.media[index].winners[place];
            let Some(link) = self.next_link(sender) else {
                self.radios[sender as usize].activity = Activity::Idle;
                continue;
            };
            let radio = &mut self.radios[sender as usize];
            radio.activity = Activity::Sending;
            let (length, frames, retries) = load_frame(&mut self.links[link as usize]);
            let counts = &mut self.cells[radio.cell as usize].counts;
            counts.frames += u64::from(frames);
            counts.retries += u64::from(retries);
            self.media[index].attempts.push(Attempt {
                sender,
                link,
                length,
                frames,
                fate: Fate::Collided,
                patience: 0,
            });
        }
        let (time, spent) = match self.media[index].attempts.len() {
            0 => return self.media[index].contention.resume_after(self.now),
            1 => self.send_alone(index),
            _ => self.collide(index),
        };
        let medium = &mut self.media[index];
        let cell = self.radios[medium.attempts[0].sender as usize].cell;
        medium.occupy(self.now, self.now + time, cell, spent, &mut self.cells);
        medium.contention.resume_after(self.now + time);
        medium.began = self.now;
    }

    /// How long the only sender holds the channel, and on what.
    #[inline]
    fn send_alone(&mut self, index: usize) -> (Ns, Spent) {
        let medium = &mut self.media[index];
        let (attempt, sifs) = (&mut medium.attempts[0], medium.sifs);
        let (radio, link) = (&mut self.radios[attempt.sender as usize], &mut self.links[attempt.link as usize]);
        let (mode, length) = (&link.modes[usize::from(link.fallen_back)], Ns::from(attempt.length));
        let mut spent = Spent::default();
        attempt.fate = Fate::Arrived;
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
        let cause = match link.queue[0].kind {
            Kind::Group => MULTICAST,
            Kind::Handshake => CONTROL,
            _ => DATA,
        };
        let control = Ns::from(mode.rts + mode.cts + answer);
        spent = std::array::from_fn(|other| if other == cause { length - wasted } else { 0 });
        spent[RETRIES] = wasted;
        spent[CONTROL] += control;
        let gaps = Ns::from(mode.rts > 0) + Ns::from(mode.cts > 0) + Ns::from(answer > 0);
        let time = length + control + gaps * sifs;
        if attempt.fate == Fate::Spoilt {
            attempt.patience = (time + medium.contention.slot) as u32 + mode.timeout;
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

    /// Every frame is lost, and the channel is busy until the longest ends.
    #[inline]
    fn collide(&mut self, index: usize) -> (Ns, Spent) {
        let medium = &mut self.media[index];
        let (sifs, slot, mut longest) = (medium.sifs as u32, medium.contention.slot as u32, 0);
        for attempt in &mut medium.attempts {
            let link = &self.links[attempt.link as usize];
            let mode = &link.modes[usize::from(link.fallen_back)];
            let length = match (mode.rts, mode.cts) {
                (0, 0) => attempt.length,
                _ if attempt.frames == 0 => attempt.length,
                (0, cts) => cts + sifs + attempt.length,
                (rts, _) => rts,
            };
            attempt.patience = if mode.ack == 0 { 0 } else { length + mode.timeout + slot };
            longest = longest.max(length);
        }
        self.cells[self.radios[medium.attempts[0].sender as usize].cell as usize].counts.collisions += 1;
        (longest.into(), [0, 0, longest.into(), 0])
    }

    #[inline]
    fn end_exchange(&mut self, index: usize) {
        for place in 0..self.media[index].attempts.len() {
            let attempt = self.media[index].attempts[place];
            self.conclude(&attempt);
            let (medium, radio) = (&mut self.media[index], &mut self.radios[attempt.sender as usize]);
            radio.note(attempt.patience == 0);
            medium.contention.back_off(attempt.sender, radio, medium.began + Ns::from(attempt.patience));
        }
        self.media[index].attempts.clear();
    }

    /// Hands on the packets that arrived, in order, and drops those that have had all their attempts.
    #[inline]
    fn conclude(&mut self, attempt: &Attempt) {
        let link = &mut self.links[attempt.link as usize];
        let covered = usize::from(std::mem::take(&mut link.on_air));
        if attempt.fate == Fate::Arrived {
            (link.owed, link.fallen_back) = (Owed::Nothing, link.fallen_back && covered == 0);
            for _ in 0..covered {
                let packet = self.links[attempt.link as usize].queue.pop_front().expect("it was on the air");
                self.hand_on(attempt, packet);
            }
            return;
        }
        let mode = &link.modes[usize::from(link.fallen_back)];
        let limit = match mode.window {
            _ if mode.ack == 0 => 1,
            1 => RETRY_LIMIT,
            _ => AGGREGATE_RETRY_LIMIT,
        };
        let was_sent = attempt.fate != Fate::Collided || mode.rts == 0;
        if attempt.frames > 1 && attempt.fate != Fate::Partial && was_sent && covered > 0 {
            link.owed = Owed::Request;
        }
        if attempt.fate != Fate::Collided {
            link.fallen_back = attempt.fate == Fate::Spoilt;
        }
        for place in 0..covered {
            link.queue[place].tries = link.queue[place].tries.saturating_add(1);
        }
        let is_over = |packet: &mut Packet| packet.is(Packet::LANDED) || packet.tries >= limit;
        while let Some(packet) = self.links[attempt.link as usize].queue.pop_front_if(is_over) {
            if packet.is(Packet::LANDED) { self.hand_on(attempt, packet) } else { self.discard(attempt.sender, packet) }
        }
    }

    #[inline]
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
            Kind::Group | Kind::Handshake => self.receive(packet),
            _ if serves => self.pass_in(packet.to, packet),
            _ => self.pass_out(access_point, packet),
        }
    }
}

/// Fills the next frame from a link's queue. Gives its duration, its packets, and how many of them are retries.
#[inline]
fn load_frame(link: &mut Link) -> (u32, u16, u16) {
    let mode = &link.modes[usize::from(link.fallen_back)];
    let framed = |packet: &Packet| u32::from(packet.size) + u32::from(mode.framing);
    if mode.window == 1 {
        link.on_air = 1;
        let packet = &link.queue[0];
        return (mode.phy.time_for(framed(packet)) as u32, 1, u16::from(packet.tries > 0));
    }
    match link.owed {
        Owed::Agreement => return (mode.agreement, 0, 0),
        Owed::Request => return (mode.block_ack_request, 0, 0),
        Owed::Nothing => {}
    }
    let (mut bytes, mut frames, mut retries, mut covered) = (0u32, 0, 0, 0);
    for packet in link.queue.iter().take(mode.window.into()) {
        if !packet.is(Packet::LANDED) {
            let longer = bytes.next_multiple_of(DELIMITER) + DELIMITER + framed(packet);
            if longer > mode.longest_aggregate && frames > 0 {
                break;
            }
            (bytes, frames, retries) = (longer, frames + 1, retries + u16::from(packet.tries > 0));
        }
        covered += 1;
    }
    link.on_air = covered;
    let undelimited = if frames == 1 && !mode.always_delimited { DELIMITER } else { 0 };
    (mode.phy.time_for(bytes - undelimited) as u32, frames, retries)
}
