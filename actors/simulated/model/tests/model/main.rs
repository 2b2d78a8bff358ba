//! The simulated stage, driven as the conductor drives it.

mod air;
mod bianchi;
mod control;
mod machine;
mod ns3;
mod properties;
mod rig;
mod traffic;
