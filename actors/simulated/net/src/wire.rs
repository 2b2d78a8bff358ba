//! One direction of a wire: a queue that is served at a fixed rate, so each departure is known on entry.

use downbeat_core::BitRate;

use crate::packet::MTU;
use crate::{NEVER, Ns, SECOND};

/// Preamble, header, checksum and gap around an Ethernet payload (IEEE 802.3, 3.1.1 and 4.4.2).
pub const FRAMING: u32 = 38;
/// Full-size packets that a port buffers. This is Linux's default for an interface, and a guess for a switch.
const BUFFER: Ns = 1000;
const FRACTION_BITS: u32 = 16;

#[derive(Clone, Copy, Debug, Default)]
pub struct Port {
    /// Nanoseconds for each byte, in fixed point.
    pace: i64,
    longest_wait: Ns,
    pub delay: Ns,
    free_at: Ns,
    busy: Ns,
    pub bytes: u64,
    pub packets: u64,
    pub drops: u64,
}

impl Port {
    pub fn new(rate: BitRate, delay: Ns) -> Self {
        let pace = (((8 * SECOND as u64) << FRACTION_BITS) / rate.0.max(1)) as i64;
        let port = Self { pace, delay, ..Self::default() };
        Self { longest_wait: BUFFER * port.time_for(MTU), ..port }
    }

    #[inline]
    pub fn time_for(&self, size: u32) -> Ns {
        (i64::from(size + FRAMING) * self.pace) >> FRACTION_BITS
    }

    /// When a packet that enters at `at` reaches the far end. A full buffer loses it, unless its sender can wait.
    #[inline]
    pub fn carry(&mut self, at: Ns, size: u16, can_wait: bool) -> Option<Ns> {
        if self.free_at - at > self.longest_wait && self.pace > 0 && !can_wait {
            self.drops += 1;
            return None;
        }
        let time = self.time_for(size.into());
        self.free_at = self.free_at.max(at) + time;
        self.busy += time;
        self.bytes += u64::from(size);
        self.packets += 1;
        Some(self.free_at.saturating_add(self.delay).min(NEVER / 2))
    }

    /// The time spent sending, up to `now`.
    pub fn busy_until(&self, now: Ns) -> Ns {
        (self.busy - (self.free_at - now).max(0)).max(0)
    }
}
