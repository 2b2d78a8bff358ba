//! The tally of transfers.parquet.

use std::collections::BTreeMap;

use downbeat_core::Nanos;
use downbeat_core::record::{Ending, Origin, TransferKind};

use super::air::count;
use super::{Clustered, Distribution};
use crate::rows::TransferRow;

#[derive(Clone, Debug, Default)]
pub struct Delivery {
    pub kinds: BTreeMap<(TransferKind, Origin), Traffic>,
}

#[derive(Clone, Debug)]
pub struct Traffic {
    /// By [`Ending`].
    pub endings: [u64; 4],
    pub bytes_sent: Option<u64>,
    pub bytes_received: Option<u64>,
    /// The share of the bytes sent that arrived, where both were counted, by the end that is later in the lab.
    pub delivered: Clustered,
    /// Each transfer's median delay.
    pub latency: Distribution,
    pub worst_latency: Option<Nanos>,
}

impl Delivery {
    #[inline]
    pub fn add(&mut self, row: &TransferRow) {
        let traffic = self.kinds.entry((row.kind, row.origin)).or_insert_with(|| Traffic {
            endings: [0; Ending::ALL.len()],
            bytes_sent: None,
            bytes_received: None,
            delivered: Clustered::default(),
            latency: Distribution::of_nanos(),
            worst_latency: None,
        });
        traffic.endings[row.outcome as usize] += 1;
        count(&mut traffic.bytes_sent, row.bytes_sent);
        count(&mut traffic.bytes_received, row.bytes_received);
        if let (Some(sent @ 1..), Some(received)) = (row.bytes_sent, row.bytes_received) {
            // Servers come before laptops, so a loss between the two is the laptop's, whichever way it was going.
            let machine = if row.kind == TransferKind::Multicast { row.receiver } else { row.receiver.max(row.sender) };
            traffic.delivered.add(machine, row.start_ns, received as f64 / sent as f64, sent as f64);
        }
        if let Some(median) = row.latency_p50_ns {
            traffic.latency.add(median.0 as f64, 1);
        }
        traffic.worst_latency = traffic.worst_latency.max(row.latency_max_ns);
    }
}
