//! `downbeat rehearse`.

use downbeat_batch::rehearse::{Rehearsal, Simulator};
use downbeat_conductor::{Config, StepNote};
use downbeat_core::record::Mode;
use downbeat_store::Summary;
use indicatif::ProgressBar;

use super::workers::{Workers, progress_bar};
use crate::inputs::{Checked, Inputs};
use crate::play::Conduct;
use crate::{Failure, output};

#[derive(clap::Args)]
pub struct Flags {
    #[command(flatten)]
    inputs: Inputs,
    #[command(flatten)]
    conduct: Conduct,
    /// Seeds every random draw.
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// Checks deadlines with this many seeds, from --seed on.
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u64).range(1..=1000))]
    seeds: u64,
    /// Rehearses a step in a loop at every round, not just the first.
    #[arg(long)]
    every_round: bool,
    #[command(flatten)]
    pub workers: Workers,
    /// Prints the findings as JSON.
    #[arg(long)]
    json: bool,
}

struct InMemory<'a> {
    checked: &'a Checked,
    conduct: &'a Conduct,
    bar: ProgressBar,
}

impl Simulator for InMemory<'_> {
    type Error = Failure;

    fn config(&self, seed: u64) -> Config {
        self.conduct.config(&self.checked.lab, seed, Mode::Simulated)
    }

    fn simulate(&self, config: Config) -> Result<(Summary, Vec<StepNote>), Failure> {
        crate::sim::in_memory(self.checked, self.conduct, config).inspect(|_| self.bar.inc(1))
    }

    fn expect(&self, runs: usize) {
        self.bar.inc_length(runs as u64);
    }
}

pub fn run(flags: &Flags) -> Result<u8, Failure> {
    let checked = flags.inputs.check(false)?;
    checked.settle(flags.seed)?;
    flags.conduct.selection.check(&checked, flags.seed)?;
    checked.show_warnings();
    let seeds = (0..flags.seeds).map(|later| flags.seed.wrapping_add(later)).collect();
    let simulator = InMemory { checked: &checked, conduct: &flags.conduct, bar: progress_bar() };
    let rehearsal = Rehearsal::hold(checked.production(), &simulator, seeds, flags.every_round)?;
    drop(simulator);
    if flags.json {
        output::json(&rehearsal)
    } else {
        output::line(&rehearsal)
    }
    Ok(rehearsal.exit_code())
}
