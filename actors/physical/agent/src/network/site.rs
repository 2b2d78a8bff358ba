//! Where a member's changes are made.

use std::net::IpAddr;
use std::rc::Rc;

use downbeat_protocol::Claim;
use sysinfo::Networks;

use crate::journal::Journal;

pub struct Site {
    pub claim: Claim,
    pub session: u64,
    /// Where test traffic reaches it.
    pub address: IpAddr,
    /// Where the conductor reaches it.
    pub control_address: IpAddr,
    pub control_port: u16,
    /// A throw-away agent leaves the network alone.
    pub changeable: bool,
    pub journal: Rc<Journal>,
}

/// The name of the interface that has `address`.
pub fn interface_at(networks: &Networks, address: IpAddr) -> Option<&str> {
    networks.iter().find(|(_, data)| data.ip_networks().iter().any(|net| net.addr == address))?.0.to_str()
}
