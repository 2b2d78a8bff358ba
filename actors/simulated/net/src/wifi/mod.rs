//! IEEE 802.11, frame by frame. Clause numbers are those of 802.11-2020, and of 802.11ax-2021 for clause 27.

mod association;
mod bss;
mod contention;
mod exchange;
mod frame;
mod medium;
mod mode;
mod noise;
mod phy;
mod queue;
mod tuning;

pub use association::Bond;
pub use bss::{Bss, Counts};
pub use contention::Transmitter;
pub use medium::{Medium, Spent};
pub use queue::{RadioLink, down_link, own_link};
