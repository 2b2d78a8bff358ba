//! The conductor's side of a real lab: a proxy behind each component's actor, and the wall clock.
//!
//! A [`session::Session`] is one component's standing with its agent, and its `keeper` holds it up across
//! outages. Each op is a task that begins jobs on one session, or for traffic on several.

mod account;
mod air;
mod assignment;
mod backend;
mod blotted;
mod booking;
mod cell;
mod clock;
pub mod deploy;
mod endpoint;
mod error;
mod fleet;
mod job;
mod keeper;
mod lease;
pub mod local;
mod ops;
mod output;
mod reboot;
mod serving;
mod session;
mod stage;
mod stand_in;
pub mod status;
mod traffic;

pub use error::Error;
pub use job::{Job, SharedCount};
pub use session::Session;
pub use stage::{Agents, Options, RealStage};
