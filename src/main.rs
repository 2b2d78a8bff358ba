//! The command line: arguments and printing. The crates in `runner` do the work.

mod analysis;
mod calibrate;
mod check;
mod ctl;
mod failure;
mod flags;
mod nightly;
mod output;
mod physical;
mod progress;
mod rehearse;
mod run;
mod setup;
mod sweep;

use clap::{Parser, Subcommand};
use downbeat_core::ExitCode;
use downbeat_run::STACK_BYTES;

pub use failure::Failure;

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
    Sim(run::SimFlags),
    /// Runs a score on the lab's machines, or with --local on throw-away agents.
    Run(run::RunFlags),
    #[command(flatten)]
    Physical(physical::Command),
    /// Watches and steers a live run, or speaks for a process that a score started.
    Ctl(ctl::Flags),
    #[command(flatten)]
    Analysis(analysis::Command),
    /// Dry-runs a score over many seeds and values, and says how long to book and what may fail.
    Sweep(sweep::Flags),
    /// Crashes, stalls and disconnects members in simulation, and lists what the score would not survive.
    Rehearse(rehearse::Flags),
    /// Tests a build as a plan says, running only what has not passed already.
    Nightly(nightly::Flags),
    /// Learns from real runs how long things take, for `sim --fit`.
    Calibrate(calibrate::Flags),
    #[command(flatten)]
    Setup(setup::Command),
}

impl Command {
    fn run(self) -> Result<ExitCode, Failure> {
        match self {
            Self::Check(flags) => check::run(flags),
            Self::Sim(flags) => run::sim(flags),
            Self::Run(flags) => run::run(flags),
            Self::Physical(command) => command.run(),
            Self::Ctl(flags) => ctl::run(flags),
            Self::Analysis(command) => command.run(),
            Self::Sweep(flags) => sweep::run(flags),
            Self::Rehearse(flags) => rehearse::run(flags),
            Self::Nightly(flags) => nightly::run(flags),
            Self::Calibrate(flags) => calibrate::run(&flags),
            Self::Setup(command) => command.run(),
        }
    }
}

fn main() -> std::process::ExitCode {
    // A process waits for its reaper to start, so that reads no arguments.
    if downbeat_agent::is_reaper() {
        return downbeat_agent::serve_as_reaper()
            .map_or(std::process::ExitCode::FAILURE, |()| std::process::ExitCode::SUCCESS);
    }
    let mut command = Cli::parse().command;
    if let Command::Physical(physical) = &mut command
        && let Err(failure) = physical.prepare()
    {
        return failure.report().number().into();
    }
    let work = std::thread::Builder::new().name("downbeat".into()).stack_size(STACK_BYTES);
    let code = match work.spawn(|| command.run().unwrap_or_else(Failure::report)) {
        Ok(thread) => thread.join().unwrap_or(ExitCode::Bug),
        Err(error) => Failure::Lab(format!("cannot start a thread: {error}")).report(),
    };
    code.number().into()
}
