//! Which run holds the machine, and which wait for it.

use std::time::Duration;

use downbeat_protocol::Holder;
use tokio::time::Instant;

/// A waiting run that has not asked for this long has lost its place.
const PATIENCE: Duration = Duration::from_secs(8);
const QUEUE: usize = 256;

/// The machine is held exactly as long as it has a member, so no lock can go stale.
#[derive(Default)]
pub struct Lease {
    /// Each member's session, and the run that claimed it.
    members: Vec<(u64, Holder)>,
    queue: Vec<(Holder, Instant)>,
}

impl Lease {
    pub fn holder(&self) -> Option<Holder> {
        self.members.first().map(|(_, holder)| holder.clone())
    }

    pub fn holds_only(&self, session: u64) -> bool {
        self.members.iter().all(|(own, _)| *own == session)
    }

    /// Whether `asker` may have the machine now, or else who stands in its way. Every machine orders its queue
    /// alike, so waiting runs cannot block each other.
    pub fn ask(&mut self, asker: &Holder, waits: bool) -> Result<(), Holder> {
        self.queue.retain(|(waiter, asked)| waiter != asker && asked.elapsed() < PATIENCE);
        let place = |holder: &Holder| (holder.since, holder.run);
        let ahead = self.queue.iter().map(|(waiter, _)| waiter).filter(|waiter| place(waiter) < place(asker));
        let first = self.holder().or_else(|| ahead.min_by_key(|waiter| place(waiter)).cloned());
        let Some(obstacle) = first.filter(|first| first != asker) else { return Ok(()) };
        if waits && self.queue.len() < QUEUE {
            self.queue.push((asker.clone(), Instant::now()));
        }
        Err(obstacle)
    }

    pub fn add(&mut self, session: u64, holder: Holder) {
        self.members.push((session, holder));
    }

    pub fn remove(&mut self, session: u64) {
        self.members.retain(|(its, _)| *its != session);
    }
}
