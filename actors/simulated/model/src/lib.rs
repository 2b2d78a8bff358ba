//! Models of the lab's components, and the [`Simulation`] in which they play in virtual time.
//!
//! A model never runs a command or touches a file. Whatever it only pretends to do is marked as assumed.

mod adapter;
mod control;
mod file_port;
mod follower;
mod machine;
mod model;
mod outside;
mod processes;
mod queues;
mod requests;
mod simulation;
mod timers;
mod world;

pub use downbeat_net::{Relayed, Socket, Way};
pub use follower::Follower;
pub use model::{Input, Model};
pub use outside::Carried;
pub use simulation::Simulation;
