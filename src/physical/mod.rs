//! The commands for the physical lab.

mod agent;
mod lab;

use downbeat_core::ExitCode;

use crate::Failure;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Carries out a conductor's operations on this machine.
    Agent(agent::Flags),
    /// Sets up and inspects the physical lab.
    #[command(subcommand)]
    Lab(lab::Command),
}

impl Command {
    /// Called before the process has a second thread.
    pub fn prepare(&mut self) -> Result<(), Failure> {
        if let Self::Agent(flags) = self { flags.prepare() } else { Ok(()) }
    }

    pub fn run(self) -> Result<ExitCode, Failure> {
        match self {
            Self::Agent(flags) => agent::run(flags),
            Self::Lab(command) => command.run(),
        }
    }
}
