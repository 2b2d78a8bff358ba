//! The receiving half: what has arrived, and when to say so (RFC 5681, 4.2).

use super::low_bits;
use crate::{MS, NEVER, Ns};

/// Linux's shortest delay of an ACK.
const ACK_DELAY: Ns = 40 * MS;
/// Its TCP_MAX_QUICKACKS.
const QUICK_ACKS: u8 = 16;

pub struct Receiver {
    /// Segments that have arrived in order.
    pub received: u64,
    /// Those that came early. Bit 0 is the next one due.
    early: u128,
    /// The timestamp to echo (RFC 7323, 4.3).
    pub echo: Ns,
    /// When a delayed ACK is due.
    pub deadline: Ns,
    /// How many more segments it acknowledges one by one.
    quick: u8,
}

impl Receiver {
    pub fn new() -> Self {
        Self { received: 0, early: 0, echo: 0, deadline: NEVER, quick: 0 }
    }

    /// As Linux does when a connection starts, and when a segment is out of place.
    pub fn hurry(&mut self) {
        self.quick = QUICK_ACKS;
    }

    /// Data is going the other way, so a delayed ACK need not. Gives how many segments that data acknowledges.
    pub fn let_data_acknowledge(&mut self) -> u64 {
        self.deadline = NEVER;
        self.received
    }

    /// Takes the segment `ahead` places past the next one due, and says whether to acknowledge at once.
    pub fn take(&mut self, now: Ns, ahead: i16, stamp: Ns) -> bool {
        if ahead == 0 && self.deadline == NEVER {
            self.echo = self.echo.max(stamp);
        }
        let can_wait = ahead == 0 && self.early == 0 && self.received > 0 && self.deadline == NEVER && self.quick == 0;
        self.quick = self.quick.saturating_sub(1);
        if (0..128).contains(&ahead) {
            self.early |= 1 << ahead;
            let in_order = self.early.trailing_ones();
            self.received += u64::from(in_order);
            self.early >>= in_order;
        }
        self.deadline = if can_wait { now + ACK_DELAY } else { NEVER };
        !can_wait
    }

    /// How many segments past `received` an ACK sent now reports on.
    pub fn reach(&self) -> u8 {
        (128 - self.early.leading_zeros()) as u8
    }

    /// The SACK blocks of an ACK for `upto` with that `reach`. A packet has no room for them, so they are read here.
    pub fn sacks(&self, upto: u64, reach: u8) -> u128 {
        if reach == 0 {
            return 0;
        }
        let since = (self.received - upto).min(127);
        (self.early << since | low_bits(since)) & low_bits(reach.into()) & !1
    }
}
