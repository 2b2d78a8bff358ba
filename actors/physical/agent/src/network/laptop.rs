//! Where a wireless laptop ought to be, as its own changes and those of the access points decide, and the waits for that.

use std::cell::RefCell;
use std::time::Duration;

use downbeat_protocol::{CellStatus, Mac, REJOIN};
use tokio::time::Instant;

use crate::wifi::{Goal, Link, STEADY, Seat};

/// How long it looks for another access point when its own cannot have it. The lab may have none.
const LOOK_AROUND: Duration = Duration::from_secs(15);

/// Longer than hostapd repeats a frame of the key handshake.
const HANDSHAKE: Duration = Duration::from_secs(8);

#[derive(Default)]
pub struct Laptop(RefCell<State>);

#[derive(Default)]
struct State {
    /// Present once the run may have moved it.
    seat: Option<Seat>,
    /// Where the run found it.
    home: Option<(Mac, u32)>,
    /// The access point that it was last told to join.
    told: Option<CellStatus>,
    /// It has left, or its radio is off.
    away: bool,
    /// The access points that the run has changed, each with whether it has restarted since this laptop
    /// last joined it afresh.
    cells: Vec<(CellStatus, bool)>,
    /// How many changes to access points are under way, until when they may last, and where it was before the last.
    braces: usize,
    braced_until: Option<Instant>,
    was_on: Option<Mac>,
}

/// How much it matters which access point it ends on.
#[derive(Clone, Copy, PartialEq)]
pub enum Aim {
    Own,
    OwnIfPossible,
    Any,
}

impl State {
    fn own_bssids(&self) -> Vec<Mac> {
        self.told.as_ref().map_or(self.home.iter().map(|home| home.0).collect(), |told| told.bssids.clone())
    }

    fn own_cell(&self) -> Option<&(CellStatus, bool)> {
        let own = self.own_bssids();
        self.cells.iter().find(|(cell, _)| cell.bssids.iter().any(|bssid| own.contains(bssid)))
    }

    fn goal(&self, aim: Aim) -> Option<Goal> {
        let (cell, has_restarted) = self.own_cell().map_or((None, false), |(cell, it)| (Some(cell), *it));
        if aim == Aim::Any || cell.is_some_and(|cell| cell.off) {
            return (!self.away).then(Goal::default);
        }
        let first = self.told.as_ref().map_or(self.home.map(|home| home.1), |told| told.frequency);
        // An access point that has lost the conductor goes back to its first channel without a word.
        let frequencies = cell.and_then(|cell| cell.frequency).into_iter().chain(first).collect();
        (!self.away).then(|| Goal { bssids: self.own_bssids(), frequencies, firm: aim == Aim::Own, has_restarted })
    }
}

impl Laptop {
    pub fn home(&self) -> Option<(Mac, u32)> {
        self.0.borrow().home
    }

    pub fn found_at(&self, home: Option<(Mac, u32)>) {
        self.0.borrow_mut().home = home;
    }

    /// Takes in what its own changes add up to.
    pub fn follow(&self, seat: Option<Seat>, told: Option<CellStatus>, away: bool) {
        let mut state = self.0.borrow_mut();
        (state.seat, state.told, state.away) = (seat, told, away);
    }

    pub fn is_away(&self) -> bool {
        self.0.borrow().away
    }

    pub fn is_braced(&self) -> bool {
        self.0.borrow().braces > 0
    }

    pub async fn bssids(&self) -> Vec<Mac> {
        let Some(seat) = self.0.borrow().seat.clone() else { return Vec::new() };
        Link::all(&seat.interface).await.unwrap_or_default().iter().map(|link| link.bssid).collect()
    }

    /// Gives the time by which all such changes are over.
    pub async fn brace(&self, until: Instant) -> Instant {
        let on = self.bssids().await.pop();
        let mut state = self.0.borrow_mut();
        let until = state.braced_until.filter(|_| state.braces > 0).map_or(until, |earlier| earlier.max(until));
        (state.braces, state.braced_until, state.was_on) = (state.braces + 1, Some(until), on.or(state.was_on));
        until
    }

    pub fn relax(&self) {
        let mut state = self.0.borrow_mut();
        state.braces = state.braces.saturating_sub(1);
    }

    pub fn note(&self, cell: CellStatus) {
        let cells = &mut self.0.borrow_mut().cells;
        let before = cells.extract_if(.., |(known, _)| known.bssids == cell.bssids).next().unwrap_or_default();
        let has_restarted = before.1 || before.0.restarts != cell.restarts;
        cells.push((cell, has_restarted));
    }

    /// Ends when it is on the air with an address, or has gone off it by choice, which gives false.
    pub async fn reach(&self, aim: Aim) -> Result<bool, String> {
        let Some(seat) = self.0.borrow().seat.clone() else { return Ok(true) };
        let patience = if aim != Aim::Own && self.is_shut_out() { LOOK_AROUND } else { REJOIN };
        let Some(goal) = seat.reach(patience, || self.0.borrow().goal(aim)).await? else { return Ok(false) };
        let is_reached = |cell: &CellStatus| cell.bssids.iter().any(|bssid| goal.bssids.contains(bssid));
        self.0.borrow_mut().cells.iter_mut().filter(|(cell, _)| is_reached(cell)).for_each(|(_, it)| *it = false);
        Ok(true)
    }

    /// Whether its own access point is off, or has too little room.
    fn is_shut_out(&self) -> bool {
        self.0.borrow().own_cell().is_some_and(|(cell, _)| cell.off || cell.crowded)
    }

    /// As `reach`, but it is no failure to find no place where the run has left it none, or where it never had one.
    pub async fn come_back(&self, aim: Aim) -> Result<(), String> {
        if self.0.borrow().own_bssids().is_empty() {
            return Ok(());
        }
        let is_excused = self.is_shut_out();
        let reached = self.reach(if is_excused && aim == Aim::Own { Aim::OwnIfPossible } else { aim }).await;
        if is_excused { Ok(()) } else { reached.map(drop) }
    }

    /// Follows an access point that has changed, if it belongs there or was there.
    pub async fn recall(&self, cell: &CellStatus) -> Result<(), String> {
        let (own, was_on, seat) = (self.0.borrow().own_bssids(), self.0.borrow().was_on, self.0.borrow().seat.clone());
        let aim = match own.iter().any(|bssid| cell.bssids.contains(bssid)) {
            true => Aim::Own,
            false if was_on.is_some_and(|bssid| cell.bssids.contains(&bssid)) && !cell.crowded => Aim::Any,
            false => return Ok(()),
        };
        if let Some((seat, frequency)) = seat.zip(cell.frequency)
            && !seat.hears(frequency).await
        {
            // It has no radio for that band, so to this laptop the access point is as good as off.
            self.note(CellStatus { off: true, ..cell.clone() });
        }
        self.come_back(aim).await
    }

    /// An access point that missed the last frame of the handshake turns a laptop out seconds after it has joined, and
    /// NetworkManager then gives up.
    pub async fn confirm(&self) {
        let Some(seat) = self.0.borrow().seat.clone().filter(|_| self.home().is_some()) else { return };
        let (on, own) = (self.bssids().await, self.0.borrow().own_bssids());
        let aim = if on.iter().any(|bssid| own.contains(bssid)) { Aim::OwnIfPossible } else { Aim::Any };
        seat.stay(HANDSHAKE, || self.0.borrow().goal(aim).filter(|_| !self.is_shut_out())).await;
    }

    /// With the conductor gone, each access point puts itself back in its own time, and may scatter its laptops again.
    pub async fn outlast_the_access_points(&self) {
        self.0.borrow_mut().cells.iter_mut().for_each(|(cell, _)| (cell.off, cell.crowded) = (false, false));
        let was_told = self.is_braced() || !self.0.borrow().cells.is_empty();
        let Some(seat) = self.0.borrow().seat.clone().filter(|_| was_told && self.home().is_some()) else { return };
        seat.stay(STEADY, || self.0.borrow().goal(Aim::Own)).await;
        self.0.borrow_mut().cells.iter_mut().for_each(|(_, has_restarted)| *has_restarted = true);
    }
}
