//! Which laptop is on which access point, and how it gets there.

use downbeat_core::ComponentId;
use downbeat_core::radio::Standard;

use super::mode::Mode;
use super::queue::{Owed, down_link, own_link};
use crate::agenda::Timer;
use crate::node::Role;
use crate::packet::{Kind, Packet};
use crate::{MS, NEVER, NONE, Network, Notice, Ns, Setup, Transition};

/// Bodies of the frames that laptop and access point send in turn: probe, authentication, association, and the
/// four that agree on keys. The sizes are guesses at typical ones.
const HANDSHAKE: [u32; 10] = [80, 200, 6, 6, 120, 110, 100, 120, 160, 100];
/// A laptop gives up after losing this many of them, and waits this long after each: guesses.
const HANDSHAKE_LOSSES: u8 = 20;
const HANDSHAKE_TIMEOUT: Ns = 200 * MS;
/// A scan takes from one to three times this: a guess.
const SCAN: Ns = 100 * MS;
/// How long a laptop takes to notice that its access point has gone: a guess, of ten beacons.
const BEACON_LOSS: Ns = 1024 * MS;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Bond {
    /// It does not want an access point.
    Apart,
    /// None would have it.
    Stranded,
    /// It will choose one when its timer fires.
    Seeking,
    /// It holds a place in a cell. `step` is the next frame of the handshake.
    Joining {
        step: u8,
        losses: u8,
    },
    Joined,
}

/// What an access point cannot change without restarting.
fn identity(setup: &Setup) -> impl PartialEq + use<> {
    (setup.radio.map(|it| it.standard), setup.cell.map(|it| (it.band, it.channel, it.width)))
}

impl Network {
    pub(crate) fn open_cells(&mut self) {
        for (node, radio) in self.nodes.iter().zip(&mut self.radios) {
            if let Some(settings) = node.setup.radio {
                radio.room = settings.queue_packets.min(i32::MAX as u32) as i32;
                radio.lifetime = settings.queue_lifetime.0;
            }
        }
        (0..self.cells.len() as u32).for_each(|cell| self.tune_cell(cell));
        self.share_the_air();
        let laptops = (0..self.nodes.len() as u32).filter(|&node| self.hops[node as usize].role == Role::Station);
        self.seat_all(laptops.collect());
    }

    /// Starts to join `wanted`, or any access point with room. Says whether the laptop is there already.
    pub fn join(&mut self, laptop: ComponentId, wanted: Option<ComponentId>) -> Result<bool, String> {
        let current = self.radios[laptop.index()].cell;
        let cell = match wanted {
            Some(id) if self.hops[id.index()].role != Role::AccessPoint => {
                return Err(format!("{} is not an access point", self.name(id.0)));
            }
            Some(id) => self.radios[id.index()].cell,
            None if current != NONE => current,
            None => self.choose_cell(laptop.0)?,
        };
        if cell != current {
            self.refusal(laptop.0, cell).map_or(Ok(()), Err)?;
            self.detach(laptop.0, Bond::Apart);
            self.begin_joining(laptop.0, cell);
        }
        let node = &mut self.nodes[laptop.index()];
        (node.setup.left, node.setup.home) = (false, wanted.or(node.setup.home));
        Ok(node.bond == Bond::Joined)
    }

    /// Follows an operation that changed a radio from `before`. An access point that has started anew calls its own
    /// laptops back from others. Gives the laptops that the operation has to wait for.
    pub fn call_back(&mut self, component: ComponentId, before: &Setup) -> Vec<ComponentId> {
        let after = self.nodes[component.index()].setup;
        let starts = !before.radio_on || identity(before) != identity(&after);
        let limits = before.cell.map(|it| it.max_clients) != after.cell.map(|it| it.max_clients);
        if !after.radio_on || !(starts || limits) {
            return Vec::new();
        }
        if after.cell.is_none() {
            return Some(component).filter(|&laptop| self.is_on_its_way(laptop)).into_iter().collect();
        }
        let cell = self.radios[component.index()].cell;
        for laptop in (0..self.nodes.len() as u32).filter(|_| starts) {
            let is_elsewhere = ![NONE, cell].contains(&self.radios[laptop as usize].cell);
            if is_elsewhere
                && self.nodes[laptop as usize].setup.home == Some(component)
                && self.refusal(laptop, cell).is_none()
            {
                self.detach(laptop, Bond::Seeking);
                self.begin_joining(laptop, cell);
            }
        }
        (0..self.nodes.len() as u32).map(ComponentId).filter(|&laptop| self.is_on_its_way(laptop)).collect()
    }

    /// Whether a laptop is looking for an access point, or joining one.
    pub fn is_on_its_way(&self, laptop: ComponentId) -> bool {
        matches!(self.nodes[laptop.index()].bond, Bond::Seeking | Bond::Joining { .. })
    }

    pub(crate) fn apply_to_laptop(&mut self, laptop: u32, before: &Setup, transition: Transition) {
        let node = &self.nodes[laptop as usize];
        let standard = |setup: &Setup| (setup.radio.map(|radio| radio.standard), setup.follows_standard);
        let (wants, changed) =
            (node.powered && node.setup.radio_on && !node.setup.left, before.radio != node.setup.radio);
        if !wants || standard(before) != standard(&node.setup) {
            self.detach(laptop, Bond::Apart);
        } else if changed && node.bond == Bond::Joined {
            self.tune_laptop(laptop);
        }
        match transition {
            _ if !wants => {}
            Transition::Reset => self.seat_all(vec![laptop]),
            Transition::Natural if self.nodes[laptop as usize].bond == Bond::Apart => self.seek(laptop),
            Transition::Natural => {}
        }
    }

    pub(crate) fn apply_to_cell(&mut self, access_point: u32, before: &Setup, transition: Transition) {
        let (cell, after) = (self.radios[access_point as usize].cell, self.nodes[access_point as usize].setup);
        let restarts = !self.is_serving(access_point) || identity(before) != identity(&after);
        let kept = if restarts { 0 } else { self.settings_of(cell).1.max_clients as usize };
        let evicted: Vec<u32> = self.cells[cell as usize].clients.iter().copied().skip(kept).collect();
        for &laptop in evicted.iter().rev() {
            self.detach(laptop, Bond::Seeking);
            self.set_bond_timer(laptop, BEACON_LOSS);
        }
        if restarts {
            self.flush(access_point, own_link(access_point));
        }
        self.tune_cell(cell);
        self.share_the_air();
        if transition == Transition::Reset {
            let is_its_own = |&laptop: &u32| {
                let node = &self.nodes[laptop as usize];
                node.bond != Bond::Apart && node.setup.home == Some(ComponentId(access_point))
            };
            let own = (0..self.nodes.len() as u32).filter(is_its_own);
            self.seat_all(own.chain(evicted).collect());
        }
        if self.is_serving(access_point) {
            self.rouse_stranded(usize::MAX);
        }
    }

    /// Puts laptops on their own access points at once, and then those left over on any that has room.
    fn seat_all(&mut self, laptops: Vec<u32>) {
        for &laptop in &laptops {
            let home = self.home_of(laptop);
            if self.radios[laptop as usize].cell != home && self.refusal(laptop, home).is_none() {
                self.detach(laptop, Bond::Apart);
                self.attach(laptop, home);
                self.complete_joining(laptop);
            }
        }
        for laptop in laptops {
            if self.radios[laptop as usize].cell == NONE {
                match self.choose_cell(laptop) {
                    Ok(cell) => self.attach(laptop, cell),
                    Err(why) => self.strand(laptop, why),
                }
            }
            if matches!(self.nodes[laptop as usize].bond, Bond::Joining { .. }) {
                self.complete_joining(laptop);
            }
        }
    }

    fn home_of(&self, laptop: u32) -> u32 {
        self.radios[self.nodes[laptop as usize].setup.home.expect("a laptop has an access point").index()].cell
    }

    /// Why a cell would not take a laptop.
    fn refusal(&self, laptop: u32, cell: u32) -> Option<String> {
        let (bss, (radio, settings)) = (&self.cells[cell as usize], self.settings_of(cell));
        let name = self.name(bss.node);
        Some(match self.terms(laptop, cell) {
            _ if !self.is_serving(bss.node) => format!("{name} is off"),
            None => format!("its radio cannot speak with {name}, which is 802.11{}", radio.standard),
            Some((_, terms)) if Mode::basic(&terms).noise.spares(HANDSHAKE[1]) < 0.5 => {
                format!("its signal of {:.0} dBm is too weak for {name}", terms.signal)
            }
            _ if bss.clients.len() >= settings.max_clients as usize => {
                format!("{name} is full, with {} clients", settings.max_clients)
            }
            _ => return None,
        })
    }

    /// Its own access point, or else the emptiest that would take it.
    fn choose_cell(&self, laptop: u32) -> Result<u32, String> {
        let home = self.home_of(laptop);
        let Some(why) = self.refusal(laptop, home) else { return Ok(home) };
        let willing = (0..self.cells.len() as u32).filter(|&cell| self.refusal(laptop, cell).is_none());
        let others = if self.cells.len() > 1 { ", and no other access point can take it" } else { "" };
        willing.min_by_key(|&cell| self.cells[cell as usize].clients.len()).ok_or_else(|| why + others)
    }

    fn seek(&mut self, laptop: u32) {
        match self.choose_cell(laptop) {
            Ok(cell) => self.begin_joining(laptop, cell),
            Err(why) => self.strand(laptop, why),
        }
    }

    fn strand(&mut self, laptop: u32, why: String) {
        self.set_bond(laptop, Bond::Stranded);
        self.notify(Notice::Stranded { laptop: ComponentId(laptop), why });
    }

    /// Has up to `most` stranded laptops, of those that could now join somewhere, look again.
    fn rouse_stranded(&mut self, most: usize) {
        let hopeful = self.stranded.iter().copied().filter(|&laptop| self.choose_cell(laptop).is_ok());
        for laptop in hopeful.take(most).collect::<Vec<_>>() {
            self.set_bond(laptop, Bond::Seeking);
            self.set_bond_timer(laptop, SCAN);
        }
    }

    fn set_bond(&mut self, laptop: u32, bond: Bond) {
        let node = &mut self.nodes[laptop as usize];
        let before = std::mem::replace(&mut node.bond, bond);
        node.bond_timer = NEVER;
        let on_its_way = |bond| usize::from(matches!(bond, Bond::Seeking | Bond::Joining { .. }));
        self.joining = self.joining + on_its_way(bond) - on_its_way(before);
        if before == Bond::Stranded {
            self.stranded.retain(|&other| other != laptop);
        }
        if bond == Bond::Stranded {
            self.stranded.push(laptop);
        }
    }

    fn set_bond_timer(&mut self, laptop: u32, wait: Ns) {
        self.nodes[laptop as usize].bond_timer = self.now + wait;
        self.agenda.set(self.now + wait, Timer::Association, laptop);
    }

    pub(crate) fn bond_due(&mut self, laptop: u32) {
        let node = &mut self.nodes[laptop as usize];
        if node.bond_timer != self.now {
            return;
        }
        node.bond_timer = NEVER;
        match node.bond {
            Bond::Joining { losses: HANDSHAKE_LOSSES.., .. } => {
                let access_point = self.cells[self.radios[laptop as usize].cell as usize].node;
                self.detach(laptop, Bond::Apart);
                self.strand(laptop, format!("{} did not answer", self.name(access_point)));
            }
            Bond::Joining { step, .. } => self.send_handshake(laptop, step),
            _ => self.seek(laptop),
        }
    }

    /// Takes a place in a cell.
    fn attach(&mut self, laptop: u32, cell: u32) {
        self.set_bond(laptop, Bond::Joining { step: 0, losses: 0 });
        self.cells[cell as usize].clients.push(laptop);
        self.radios[laptop as usize].cell = cell;
        self.move_radio(laptop, self.radios[self.cells[cell as usize].node as usize].medium);
    }

    fn begin_joining(&mut self, laptop: u32, cell: u32) {
        self.attach(laptop, cell);
        self.tune_laptop(laptop);
        let scan = SCAN + self.nodes[laptop as usize].random.below(2 * SCAN as u64) as Ns;
        self.set_bond_timer(laptop, scan);
    }

    fn send_handshake(&mut self, laptop: u32, step: u8) {
        let access_point = self.cells[self.radios[laptop as usize].cell as usize].node;
        let packet = Packet::new(Kind::Handshake, laptop, laptop, HANDSHAKE[usize::from(step)], self.now);
        let (sender, link) = [(laptop, own_link(laptop)), (access_point, down_link(laptop))][usize::from(step % 2)];
        self.balance.sent += u64::from(packet.size);
        self.enqueue(sender, link, Packet { flags: Packet::PACED, ..packet });
    }

    pub(crate) fn handshake_arrived(&mut self, packet: Packet) {
        let Bond::Joining { step, .. } = &mut self.nodes[packet.handle as usize].bond else { return };
        *step += 1;
        match *step {
            step if usize::from(step) < HANDSHAKE.len() => self.send_handshake(packet.handle, step),
            _ => self.complete_joining(packet.handle),
        }
    }

    pub(crate) fn handshake_lost(&mut self, packet: Packet) {
        if let Bond::Joining { losses, .. } = &mut self.nodes[packet.handle as usize].bond {
            *losses += 1;
            self.set_bond_timer(packet.handle, HANDSHAKE_TIMEOUT);
        }
    }

    fn complete_joining(&mut self, laptop: u32) {
        let cell = self.radios[laptop as usize].cell;
        let access_point = self.cells[cell as usize].node;
        self.set_bond(laptop, Bond::Joined);
        self.hops[laptop as usize].exit = access_point;
        self.tune_laptop(laptop);
        for link in [own_link(laptop), down_link(laptop)] {
            self.links[link as usize].owed = Owed::Agreement;
        }
        self.nodes[laptop as usize].legacy = self.terms(laptop, cell).is_some_and(|(_, it)| it.standard == Standard::B);
        self.count_client(laptop, 1);
        let moved = cell != self.home_of(laptop);
        self.notify(Notice::Joined { laptop: ComponentId(laptop), access_point: ComponentId(access_point), moved });
    }

    fn count_client(&mut self, laptop: u32, change: i32) {
        let (cell, is_b) = (self.radios[laptop as usize].cell, self.nodes[laptop as usize].legacy);
        let (dozes, bss) = (self.hops[laptop as usize].dozes, &mut self.cells[cell as usize]);
        let was_protected = bss.legacy > 0;
        bss.joined = bss.joined.strict_add_signed(change);
        bss.dozers = bss.dozers.strict_add_signed(change * i32::from(dozes));
        bss.legacy = bss.legacy.strict_add_signed(change * i32::from(is_b));
        if was_protected != (bss.legacy > 0) {
            self.tune_cell(cell);
            self.time_medium(self.radios[laptop as usize].medium);
        }
        self.relisten(laptop);
    }

    /// Takes a laptop out of its cell, if it is in one, and drops what waited for that link.
    fn detach(&mut self, laptop: u32, bond: Bond) {
        let (cell, was_joined) = (self.radios[laptop as usize].cell, self.nodes[laptop as usize].bond == Bond::Joined);
        self.set_bond(laptop, bond);
        if cell == NONE {
            return;
        }
        self.hops[laptop as usize].exit = NONE;
        let bss = &mut self.cells[cell as usize];
        bss.clients.retain(|&other| other != laptop);
        bss.unlist(down_link(laptop), &mut self.links[down_link(laptop) as usize]);
        let access_point = bss.node;
        self.flush(laptop, own_link(laptop));
        self.flush(access_point, down_link(laptop));
        // A frame on its way to the laptop ends on a link that never has packets.
        let nowhere = own_link(self.conductor());
        let on_air = &mut self.media[self.radios[laptop as usize].medium as usize].on_air;
        on_air
            .iter_mut()
            .filter(|attempt| attempt.link == down_link(laptop))
            .for_each(|attempt| attempt.link = nowhere);
        if was_joined {
            self.count_client(laptop, -1);
            self.notify(Notice::Left { laptop: ComponentId(laptop) });
        }
        self.move_radio(laptop, NONE);
        self.radios[laptop as usize].cell = NONE;
        if bond == Bond::Apart {
            self.rouse_stranded(1);
        }
    }
}
