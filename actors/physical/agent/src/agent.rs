//! What all the members on one machine share.

use std::cell::RefCell;
use std::path::PathBuf;
use std::rc::Rc;

use downbeat_platform::Trees;
use tokio_util::sync::CancellationToken;

use crate::clock::SteadyClock;
use crate::endpoint::Endpoint;
use crate::journal::Journal;
use crate::lease::Lease;

/// What an agent may do to its machine.
pub enum Reach {
    /// It changes the network, and reboots with this shell script.
    Machine { reboot: String },
    /// Neither: `reboot()` ends the agent, for its parent to start again. It also ends when its input closes.
    Throwaway,
}

pub struct Agent {
    pub reach: Reach,
    pub port: u16,
    pub folder: PathBuf,
    /// Differs after each start.
    pub instance: u64,
    pub clock: SteadyClock,
    pub lease: RefCell<Lease>,
    pub journal: Rc<Journal>,
    pub trees: Rc<Trees>,
    pub endpoint: Rc<Endpoint>,
    pub rebooting: CancellationToken,
}
