//! What the conductor has to say to the lab and to the recorder, until its driver takes it.

use std::cell::RefCell;

use downbeat_core::record::{Level, Record};
use downbeat_operations::Command;

pub struct Outgoing {
    commands: RefCell<Vec<Command>>,
    records: RefCell<Vec<Record>>,
    /// The levels of `log` that are kept.
    levels: RefCell<Vec<Level>>,
}

impl Default for Outgoing {
    fn default() -> Self {
        Self { commands: RefCell::default(), records: RefCell::default(), levels: Level::ALL.to_vec().into() }
    }
}

impl Outgoing {
    pub fn command(&self, command: Command) {
        self.commands.borrow_mut().push(command);
    }

    pub fn record(&self, mut record: Record) {
        crate::masking::mask_record(&mut record);
        self.records.borrow_mut().push(record);
    }

    pub fn has_commands(&self) -> bool {
        !self.commands.borrow().is_empty()
    }

    pub fn take_commands(&self, into: &mut Vec<Command>) {
        into.append(&mut self.commands.borrow_mut());
    }

    pub fn take_records(&self, into: &mut Vec<Record>) {
        into.append(&mut self.records.borrow_mut());
    }

    pub fn keeps(&self, level: Level) -> bool {
        self.levels.borrow().contains(&level)
    }

    pub fn levels(&self) -> Vec<Level> {
        self.levels.borrow().clone()
    }

    pub fn keep_only(&self, levels: Vec<Level>) {
        self.levels.replace(levels);
    }
}
