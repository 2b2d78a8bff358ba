//! What a person, or a process that the score started, can ask of a run while it is going.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::Nanos;
use crate::record::Level;

/// Values are text, written as for `--set`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Steer {
    /// Changes a param for everyone, or for the members of one group.
    Set {
        name: String,
        value: String,
        member: Option<String>,
    },
    /// No further step starts until `Release`.
    Hold,
    Release,
    Drop {
        member: String,
    },
    /// Which levels of `log` are kept.
    Levels {
        levels: Vec<Level>,
    },
    /// As Ctrl-C.
    Stop,

    // A process may ask only for the rest.
    Publish {
        name: String,
        properties: BTreeMap<String, String>,
    },
    Log {
        message: String,
        level: Level,
    },
    Record {
        name: String,
        value: String,
    },
    Status {
        text: String,
    },
    /// Answered with the value of a param or of `vars.NAME`, as the caller's member sees it.
    Get {
        name: String,
    },
    /// Takes a lock, a semaphore's place or a pool's item, and is answered with the item. It is held until
    /// the request is withdrawn, the member is dropped or the test ends.
    Lock {
        name: String,
        timeout: Option<Nanos>,
    },
    /// The agent, which knows what each process holds, turns this into a withdrawal.
    Unlock {
        name: String,
    },
}

impl Steer {
    pub const VERBS: &[&str] = &[
        "set", "hold", "release", "drop", "levels", "stop", "publish", "log", "record", "status", "get", "lock",
        "unlock",
    ];

    pub fn is_for_processes(&self) -> bool {
        !matches!(
            self,
            Self::Set { .. } | Self::Hold | Self::Release | Self::Drop { .. } | Self::Levels { .. } | Self::Stop
        )
    }
}

/// Names a process's request, among those of its member.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct AskId(pub u64);

/// A value, or why the request was refused.
pub type Reply = Result<Option<String>, String>;

/// A run as it stands.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Snapshot {
    pub time_ns: Nanos,
    pub test: String,
    /// Whether a hold has been asked for. It has taken effect once `steps` is empty.
    pub held: bool,
    pub steps: Vec<StepView>,
    pub members: Vec<MemberView>,
    pub parameters: BTreeMap<String, String>,
    pub levels: Vec<Level>,
    pub resources: Vec<ResourceView>,
    /// The length of each queue.
    pub queues: BTreeMap<String, usize>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StepView {
    pub file: String,
    pub line: u32,
    pub label: String,
    pub start_ns: Nanos,
    pub members: usize,
    pub waiting_for: Vec<String>,
}

crate::words! {
    pub enum MemberState {
        /// In no step, or done with it.
        Idle = "idle",
        Running = "running",
        /// Waiting for a lock, a pool, an event or a queue.
        Blocked = "blocked",
        Silent = "silent",
        Dropped = "dropped",
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct MemberView {
    pub name: String,
    pub kind: crate::Kind,
    pub state: MemberState,
    /// Its latest `status()`, or why it was dropped.
    pub status: Option<String>,
}

/// A lock, a semaphore or a pool.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ResourceView {
    pub name: String,
    /// Set for one machine's own pool.
    pub machine: Option<String>,
    pub size: usize,
    pub holders: Vec<HolderView>,
    pub waiting: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct HolderView {
    pub member: String,
    pub item: Option<String>,
}
