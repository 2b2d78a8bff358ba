//! The command line.

mod analysis;
mod batch;
mod calibrate;
mod check;
mod failure;
mod inputs;
mod live;
mod output;
mod physical;
mod play;
mod setup;
mod sim;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

pub use failure::Failure;

/// Room for the deepest calls that a score may make. Only the part in use takes memory.
const STACK_BYTES: usize = 64 << 20;

/// The exit code for a bug in Downbeat.
const BUG: u8 = 70;

/// Runs one score against a simulated wireless test lab, the physical lab, or a mix.
#[derive(Parser)]
#[command(version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
#[allow(clippy::large_enum_variant, reason = "there is only ever one")]
enum Command {
    /// Finds every mistake in a score and its lab that needs no run to show.
    Check(check::Flags),
    /// Dry-runs a score in virtual time. It runs no command, and opens no socket but for --watch.
    Sim(play::Flags),
    #[command(flatten)]
    Physical(physical::Command),
    /// Watches and steers a live run, or speaks for a process that a score started.
    Ctl(live::Flags),
    #[command(flatten)]
    Analysis(analysis::Command),
    #[command(flatten)]
    Batch(batch::Command),
    /// Learns from real runs how long things take, for `sim --fit`.
    Calibrate(calibrate::Flags),
    #[command(flatten)]
    Setup(setup::Command),
}

impl Command {
    fn run(self) -> Result<u8, Failure> {
        match self {
            Self::Check(flags) => check::run(&flags),
            Self::Sim(flags) => sim::run(&flags),
            Self::Physical(command) => command.run(),
            Self::Ctl(flags) => live::run(flags),
            Self::Analysis(command) => command.run(),
            Self::Batch(command) => command.run(),
            Self::Calibrate(flags) => calibrate::run(&flags),
            Self::Setup(command) => command.run(),
        }
    }
}

fn main() -> ExitCode {
    let mut command = Cli::parse().command;
    if let Command::Physical(physical) = &mut command
        && let Err(failure) = physical.prepare()
    {
        return ExitCode::from(failure.report());
    }
    let work = std::thread::Builder::new().name("downbeat".into()).stack_size(STACK_BYTES);
    let code = match work.spawn(|| command.run().unwrap_or_else(Failure::report)) {
        Ok(thread) => thread.join().unwrap_or(BUG),
        Err(error) => Failure::Lab(format!("cannot start a thread: {error}")).report(),
    };
    ExitCode::from(code)
}
