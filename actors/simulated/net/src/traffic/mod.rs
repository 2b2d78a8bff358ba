//! The loads that operations put on the network, and their counts.

mod beat;
mod datagram;
mod flood;
mod job;
mod multicast;
mod tally;

use downbeat_core::record::{Ending, Origin, Transfer, TransferKind};
use downbeat_core::{Bytes, ComponentId, Nanos};
use downbeat_operations::Datagrams;

pub use datagram::Leg;
pub use flood::Feeder;
pub use job::Job;

use crate::Ns;

#[derive(Clone, Copy, Debug)]
pub enum Load<'a> {
    Send {
        to: &'a [ComponentId],
        size: Bytes,
    },
    Fetch {
        from: &'a [ComponentId],
        size: Bytes,
    },
    Stream {
        to: &'a [ComponentId],
        datagrams: Datagrams,
    },
    Multicast {
        to: &'a [ComponentId],
        datagrams: Datagrams,
    },
    /// A file to or from the conductor, over in-band control. It has no `Transferred` notice.
    File {
        direction: crate::Direction,
        size: Bytes,
    },
}

pub fn blank_row(from: u32, to: u32, kind: TransferKind, start: Ns, end: Ns, outcome: Ending) -> Transfer {
    Transfer {
        sender: ComponentId(from),
        receiver: ComponentId(to),
        kind,
        origin: Origin::Simulated,
        start: Nanos(start),
        end: Nanos(end),
        bytes_sent: None,
        bytes_received: None,
        packets_sent: None,
        packets_received: None,
        latency: None,
        outcome,
    }
}
