//! The conductor's side of a real lab: a proxy behind each component's actor, and the wall clock.
//!
//! A [`session::Session`] is one component's standing with its agent, and its `keeper` holds it up across
//! outages. Each op is a task that begins jobs on one session, or for traffic on several.

mod backend;
mod clock;
pub mod deploy;
mod endpoint;
mod fleet;
mod job;
mod keeper;
mod lease;
pub mod local;
mod ops;
mod output;
mod reboot;
mod session;
mod stage;
mod stand_in;
pub mod status;
mod traffic;

pub use job::{Job, SharedCount};
pub use session::Session;
pub use stage::{Agents, Options, RealStage};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The lab file or the keys are wrong.
    #[error("{0}")]
    Input(String),
    /// Another run holds the lab.
    #[error("{0}")]
    Busy(String),
    /// The lab is unreachable.
    #[error("{0}")]
    Lab(String),
}

impl From<downbeat_protocol::keys::Error> for Error {
    fn from(error: downbeat_protocol::keys::Error) -> Self {
        Self::Input(error.to_string())
    }
}
