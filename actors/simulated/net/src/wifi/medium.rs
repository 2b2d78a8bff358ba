//! The air that overlapping cells share: what is on it, and where its time goes.

use super::bss::Bss;
use super::contention::Contention;
use super::exchange::Attempt;
use crate::{NEVER, NONE, Network, Ns};

/// A cell's own airtime, indexed by cause.
pub type Spent = [Ns; 4];
pub const DATA: usize = 0;
pub const MULTICAST: usize = 1;
pub const RETRIES: usize = 2;
pub const CONTROL: usize = 3;

/// Something that takes the air at a steady beat, ahead of all contention: a beacon, or the neighbours.
#[derive(Clone, Copy)]
pub struct Pulse {
    pub next: Ns,
    pub period: Ns,
    pub length: Ns,
    /// The cell whose beacon it is, or `NONE`.
    pub cell: u32,
}

pub struct Medium {
    pub contention: Contention,
    pub sifs: Ns,
    /// The exchange that ends at `free_at`.
    pub on_air: Option<Attempt>,
    pub free_at: Ns,
    pulses: Vec<Pulse>,
    next_pulse: Ns,
    /// All airtime so far. That of the latest use is counted in full from its start.
    busy: Ns,
    latest: Use,
}

#[derive(Clone, Copy, Default)]
struct Use {
    start: Ns,
    cell: u32,
    spent: Spent,
}

impl Medium {
    pub fn new() -> Self {
        Self {
            contention: Contention::new(),
            sifs: 0,
            on_air: None,
            free_at: 0,
            pulses: Vec::new(),
            next_pulse: NEVER,
            busy: 0,
            latest: Use::default(),
        }
    }

    /// When it next needs attention. Pulses need none while nobody waits for the air.
    #[inline]
    pub fn next_turn(&self) -> Ns {
        if self.on_air.is_some() {
            return self.free_at;
        }
        let access = self.contention.next_access();
        if access == NEVER { NEVER } else { access.min(self.pulse_time()) }
    }

    #[inline]
    pub fn pulse_time(&self) -> Ns {
        self.next_pulse.max(self.free_at)
    }

    /// Books the air from `start` to `end`, of which `spent` is transmission and the rest is gaps.
    #[inline]
    pub fn occupy(&mut self, start: Ns, end: Ns, cell: u32, spent: Spent, cells: &mut [Bss]) {
        self.busy += spent.iter().sum::<Ns>();
        if let Some(cell) = cells.get_mut(cell as usize) {
            cell.spent = std::array::from_fn(|cause| cell.spent[cause] + spent[cause]);
        }
        (self.latest, self.free_at) = (Use { start, cell, spent }, end);
    }

    pub fn send_pulse(&mut self, cells: &mut [Bss]) {
        let start = self.pulse_time();
        let pulse = self.pulses.iter_mut().min_by_key(|pulse| pulse.next).expect("a pulse is due");
        pulse.next += pulse.period;
        let Pulse { length, cell, .. } = *pulse;
        self.contention.pause(start, length);
        self.occupy(start, start + length, cell, [0, 0, 0, length], cells);
        self.find_next_pulse();
    }

    /// Sends the pulses that fell due while nobody waited: all but each one's latest by multiplication.
    #[inline]
    pub fn catch_up(&mut self, now: Ns, cells: &mut [Bss]) {
        if self.pulse_time() <= now && self.next_turn() == NEVER {
            self.skip_pulses(now, cells);
        }
    }

    fn skip_pulses(&mut self, now: Ns, cells: &mut [Bss]) {
        for index in 0..self.pulses.len() {
            let Pulse { next, period, length, cell } = self.pulses[index];
            if now - next >= period {
                let skipped = ((now - next) / period).min((now - self.free_at) / length);
                let (start, time) = (self.free_at, skipped * length);
                self.pulses[index].next += skipped * period;
                self.contention.pause(start, time);
                self.occupy(start, start + time, cell, [0, 0, 0, time], cells);
            }
        }
        self.find_next_pulse();
        while self.pulse_time() <= now {
            self.send_pulse(cells);
        }
    }

    pub fn set_pulses(&mut self, pulses: Vec<Pulse>) {
        self.pulses = pulses;
        self.find_next_pulse();
    }

    fn find_next_pulse(&mut self) {
        self.next_pulse = self.pulses.iter().map(|pulse| pulse.next).min().unwrap_or(NEVER);
    }

    /// The part of the latest use that is still to come.
    fn overhang(&self, now: Ns) -> Spent {
        let (left, whole) = (self.free_at - now, self.free_at - self.latest.start);
        self.latest.spent.map(|time| if left > 0 { time * left / whole } else { 0 })
    }

    pub fn busy_until(&self, now: Ns) -> Ns {
        self.busy - self.overhang(now).iter().sum::<Ns>()
    }
}

impl Network {
    /// How long a cell's channel has been busy so far, and the cell's own part in that.
    pub(crate) fn airtime_of(&mut self, cell: usize) -> (Ns, Spent) {
        let medium = &mut self.media[self.radios[self.cells[cell].node as usize].medium as usize];
        medium.catch_up(self.now, &mut self.cells);
        let (mut own, owner) =
            (self.cells[cell].spent, if medium.free_at > self.now { medium.latest.cell } else { NONE });
        if owner as usize == cell {
            own.iter_mut().zip(medium.overhang(self.now)).for_each(|(time, to_come)| *time -= to_come);
        }
        (self.cells[cell].busy_offset + medium.busy_until(self.now), own)
    }
}
