//! How a lab's machines are reached.

use std::path::PathBuf;

use downbeat_proxy::deploy::Deployer;

use crate::Error;

#[derive(Clone, Default)]
pub struct Access {
    /// The folder that `lab keys` made.
    pub keys: PathBuf,
    /// The build to install on the machines, if not this program.
    pub binary: Option<PathBuf>,
    pub ssh_config: Option<PathBuf>,
    /// Whether to queue for a lab that another run holds.
    pub wait: bool,
}

impl Access {
    pub fn deployer(&self) -> Result<Deployer, Error> {
        let Self { keys, binary, ssh_config, wait: _ } = self.clone();
        Ok(Deployer { keys, ssh_config, binary: binary.map_or_else(this_program, Ok)? })
    }
}

pub fn this_program() -> Result<PathBuf, Error> {
    std::env::current_exe().map_err(Error::OwnFile)
}
