//! How long a member waits for a conductor that has fallen silent.

use std::cell::Cell;
use std::time::Duration;

use downbeat_protocol::Claim;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep_until};

use crate::clock::FURTHEST;

/// The longest wait for a conductor that closed its connection, and so has most likely died.
const HANG_UP: Duration = Duration::from_secs(25);

pub struct Grace {
    length: Duration,
    /// The conductor's silence does not count before then.
    excused: Cell<Instant>,
    /// Nor before then, while the radio that it is heard over may be finding its way back.
    rejoining: Cell<Instant>,
    hung_up: Cell<Option<Instant>>,
    moved: Notify,
}

impl Grace {
    /// It is a beat longer than the conductor's own, so that the conductor decides first.
    pub fn new(claim: &Claim) -> Self {
        Self {
            length: claim.grace.min(FURTHEST).to_std() + claim.beat(),
            excused: Cell::new(Instant::now()),
            rejoining: Cell::new(Instant::now()),
            hung_up: Cell::new(None),
            moved: Notify::new(),
        }
    }

    pub fn excuse(&self, until: Instant) {
        self.excused.set(until);
        self.moved.notify_one();
    }

    pub fn allow_for_rejoining(&self, until: Instant) {
        self.rejoining.set(until);
        self.moved.notify_one();
    }

    pub fn set_hung_up(&self, hung_up: bool) {
        self.hung_up.set(hung_up.then(Instant::now));
        self.moved.notify_one();
    }

    /// Waits until it has run out. `heard` says when the conductor last was.
    pub async fn expired(&self, heard: impl Fn() -> Instant) {
        loop {
            let deadline = heard().max(self.excused.get()).max(self.rejoining.get()) + self.length;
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
