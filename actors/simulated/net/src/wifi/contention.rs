//! Who gets the channel next (10.3.4 and 10.23.2), in constant time however many radios wait.
//!
//! Every radio on a channel counts the same idle slots. So the channel keeps one count of them, and each waiting
//! radio sits in a ring at the count at which its backoff ends.

use downbeat_core::random::Stream;

use super::frame::Frame;
use crate::{NEVER, NONE, Ns, US};

/// aCWmax + 1, which is also the size of the ring.
const RING: usize = 1024;
/// aCCATime (Table 17-21): a radio that starts this soon after another has not heard it.
const DEAF: Ns = 4 * US;
/// dot11ShortRetryLimit (Annex C).
pub const RETRY_LIMIT: u8 = 7;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Activity {
    Idle,
    Waiting,
    Sending,
}

/// One radio's share in contention, and the bounds on its queue.
#[repr(align(64))]
pub struct Transmitter {
    pub random: Stream,
    /// The count of idle slots at which its backoff ends. It counts down with an empty queue too.
    pub due: u64,
    next_in_ring: u32,
    /// log2(aCWmin + 1).
    pub least_window: u8,
    /// Failures in a row.
    failures: u8,
    pub activity: Activity,
    /// Whether it is an access point's.
    pub serves: bool,
    /// The cell that it is in or is joining, or `NONE`.
    pub cell: u32,
    pub medium: u32,
    pub queued: u32,
    /// How many more packets its queue takes, not counting paced ones.
    pub room: i32,
    pub lifetime: Ns,
    pub frame: Frame,
}

impl Transmitter {
    pub fn new(random: Stream) -> Self {
        Self {
            random,
            due: 0,
            next_in_ring: NONE,
            least_window: 4,
            failures: 0,
            activity: Activity::Idle,
            serves: false,
            cell: NONE,
            medium: NONE,
            queued: 0,
            room: 0,
            lifetime: 0,
            frame: Frame::none(),
        }
    }

    /// The window doubles with each failure, and starts again after a success or past the retry limit (10.23.2.2).
    #[inline]
    pub fn note(&mut self, succeeded: bool) {
        self.failures = if succeeded { 0 } else { (self.failures + 1) % (RETRY_LIMIT + 1) };
    }

    #[inline]
    pub fn draw_backoff(&mut self) -> u32 {
        let bits = u32::from(self.least_window + self.failures).min(RING.ilog2());
        (self.random.bits() >> (64 - bits)) as u32
    }
}

/// A radio that counts slots from a moment of its own, until the channel is next busy.
#[derive(Clone, Copy)]
struct Straggler {
    radio: u32,
    backoff: u32,
    from: Ns,
}

pub struct Contention {
    pub slot: Ns,
    /// DIFS, or best-effort AIFS.
    pub gap: Ns,
    /// EDCA also counts the slot in which another radio starts (10.23.2.4).
    pub edca: bool,
    /// Idle slots counted before `grid`.
    count: u64,
    /// When counting goes on from.
    grid: Ns,
    heads: Box<[u32; RING]>,
    occupied: [u64; RING / 64],
    /// The lowest `due` in the ring, or `u64::MAX`.
    first_due: u64,
    stragglers: Vec<Straggler>,
    first_straggler: Ns,
}

impl Contention {
    pub fn new() -> Self {
        Self {
            slot: 9 * US,
            gap: 0,
            edca: false,
            count: 0,
            grid: 0,
            heads: Box::new([NONE; RING]),
            occupied: [0; RING / 64],
            first_due: u64::MAX,
            stragglers: Vec::new(),
            first_straggler: NEVER,
        }
    }

    /// When the next radio starts to send, or `NEVER`.
    #[inline]
    pub fn next_access(&self) -> Ns {
        if self.first_due == u64::MAX {
            self.first_straggler
        } else {
            self.time_of(self.first_due).min(self.first_straggler)
        }
    }

    #[inline]
    fn time_of(&self, due: u64) -> Ns {
        self.grid + (due - self.count) as Ns * self.slot
    }

    /// A radio that had nothing to send now has.
    pub fn arrive(&mut self, id: u32, radio: &mut Transmitter, now: Ns, busy: bool) {
        radio.activity = Activity::Waiting;
        if radio.due > self.count && self.time_of(radio.due) > now {
            self.enter_ring(id, radio);
        } else if busy {
            radio.due = self.count + u64::from(radio.draw_backoff());
            self.enter_ring(id, radio);
        } else {
            // On an idle channel it needs no backoff: EDCA goes at the next slot boundary, and DCF after a DIFS.
            let from = if self.edca { now + (self.grid - now).rem_euclid(self.slot) } else { now + self.gap };
            self.straggle(Straggler { radio: id, backoff: 0, from: from.max(self.grid) });
        }
    }

    /// A radio has sent. It backs off, counting from a gap after `ready`, which is when it stops awaiting an answer.
    #[inline(always)]
    pub fn back_off(&mut self, id: u32, radio: &mut Transmitter, ready: Ns) {
        let backoff = radio.draw_backoff();
        radio.due = self.count + u64::from(backoff);
        if radio.queued == 0 {
            radio.activity = Activity::Idle;
            return;
        }
        radio.activity = Activity::Waiting;
        let from = ready + self.gap;
        if from > self.grid {
            if backoff == 0 || self.first_due == u64::MAX || self.time_of(self.first_due) + DEAF > from {
                return self.straggle(Straggler { radio: id, backoff, from });
            }
            // Another radio will start before this one counts a slot, so it counts from after that.
            radio.due = (self.first_due + u64::from(self.edca) + u64::from(backoff)).min(self.count + RING as u64 - 1);
        }
        self.enter_ring(id, radio);
    }

    /// Takes out the radios that start at `now`, the time of the next access. `resume_after` must follow.
    #[inline]
    pub fn take_winners(&mut self, now: Ns, radios: &mut [Transmitter], mut win: impl FnMut(u32, &Transmitter)) {
        let mut win = |id: u32, radio: &mut Transmitter| {
            radio.activity = Activity::Sending;
            win(id, radio);
        };
        let heard = now + DEAF;
        if self.first_due != u64::MAX && self.time_of(self.first_due) < heard {
            let place = self.first_due as usize % RING;
            let mut id = std::mem::replace(&mut self.heads[place], NONE);
            while id != NONE {
                win(id, &mut radios[id as usize]);
                id = radios[id as usize].next_in_ring;
            }
            self.occupied[place / 64] &= !(1 << (place % 64));
            self.count = self.first_due + u64::from(self.edca);
            self.first_due = self.first_due_from(self.first_due);
        } else {
            self.count += self.slots_between(self.grid, heard);
        }
        for index in 0..self.stragglers.len() {
            let Straggler { radio: id, backoff, from } = self.stragglers[index];
            if from + Ns::from(backoff) * self.slot < heard {
                win(id, &mut radios[id as usize]);
            } else {
                let radio = &mut radios[id as usize];
                radio.due = self.count + u64::from(backoff) - self.slots_between(from, heard);
                self.enter_ring(id, radio);
            }
        }
        self.stragglers.clear();
        self.first_straggler = NEVER;
    }

    #[inline]
    fn slots_between(&self, from: Ns, until: Ns) -> u64 {
        if until > from { (until - 1 - from) as u64 / self.slot as u64 + u64::from(self.edca) } else { 0 }
    }

    #[inline]
    pub fn resume_after(&mut self, busy_until: Ns) {
        self.grid = busy_until + self.gap;
    }

    /// Stops the count at `from`, which is no later than the next access, for `length`.
    pub fn pause(&mut self, from: Ns, length: Ns) {
        self.count += ((from - self.grid).max(0) / self.slot) as u64;
        self.grid = self.grid.max(from) + length;
        for straggler in &mut self.stragglers {
            straggler.from += length;
        }
        self.first_straggler = self.first_straggler.saturating_add(length);
    }

    /// Changes the timing at `now`. Those who wait keep their backoff.
    pub fn retime(&mut self, now: Ns, slot: Ns, gap: Ns, edca: bool, radios: &mut [Transmitter]) {
        if (slot, gap, edca) == (self.slot, self.gap, self.edca) {
            return;
        }
        self.pause(now, 0);
        (self.slot, self.gap, self.edca, self.first_straggler) = (slot, gap, edca, NEVER);
        for Straggler { radio: id, backoff, .. } in std::mem::take(&mut self.stragglers) {
            radios[id as usize].due = self.count + u64::from(backoff);
            self.enter_ring(id, &mut radios[id as usize]);
        }
    }

    /// Takes out a waiting radio.
    pub fn withdraw(&mut self, id: u32, radios: &mut [Transmitter]) {
        if let Some(index) = self.stragglers.iter().position(|straggler| straggler.radio == id) {
            self.stragglers.remove(index);
            let starts = self.stragglers.iter().map(|it| it.from + Ns::from(it.backoff) * self.slot);
            self.first_straggler = starts.min().unwrap_or(NEVER);
            return;
        }
        let place = radios[id as usize].due as usize % RING;
        let mut other = std::mem::replace(&mut self.heads[place], NONE);
        self.occupied[place / 64] &= !(1 << (place % 64));
        self.first_due = self.first_due_from(self.count);
        while other != NONE {
            let next = radios[other as usize].next_in_ring;
            if other != id {
                self.enter_ring(other, &mut radios[other as usize]);
            }
            other = next;
        }
    }

    #[inline]
    fn straggle(&mut self, straggler: Straggler) {
        self.first_straggler = self.first_straggler.min(straggler.from + Ns::from(straggler.backoff) * self.slot);
        self.stragglers.push(straggler);
    }

    #[inline]
    fn enter_ring(&mut self, id: u32, radio: &mut Transmitter) {
        let place = radio.due as usize % RING;
        radio.next_in_ring = std::mem::replace(&mut self.heads[place], id);
        self.occupied[place / 64] |= 1 << (place % 64);
        self.first_due = self.first_due.min(radio.due);
    }

    /// The lowest `due` in the ring, given that none is below `from`.
    #[inline]
    fn first_due_from(&self, from: u64) -> u64 {
        let word = |count: u64| self.occupied[(count / 64) as usize % (RING / 64)];
        let near = (u128::from(word(from + 64)) << 64 | u128::from(word(from))) >> (from % 64);
        if near != 0 {
            return from + u64::from(near.trailing_zeros());
        }
        if self.occupied.iter().fold(0, |all, word| all | word) == 0 {
            return u64::MAX;
        }
        let start = (2..).map(|step| (from / 64 + step) * 64).find(|&start| word(start) != 0).unwrap_or(from);
        start + u64::from(word(start).trailing_zeros())
    }
}
