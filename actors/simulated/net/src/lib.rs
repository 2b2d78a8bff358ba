//! The network model: Wi-Fi, wires, UDP and TCP, packet by packet, as a tight loop over plain data.
//!
//! It has no clock of its own. [`Network::advance`] runs it to a given time, or to the first [`Notice`].
//! docs/wifi-model.md says what it leaves out.
//!
//! The steps of a packet's usual way are always inlined. That keeps it in registers, where copying it just after
//! changing one field would stall the processor.

mod agenda;
mod foreign;
mod meter;
mod network;
mod node;
mod packet;
mod route;
mod setup;
mod shaper;
mod tcp;
mod traffic;
mod wifi;
mod wire;

pub use foreign::Parcel;
pub use meter::Balance;
pub use network::{Direction, Network, Notice};
pub use setup::{Setup, Transition};
pub use tcp::{Socket, Way};
pub use traffic::Relayed;

/// Nanoseconds, as a time or a duration. The inner loops use bare integers, and the interface uses `Nanos`.
type Ns = i64;

const US: Ns = 1_000;
const MS: Ns = 1_000_000;
const SECOND: Ns = 1_000_000_000;
const NEVER: Ns = Ns::MAX;

/// An index that points at nothing.
const NONE: u32 = u32::MAX;
