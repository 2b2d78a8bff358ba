//! One access point's cell: its clients, its counts, and the order in which it serves them.

use std::collections::VecDeque;

use downbeat_core::random::Stream;

use super::medium::Spent;
use super::queue::RadioLink;
use crate::{MS, NONE, Ns, US};

/// 100 time units, the default nearly everywhere.
pub const BEACON_PERIOD: Ns = 102_400 * US;
/// Every second beacon announces multicast to those who doze, as hostapd does by default.
pub const DTIM_PERIOD: Ns = 2 * BEACON_PERIOD;
/// The airtime that each link earns in one round of airtime fairness: a guess.
const QUANTUM: Ns = MS;

/// Counts for the whole cell. `tx` and `rx` are the access point's, in bytes from the IP header on.
#[derive(Clone, Copy, Debug, Default)]
pub struct Counts {
    pub tx_bytes: u64,
    pub rx_bytes: u64,
    pub frames: u64,
    pub retries: u64,
    pub collisions: u64,
    pub drops: u64,
}

pub struct Bss {
    pub node: u32,
    pub counts: Counts,
    pub spent: Spent,
    /// Added to its medium's busy time, so that its own count runs on across a change of channel.
    pub busy_offset: Ns,
    beacon_phase: Ns,
    /// Those joined or joining.
    pub clients: Vec<u32>,
    pub joined: u32,
    pub dozers: u32,
    /// Clients that speak only 802.11b.
    pub legacy: u32,
    /// Whether it shares out airtime, rather than serving packets as they came.
    pub fair: bool,
    /// The link of each packet in the order they came or, when `fair`, each backlogged link once.
    order: VecDeque<u32>,
    /// When `fair`, the link with the longest queue, as far as is known.
    pub longest: u32,
}

impl Bss {
    pub fn new(node: u32, random: &mut Stream) -> Self {
        Self {
            node,
            counts: Counts::default(),
            spent: Spent::default(),
            busy_offset: 0,
            beacon_phase: random.below(DTIM_PERIOD as u64) as Ns,
            clients: Vec::new(),
            joined: 0,
            dozers: 0,
            legacy: 0,
            fair: false,
            order: VecDeque::new(),
            longest: NONE,
        }
    }

    /// The first beacon from `now` on, of those that come every `period`.
    pub fn next_beacon(&self, now: Ns, period: Ns) -> Ns {
        now + (self.beacon_phase - now).rem_euclid(period)
    }

    /// A packet has joined the queue of `link`.
    #[inline]
    pub fn admit(&mut self, link: u32, links: &mut [RadioLink]) {
        if self.fair {
            let length = links[link as usize].queue.len();
            if links.get(self.longest as usize).is_none_or(|longest| longest.queue.len() < length) {
                self.longest = link;
            }
            if links[link as usize].listed > 0 {
                return;
            }
        }
        links[link as usize].listed += 1;
        self.order.push_back(link);
    }

    /// The link to serve next. Entries for packets that have gone are dropped as they come up.
    #[inline]
    pub fn next_link(&mut self, links: &mut [RadioLink]) -> Option<u32> {
        loop {
            let id = *self.order.front()?;
            let link = &mut links[id as usize];
            if link.listed as usize > link.queue.len() {
                link.listed -= 1;
                self.order.pop_front();
            } else if self.fair && link.credit < 0 {
                link.credit += QUANTUM;
                self.order.rotate_left(1);
            } else {
                return Some(id);
            }
        }
    }

    /// Forgets a link that is leaving the cell.
    pub fn unlist(&mut self, id: u32, link: &mut RadioLink) {
        if std::mem::take(&mut link.listed) > 0 {
            self.order.retain(|&other| other != id);
        }
        if self.longest == id {
            self.longest = NONE;
        }
    }

    pub fn set_fair(&mut self, fair: bool, links: &mut [RadioLink]) {
        if std::mem::replace(&mut self.fair, fair) == fair {
            return;
        }
        let mut listed = std::mem::take(&mut self.order);
        listed.retain(|&link| std::mem::take(&mut links[link as usize].listed) > 0);
        for link in listed {
            links[link as usize].credit = 0;
            (0..links[link as usize].queue.len()).for_each(|_| self.admit(link, links));
        }
    }
}
