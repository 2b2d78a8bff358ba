//! What happens next: timers in `(time, sequence)` order, and whose turn comes first.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use crate::{NEVER, Ns};

/// Timers are never cancelled. Whatever one wakes checks that it is still due.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Timer {
    Line,
    Feeder,
    Connection,
    JobEnd,
    JobDrained,
    Association,
}

const TIMERS: [Timer; 6] = {
    use Timer::*;
    [Line, Feeder, Connection, JobEnd, JobDrained, Association]
};
const INDEX_BITS: u32 = 29;

/// Entries are time, sequence, timer and index in one integer, which compares without a branch.
pub struct Agenda {
    /// Packets about to arrive stay apart from the many slow timers, so that they sift through a small heap.
    heaps: [BinaryHeap<Reverse<u128>>; 2],
    sequence: u32,
    next: Ns,
}

impl Agenda {
    pub fn new() -> Self {
        Self { heaps: Default::default(), sequence: 0, next: NEVER }
    }

    #[inline]
    pub fn next(&self) -> Ns {
        self.next
    }

    #[inline]
    pub fn set(&mut self, at: Ns, timer: Timer, index: u32) {
        self.sequence = self.sequence.wrapping_add(1);
        let low = u64::from(self.sequence) << 32 | (timer as u64) << INDEX_BITS | u64::from(index);
        self.heaps[usize::from(timer != Timer::Line)].push(Reverse((at as u128) << 64 | u128::from(low)));
        self.next = self.next.min(at);
    }

    pub fn pop(&mut self) -> (Timer, u32) {
        let heap = usize::from(self.first(1) < self.first(0));
        let Reverse(entry) = self.heaps[heap].pop().expect("a timer is due");
        self.next = (self.first(0).min(self.first(1)) >> 64) as Ns;
        (TIMERS[(entry as u32 >> INDEX_BITS) as usize], entry as u32 & ((1 << INDEX_BITS) - 1))
    }

    #[inline]
    fn first(&self, heap: usize) -> u128 {
        self.heaps[heap].peek().map_or((NEVER as u128) << 64, |entry| entry.0)
    }
}

/// A tournament tree of the next moment of each channel, or of each stream. Setting one takes no branch.
pub struct Turns(Vec<(Ns, usize)>);

impl Turns {
    pub fn new(players: usize) -> Self {
        Self(vec![(NEVER, 0); 2 * players.next_power_of_two()])
    }

    pub fn make_room_for(&mut self, player: usize) {
        if player >= self.0.len() / 2 {
            let Self(smaller) = std::mem::replace(self, Self::new(player + 1));
            for (other, &(at, _)) in smaller[smaller.len() / 2..].iter().enumerate() {
                self.set(other, at);
            }
        }
    }

    #[inline]
    pub fn first(&self) -> (Ns, usize) {
        self.0[1]
    }

    #[inline]
    pub fn set(&mut self, player: usize, at: Ns) {
        let (mut place, mut best) = (self.0.len() / 2 + player, (at, player));
        while place > 1 {
            self.0[place] = best;
            let rival = self.0[place ^ 1];
            best = std::hint::select_unpredictable(rival.0 < best.0, rival, best);
            place /= 2;
        }
        self.0[1] = best;
    }
}
