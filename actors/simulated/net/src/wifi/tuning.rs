//! Applies radio settings: which cells share the air, its timing, and each link's mode.

use downbeat_core::radio::{Band, Cell, Queueing, Radio, Standard};

use super::association::Bond;
use super::bss::BEACON_PERIOD;
use super::contention::Activity;
use super::frame::Frame;
use super::medium::Pulse;
use super::mode::{FRAMING, Mode, Terms};
use super::noise::Noise;
use super::phy::{Phy, lowest_basic_rate, sifs};
use super::queue::{down_link, own_link};
use crate::{MS, NONE, Network, Ns, US};

/// How long the neighbours hold the channel at a time: a guess, of one aggregate.
const NEIGHBOUR_BURST: Ns = 2 * MS;
/// Beacons and neighbours never take more of the air than this, so that every queue drains in the end.
const MOST_PULSES: f64 = 0.98;

/// Bytes in a beacon with a short SSID and only the elements that its standard requires (9.3.3.2).
fn beacon_size(standard: Standard) -> u32 {
    match standard {
        Standard::B | Standard::A => 56,
        Standard::G => 69,
        Standard::N => 144,
        Standard::Ac => 165,
        Standard::Ax => 198,
        Standard::Be => 223,
    }
}

impl Network {
    pub(super) fn settings_of(&self, cell: u32) -> (Radio, Cell) {
        let setup = &self.nodes[self.cells[cell as usize].node as usize].setup;
        setup.radio.zip(setup.cell).expect("an access point has a radio and a cell")
    }

    pub(super) fn is_serving(&self, access_point: u32) -> bool {
        let node = &self.nodes[access_point as usize];
        node.powered && node.setup.radio_on
    }

    /// A laptop's radio as it would be in `cell`, and what the two would have in common, if anything.
    pub(super) fn terms(&self, laptop: u32, cell: u32) -> Option<(Radio, Terms)> {
        let (node, (theirs, settings)) = (&self.nodes[laptop as usize], self.settings_of(cell));
        let (ours, band) = (node.setup.radio_with(theirs.standard)?, settings.band);
        let standard = ours.standard.with(theirs.standard, band)?;
        let terms = Terms {
            standard,
            band,
            width: settings.width.min(standard.widest(band)),
            streams: ours.spatial_streams.min(theirs.spatial_streams),
            signal: node.signal,
            protected: self.cells[cell as usize].legacy > 0,
            rts: ours.rts,
        };
        Some((ours, terms))
    }

    /// The standard of the cell that a node is in.
    pub(crate) fn cell_standard(&self, node: u32) -> Option<Standard> {
        let cell = self.radios[node as usize].cell;
        (cell != NONE).then(|| self.settings_of(cell).0.standard)
    }

    /// Sets the modes between a laptop and its access point.
    pub(super) fn tune_laptop(&mut self, laptop: u32) {
        let cell = self.radios[laptop as usize].cell;
        let Some((ours, terms)) = self.terms(laptop, cell) else { return };
        let theirs = self.settings_of(cell).0;
        let (up, down) = match self.nodes[laptop as usize].bond {
            Bond::Joined => {
                let up = Mode::choose(ours.rate, &terms);
                let alike = (theirs.rate, theirs.rts) == (ours.rate, ours.rts);
                (up, if alike { up } else { Mode::choose(theirs.rate, &Terms { rts: theirs.rts, ..terms }) })
            }
            _ => ([Mode::basic(&terms); 2], [Mode::basic(&terms); 2]),
        };
        self.links[own_link(laptop) as usize].modes = up;
        self.links[down_link(laptop) as usize].modes = down;
        self.tune_radio(laptop, terms.standard);
        self.radios[self.cells[cell as usize].node as usize].frame = Frame::none();
    }

    fn tune_radio(&mut self, node: u32, standard: Standard) {
        // aCWmin is 31 for DSSS (Table 16-4) and 15 for OFDM (Table 17-21).
        self.radios[node as usize].least_window = if standard == Standard::B { 5 } else { 4 };
        self.radios[node as usize].frame = Frame::none();
    }

    /// Sets the modes of a whole cell.
    pub(super) fn tune_cell(&mut self, cell: u32) {
        let ((radio, settings), node) = (self.settings_of(cell), self.cells[cell as usize].node);
        let rate = settings.multicast_rate.unwrap_or(lowest_basic_rate(settings.band));
        self.links[own_link(node) as usize].modes = [Mode::unacknowledged(rate, settings.band); 2];
        self.cells[cell as usize].set_fair(settings.queue == Queueing::Airtime, &mut self.links);
        self.tune_radio(node, radio.standard);
        for laptop in self.cells[cell as usize].clients.clone() {
            self.tune_laptop(laptop);
            self.relisten(laptop);
        }
    }

    /// The chance that a laptop hears a multicast packet of `size` that its access point sends.
    pub(crate) fn hears_group(&self, laptop: u32, size: u32) -> f64 {
        let cell = self.radios[laptop as usize].cell;
        let phy = &self.links[own_link(self.cells[cell as usize].node) as usize].modes[0].phy;
        let deaf_to_it = !phy.is_dsss() && self.nodes[laptop as usize].legacy;
        if deaf_to_it { 0.0 } else { Noise::new(phy, self.nodes[laptop as usize].signal).spares(size + FRAMING) }
    }

    /// How long a full-size multicast packet takes in an access point's cell.
    pub(crate) fn group_time(&self, access_point: u32) -> Ns {
        self.links[own_link(access_point) as usize].modes[0].phy.time_for(crate::packet::MTU)
    }

    /// Puts cells that overlap, directly or through others, on one medium, and sets each medium going.
    pub(super) fn share_the_air(&mut self) {
        let count = self.cells.len();
        let cells: Vec<Cell> = (0..count as u32).map(|cell| self.settings_of(cell).1).collect();
        let mut upwards: Vec<usize> = (0..count).collect();
        upwards.sort_by_key(|&cell| cells[cell].span());
        let mut groups: Vec<(u16, Vec<u32>)> = Vec::new();
        for cell in upwards {
            let (low, high) = cells[cell].span();
            match groups.last_mut() {
                Some((top, members)) if low < *top => {
                    *top = high.max(*top);
                    members.push(cell as u32);
                }
                _ => groups.push((high, vec![cell as u32])),
            }
        }
        let busy: Vec<Ns> = (0..count).map(|cell| self.airtime_of(cell).0).collect();
        self.media.iter_mut().for_each(|medium| medium.set_pulses(Vec::new()));
        for (_, members) in groups {
            let medium = members.iter().copied().min().unwrap_or_default();
            self.set_pulses(medium, &members);
            for &cell in &members {
                let bss = &mut self.cells[cell as usize];
                bss.busy_offset = busy[cell as usize] - self.media[medium as usize].busy_until(self.now);
                if self.radios[bss.node as usize].medium != medium {
                    for node in bss.clients.iter().copied().chain([bss.node]).collect::<Vec<_>>() {
                        self.move_radio(node, medium);
                    }
                }
            }
        }
        (0..count as u32).for_each(|medium| self.time_medium(medium));
    }

    fn set_pulses(&mut self, medium: u32, cells: &[u32]) {
        let (mut pulses, mut background) = (Vec::new(), 0f64);
        for &cell in cells {
            let ((radio, settings), bss) = (self.settings_of(cell), &self.cells[cell as usize]);
            // Cells on one channel hear the same neighbours.
            background = background.max(settings.background);
            if self.is_serving(bss.node) {
                let phy = Phy::legacy(lowest_basic_rate(settings.band), settings.band);
                let (next, length) =
                    (bss.next_beacon(self.now, BEACON_PERIOD), phy.time_for(beacon_size(radio.standard)));
                pulses.push(Pulse { next, period: BEACON_PERIOD, length, cell });
            }
        }
        if background > 1e-9 {
            let period = (NEIGHBOUR_BURST as f64 / background) as Ns;
            pulses.push(Pulse { next: self.now + period / 2, period, length: NEIGHBOUR_BURST, cell: NONE });
        }
        let share: f64 = pulses.iter().map(|pulse| pulse.length as f64 / pulse.period as f64).sum();
        for pulse in &mut pulses {
            pulse.period = (pulse.period as f64 * (share / MOST_PULSES).max(1.0)) as Ns;
        }
        self.media[medium as usize].set_pulses(pulses);
    }

    /// Sets a medium's slot and gaps from the cells on it.
    pub(super) fn time_medium(&mut self, index: u32) {
        let (mut long_slot, mut edca, mut band) = (false, false, Band::FiveGhz);
        for (cell, bss) in self.cells.iter().enumerate() {
            if self.radios[bss.node as usize].medium == index {
                let (radio, settings) = self.settings_of(cell as u32);
                band = settings.band;
                if self.is_serving(bss.node) {
                    long_slot |= radio.standard == Standard::B || bss.legacy > 0;
                    edca |= radio.standard >= Standard::N;
                }
            }
        }
        // Table 18-5. DIFS is two slots past SIFS (10.3.7), and best-effort AIFS three (Table 9-155).
        let slot = if long_slot { 20 * US } else { 9 * US };
        let medium = &mut self.media[index as usize];
        medium.catch_up(self.now, &mut self.cells);
        medium.sifs = sifs(band);
        medium.contention.retime(self.now, slot, medium.sifs + if edca { 3 } else { 2 } * slot, edca, &mut self.radios);
        self.turns.set(index as usize, medium.next_turn());
    }

    /// Takes a radio off its medium, abandoning any frame that it has on the air, and puts it on another or `NONE`.
    pub(super) fn move_radio(&mut self, node: u32, to: u32) {
        let (from, activity) = (self.radios[node as usize].medium as usize, self.radios[node as usize].activity);
        if activity != Activity::Idle {
            let medium = &mut self.media[from];
            if activity == Activity::Waiting {
                medium.contention.withdraw(node, &mut self.radios);
            }
            if let Some(attempt) = medium.on_air.take_if(|attempt| attempt.sender == node) {
                self.links[attempt.link as usize].on_air = 0;
            }
            self.turns.set(from, medium.next_turn());
        }
        let radio = &mut self.radios[node as usize];
        (radio.medium, radio.due, radio.activity) = (to, 0, Activity::Idle);
        if radio.queued > 0 && to != NONE {
            self.contend(node);
        }
    }
}
