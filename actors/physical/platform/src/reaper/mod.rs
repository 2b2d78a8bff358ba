//! Trees on Unix. Each is started by a reaper: a small process of this program that holds one tree at a time.
//!
//! On Linux a reaper is a subreaper (see PR_SET_CHILD_SUBREAPER(2const)), so whatever a process does to get away, it
//! stays that reaper's descendant. A reaper kills its tree when it is told to, and when its agent has gone. That needs
//! no privilege, and tells each tree from every other. Against the reaper itself being killed, it is put in a cgroup
//! where one can be made. macOS has neither, and there a tree is a process group.

mod cgroup;
mod orders;
mod serve;
mod tree;

pub use cgroup::{clear_cgroup, own_cgroup};
pub use serve::{is_reaper, serve_as_reaper};
pub use tree::{Tree, Trees};
