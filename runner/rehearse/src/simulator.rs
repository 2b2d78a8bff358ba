//! Makes a rehearsal's dry runs, and counts them.

use downbeat_conductor::{Config, StepNote};
use downbeat_run::{Checked, Conduct, Error, Meter, dry};
use downbeat_store::Summary;

pub struct Simulator<'a> {
    pub checked: &'a Checked,
    pub conduct: &'a Conduct,
    pub meter: &'a dyn Meter,
}

impl Simulator<'_> {
    /// For an undisturbed run.
    pub(crate) fn config(&self, seed: u64) -> Config {
        self.conduct.dry_config(self.checked, seed)
    }

    pub(crate) fn simulate(&self, config: Config) -> Result<(Summary, Vec<StepNote>), Error> {
        dry::in_memory(self.checked, self.conduct, config).inspect(|_| self.meter.made_one())
    }
}
