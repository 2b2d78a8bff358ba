//! The loads that operations put on the network, and their counts.

mod arrivals;
mod beat;
mod datagram;
mod flood;
mod job;
mod multicast;
mod relay;

use downbeat_core::record::{Ending, Origin, Transfer, TransferKind};
use downbeat_core::{ComponentId, Nanos};

pub use datagram::Leg;
pub use flood::Feeder;
pub use job::FlowSet;
pub use relay::Relayed;

use crate::Ns;

pub fn blank_row(from: u32, to: u32, kind: TransferKind, start: Ns, end: Ns, outcome: Ending) -> Transfer {
    Transfer {
        sender: ComponentId(from),
        receiver: ComponentId(to),
        kind,
        origin: Origin::Simulated,
        start: Nanos(start),
        end: Nanos(end),
        bytes_asked: None,
        bytes_sent: None,
        bytes_received: None,
        packets_sent: None,
        packets_received: None,
        latency: None,
        outcome,
    }
}
