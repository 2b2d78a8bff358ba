//! Where a member's changes are made.

use std::net::IpAddr;
use std::rc::Rc;

use downbeat_protocol::Claim;
use sysinfo::Networks;

use crate::journal::{Journal, Part, Undo};

pub struct Site {
    pub claim: Claim,
    pub session: u64,
    /// Where test traffic reaches it.
    pub address: IpAddr,
    /// A wireless laptop's interface, on Linux.
    pub radio: Option<String>,
    /// Where the conductor reaches it.
    pub control_address: IpAddr,
    pub control_port: u16,
    /// A throw-away agent leaves the network alone.
    pub changeable: bool,
    pub journal: Rc<Journal>,
}

impl Site {
    pub fn record(&self, part: Part, undo: impl IntoIterator<Item = Undo>) -> Result<(), String> {
        let recorded = self.journal.record(self.session, part, undo);
        recorded.map_err(|why| format!("cannot note how to undo this in {}: {why}", self.journal.path.display()))
    }
}

/// The name of the interface that has `address`.
pub fn interface_at(networks: &Networks, address: IpAddr) -> Option<&str> {
    networks.iter().find(|(_, data)| data.ip_networks().iter().any(|net| net.addr == address))?.0.to_str()
}
