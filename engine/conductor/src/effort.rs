//! Work that takes no time on the run's clock, and so needs a bound of its own.

use std::cell::Cell;

/// How many loop rounds and calls may go by without time passing, and how many more for each component.
const MOST: u64 = 10_000_000;
const MOST_EACH: u64 = 1_000;
/// How much is done between chances to write records and to notice Ctrl-C.
const BETWEEN_BREATHS: u64 = 1 << 14;

pub struct Effort {
    /// Since time last passed.
    spent: Cell<u64>,
    most: u64,
}

/// What the task that did the work must do next.
pub enum Stamina {
    GoOn,
    Breathe,
    GiveUp,
}

impl Effort {
    pub fn new(components: usize) -> Self {
        Self { spent: Cell::new(0), most: MOST + MOST_EACH * components as u64 }
    }

    pub fn rest(&self) {
        self.spent.set(0);
    }

    /// For work that cannot stop where it is. The next [`Self::spend`] answers for it.
    pub fn add(&self, effort: u64) {
        self.spent.update(|spent| spent + effort);
    }

    pub fn spend(&self, effort: u64) -> Stamina {
        let before = self.spent.replace(self.spent.get() + effort);
        if before > self.most {
            self.rest();
            Stamina::GiveUp
        } else if before / BETWEEN_BREATHS != (before + effort) / BETWEEN_BREATHS {
            Stamina::Breathe
        } else {
            Stamina::GoOn
        }
    }
}
