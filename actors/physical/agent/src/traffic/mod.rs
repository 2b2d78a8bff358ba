//! Test traffic. Each transfer has sockets of its own, which close when its job ends.

mod count;
mod scratch;
pub mod tcp;
pub mod udp;

pub use count::Transfers;
