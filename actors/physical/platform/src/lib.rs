//! Everything that differs between Linux, macOS and Windows. Only emulation, which needs Linux, also asks which
//! system it is on.

pub mod machine;
pub mod station;
mod sweep;
mod tree;

#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod os;

pub use os::{
    Janitor, StopSignals, adopt_orphans, detach, exit_signal, file_mode, group_bind_address, is_private, link_file,
    private_file, raise_open_files, run_as, set_file_mode, shell,
};
pub use sweep::{MARK, Reach, sweep};
pub use tree::Tree;
