//! Traffic ops, from being asked for until both their end and their counts are known.

use std::cell::RefCell;
use std::collections::hash_map::Entry;

use downbeat_core::record::{Ending, Place, Record, Transfer, TransferKind};
use downbeat_core::{ComponentId, Nanos, OpId};
use downbeat_operations::Datagrams;
use rustc_hash::FxHashMap;

use crate::run::Run;
use crate::testing::Miss;

#[derive(Default)]
pub struct Transfers(RefCell<FxHashMap<OpId, Open>>);

struct Open {
    place: Place,
    performer: ComponentId,
    /// How many drops the run had had when it was asked for.
    drops: u64,
    /// Once the op has ended: whether the score was given a failure, to catch or to be dropped for.
    has_failed: Option<bool>,
    /// Once the counts have come.
    misses: Option<Vec<Miss>>,
}

impl Transfers {
    pub fn expect(&self, id: OpId, performer: ComponentId, place: Place, drops: u64) {
        self.0.borrow_mut().insert(id, Open { place, performer, drops, has_failed: None, misses: None });
    }
}

/// Some datagrams may be lost, and how many is for the score to judge. A peer that got none has missed them.
fn is_missed(transfer: &Transfer) -> bool {
    let got_nothing = transfer.kind != TransferKind::Tcp && transfer.delivery() == Some(0.0);
    match transfer.outcome {
        Ending::Error | Ending::Timeout => true,
        Ending::Ok => got_nothing,
        Ending::Cancelled => got_nothing && transfer.end - transfer.start > Datagrams::LANDING,
    }
}

/// Whether the drop of one of its ends at that time accounts for a missed transfer.
fn is_explained(transfer: &Transfer, dropped: Nanos) -> bool {
    match (transfer.kind, transfer.outcome) {
        (TransferKind::Tcp, _) => dropped <= transfer.end,
        (_, Ending::Ok) => dropped < transfer.end,
        // Datagrams are counted some time after their end, and a drop before then leaves them uncounted.
        _ => true,
    }
}

impl Run<'_> {
    pub fn take_counts(&self, id: OpId, transfers: Vec<Transfer>) {
        self.update_transfer(id, |open| {
            let stayed = |transfer: &&Transfer| {
                let drops = [transfer.sender, transfer.receiver].map(|end| self.roster[end].dropped_since(open.drops));
                !drops.into_iter().flatten().any(|dropped| is_explained(transfer, dropped))
            };
            let miss = |transfer: &Transfer| {
                let peer = if transfer.sender == open.performer { transfer.receiver } else { transfer.sender };
                Miss { peer, performer: open.performer, start: transfer.start }
            };
            open.misses = Some(transfers.iter().filter(|it| is_missed(it)).filter(stayed).map(miss).collect());
            self.record(Record::Transfers(open.place, transfers));
        });
        self.requests.wake_watchers(&self.tasks);
    }

    pub fn end_transfer(&self, id: OpId, has_failed: bool) {
        self.update_transfer(id, |open| open.has_failed = Some(has_failed));
    }

    /// What was missed counts against the test, unless the op's own failure does.
    fn update_transfer(&self, id: OpId, change: impl FnOnce(&mut Open)) {
        let mut all = self.transfers.0.borrow_mut();
        let Entry::Occupied(mut entry) = all.entry(id) else { return };
        change(entry.get_mut());
        if let Open { place, has_failed: Some(has_failed), misses: Some(misses), .. } = entry.get() {
            misses.iter().filter(|_| !has_failed).for_each(|&miss| self.tests.by_id(place.test).note_miss(miss));
            entry.remove();
        }
    }

    /// Waits for the counts of the transfers that have ended, whose last datagrams may be on their way.
    pub async fn traffic_settled(&self) {
        let all = &self.transfers.0;
        let mut ended: Vec<_> =
            all.borrow().iter().filter(|(_, it)| it.has_failed.is_some()).map(|(&id, _)| id).collect();
        self.watch(|| {
            while ended.pop_if(|id| !all.borrow().contains_key(id)).is_some() {}
            ended.is_empty()
        })
        .await;
        ended.sort();
        for open in ended.iter().filter_map(|id| all.borrow_mut().remove(id)) {
            self.go_without_counts(open.place, Some(open.performer), "the counts of a transfer never came");
        }
    }
}
