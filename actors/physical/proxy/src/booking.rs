//! What one run's proxies all need to know of it.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::path::PathBuf;

use downbeat_core::record::Level;
use downbeat_core::{ComponentId, Lab, Nanos, TestId};
use downbeat_operations::{Change, Datagrams, Event, Lifecycle, Op};
use downbeat_protocol::Holder;
use downbeat_stage::Outbox;

use crate::clock::Epoch;

pub struct Booking {
    pub lab: Lab,
    pub holder: Holder,
    pub seed: u64,
    pub interval: Nanos,
    pub folder: PathBuf,
    pub epoch: Epoch,
    pub outbox: Outbox,
    /// The test that samples belong to, once sampling has started.
    pub test: Cell<Option<TestId>>,
    /// The longest that an impairment of each test holds a packet up.
    pub holdups: RefCell<BTreeMap<TestId, Nanos>>,
}

impl Booking {
    pub(crate) fn note(&self, test: TestId, op: &Op) {
        let mut holdups = self.holdups.borrow_mut();
        match op {
            Op::Change { change: Change::Degrade(Some(impairment)), .. } => {
                let longest = holdups.entry(test).or_default();
                *longest = impairment.longest_wait().max(*longest);
            }
            Op::Lifecycle(Lifecycle::EndTest) => drop(holdups.remove(&test)),
            _ => {}
        }
    }

    /// After how long a gap a receiver need expect no more of a stream that has ended. Both ends may be impaired.
    pub fn quiet(&self) -> Nanos {
        let longest = self.holdups.borrow().values().copied().max().unwrap_or_default().min(Datagrams::LANDING);
        (Nanos::millis(500) + longest + longest).min(Datagrams::LANDING)
    }

    pub fn warn(&self, component: ComponentId, kind: &'static str, message: String) {
        let component = Some(component).filter(|&id| id != ComponentId::CONDUCTOR);
        self.outbox.push(Event::Noted { component, kind, level: Level::Warning, message });
    }
}
