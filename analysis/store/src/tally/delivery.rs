//! The tally of transfers.parquet.

use std::collections::BTreeMap;

use downbeat_core::record::{Ending, Origin, TransferKind, delivery};
use downbeat_core::{Coverage, Kind, Nanos};

use super::air::count;
use super::{Clustered, Distribution, Mean};
use crate::rows::{ComponentRow, TransferRow};
use crate::{Names, Sym};

#[derive(Clone, Debug, Default)]
pub struct Delivery {
    pub kinds: BTreeMap<(TransferKind, Origin), Delivered>,
    /// By [`Sym`].
    is_laptop: Vec<bool>,
}

#[derive(Clone, Debug)]
pub struct Delivered {
    /// By [`Ending`].
    pub endings: [u64; 4],
    pub bytes_asked: Option<u64>,
    pub bytes_sent: Option<u64>,
    pub bytes_received: Option<u64>,
    /// The share of the bytes asked for that arrived, by the end of each transfer that it says more about.
    pub delivered: Clustered,
    /// The transfers for which that share is known.
    pub counted: Coverage,
    /// By [`Sym`].
    ends: Vec<End>,
    /// Each transfer's median delay.
    pub latency: Distribution,
    pub worst_latency: Option<Nanos>,
}

/// One machine's part in the transfers of one kind.
#[derive(Clone, Copy, Debug, Default)]
struct End {
    is_laptop: bool,
    has_received: bool,
    /// Of the transfers to it and from it.
    delivered: Mean,
}

impl Delivery {
    pub(super) fn add_component(&mut self, row: &ComponentRow) {
        self.is_laptop.resize(self.is_laptop.len().max(row.component.index() + 1), false);
        self.is_laptop[row.component.index()] = row.kind == Kind::Laptop;
    }

    #[inline]
    pub fn add(&mut self, row: &TransferRow) {
        let traffic = self.kinds.entry((row.kind, row.origin)).or_insert_with(|| Delivered {
            endings: [0; Ending::ALL.len()],
            bytes_asked: None,
            bytes_sent: None,
            bytes_received: None,
            delivered: Clustered::default(),
            counted: Coverage::default(),
            ends: self.is_laptop.iter().map(|&is_laptop| End { is_laptop, ..End::default() }).collect(),
            latency: Distribution::of_nanos(),
            worst_latency: None,
        });
        traffic.endings[row.outcome as usize] += 1;
        count(&mut traffic.bytes_asked, row.bytes_asked);
        count(&mut traffic.bytes_sent, row.bytes_sent);
        count(&mut traffic.bytes_received, row.bytes_received);
        // Format 1 does not say what was asked for.
        let asked = row.bytes_asked.or(row.bytes_sent);
        let share = delivery(asked, row.bytes_received, row.outcome);
        traffic.counted.add(share.is_some());
        if let Some((share, asked)) = share.zip(asked) {
            traffic.add_share(row, share, asked as f64);
        }
        if let Some(median) = row.latency_p50_ns {
            traffic.latency.add(median.0 as f64, 1);
        }
        traffic.worst_latency = traffic.worst_latency.max(row.latency_max_ns);
    }
}

impl Delivered {
    #[inline]
    fn add_share(&mut self, row: &TransferRow, share: f64, bytes: f64) {
        self.ends.resize(self.ends.len().max(row.sender.max(row.receiver).index() + 1), End::default());
        // A server, or whichever end has carried more, talks to many. So a transfer says more about the other end.
        let sway = |end: Sym| (!self.ends[end.index()].is_laptop, self.ends[end.index()].delivered.weight);
        let is_senders = row.kind != TransferKind::Multicast && sway(row.sender) < sway(row.receiver);
        self.delivered.add(if is_senders { row.sender } else { row.receiver }, row.start_ns, share, bytes);
        self.ends[row.receiver.index()].has_received = true;
        for end in [row.sender, row.receiver] {
            self.ends[end.index()].delivered.add(share, bytes);
        }
    }

    /// The machine whose transfers, either way, delivered the least share, if any lost something. Between two ends
    /// that fared alike it is a laptop rather than a server, and then the receiver.
    pub fn worst_served(&self, names: &Names) -> Option<(Sym, f64)> {
        let shares = (0..).map(Sym).zip(&self.ends).filter_map(|(machine, end)| Some((machine, end.delivered.get()?)));
        let rank = |machine: Sym| {
            let end = self.ends[machine.index()];
            (!end.is_laptop, !end.has_received, &names[machine])
        };
        let lossy = shares.filter(|(_, share)| *share < 1.0 - 1e-9);
        lossy.min_by(|a, b| a.1.total_cmp(&b.1).then_with(|| rank(a.0).cmp(&rank(b.0))))
    }
}
