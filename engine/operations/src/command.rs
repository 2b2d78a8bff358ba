//! Everything that passes between the conductor and a lab. Nothing here says whether the lab is real.

use std::path::{Path, PathBuf};

use downbeat_core::record::{Host, Level, QueueSample, Sample, Transfer};
use downbeat_core::steer::{AskId, Reply, Steer};
use downbeat_core::{ComponentId, Nanos, OpId, TestId};

use crate::{Op, Outcome, Output, Pool};

#[derive(Clone, Debug, PartialEq)]
pub enum Command {
    /// Answered by one [`Event::Finished`], unless it is cancelled or the component is lost first.
    Perform { component: ComponentId, id: OpId, test: TestId, op: Op },
    /// Ends an op's process or traffic. A late `Finished` is ignored.
    Cancel { component: ComponentId, id: OpId },
    /// The score itself cuts this component's control path until then, so it should not give up on the run.
    ExpectSilence { component: ComponentId, until: Nanos },
    /// Ends every sampling interval now, and starts new ones that belong to `test`.
    Cut { test: TestId },
    /// Answered by one [`Event::Airtime`], within a bounded time.
    ReadAirtime(Query),
    /// Answered by one [`Event::Peeked`], within a bounded time, after the samples of every earlier `Cut`.
    Peek(Query),
    /// The one answer to an [`Event::Asked`].
    Reply { component: ComponentId, id: AskId, reply: Reply },
}

/// Pairs a question with its answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Query(pub u64);

#[derive(Clone, Debug, PartialEq)]
pub enum Event {
    Finished {
        id: OpId,
        outcome: Outcome,
    },
    /// The final counts of a traffic op: exactly once for each, however it ended, before or after `Finished`
    /// and within a bounded time. A member's `copy`, `collect` and in-band commands have none.
    Transferred {
        id: OpId,
        transfers: Vec<Transfer>,
    },
    /// A started process has ended by itself: not through `Stop`, a drop or the end of its test. One that crashes
    /// while it is being stopped counts. It comes before the answer to any op that could have found it ended.
    Exited {
        component: ComponentId,
        handle: OpId,
        output: Box<Output>,
    },
    Sampled(Sample),
    Queued(TestId, Pool, QueueSample),
    /// For each access point in the lab's order, its channel's busy time so far, where that is known. Only
    /// differences have meaning.
    Airtime {
        query: Query,
        busy: Vec<Option<Nanos>>,
    },
    /// The sampling intervals and transfers that are still open, as they stand. Packets on their way are left out.
    Peeked {
        query: Query,
        samples: Vec<Sample>,
        transfers: Vec<Transfer>,
    },
    /// Its control path has been down since then. Ops wait, and the conductor counts its `grace`.
    Silent {
        component: ComponentId,
        since: Nanos,
    },
    /// Its control path is back, and nothing was lost.
    Answering {
        component: ComponentId,
    },
    /// It cannot carry on with what it was doing, as when its agent restarted. `Revive` may bring it back.
    Lost {
        component: ComponentId,
        why: String,
    },
    /// Downbeat's own code for this component panicked.
    Panicked {
        component: ComponentId,
        why: String,
    },
    /// Something for events.parquet, such as a laptop that moved to another access point.
    Noted {
        component: Option<ComponentId>,
        kind: &'static str,
        level: Level,
        message: String,
    },
    /// What an agent says of its machine. A later one replaces an earlier one.
    Described {
        component: ComponentId,
        host: Box<Host>,
    },
    /// A process that the score started asks for something.
    Asked {
        component: ComponentId,
        id: AskId,
        steer: Box<Steer>,
    },
    /// It gives up a lock that it asked for, whether it still waits for it or holds it.
    Withdrawn {
        component: ComponentId,
        id: AskId,
    },
    /// Ctrl-C or SIGTERM: run the `reset` blocks, clean up and end.
    Interrupted,
    /// A result is lost, through no fault of a member's. The run ends as if it were interrupted.
    Unwritable(Unwritable),
}

/// A file that cannot be written, as on a full disk.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("cannot write {}: {why}", path.display())]
pub struct Unwritable {
    pub path: PathBuf,
    pub why: String,
}

impl Unwritable {
    pub fn new(path: &Path, why: &impl ToString) -> Self {
        Self { path: path.to_owned(), why: why.to_string() }
    }
}

/// How one component takes part in a run, fixed at its start.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Presence {
    Simulated,
    Real,
    /// Its commands are real, and its network is the model's.
    Emulated,
    /// Real, but it did not answer at the start, for this reason. It counts as a loss.
    Unreachable(String),
    /// Real gear without an agent: nothing is measured there, and operations on it are refused.
    Unmanaged,
    /// Gear under `--local`: a model stands in for it, and its operations are assumed.
    Assumed,
}

impl Presence {
    /// Whether it runs an action's `model` body rather than the `real` one.
    pub fn is_modelled(&self) -> bool {
        matches!(self, Self::Simulated | Self::Assumed)
    }
}
