//! Connections that a mixed run has the network carry, for real sockets. No model hears of them.

use downbeat_core::{Bytes, ComponentId};
use downbeat_net::{Socket, Way};

use crate::Simulation;

/// Set in the names of their messages. Those of the models' own are ops' ids, which never come near it.
const OUTSIDE: u64 = 1 << 63;

/// A message has arrived whole, or neither it nor any behind it ever will.
pub struct Carried {
    pub name: u32,
    /// An error completes a sentence about the peer.
    pub result: Result<(), &'static str>,
}

pub fn is_outside(name: u64) -> bool {
    name & OUTSIDE != 0
}

impl Simulation {
    /// A server of `None` is outside the lab, behind a wire that never holds it up.
    pub fn connect(&self, client: ComponentId, server: Option<ComponentId>) -> Socket {
        let mut network = self.network();
        let server = server.unwrap_or(ComponentId(network.conductor()));
        network.connect(client, server)
    }

    /// [`Self::take_carried`] gives its `name` back.
    pub fn carry(&self, socket: Socket, way: Way, size: Bytes, name: u32) {
        self.network().transmit(socket, way, size, OUTSIDE | u64::from(name));
    }
}
