//! A lab, with every default filled in and every name resolved.

use std::collections::BTreeMap;
use std::net::Ipv4Addr;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::radio::{Cell, Radio, Settings};
use crate::text::some_of;
use crate::{BitRate, Name, Nanos, words};

/// The simulated network and the length of its prefix: the range that is set aside for benchmarks (RFC 2544, C.2.2).
pub const SUBNET: (Ipv4Addr, u8) = (Ipv4Addr::new(198, 18, 0, 0), 15);

/// An index into [`Lab::components`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ComponentId(pub u32);

impl ComponentId {
    /// The conductor's own machine, which is in no lab. It is asked only for `Exec`, `Start`, `Stop`, `Running` and
    /// `EndTest`, and is real unless the whole run is simulated. No record names it.
    pub const CONDUCTOR: Self = Self(u32::MAX);

    /// `None` for the conductor.
    pub fn in_lab(self) -> Option<Self> {
        (self != Self::CONDUCTOR).then_some(self)
    }

    pub const fn index(self) -> usize {
        self.0 as usize
    }

    /// Its address on the simulated network.
    pub fn address(self) -> Ipv4Addr {
        Ipv4Addr::from_bits(SUBNET.0.to_bits() + 1 + self.0)
    }
}

words! {
    pub enum Kind {
        AccessPoint = "access_point",
        Switch = "switch",
        Server = "server",
        Laptop = "laptop",
    }
}

words! {
    /// The path that commands take to a component.
    pub enum Control {
        Wired = "wired",
        InBand = "in-band",
    }
}

#[derive(Clone, Debug)]
pub struct Lab {
    pub name: String,
    pub components: Vec<Component>,
    /// Every name that a score may use as a group, with its members in order.
    pub groups: BTreeMap<Name, Arc<[ComponentId]>>,
}

#[derive(Clone, Debug)]
pub struct Component {
    pub name: Name,
    pub kind: Kind,
    /// The groups that the lab file puts it in.
    pub groups: Vec<Name>,
    pub attachment: Attachment,
    pub control: Control,
    /// How long it may be silent before it is dropped.
    pub grace: Nanos,
    pub vars: Arc<serde_json::Map<String, serde_json::Value>>,
    /// How fast its model and its workers work: at 2, work takes half the time.
    pub speed: f64,
    /// The chance that one piece of its model's work fails.
    pub failure_rate: f64,
    pub capacity: Capacity,
    /// How long a request that states no `work` holds one of its workers, at speed 1.
    pub work: Nanos,
    pub machine: Machine,
}

/// How many requests a component serves at once, and how many more may wait.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Capacity {
    /// `None` is as many as there are requests.
    pub workers: Option<u32>,
    pub queue_limit: u32,
}

impl Default for Capacity {
    fn default() -> Self {
        Self { workers: None, queue_limit: 100_000 }
    }
}

/// How a component is on the network. Every wire ends at one switch that never blocks.
#[derive(Clone, Debug)]
pub enum Attachment {
    Wired(Wire),
    AccessPoint { radio: Radio, cell: Cell, uplink: Wire },
    Wireless(Station),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Wire {
    pub rate: BitRate,
    pub delay: Nanos,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Station {
    pub radio: Radio,
    /// Whether it takes the standard of whichever access point it is on, as the lab file states none.
    pub follows_standard: bool,
    /// Where it starts. That access point may turn out to be full.
    pub access_point: ComponentId,
    pub signal: Signal,
    pub power_save: bool,
}

/// dBm at the access point. Each laptop draws its own from the seed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Signal {
    pub mean: f64,
    pub sd: f64,
}

/// The real thing behind a component.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Machine {
    /// `host:port`.
    pub agent: Option<String>,
    /// For gear without an agent: the component whose agent carries out its actions.
    pub via: Option<ComponentId>,
    /// The destination that `lab deploy` gives to ssh; the agent's host unless stated.
    pub ssh: Option<String>,
    /// Where test traffic reaches it; the agent's host unless stated.
    pub address: Option<String>,
    /// The network interface under test.
    pub interface: Option<String>,
    /// An access point's hostapd control socket.
    pub hostapd: Option<String>,
    /// The radio settings that the lab file states, as against defaults.
    pub stated: Settings,
    /// Whether a mixed run is to run its commands in a network namespace.
    pub emulated: bool,
    /// Whether this run is mixed, and leaves its network to the model. See [`Lab::mix`].
    pub modelled: bool,
}

impl Machine {
    /// Whether, in this run, its commands are real and its network is the model's.
    pub fn is_emulated(&self) -> bool {
        self.modelled && self.emulated
    }

    /// Whether, in this mixed run, it is only a model.
    pub fn is_simulated(&self) -> bool {
        self.modelled && !self.emulated
    }
}

impl Kind {
    /// The name of the group of all components of this kind.
    pub fn plural(self) -> &'static str {
        match self {
            Self::AccessPoint => "access_points",
            Self::Switch => "switches",
            Self::Server => "servers",
            Self::Laptop => "laptops",
        }
    }
}

impl Lab {
    /// The first few names, and how many more there are.
    pub fn some_names(&self, ids: &[ComponentId]) -> String {
        some_of(ids.iter().map(|id| id.in_lab().map_or("the conductor", |id| &self[id].name)), 3)
    }

    /// For a mixed run: leaves to the model whatever no agent answers for. Throw-away agents answer for no gear.
    pub fn mix(&mut self, physical: bool) {
        for id in self.ids() {
            let Component { kind, machine, .. } = &self[id];
            let is_real = match physical {
                true => self[machine.via.unwrap_or(id)].machine.agent.is_some(),
                false => machine.agent.is_some() && matches!(kind, Kind::Laptop | Kind::Server),
            };
            self.components[id.index()].machine.modelled = !is_real;
        }
    }

    /// For throw-away agents, whose programs must not go looking for the lab's own machines.
    pub fn move_to_loopback(&mut self) {
        for component in &mut self.components {
            component.machine.address = Some(Ipv4Addr::LOCALHOST.to_string());
        }
    }

    /// Where programs reach a component.
    pub fn address(&self, id: ComponentId) -> String {
        let Machine { address, agent, modelled, .. } = &self[id].machine;
        let host = agent.as_deref().and_then(|agent| Some(agent.rsplit_once(':')?.0.trim_matches(['[', ']'])));
        address.as_deref().or(host).filter(|_| !modelled).map_or_else(|| id.address().to_string(), str::to_owned)
    }

    /// The component that has this address on the simulated network.
    pub fn at_address(&self, address: Ipv4Addr) -> Option<ComponentId> {
        let index = address.to_bits().checked_sub(ComponentId(0).address().to_bits())?;
        (index < self.components.len() as u32).then_some(ComponentId(index))
    }

    pub fn ids(&self) -> impl Iterator<Item = ComponentId> + use<> {
        (0..self.components.len() as u32).map(ComponentId)
    }
}

impl std::ops::Index<ComponentId> for Lab {
    type Output = Component;
    fn index(&self, id: ComponentId) -> &Component {
        &self.components[id.index()]
    }
}

impl Component {
    pub fn radio(&self) -> Option<&Radio> {
        match &self.attachment {
            Attachment::Wired(_) => None,
            Attachment::AccessPoint { radio, .. } | Attachment::Wireless(Station { radio, .. }) => Some(radio),
        }
    }

    pub fn station(&self) -> Option<&Station> {
        if let Attachment::Wireless(station) = &self.attachment { Some(station) } else { None }
    }
}
