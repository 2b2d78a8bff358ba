//! Everything that differs between Linux, macOS and Windows. Only emulation, which needs Linux, also asks which
//! system it is on.

mod group;
mod launch;
pub mod machine;
mod partial;
pub mod station;

#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod os;
#[cfg_attr(unix, path = "reaper/mod.rs")]
#[cfg_attr(windows, path = "job_object.rs")]
mod trees;

pub use group::{Group, Pipes};
pub use launch::{Exit, Launch, Progress};
pub use os::{
    Janitor, StopSignals, detach, exit_signal, file_mode, file_name, group_bind_address, is_private, link_file,
    private_file, raise_open_files, set_file_mode, shell,
};
pub use partial::Partial;
pub use trees::{Tree, Trees, clear_cgroup, is_reaper, own_cgroup, serve_as_reaper};
