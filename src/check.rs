//! `downbeat check`.

use downbeat_core::{ExitCode, Venue};
use downbeat_run::{Inputs, Purpose, list_tests, test_path};

use crate::flags::InputFlags;
use crate::{Failure, output};

#[derive(clap::Args)]
pub struct Flags {
    #[command(flatten)]
    inputs: InputFlags,
    /// Also finds what only a run on the lab's real machines would refuse.
    #[arg(long, requires = "lab", conflicts_with = "fit")]
    real: bool,
    /// The same for a mixed run, in which only the components with an `agent` are real.
    #[arg(long, conflicts_with = "real")]
    mixed: bool,
    /// Lists the score's tests, as suite/usecase/test.
    #[arg(long)]
    list: bool,
}

pub fn run(flags: Flags) -> Result<ExitCode, Failure> {
    let venue = match flags {
        Flags { mixed: true, .. } => Venue::Mixed,
        Flags { real: true, .. } => Venue::Real,
        _ => Venue::Simulated,
    };
    let checked = Inputs { purpose: Purpose::Check, ..flags.inputs.inputs() }.check(venue)?;
    checked.settle(1)?;
    output::warnings(&checked);
    if !flags.list {
        output::line(format_args!("{}: no mistakes", checked.inputs.score.display()));
        return Ok(ExitCode::Success);
    }
    let tests = list_tests(&checked, 1)?;
    if tests.is_empty() {
        output::line(&checked.name);
    }
    tests.iter().for_each(|test| output::line(downbeat_store::text::one_line(&test_path(&test.head))));
    Ok(ExitCode::Success)
}
