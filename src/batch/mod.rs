//! The commands that make many runs.

#[derive(clap::Subcommand)]
pub enum Command {}

impl Command {
    pub fn run(self) -> Result<u8, crate::Failure> {
        match self {}
    }
}
