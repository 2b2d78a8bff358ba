//! Packets of real programs, which cross the network like any other and come out again as they went in.

use std::sync::Arc;

use downbeat_core::ComponentId;
use slab::Slab;

use crate::node::Role;
use crate::packet::{EVERYONE, Kind, MTU, Packet};
use crate::{Network, Ns};

/// A whole IP packet, and a component: its sender on the way, and its receiver once it has arrived.
pub type Parcel = (ComponentId, Arc<[u8]>);

pub struct Foreign {
    /// The nodes that have real programs, and so hear group-addressed packets.
    pub listeners: Vec<u32>,
    pub on_the_way: Slab<Parcel>,
    pub arrived: Vec<Parcel>,
}

impl Network {
    /// Puts an IP packet on the network now: for one component, or with `None` for everyone who listens.
    pub fn inject(&mut self, from: ComponentId, to: Option<ComponentId>, bytes: Arc<[u8]>) {
        let size = bytes.len() as u32;
        if size <= MTU {
            let handle = self.foreign.on_the_way.insert((from, bytes)) as u32;
            self.emit(from.0, Packet::new(Kind::Foreign, handle, to.map_or(EVERYONE, |to| to.0), size, self.now));
        }
    }

    /// The injected packets that have arrived since last time. They do not stop [`Network::advance`].
    pub fn take_arrivals(&mut self) -> Vec<Parcel> {
        std::mem::take(&mut self.foreign.arrived)
    }

    pub fn carries_injected(&self) -> bool {
        !self.foreign.on_the_way.is_empty()
    }

    /// As a switch that does not snoop on IGMP: every cell gets a copy, and so does every wired listener.
    pub(crate) fn flood_foreign(&mut self, at: Ns, packet: Packet) {
        let parcel = self.foreign.on_the_way.remove(packet.handle as usize);
        self.balance.delivered += u64::from(packet.size);
        let is_wired = |&node: &u32| node != parcel.0.0 && self.hops[node as usize].role == Role::Wired;
        let wired = self.foreign.listeners.iter().copied().filter(is_wired);
        let branches: Vec<u32> = self.cells.iter().map(|cell| cell.node).chain(wired).collect();
        for to in branches {
            let handle = self.foreign.on_the_way.insert(parcel.clone()) as u32;
            self.balance.sent += u64::from(packet.size);
            self.descend(at, Packet { kind: Kind::ForeignGroup, handle, to, ..packet });
        }
    }

    pub(crate) fn foreign_arrived(&mut self, packet: Packet) {
        let (from, bytes) = self.foreign.on_the_way.remove(packet.handle as usize);
        if packet.kind == Kind::Foreign || self.hops[packet.to as usize].role == Role::Wired {
            return self.foreign.arrived.push((ComponentId(packet.to), bytes));
        }
        for place in 0..self.foreign.listeners.len() {
            let laptop = self.foreign.listeners[place];
            if laptop == from.0 || self.hops[laptop as usize].exit != packet.to {
                continue;
            }
            let chance = self.hears_group(laptop, packet.size.into());
            if self.nodes[laptop as usize].random.chance(chance) {
                // The rest of its way is its own, through whatever `degrade` has done to its link.
                let handle = self.foreign.on_the_way.insert((from, bytes.clone())) as u32;
                self.balance.sent += u64::from(packet.size);
                self.pass_in(laptop, Packet { kind: Kind::Foreign, handle, to: laptop, ..packet });
            }
        }
    }
}
