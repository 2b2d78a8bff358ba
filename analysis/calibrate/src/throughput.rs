//! What each link carried while it was busy. A wireless laptop's link is its access point's.

use std::collections::BTreeMap;

use downbeat_core::lab::{Attachment, Component};
use downbeat_core::record::{Ending, TransferKind};
use downbeat_core::{Lab, Nanos};
use downbeat_store::Sym;
use downbeat_store::rows::TransferRow;

use crate::{Observed, class_of};

/// Bytes on the wire for each byte of payload: a full Ethernet frame over its TCP payload.
const FRAMING: f64 = 1538.0 / 1448.0;
/// A shorter or smaller stretch of traffic shows slow start and bursts, and not capacity. Guesses.
const SHORTEST: Nanos = Nanos::millis(40);
const SMALLEST_BYTES: f64 = 100e3;

/// The bits a second of each stretch of traffic, by a component's name or a class's.
pub type Rates<'a> = BTreeMap<&'a str, Vec<f64>>;

/// A transfer, with its index in the run.
type Numbered<'a> = (usize, &'a TransferRow);

/// One end of a transfer, and its link's throughput meanwhile.
#[derive(Clone, Copy)]
pub struct End<'a> {
    pub link: &'a Component,
    pub class: &'a str,
    pub rate: f64,
}

impl End<'_> {
    /// The rate that the lab file gives its wire.
    pub fn stated(&self) -> f64 {
        match self.link.attachment {
            Attachment::Wired(wire) | Attachment::AccessPoint { uplink: wire, .. } => wire.rate.0 as f64,
            Attachment::Wireless(_) => unreachable!("its access point stands for it"),
        }
    }
}

#[derive(Default)]
pub struct Throughput<'a> {
    pub of_links: Rates<'a>,
    pub of_classes: Rates<'a>,
    /// Those ends of each transfer whose links were busy for long enough to tell.
    pub transfers: Vec<[Option<End<'a>>; 2]>,
    /// Each link that has a stretch, by name.
    pub links: BTreeMap<&'a str, End<'a>>,
}

fn bytes(row: &TransferRow) -> f64 {
    row.bytes_received.unwrap_or(0) as f64
}

/// Takes off the transfers at the front that overlap one another. They are in the order that they began.
fn next_stretch<'a, 'r>(rest: &mut &'a mut [Numbered<'r>]) -> Option<&'a mut [Numbered<'r>]> {
    let mut end = rest.first()?.1.end_ns;
    let overlapping = rest[1..].iter().take_while(|(_, row)| {
        let overlaps = row.start_ns < end;
        end = end.max(row.end_ns);
        overlaps
    });
    let last = overlapping.count();
    rest.split_off_mut(..=last)
}

/// Puts a stretch in the order that its transfers ended, and gives for each the most that the link can be shown to
/// have carried from the stretch's start to that end or a later one. So a straggler does not hide a fast link.
fn rates(stretch: &mut [Numbered], streams: &[Numbered]) -> Vec<Option<f64>> {
    let start = stretch[0].1.start_ns;
    stretch.sort_by_key(|(_, row)| row.end_ns);
    let last = stretch[stretch.len() - 1].1.end_ns;
    let streamed = streams.iter().map(|(_, row)| {
        let shared = (row.end_ns.min(last) - row.start_ns.max(start)).0.max(0);
        bytes(row) * shared as f64 / (row.end_ns - row.start_ns).0.max(1) as f64
    });
    let (beside, mut moved) = (streamed.sum::<f64>() / (last - start).as_secs_f64(), 0.0);
    let so_far = |&(_, row): &Numbered| {
        moved += bytes(row);
        let took = row.end_ns - start;
        (took >= SHORTEST && moved >= SMALLEST_BYTES).then(|| (moved / took.as_secs_f64() + beside) * 8.0 * FRAMING)
    };
    let mut rates: Vec<_> = stretch.iter().map(so_far).collect();
    for at in (1..rates.len()).rev() {
        rates[at - 1] = rates[at - 1].into_iter().chain(rates[at]).reduce(f64::max);
    }
    rates
}

impl<'a> Throughput<'a> {
    pub fn add(&mut self, lab: &'a Lab, run: &Observed) {
        let link = |end: Sym| lab.components[end.index()].station().map_or(end.index(), |it| it.access_point.index());
        let mut directions: BTreeMap<(usize, usize), Vec<Numbered>> = BTreeMap::new();
        for (at, row) in run.transfers.iter().enumerate().filter(|(_, row)| row.outcome != Ending::Error) {
            let (from, to) = (link(row.sender), link(row.receiver));
            if row.kind != TransferKind::Multicast && from != to && run.is_undisturbed(row.test_id, row.end_ns) {
                [(from, 0), (to, 1)].into_iter().for_each(|key| directions.entry(key).or_default().push((at, row)));
            }
        }
        let mut ends = vec![[None; 2]; run.transfers.len()];
        for ((link, side), rows) in directions {
            let (mut tcp, udp): (Vec<_>, Vec<_>) = rows.into_iter().partition(|it| it.1.kind == TransferKind::Tcp);
            tcp.sort_by_key(|(_, row)| row.start_ns);
            let (link, mut rest) = (&lab.components[link], &mut tcp[..]);
            let class = class_of(lab, link);
            while let Some(stretch) = next_stretch(&mut rest) {
                let rates = rates(stretch, &udp);
                let Some(rate) = rates[0] else { continue };
                self.of_links.entry(&link.name).or_default().push(rate);
                self.of_classes.entry(class).or_default().push(rate);
                self.links.insert(&link.name, End { link, class, rate });
                for (&(at, _), rate) in stretch.iter().zip(rates) {
                    ends[at][side] = rate.map(|rate| End { link, class, rate });
                }
            }
        }
        self.transfers.extend(ends.into_iter().filter(|ends| ends.iter().any(Option::is_some)));
    }
}
