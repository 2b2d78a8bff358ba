//! Where a component's packets can be caught, so that each meets an impairment once.
//!
//! What an access point or a switch forwards never passes its bridge's own interface, so it is caught at the ports.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use downbeat_core::Kind;
use sysinfo::Networks;

use crate::network::site::{Site, interface_at};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    Ingress,
    Egress,
}

/// Which of a hook's packets are impaired there. [`Reach::bridging`] says which are marked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Takes {
    All,
    Marked,
    Unmarked,
}

/// A queue, with a rate of its own.
pub type Lane = usize;
/// For what reaches the component from its link, which for an access point is its uplink.
const IN: Lane = 0;
/// For what it sends, and what its laptops do.
pub const OUT: Lane = 1;

pub struct Hook {
    pub device: String,
    pub direction: Direction,
    pub takes: Takes,
    pub lane: Lane,
    /// For group frames, where they are copies of those that another hook puts in `lane`.
    pub copies: Option<Lane>,
    /// Whether the radio hands it what one of its laptops sends to another, which has passed no other hook.
    pub relays: bool,
}

pub struct Reach {
    pub hooks: Vec<Hook>,
    /// Whether they also see other machines' control.
    pub forwards: bool,
    pub bridging: Option<Bridging>,
}

/// An access point's bridge. It marks what goes from one of the radio's networks to another, which has been impaired
/// already. It also marks the machine's own packets, if they are impaired at `own`.
pub struct Bridging {
    pub radios: Vec<String>,
    pub own: Option<String>,
}

impl Direction {
    pub fn name(self) -> &'static str {
        if self == Self::Ingress { "ingress" } else { "egress" }
    }
}

impl Hook {
    fn new(device: &str, direction: Direction, takes: Takes, lane: Lane) -> Self {
        Self { device: device.to_owned(), direction, takes, lane, copies: None, relays: false }
    }
}

impl Reach {
    pub fn of(site: &Site, interface: &str) -> Self {
        let found = match site.claim.kind {
            Kind::AccessPoint => Self::of_access_point(site, interface),
            Kind::Switch => Self::of_switch(interface),
            _ => None,
        };
        found.unwrap_or_else(|| Self::of_interface(interface))
    }

    pub fn of_interface(interface: &str) -> Self {
        let hook = |(direction, lane)| Hook::new(interface, direction, Takes::All, lane);
        Self {
            hooks: [(Direction::Ingress, IN), (Direction::Egress, OUT)].map(hook).into(),
            forwards: false,
            bridging: None,
        }
    }

    fn of_switch(bridge: &str) -> Option<Self> {
        let hook = |port: &String| Hook::new(port, Direction::Ingress, Takes::All, IN);
        let hooks: Vec<_> = ports(bridge).iter().map(hook).collect();
        (!hooks.is_empty()).then_some(Self { hooks, forwards: true, bridging: None })
    }

    fn of_access_point(site: &Site, interface: &str) -> Option<Self> {
        // hostapd takes a radio that is off out of its bridge.
        let networks = Networks::new_with_refreshed_list().ok()?;
        let addressed = interface_at(&networks, site.address).filter(|name| is_bridge(name)).map(str::to_owned);
        let named_bridge = master(interface).or_else(|| is_bridge(interface).then(|| interface.to_owned()));
        let socket = site.claim.hostapd.as_deref().and_then(|path| Some(Path::new(path).file_name()?.to_str()?.into()));
        let mut candidates =
            [interface.to_owned()].into_iter().chain(socket).chain(named_bridge.iter().flat_map(|it| ports(it)));
        let (first, radio) = candidates.find_map(|name| radio_of(&name).map(|radio| (name, radio)))?;
        let bridge = master(&first).or(named_bridge.clone()).or(addressed);
        let is_named = interface == first || named_bridge.is_some() && named_bridge == bridge;
        if site.claim.interface.is_some() && !is_named {
            return None;
        }
        let is_sibling =
            |name: &String| *name != first && radio_of(name).as_ref() == Some(&radio) && master(name).is_some();
        let radios: Vec<_> =
            [first.clone()].into_iter().chain(names(&sysfs("")).into_iter().filter(is_sibling)).collect();
        // A machine with more radios is more than this access point, and its wired traffic belongs to none of them.
        let own = bridge.filter(|bridge| ports(bridge).iter().all(|port| radio_of(port).is_none_or(|it| it == radio)));

        let (mut hooks, mut spare_lanes) = (Vec::new(), OUT + 1..);
        for device in &radios {
            let copies = if *device == first { None } else { spare_lanes.next() };
            hooks.push(Hook::new(device, Direction::Ingress, Takes::All, OUT));
            hooks.push(Hook { copies, relays: true, ..Hook::new(device, Direction::Egress, Takes::Unmarked, IN) });
        }
        if let Some(bridge) = &own {
            hooks.push(Hook { copies: spare_lanes.next(), ..Hook::new(bridge, Direction::Ingress, Takes::Marked, IN) });
            hooks.push(Hook::new(bridge, Direction::Egress, Takes::Marked, OUT));
        }
        let is_bridged = own.is_some() || radios.iter().any(|device| master(device).is_some());
        Some(Self { hooks, forwards: true, bridging: is_bridged.then_some(Bridging { radios, own }) })
    }

    pub fn lanes(&self) -> BTreeSet<Lane> {
        self.hooks.iter().flat_map(|hook| [Some(hook.lane), hook.copies]).flatten().collect()
    }

    pub fn devices(&self) -> BTreeSet<&str> {
        self.hooks.iter().map(|hook| hook.device.as_str()).collect()
    }
}

fn sysfs(device: &str) -> PathBuf {
    Path::new("/sys/class/net").join(device)
}

fn names(folder: &Path) -> BTreeSet<String> {
    fs::read_dir(folder)
        .into_iter()
        .flatten()
        .flatten()
        .filter_map(|entry| entry.file_name().into_string().ok())
        .collect()
}

fn linked(device: &str, link: &str) -> Option<String> {
    Some(fs::read_link(sysfs(device).join(link)).ok()?.file_name()?.to_str()?.to_owned())
}

fn radio_of(device: &str) -> Option<String> {
    linked(device, "phy80211")
}

/// The bridge that it is a port of.
pub fn master(device: &str) -> Option<String> {
    linked(device, "brport/bridge")
}

fn is_bridge(device: &str) -> bool {
    sysfs(device).join("bridge").exists()
}

fn ports(bridge: &str) -> BTreeSet<String> {
    names(&sysfs(bridge).join("brif"))
}
