//! `downbeat rehearse`.

use downbeat_core::{ExitCode, Venue};
use downbeat_rehearse::{Rehearsal, Simulator};
use downbeat_run::on_workers;

use crate::flags::{ConductFlags, InputFlags, WorkerFlags};
use crate::progress::RunBar;
use crate::{Failure, output};

#[derive(clap::Args)]
pub struct Flags {
    #[command(flatten)]
    inputs: InputFlags,
    #[command(flatten)]
    conduct: ConductFlags,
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
    workers: WorkerFlags,
    /// Prints the findings as JSON.
    #[arg(long)]
    json: bool,
}

pub fn run(flags: Flags) -> Result<ExitCode, Failure> {
    let (checked, conduct) = (&flags.inputs.inputs().check(Venue::Simulated)?, &flags.conduct.conduct());
    checked.settle(flags.seed)?;
    conduct.selection.check(checked, flags.seed)?;
    output::warnings(checked);
    let seeds = (0..flags.seeds).map(|later| flags.seed.wrapping_add(later)).collect();
    let rehearsal = on_workers(flags.workers.threads, || {
        Rehearsal::hold(&Simulator { checked, conduct, meter: &RunBar::new() }, seeds, flags.every_round)
    })??;
    if flags.json {
        output::json(&rehearsal)
    } else {
        output::line(&rehearsal)
    }
    Ok(rehearsal.exit_code())
}
