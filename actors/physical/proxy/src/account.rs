//! The counts of one traffic op, as its agents report them.

use std::cell::Cell;

use downbeat_core::record::{Ending, Origin, Transfer, TransferKind};
use downbeat_core::{ComponentId, Nanos};
use downbeat_operations::Load;

use crate::job::SharedCount;

pub struct Account {
    pub load: Load,
    pub member: ComponentId,
    pub start: Nanos,
    pub entries: Vec<Entry>,
}

/// One peer's part.
pub struct Entry {
    pub peer: ComponentId,
    /// The member's count and the peer's.
    pub near: SharedCount,
    pub far: SharedCount,
    /// How and when it ended.
    pub ended: Cell<Option<(Ending, Nanos)>>,
}

impl Account {
    pub fn rows(&self, now: Nanos) -> Vec<Transfer> {
        self.entries.iter().map(|entry| self.row(entry, now)).collect()
    }

    fn row(&self, entry: &Entry, now: Nanos) -> Transfer {
        let (near, far) = ((self.member, entry.near.get()), (entry.peer, entry.far.get()));
        let ((sender, sent), (receiver, received)) = if self.load.is_outward() { (near, far) } else { (far, near) };
        let (outcome, ended) = entry.ended.get().unwrap_or((Ending::Ok, now));
        let start = near.1.map_or(self.start, |counted| counted.start).min(now).max(self.start);
        let last_byte = received.filter(|counted| counted.bytes > 0).map(|counted| counted.end);
        let end = match (outcome, self.load.kind()) {
            (Ending::Ok, TransferKind::Tcp) => last_byte.unwrap_or(ended),
            _ => ended.max(last_byte.unwrap_or(ended)),
        };
        // The two ends of an open transfer are read a moment apart.
        let at_most = |count: u64, sent: Option<u64>| match sent {
            Some(sent) if entry.ended.get().is_none() => count.min(sent),
            _ => count,
        };
        let (bytes_sent, packets_sent) = (sent.map(|counted| counted.bytes), sent.and_then(|counted| counted.packets));
        let row = Transfer {
            sender,
            receiver,
            kind: self.load.kind(),
            origin: Origin::Measured,
            start,
            end: end.min(now).max(start),
            bytes_asked: None,
            bytes_sent,
            bytes_received: received.map(|counted| at_most(counted.bytes, bytes_sent)),
            packets_sent,
            packets_received: received.and_then(|counted| counted.packets).map(|count| at_most(count, packets_sent)),
            latency: received.and_then(|counted| counted.latency),
            outcome,
        };
        let bytes_asked =
            if entry.ended.get().is_some() { self.load.asked(&row) } else { self.load.asked_so_far(&row) };
        Transfer { bytes_asked, ..row }
    }
}
