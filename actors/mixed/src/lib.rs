//! A lab that is partly real, partly emulated and partly simulated, on the wall clock.
//!
//! The [`MixedStage`] holds a real stage and a simulation of the whole lab, which it keeps up with the wall clock.
//! In the simulation each real component has a twin. Traffic between a real component and a modelled one is the
//! twin's, and a [`tie`] makes the real one send or receive the same at the same pace. A simulated member's `http` is
//! one of the [`calls`] that this process makes itself.

mod calls;
mod crossing;
mod emulation;
mod joint;
mod lag;
mod model;
#[cfg_attr(target_os = "linux", path = "os/linux/mod.rs")]
#[cfg_attr(not(target_os = "linux"), path = "os/other.rs")]
mod os;
mod stage;
mod tie;

pub use os::enter_namespace;
pub use stage::MixedStage;
