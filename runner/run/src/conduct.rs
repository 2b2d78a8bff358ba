//! How any run of a score is conducted, alone or as one of many.

use downbeat_conductor::Config;
use downbeat_core::Nanos;
use downbeat_core::record::Mode;
use downbeat_store::Invocation;

use crate::{Checked, Selection};

const LONGEST_SIMULATION: Nanos = Nanos::secs(720 * 3600);

#[derive(Clone)]
pub struct Conduct {
    /// How often the network is sampled.
    pub interval: Nanos,
    pub allow_losses: bool,
    pub selection: Selection,
    pub max_lab_time: Option<Nanos>,
}

impl Default for Conduct {
    fn default() -> Self {
        let (interval, selection) = (Invocation::DEFAULT_INTERVAL, Selection::default());
        Self { interval, allow_losses: false, selection, max_lab_time: None }
    }
}

impl Conduct {
    /// For the venue that the inputs were checked for. A real stage replaces `presence`.
    pub fn config(&self, checked: &Checked, seed: u64) -> Config {
        self.config_in(checked.venue.mode(), checked, seed)
    }

    /// For a dry run, whatever the inputs were checked for.
    pub fn dry_config(&self, checked: &Checked, seed: u64) -> Config {
        self.config_in(Mode::Simulated, checked, seed)
    }

    fn config_in(&self, mode: Mode, checked: &Checked, seed: u64) -> Config {
        let limit =
            self.max_lab_time.unwrap_or(if mode == Mode::Simulated { LONGEST_SIMULATION } else { Nanos::NEVER });
        Config { mode, limit, selection: self.selection.filter(), ..Config::simulated(&checked.lab, seed) }
    }

    /// The flags that differ from their defaults.
    pub fn arguments(&self) -> Vec<String> {
        let mut flags = self.selection.arguments();
        flags.extend((self.interval != Self::default().interval).then(|| format!("--interval={}ns", self.interval.0)));
        flags.extend(self.max_lab_time.map(|limit| format!("--max-lab-time={}ns", limit.0)));
        flags.extend(self.allow_losses.then(|| "--allow-losses".into()));
        flags
    }
}
