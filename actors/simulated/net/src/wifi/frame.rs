//! The frame or aggregate that a radio will send next.

use super::bss::Counts;
use super::queue::{Owed, RadioLink};
use crate::packet::Packet;
use crate::{Network, Ns};

/// An A-MPDU subframe's delimiter. Subframes are padded to a multiple of it (9.7.1).
const DELIMITER: u32 = 4;

/// It is kept with its radio, so that a collision need not touch the queue. Durations are nanoseconds.
#[derive(Clone, Copy, Debug, Default)]
pub struct Frame {
    /// After this it must be loaded again. Any change to the front of the queue sets it to `STALE`.
    pub good_until: Ns,
    pub link: u32,
    /// The data frame or aggregate, or what the link owes.
    pub length: u32,
    /// How long it sends before it could learn of a collision.
    pub exposed: u32,
    /// From its start until the sender gives up on an answer, less one slot; zero if it wants none.
    pub patience: u32,
    /// Zero if it is what the link owes.
    pub packets: u16,
    retried: u16,
    /// Its packets, and those between them that have landed already.
    covered: u16,
    /// Collisions that it can have with nothing else following.
    spare_tries: u8,
    /// Those that it has had, which its packet does not count yet.
    pub collisions: u8,
}

impl Frame {
    pub const STALE: Ns = -1;

    pub fn none() -> Self {
        Self { good_until: Self::STALE, ..Self::default() }
    }

    #[inline]
    pub fn count(&self, counts: &mut Counts) {
        counts.frames += u64::from(self.packets);
        counts.retries += u64::from(self.retried);
    }

    /// Notes a collision, unless the queue has to hear of it.
    #[inline]
    pub fn shrug_off_collision(&mut self) -> bool {
        let can = self.collisions < self.spare_tries;
        if can {
            (self.collisions, self.retried) = (self.collisions + 1, 1);
        }
        can
    }

    /// Marks its packets as on the air.
    #[inline]
    pub fn launch<'a>(&mut self, links: &'a mut [RadioLink]) -> &'a mut RadioLink {
        let link = &mut links[self.link as usize];
        link.on_air = self.covered;
        self.good_until = Self::STALE;
        link
    }
}

impl Network {
    /// Fills a radio's next frame from its queue, unless that is empty.
    #[inline]
    pub(super) fn load_frame(&mut self, sender: u32) -> bool {
        let Some(id) = self.next_link(sender) else { return false };
        let (link, radio) = (&self.links[id as usize], &mut self.radios[sender as usize]);
        let (mode, first) = (&link.modes[usize::from(link.fallen_back)], &link.queue[0]);
        let blank = Frame { good_until: self.now, link: id, ..Frame::default() };
        let frame = match link.owed {
            _ if mode.window == 1 => Frame {
                good_until: first.expires,
                length: mode.phy.time_for(u32::from(first.size) + u32::from(mode.framing)) as u32,
                packets: 1,
                retried: u16::from(first.tries > 0),
                covered: 1,
                spare_tries: (mode.most_tries() - 1).saturating_sub(first.tries),
                ..blank
            },
            Owed::Agreement => Frame { length: mode.agreement, ..blank },
            Owed::Request => Frame { length: mode.block_ack_request, ..blank },
            Owed::Nothing => aggregate(link, blank),
        };
        let exposed = match (mode.rts, mode.cts) {
            (0, 0) => frame.length,
            _ if frame.packets == 0 => frame.length,
            (0, cts) => cts + self.media[radio.medium as usize].sifs as u32 + frame.length,
            (rts, _) => rts,
        };
        radio.frame = Frame { exposed, patience: if mode.ack == 0 { 0 } else { exposed + mode.timeout }, ..frame };
        true
    }
}

fn aggregate(link: &RadioLink, mut frame: Frame) -> Frame {
    let (mode, mut bytes) = (&link.modes[usize::from(link.fallen_back)], 0u32);
    for packet in link.queue.iter().take(mode.window.into()) {
        if !packet.is(Packet::LANDED) {
            let longer =
                bytes.next_multiple_of(DELIMITER) + DELIMITER + u32::from(packet.size) + u32::from(mode.framing);
            if longer > mode.longest_aggregate && frame.packets > 0 {
                break;
            }
            bytes = longer;
            frame.packets += 1;
            frame.retried += u16::from(packet.tries > 0);
        }
        frame.covered += 1;
    }
    let undelimited = if frame.packets == 1 && !mode.always_delimited { DELIMITER } else { 0 };
    Frame { length: mode.phy.time_for(bytes - undelimited) as u32, ..frame }
}
