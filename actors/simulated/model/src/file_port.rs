//! One direction of the conductor's port on the wired control network, which copies share equally.

use std::collections::BTreeMap;

use downbeat_core::{Bytes, ComponentId, Nanos, OpId};
use downbeat_net::Network;

/// Bytes on the wire for each byte of a file: a full Ethernet frame over its TCP payload.
const OVERHEAD: f64 = 1538.0 / 1448.0;

#[derive(Default)]
pub struct FilePort {
    /// How much of the port's time a copy that had always been there would have had by `since`.
    served: Nanos,
    since: Nanos,
    /// By the value of `served` at which each ends.
    copies: BTreeMap<(Nanos, OpId), ComponentId>,
}

impl FilePort {
    pub fn start(&mut self, now: Nanos, component: ComponentId, id: OpId, size: Bytes) {
        self.advance(now);
        let alone = Nanos::secs(8).scaled(size.0 as f64 * OVERHEAD / Network::CONDUCTOR_RATE.0 as f64);
        self.copies.insert((self.served + alone, id), component);
    }

    pub fn cancel(&mut self, now: Nanos, id: OpId) {
        self.advance(now);
        self.copies.retain(|&(_, other), _| other != id);
    }

    /// When the next copy ends.
    pub fn next(&self) -> Nanos {
        let Some((&(end, _), _)) = self.copies.first_key_value() else { return Nanos::NEVER };
        self.since + Nanos((end - self.served).0.max(0).saturating_mul(self.copies.len() as i64))
    }

    pub fn pop_due(&mut self, now: Nanos) -> Option<(ComponentId, OpId)> {
        if self.next() > now {
            return None;
        }
        self.advance(now);
        self.copies.pop_first().map(|((_, id), component)| (component, id))
    }

    fn advance(&mut self, now: Nanos) {
        self.served += Nanos((now - self.since).0.checked_div(self.copies.len() as i64).unwrap_or(0));
        self.since = now;
    }
}
