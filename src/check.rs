//! `downbeat check`.

use downbeat_core::record::Mode;

use crate::inputs::Inputs;
use crate::play::{list_tests, test_path};
use crate::{Failure, output};

#[derive(clap::Args)]
pub struct Flags {
    #[command(flatten)]
    inputs: Inputs,
    /// Also finds what only a run on the lab's real machines would refuse.
    #[arg(long, requires = "lab")]
    real: bool,
    /// The same for a mixed run, in which only the components with an `agent` are real.
    #[arg(long, conflicts_with = "real")]
    mixed: bool,
    /// Lists the score's tests, as suite/usecase/test.
    #[arg(long)]
    list: bool,
}

pub fn run(flags: &Flags) -> Result<u8, Failure> {
    let checked = if flags.mixed { flags.inputs.check_for(Mode::Mixed, true) } else { flags.inputs.check(flags.real) }?;
    checked.settle(1)?;
    checked.show_warnings();
    if !flags.list {
        output::line(format_args!("{}: no mistakes", flags.inputs.score.display()));
        return Ok(0);
    }
    let tests = list_tests(&checked, 1)?;
    if tests.is_empty() {
        output::line(&checked.name);
    }
    tests.iter().for_each(|test| output::line(downbeat_store::text::one_line(&test_path(&test.head))));
    Ok(0)
}
