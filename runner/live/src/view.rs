//! What the API says of a run.

use downbeat_core::record::{Mode, Verdict};
use downbeat_core::steer::Snapshot;
use serde::{Deserialize, Serialize};

#[derive(Clone, Serialize, Deserialize)]
pub struct About {
    pub run_id: String,
    pub score: String,
    pub lab: String,
    pub mode: Mode,
    /// With no link or `..` in it.
    pub folder: String,
}

/// The score or one of its imports, under the name that steps give it.
#[derive(Serialize)]
pub struct ScoreFile {
    pub name: String,
    pub text: String,
}

#[derive(Serialize, Deserialize)]
pub struct Status {
    #[serde(flatten)]
    pub about: About,
    /// Known once the run has ended.
    pub verdict: Option<Verdict>,
    pub steps_done: u64,
    /// The file and line of the step that ended last.
    pub last_step: Option<(String, u32)>,
    #[serde(flatten)]
    pub now: Snapshot,
}
