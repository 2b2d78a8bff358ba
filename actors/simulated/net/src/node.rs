//! A component's place in the network.

use std::collections::VecDeque;

use downbeat_core::random::Stream;

use crate::Ns;
use crate::packet::Packet;
use crate::setup::Setup;
use crate::shaper::Shaper;
use crate::wifi::Bond;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Wired,
    AccessPoint,
    Station,
}

/// What forwarding needs to know of a node, kept small so that a whole lab's fits in the cache.
#[derive(Clone, Copy, Debug)]
pub struct Hop {
    /// The node whose wire leads to it: itself or its access point, or `NONE` while it is off the network.
    pub exit: u32,
    pub role: Role,
    pub degraded: bool,
    pub dozes: bool,
}

/// Where a packet can be held for a known time. Each node has one line of packets for each.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stretch {
    DegradedOut,
    DegradedIn,
    DegradedAcross,
    ToSwitch,
    FromSwitch,
    /// At the access point, until the beacon that wakes a dozing laptop.
    Dozing,
}

pub const STRETCHES: [Stretch; 6] = {
    use Stretch::*;
    [DegradedOut, DegradedIn, DegradedAcross, ToSwitch, FromSwitch, Dozing]
};

/// Indices of a node's two ports, and of its two shapers.
pub const OUT: usize = 0;
pub const IN: usize = 1;

pub struct Node {
    pub setup: Setup,
    pub powered: bool,
    /// Whether it stands for a real machine, whose streams with a rate it only relays.
    pub relays: bool,
    /// The rate and delay of `degrade`.
    pub shapers: [Shaper; 2],
    pub lines: [VecDeque<(Ns, Packet)>; STRETCHES.len()],
    /// For everything but the radio and the gaps between datagrams.
    pub random: Stream,
    /// Seeds the gaps of each stream that it sends.
    pub traffic_random: Stream,
    /// A laptop's signal at its access point, in dBm.
    pub signal: f64,
    pub bond: Bond,
    /// When its `bond` next moves on by itself.
    pub bond_timer: Ns,
    /// Whether it joined its cell as an 802.11b client.
    pub legacy: bool,
    pub awake_until: Ns,
    /// The traffic operations that it performs.
    pub jobs: Vec<u32>,
}
