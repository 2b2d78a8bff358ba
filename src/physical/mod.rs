//! The commands for the physical lab.

mod agent;
mod lab;
mod run;

pub use run::{Access, open};

use crate::Failure;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Runs a score on the lab's machines, or with --local on throw-away agents.
    Run(Box<run::Flags>),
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

    pub fn run(self) -> Result<u8, Failure> {
        match self {
            Self::Run(flags) => run::run(&flags),
            Self::Agent(flags) => agent::run(flags),
            Self::Lab(command) => command.run(),
        }
    }
}

impl From<downbeat_proxy::Error> for Failure {
    fn from(error: downbeat_proxy::Error) -> Self {
        match error {
            downbeat_proxy::Error::Input(why) => Self::Input(why),
            downbeat_proxy::Error::Lab(why) => Self::Lab(why),
        }
    }
}

fn this_program() -> Result<std::path::PathBuf, Failure> {
    std::env::current_exe().map_err(|why| Failure::Lab(format!("cannot find this program's own file: {why}")))
}
