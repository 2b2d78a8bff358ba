//! Carries IP packets between the namespaces of emulated components and the network model.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::net::Ipv4Addr;
use std::rc::Rc;
use std::sync::Arc;
use std::task::{Context, Poll};

use downbeat_core::lab::SUBNET;
use downbeat_core::{ComponentId, Lab};
use downbeat_model::Simulation;
use downbeat_proxy::Error;
use downbeat_proxy::local::Emulator;

use crate::os::{self, Handover, Interface};

/// In an agent's folder: what becomes its /etc/hosts.
pub const HOSTS_FILE: &str = ".hosts";
/// The most packets that one interface gives in a turn, so that a flood cannot hold the model up.
const BURST: usize = 256;

pub struct Emulation {
    lab: Arc<Lab>,
    /// Agents that have been started, and have yet to hand over their interface.
    starting: Rc<RefCell<Vec<(ComponentId, Handover)>>>,
    interfaces: BTreeMap<ComponentId, Interface>,
}

impl Emulation {
    pub fn new(lab: &Arc<Lab>) -> Result<Self, Error> {
        let emulated: Vec<_> = lab.ids().filter(|&id| lab[id].machine.is_emulated()).collect();
        if !emulated.is_empty() && !os::CAN_EMULATE {
            let names = lab.some_names(&emulated);
            return Err(Error::Input(format!("the lab has `emulated` on {names}, which needs Linux")));
        }
        Ok(Self { lab: lab.clone(), starting: Rc::default(), interfaces: BTreeMap::new() })
    }

    pub fn emulator(&self) -> Emulator {
        let (lab, starting) = (self.lab.clone(), self.starting.clone());
        let modelled = lab.ids().filter(|&id| lab[id].machine.modelled);
        let hosts: String = modelled.map(|id| format!("{} {}\n", id.address(), lab[id].name)).collect();
        Rc::new(move |id, folder, command| {
            std::fs::write(folder.join(HOSTS_FILE), format!("127.0.0.1 localhost\n::1 localhost\n{hosts}"))?;
            command.arg(format!("--emulate={}={}", lab[id].name, id.address()));
            let (handover, lifeline) = Handover::prepare(command)?;
            starting.borrow_mut().push((id, handover));
            Ok(lifeline)
        })
    }

    /// Takes the interfaces that agents have handed over. Gives an agent that could not make one, and why.
    pub fn plug_in(&mut self) -> Option<(ComponentId, String)> {
        let mut failure = None;
        self.starting.borrow_mut().retain(|(id, handover)| {
            match handover.receive() {
                None => return true,
                Some(Ok(interface)) => drop(self.interfaces.insert(*id, interface)),
                Some(Err(why)) => {
                    failure.get_or_insert((*id, format!("{} cannot be emulated: {why}", self.lab[*id].name)));
                }
            }
            false
        });
        failure
    }

    /// Ready once a program has sent something.
    pub fn poll_packets(&self, context: &mut Context) -> Poll<()> {
        if self.interfaces.values().any(|it| it.poll_readable(context)) { Poll::Ready(()) } else { Poll::Pending }
    }

    /// Hands over the packets that have arrived, and puts those that have been sent on the network.
    pub fn exchange(&mut self, simulation: &Simulation) {
        let (lab, mut network) = (&self.lab, simulation.network());
        for (to, packet) in network.take_arrivals() {
            match self.interfaces.get(&to) {
                Some(interface) => interface.write(&packet),
                None => echo_reply(&packet).into_iter().for_each(|reply| {
                    addressee(lab, &reply).into_iter().for_each(|asker| network.inject(to, asker, reply[..].into()));
                }),
            }
        }
        let mut buffer = [0; 2048];
        self.interfaces.retain(|&from, interface| {
            for _ in 0..BURST {
                match interface.read(&mut buffer).map(|length| &buffer[..length]) {
                    Ok(packet) => {
                        addressee(lab, packet).into_iter().for_each(|to| network.inject(from, to, packet.into()))
                    }
                    // Anything else means that a program has deleted the interface.
                    Err(why) => return why.kind() == ErrorKind::WouldBlock,
                }
            }
            true
        });
    }
}

/// Whom an IPv4 packet is for (RFC 791, 3.1): a modelled component, or with `None` everyone.
fn addressee(lab: &Lab, packet: &[u8]) -> Option<Option<ComponentId>> {
    let to = Ipv4Addr::from(*packet.get(16..)?.first_chunk::<4>().filter(|_| packet[0] >> 4 == 4)?);
    if to.is_multicast() || to.is_broadcast() || to.to_bits() == SUBNET.0.to_bits() | u32::MAX >> SUBNET.1 {
        return Some(None);
    }
    lab.at_address(to).filter(|&id| lab[id].machine.modelled).map(Some)
}

/// A simulated component answers `ping` (RFC 792), if the request is in one piece and has no options.
fn echo_reply(packet: &[u8]) -> Option<Vec<u8>> {
    let &[0x45, _, _, _, _, _, 0 | 0x40, 0, _, 1, _, _, _, _, _, _, _, _, _, _, 8, 0, high, low, ..] = packet else {
        return None;
    };
    let mut reply = packet.to_vec();
    // Swapping the addresses keeps the header's checksum, and the type's change is added to ICMP's (RFC 1624, 3).
    reply[12..20].rotate_left(4);
    let (sum, carry) = u16::from_be_bytes([high, low]).overflowing_add(0x0800);
    reply[20] = 0;
    reply[22..24].copy_from_slice(&(sum + u16::from(carry)).to_be_bytes());
    Some(reply)
}
