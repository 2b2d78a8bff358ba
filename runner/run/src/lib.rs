//! One run of a score, from its inputs to its folder. Sweeps, rehearsals and nightlies are made of these.
//!
//! [`Inputs`] are checked for a venue. [`Play`] opens that venue's stage, and `drive` is the loop that joins it to the
//! conductor and the recorder. [`dry`] makes the quiet dry runs of which there are many. Nothing here prints.

mod access;
mod audience;
mod conduct;
mod copied;
mod drive;
pub mod dry;
mod error;
pub mod files;
mod folder;
mod info;
mod inputs;
mod interrupts;
mod play;
pub mod replay;
pub mod rotation;
mod secrets;
mod selection;
mod sharing;
mod watch;
mod workers;

pub use access::{Access, this_program};
pub use audience::{Audience, Meter, News, ProgressLine};
pub use conduct::Conduct;
pub use error::Error;
pub use folder::Folder;
pub use inputs::{Checked, Inputs, Purpose, add_file, mistakes};
pub use interrupts::Interrupts;
pub use play::Play;
pub use selection::{Selection, list_tests, path as test_path};
pub use sharing::{Carrier, Sharing};
pub use watch::Watch;
pub use workers::{STACK_BYTES, on_workers};
