//! What one run's proxies all need to know of it.

use std::cell::Cell;
use std::path::PathBuf;

use downbeat_core::record::Level;
use downbeat_core::{ComponentId, Lab, Nanos, TestId};
use downbeat_operations::Event;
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
}

impl Booking {
    pub fn warn(&self, component: ComponentId, kind: &'static str, message: String) {
        let component = Some(component).filter(|&id| id != ComponentId::CONDUCTOR);
        self.outbox.push(Event::Noted { component, kind, level: Level::Warning, message });
    }
}
