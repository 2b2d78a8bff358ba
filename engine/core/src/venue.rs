//! Where a score is played.

use crate::record::Mode;

crate::words! {
    pub enum Venue {
        /// `sim`: every component is a model, in virtual time.
        Simulated = "simulated",
        /// `run --local`: throw-away agents on this machine.
        Local = "local",
        /// `run`: the machines that the lab file names.
        Real = "real",
        /// `run --mixed`: those of its machines that have an agent, and models for the rest.
        Mixed = "mixed",
        /// `run --mixed --local`: the same, with throw-away agents in place of the machines.
        MixedLocal = "mixed-local",
    }
}

impl Venue {
    pub fn mode(self) -> Mode {
        match self {
            Self::Simulated => Mode::Simulated,
            Self::Local | Self::Real => Mode::Real,
            Self::Mixed | Self::MixedLocal => Mode::Mixed,
        }
    }

    /// Whether its real components are the machines that the lab file names.
    pub fn is_physical(self) -> bool {
        matches!(self, Self::Real | Self::Mixed)
    }
}
