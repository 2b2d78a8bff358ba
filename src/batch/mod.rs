//! The commands that make many runs.

mod find_max;
mod nightly;
mod prospect;
mod rehearse;
mod sweep;
mod workers;

use crate::Failure;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Dry-runs a score over many seeds and values, and says how long to book and what may fail.
    Sweep(sweep::Flags),
    /// Crashes, stalls and disconnects members in simulation, and lists what the score would not survive.
    Rehearse(rehearse::Flags),
    /// Tests a build as a plan says, running only what has not passed already.
    Nightly(nightly::Flags),
}

impl Command {
    pub fn run(self) -> Result<u8, Failure> {
        match self {
            Self::Sweep(flags) => flags.workers.install(|| sweep::run(&flags)),
            Self::Rehearse(flags) => flags.workers.install(|| rehearse::run(&flags)),
            Self::Nightly(flags) => nightly::run(&flags),
        }
    }
}

impl From<downbeat_batch::Error> for Failure {
    fn from(error: downbeat_batch::Error) -> Self {
        match error {
            downbeat_batch::Error::Input(why) => Self::Input(why),
            downbeat_batch::Error::Store(error) => error.into(),
        }
    }
}
