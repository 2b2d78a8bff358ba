//! What calibration has learnt of a lab: how long commands take, how often they fail, how many a server takes at
//! once, and how fast machines and links are. This crate reads and writes that file, and draws from it. It does no fitting.

mod law;
mod load;
mod machines;
mod read;
pub mod seal;
mod servers;
mod sizes;
mod unused;
mod write;

use std::collections::BTreeMap;

use downbeat_core::{Name, Nanos};

pub use law::Law;
pub use load::Load;
pub use machines::{MachineFit, table_of};
pub use read::read;
pub use servers::ServerFit;
pub use sizes::Sizes;
pub use unused::Subject;

/// The operations whose time a dry run cannot work out, and a fit can give.
pub const OPERATIONS: &[&str] =
    &["exec", "shell", "http", "start", "stop", "running", "ping", "copy", "collect", "reboot"];

/// This `nth` stands for all later ones too, so that a loop's rounds are pooled.
pub const LAST_NTH: u32 = 8;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Fit {
    /// What each further member of a step adds to the time from its first member's start to its last one's.
    pub start_delay: Nanos,
    /// What a transfer takes beyond its time on the network.
    pub transfer_delay: Nanos,
    /// By action, where `""` holds what is done outside any.
    pub timings: BTreeMap<Name, Vec<Timing>>,
    pub servers: Vec<ServerFit>,
    pub machines: Vec<MachineFit>,
}

/// Which of an action's calls, or which part of them, a timing is for.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct TimedCalls {
    /// `None` is all of the action's own work, which takes the place of its `model` body's sleeps.
    pub operation: Option<Name>,
    /// Which call of that operation within one call of the action, from 1. `None` is any.
    pub nth: Option<u32>,
    /// A step's label. `None` is any.
    pub step: Option<Name>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Timing {
    pub part: TimedCalls,
    /// On a machine of speed 1. With a `server`, it is how long a call holds one of its workers.
    pub duration: Law,
    /// One of the fit's `servers`.
    pub server: Option<Name>,
    /// What a call takes besides, with no worker.
    pub overhead: Nanos,
    /// With `None` it holds at any load.
    pub load: Option<Load>,
    /// The sizes of an `http` call's request and reply.
    pub up: Option<Sizes>,
    pub down: Option<Sizes>,
    pub failure_rate: f64,
    /// How long a call that fails takes, if not as long as any other.
    pub fails_after: Option<Law>,
    /// Whether a faster machine does it sooner.
    pub uses_speed: bool,
    /// How many sleeps of the `model` body share the time. With `None` the first takes it all.
    pub sleeps: Option<u32>,
    /// What it rests on, which is written as a comment.
    pub basis: String,
}

impl Fit {
    /// The timing that says most exactly which calls it is for. `action` is `""` outside any.
    pub fn timing(&self, action: &str, operation: Option<&str>, nth: u32, step: Option<&str>) -> Option<&Timing> {
        let applies = |Timing { part, .. }: &&Timing| {
            part.operation.as_deref() == operation
                && part.nth.is_none_or(|own| own == nth.min(LAST_NTH))
                // Outside actions, a timing without a step is the conductor's.
                && (part.step.as_deref() == step || part.step.is_none() && !action.is_empty())
        };
        let all = self.timings.get(action)?;
        all.iter().filter(applies).max_by_key(|timing| (timing.part.nth.is_some(), timing.part.step.is_some()))
    }
}
