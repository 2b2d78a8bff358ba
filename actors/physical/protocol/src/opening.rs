//! The questions that start a connection. Each gets one answer, and a claim or a resumption turns it into a link.

use std::net::IpAddr;
use std::time::Duration;

use downbeat_core::record::Host;
use downbeat_core::{BitRate, Kind, Nanos};
use serde::{Deserialize, Serialize};

use crate::Mac;

#[derive(Debug, Serialize, Deserialize)]
pub enum Opening {
    Time,
    Status,
    Claim(Box<Claim>),
    Resume { session: u64, received: u64 },
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Opened {
    Time(ClockReading),
    Status {
        host: Box<Host>,
        holder: Option<Holder>,
    },
    Granted(Box<Grant>),
    /// Another run holds the machine, or is ahead in the queue for it.
    Busy(Holder),
    Refused(String),
    Resumed {
        received: u64,
    },
    /// The agent has no such session. `instance` tells whether it restarted or gave up.
    Forgotten {
        instance: u64,
    },
}

/// A run that holds a machine, or wants to.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Holder {
    pub run: u64,
    /// The user, the machine and the process.
    pub who: String,
    pub score: String,
    /// When it first asked, on its own wall clock. The queue is in this order.
    pub since: Nanos,
}

/// Takes the machine for a run, and sets up one of its components.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Claim {
    pub holder: Holder,
    /// Whether it will ask again, and so wants a place in the queue.
    pub waits: bool,
    pub component: String,
    pub kind: Kind,
    /// The component is gear that this machine only drives.
    pub gear: bool,
    pub grace: Nanos,
    pub in_band: bool,
    /// The lab file has it as a laptop on Wi-Fi.
    pub wireless: bool,
    /// The access point that the run first found it on, and its frequency.
    pub home: Option<(Mac, u32)>,
    /// Where test traffic reaches it, if not where this connection did.
    pub address: Option<IpAddr>,
    pub interface: Option<String>,
    pub hostapd: Option<String>,
    /// What a wire can carry.
    pub link_rate: Option<BitRate>,
    /// The sampling interval.
    pub interval: Nanos,
    pub clock: ClockMap,
}

impl Claim {
    /// The time between probes: short enough that a few fit in the grace.
    pub fn beat(&self) -> Duration {
        (self.grace.to_std() / 6).clamp(Duration::from_millis(50), Duration::from_secs(1))
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Grant {
    pub session: u64,
    /// Differs after each start of the agent.
    pub instance: u64,
    /// Differs after each boot of the machine.
    pub boot: String,
    /// Where test traffic reaches it.
    pub address: IpAddr,
    /// Whether that traffic is held to a radio.
    pub has_radio: bool,
    pub host: Host,
}

/// An agent's two clocks at one moment.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct ClockReading {
    /// Since the agent started. Nobody can set it, so all times come from this one.
    pub steady: Nanos,
    pub wall: Nanos,
}

/// Turns an agent's steady clock into the run's.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ClockMap {
    pub steady: Nanos,
    /// The run's time at `steady`.
    pub run: Nanos,
    /// How much faster the agent's clock goes, as a share.
    pub drift: f64,
}

impl ClockMap {
    pub fn run_time(&self, steady: Nanos) -> Nanos {
        self.run + (steady - self.steady).scaled(1.0 / (1.0 + self.drift))
    }
}
