//! A lab, with every default filled in and every name resolved.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::radio::{Cell, Radio, Settings};
use crate::{BitRate, Name, Nanos, words};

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
    /// How fast its model works: at 2, work takes half the time.
    pub speed: f64,
    /// The chance that one piece of its model's work fails.
    pub failure_rate: f64,
    pub machine: Machine,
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
        const SHOWN: usize = 3;
        let names: Vec<_> =
            ids.iter().take(SHOWN).map(|id| id.in_lab().map_or("the conductor", |id| &self[id].name)).collect();
        if ids.len() > SHOWN {
            format!("{} and {} more", names.join(", "), ids.len() - SHOWN)
        } else {
            names.join(", ")
        }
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
