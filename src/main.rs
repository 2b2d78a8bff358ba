//! The command line.

mod analysis;
mod failure;
mod physical;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

pub use failure::Failure;

/// Runs one score against a simulated wireless test lab, the physical lab, or a mix.
#[derive(Parser)]
#[command(version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    #[command(flatten)]
    Physical(physical::Command),
    #[command(flatten)]
    Analysis(analysis::Command),
}

fn main() -> ExitCode {
    let done = match Cli::parse().command {
        Command::Physical(command) => command.run(),
        Command::Analysis(command) => command.run(),
    };
    ExitCode::from(done.unwrap_or_else(Failure::report))
}
