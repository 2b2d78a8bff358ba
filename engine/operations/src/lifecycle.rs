//! The family of operations that concern a machine's part in the run.

use downbeat_core::Nanos;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Lifecycle {
    Ping,
    /// Ends when the machine is back. Its processes and its transfers are gone, and so is every change to its network.
    Reboot {
        wait: Nanos,
        redeploy: bool,
    },

    // The rest are the conductor's own, and no score names them.
    /// The member is dropped: its processes end, and so does every transfer from it or to it.
    Silence,
    /// Ends when a dropped member answers, and takes part again.
    Revive,
    /// Takes back every [`Change`](crate::Change) of this op's test. What cannot be taken back fails the op, and is
    /// tried again by the next `Undo`, `EndTest` or `EndRun`.
    Undo,
    /// `Undo`, and ends every process that this op's test left running.
    EndTest,
    /// `EndTest` for every test, and takes back the lab file's own settings too.
    EndRun,
}

impl Lifecycle {
    /// Whether it only clears away, and so waits for neither a reboot nor a path to the machine: an agent that loses
    /// its conductor does the same by itself.
    pub fn is_cleanup(self) -> bool {
        match self {
            Self::Silence | Self::Undo | Self::EndTest | Self::EndRun => true,
            Self::Ping | Self::Reboot { .. } | Self::Revive => false,
        }
    }
}
