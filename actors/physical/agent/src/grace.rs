//! How long a member waits for a conductor that has fallen silent.

use std::cell::Cell;
use std::time::Duration;

use downbeat_protocol::Claim;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep_until};

use crate::clock::FURTHEST;

/// The longest wait for a conductor that closed its connection, and so has most likely died.
const HANG_UP: Duration = Duration::from_secs(25);

/// Why a laptop may be off the air.
#[derive(Clone, Copy)]
pub enum Absence {
    OwnChange,
    AccessPointChange,
}

pub struct Grace {
    length: Duration,
    /// The conductor's silence does not count before then.
    excused: Cell<Instant>,
    /// Nor, with in-band control, before the time that each [`Absence`] may last until.
    absences: Option<[Cell<Instant>; 2]>,
    hung_up: Cell<Option<Instant>>,
    moved: Notify,
}

impl Grace {
    /// It is a beat longer than the conductor's own, so that the conductor decides first.
    pub fn new(claim: &Claim) -> Self {
        Self {
            length: claim.grace.min(FURTHEST).to_std() + claim.beat(),
            excused: Cell::new(Instant::now()),
            absences: claim.in_band.then(|| [Instant::now(); 2].map(Cell::new)),
            hung_up: Cell::new(None),
            moved: Notify::new(),
        }
    }

    pub fn excuse(&self, until: Instant) {
        self.excused.set(until);
        self.moved.notify_one();
    }

    pub fn allow(&self, absence: Absence, until: Instant) {
        self.absences.iter().for_each(|absences| absences[absence as usize].set(until));
        self.moved.notify_one();
    }

    pub fn set_hung_up(&self, hung_up: bool) {
        self.hung_up.set(hung_up.then(Instant::now));
        self.moved.notify_one();
    }

    /// Waits until it has run out. `heard` says when the conductor last was.
    pub async fn expired(&self, heard: impl Fn() -> Instant) {
        loop {
            let deadline =
                self.absences.iter().flatten().chain([&self.excused]).map(Cell::get).fold(heard(), Instant::max)
                    + self.length;
            let deadline = self.hung_up.get().map_or(deadline, |then| deadline.min(then + HANG_UP));
            if deadline <= Instant::now() {
                return;
            }
            tokio::select! {
                () = sleep_until(deadline) => {}
                () = self.moved.notified() => {}
            }
        }
    }
}
