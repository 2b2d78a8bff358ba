//! Models of the lab's components, and the [`Simulation`] in which they play in virtual time.
//!
//! A model never runs a command or touches a file. Whatever it only pretends to do is marked as assumed.

mod access_point;
mod control;
mod file_port;
mod laptop;
mod link;
mod machine;
mod model;
mod simulation;
mod timers;
mod wired;
mod world;

pub use model::{Input, Model};
pub use simulation::Simulation;
