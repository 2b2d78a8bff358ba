//! Test traffic. Each transfer has sockets of its own, which close when its job ends. Requests keep theirs.

mod count;
mod request;
pub mod tcp;
pub mod udp;

pub use count::Transfers;
pub use request::Requests;
