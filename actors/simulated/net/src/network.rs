//! The whole network's state, and the loop that runs it.

use std::sync::Arc;

use downbeat_core::lab::Attachment;
use downbeat_core::random::Stream;
use downbeat_core::record::Transfer;
use downbeat_core::{BitRate, ComponentId, Lab, Nanos, OpId};
use downbeat_operations::Failure;
use slab::Slab;

use crate::agenda::{Agenda, Timer, Turns};
use crate::foreign::Foreign;
use crate::meter::{Balance, Meter};
use crate::node::{Hop, Node, Role};
use crate::packet::{Kind, Packet};
use crate::setup::Setup;
use crate::tcp::Connection;
use crate::traffic::{Feeder, FlowSet, Leg};
use crate::wifi::{Bond, Bss, Medium, RadioLink, Transmitter};
use crate::wire::Port;
use crate::{NEVER, NONE, Ns, US};

/// Something that the network's owner must hear of before time moves on.
#[derive(Clone, Debug, PartialEq)]
pub enum Notice {
    /// A load has ended by itself.
    Finished {
        owner: ComponentId,
        id: OpId,
        result: Result<(), Failure>,
    },
    /// The final counts of a load, however it ended.
    Transferred {
        id: OpId,
        transfers: Vec<Transfer>,
    },
    /// A message from [`Network::transmit`] has arrived whole.
    Delivered {
        name: u64,
        first_byte: Nanos,
    },
    /// It never will. `why` completes a sentence about the peer.
    Broke {
        name: u64,
        why: &'static str,
    },
    /// A laptop is now associated. `moved` says that it chose an access point other than its own.
    Joined {
        laptop: ComponentId,
        access_point: ComponentId,
        moved: bool,
    },
    Left {
        laptop: ComponentId,
    },
    /// A laptop has stopped looking for an access point, until one changes.
    Stranded {
        laptop: ComponentId,
        why: String,
    },
    /// The fate of a packet from [`Network::message`].
    Message {
        laptop: ComponentId,
        direction: Direction,
        arrived: bool,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    ToMember,
    ToConductor,
}

/// Nodes are the lab's components, in order, and then the conductor's own machine.
pub struct Network {
    pub(crate) lab: Arc<Lab>,
    pub(crate) now: Ns,
    /// Where the present `advance` stops.
    limit: Ns,
    notices: Vec<Notice>,
    /// Room for the radios that win one access.
    scratch: Vec<u32>,
    pub(crate) agenda: Agenda,
    /// Of media, and of the legs that send at a rate.
    pub(crate) turns: Turns,
    pub(crate) beats: Turns,

    pub(crate) nodes: Vec<Node>,
    pub(crate) hops: Vec<Hop>,
    pub(crate) ports: Vec<[Port; 2]>,
    pub(crate) switches: Vec<u32>,
    /// A switch that is degraded or off, which everything on the wires must cross.
    pub(crate) faulty_switch: Option<u32>,

    pub(crate) radios: Vec<Transmitter>,
    pub(crate) links: Vec<RadioLink>,
    /// Links whose queues have run empty, so that others can take over a buffer that is still in the cache.
    pub(crate) emptied: Vec<u32>,
    pub(crate) cells: Vec<Bss>,
    /// Cells that share the air all use the medium of the first among them.
    pub(crate) media: Vec<Medium>,
    pub(crate) stranded: Vec<u32>,
    /// How many laptops are on their way to an access point.
    pub(crate) joining: usize,

    pub(crate) jobs: Slab<FlowSet>,
    /// Not a slab, whose entries cannot be prefetched without being read.
    pub(crate) legs: Vec<Leg>,
    pub(crate) free_legs: Vec<u32>,
    /// Each leg's sender again, to prefetch by.
    pub(crate) senders: Vec<u32>,
    pub(crate) multicasts: Vec<u32>,
    pub(crate) feeders: Slab<Feeder>,
    pub(crate) feeders_changed: bool,
    pub(crate) connections: Slab<Connection>,
    /// Those on their way, of in-band control and of kept connections.
    pub(crate) messages: usize,
    pub(crate) foreign: Foreign,

    pub(crate) meters: Vec<Meter>,
    pub(crate) balance: Balance,
}

impl Network {
    /// Laptops start joined, where there is room. Those left out are in the first notices.
    pub fn new(lab: Arc<Lab>, seed: u64) -> Self {
        let access_points = lab.components.iter().filter(|c| c.kind == downbeat_core::Kind::AccessPoint).count();
        let mut network = Self {
            lab: lab.clone(),
            now: 0,
            limit: 0,
            notices: Vec::new(),
            scratch: Vec::new(),
            agenda: Agenda::new(),
            turns: Turns::new(access_points),
            beats: Turns::new(1),
            nodes: Vec::new(),
            hops: Vec::new(),
            ports: Vec::new(),
            switches: lab.ids().filter(|&id| lab[id].kind == downbeat_core::Kind::Switch).map(|id| id.0).collect(),
            faulty_switch: None,
            radios: Vec::new(),
            links: Vec::new(),
            emptied: Vec::new(),
            cells: Vec::new(),
            media: Vec::new(),
            stranded: Vec::new(),
            joining: 0,
            jobs: Slab::new(),
            legs: Vec::new(),
            free_legs: Vec::new(),
            senders: Vec::new(),
            multicasts: Vec::new(),
            feeders: Slab::new(),
            feeders_changed: false,
            connections: Slab::new(),
            messages: 0,
            foreign: Foreign {
                listeners: lab.ids().filter(|&id| lab[id].machine.is_emulated()).map(|id| id.0).collect(),
                on_the_way: Slab::new(),
                arrived: Vec::new(),
            },
            meters: Vec::new(),
            balance: Balance::default(),
        };
        for component in &lab.components {
            network.add_node(&component.name, &component.attachment, seed);
        }
        let wire = downbeat_core::lab::Wire { rate: Self::CONDUCTOR_RATE, delay: Nanos(50 * US) };
        network.add_node("conductor", &Attachment::Wired(wire), seed);
        network.open_cells();
        network.meters = network.new_meters();
        network
    }

    /// The speed of the conductor's own port.
    pub const CONDUCTOR_RATE: BitRate = BitRate(1_000_000_000);

    /// Bytes: a few million of the smallest packets.
    pub const STINT: u64 = 1 << 27;

    /// The bytes of every packet so far.
    pub fn bytes_sent(&self) -> u64 {
        self.balance.sent
    }

    fn add_node(&mut self, name: &str, attachment: &Attachment, seed: u64) {
        let id = self.nodes.len() as u32;
        let mut random = Stream::new(seed, name, "link");
        let mut radio = Transmitter::new(Stream::new(seed, name, "radio"));
        let (role, wire, signal, dozes) = match attachment {
            Attachment::Wired(wire) => (Role::Wired, Some(wire), 0.0, false),
            Attachment::AccessPoint { uplink, .. } => {
                (radio.cell, radio.medium, radio.serves) = (self.cells.len() as u32, self.cells.len() as u32, true);
                self.cells.push(Bss::new(id, &mut random));
                self.media.push(Medium::new());
                (Role::AccessPoint, Some(uplink), 0.0, false)
            }
            Attachment::Wireless(station) => {
                let signal = Stream::new(seed, name, "signal").normal(station.signal.mean, station.signal.sd);
                (Role::Station, None, signal, station.power_save)
            }
        };
        self.hops.push(Hop { exit: if role == Role::Station { NONE } else { id }, role, degraded: false, dozes });
        self.ports.push([wire.map_or_else(Port::default, |wire| Port::new(wire.rate, wire.delay.0)); 2]);
        self.radios.push(radio);
        self.links.extend([RadioLink::default(), RadioLink::default()]);
        self.nodes.push(Node {
            setup: Setup::of(attachment),
            powered: true,
            relays: false,
            shapers: Default::default(),
            lines: Default::default(),
            random,
            traffic_random: Stream::new(seed, name, "traffic"),
            signal,
            bond: Bond::Apart,
            bond_timer: NEVER,
            legacy: false,
            awake_until: 0,
            jobs: Vec::new(),
        });
    }

    pub fn now(&self) -> Nanos {
        Nanos(self.now)
    }

    /// Runs everything that happens up to and including `until`, or up to the moment of the first notice. It
    /// also stops once it has sent [`Self::STINT`], so that its owner is never kept waiting for long.
    pub fn advance(&mut self, until: Nanos) {
        self.limit = if self.notices.is_empty() { until.0.clamp(self.now, NEVER - 1) } else { self.now };
        self.share_among_feeders();
        let mut scratch = std::mem::take(&mut self.scratch);
        let enough = self.balance.sent + Self::STINT;
        loop {
            let ((air, medium), timer, (beat, leg)) = (self.turns.first(), self.agenda.next(), self.beats.first());
            let next = air.min(timer).min(beat);
            if next > self.limit {
                break;
            }
            self.now = next;
            if self.balance.sent > enough {
                self.limit = next;
            }
            if next == air {
                self.take_turn(medium, &mut scratch);
            } else if next == timer {
                self.fire_timer();
            } else {
                self.datagram_due(leg as u32);
            }
        }
        (self.now, self.scratch) = (self.limit, scratch);
    }

    /// When it next has something to do.
    pub fn next_due(&self) -> Nanos {
        let next = self.turns.first().0.min(self.agenda.next()).min(self.beats.first().0);
        Nanos(if self.notices.is_empty() { next } else { self.now })
    }

    fn fire_timer(&mut self) {
        match self.agenda.pop() {
            (Timer::Line, line) => self.leave_line(line),
            (Timer::Feeder, feeder) => self.feeder_due(feeder),
            (Timer::Connection, connection) => self.connection_due(connection),
            (Timer::JobEnd, job) => self.job_due(job),
            (Timer::JobDrained, job) => self.close_job(job),
            (Timer::Association, laptop) => self.bond_due(laptop),
        }
    }

    pub fn take_notices(&mut self, into: &mut Vec<Notice>) {
        into.append(&mut self.notices);
    }

    /// Whether there will be no notice unless something is asked of it.
    pub fn is_idle(&self) -> bool {
        self.notices.is_empty() && self.jobs.is_empty() && self.joining == 0 && self.messages == 0
    }

    /// Whether a component is powered and, if it is wireless, associated.
    pub fn is_online(&self, component: ComponentId) -> bool {
        self.hops[component.index()].exit != NONE
    }

    /// Sends one packet of in-band control between the conductor and a laptop. A notice tells its fate.
    pub fn message(&mut self, laptop: ComponentId, direction: Direction, size: u16) {
        let (from, to) = match direction {
            Direction::ToMember => (self.conductor(), laptop.0),
            Direction::ToConductor => (laptop.0, self.conductor()),
        };
        self.messages += 1;
        let packet = Packet::new(Kind::Message, laptop.0, to, size.into(), self.now);
        self.emit(from, Packet { flags: Packet::PACED | Packet::SPARED, ..packet });
    }

    pub(crate) fn message_ended(&mut self, packet: Packet, arrived: bool) {
        let direction = if packet.to == packet.handle { Direction::ToMember } else { Direction::ToConductor };
        self.messages -= 1;
        self.notify(Notice::Message { laptop: ComponentId(packet.handle), direction, arrived });
    }

    pub fn conductor(&self) -> u32 {
        self.nodes.len() as u32 - 1
    }

    pub(crate) fn name(&self, node: u32) -> &str {
        self.lab.components.get(node as usize).map_or("the conductor", |component| &component.name)
    }

    pub(crate) fn notify(&mut self, notice: Notice) {
        self.notices.push(notice);
        self.limit = self.now;
    }
}
