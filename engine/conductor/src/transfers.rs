//! The traffic ops whose counts are still to come.

use std::cell::RefCell;

use downbeat_core::OpId;
use downbeat_core::record::{Place, Record, Transfer};
use rustc_hash::FxHashMap;

use crate::run::Run;

#[derive(Default)]
pub struct Transfers(RefCell<FxHashMap<OpId, Place>>);

impl Transfers {
    pub fn expect(&self, id: OpId, place: Place) {
        self.0.borrow_mut().insert(id, place);
    }
}

impl Run<'_> {
    pub fn take_counts(&self, id: OpId, transfers: Vec<Transfer>) {
        let place = self.transfers.0.borrow_mut().remove(&id);
        if let Some(place) = place {
            self.record(Record::Transfers(place, transfers));
            self.requests.wake_watchers(&self.tasks);
        }
    }

    /// Waits for the counts of the transfers that have ended, whose last datagrams may be on their way.
    pub async fn traffic_settled(&self) {
        let open = &self.transfers.0;
        let mut ended: Vec<_> = open.borrow().keys().copied().filter(|&id| !self.requests.is_underway(id)).collect();
        let all_came = self.watch(|| {
            while ended.pop_if(|id| !open.borrow().contains_key(id)).is_some() {}
            ended.is_empty()
        });
        if !all_came.await {
            open.borrow_mut().retain(|id, _| !ended.contains(id));
        }
    }
}
