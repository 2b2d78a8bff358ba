//! Linux's Wi-Fi: the kernel through nl80211, and hostapd and wpa_supplicant through their control sockets.
//!
//! An [`AccessPoint`] and a [`Station`] each hold what a run found, and what it may have changed since. Each is written
//! to the journal before it acts, so that a successor can put things back with the same code.

mod access_point;
pub mod counters;
pub mod hostapd;
mod link;
mod netlink;
mod network_manager;
mod radio;
mod seat;
mod sending;
mod station;
mod supplicant;
#[cfg_attr(not(target_os = "linux"), path = "unsupported.rs")]
mod transport;
mod wiphy;

pub use self::access_point::AccessPoint;
pub use self::link::Link;
pub use self::netlink::property;
pub use self::radio::Radio;
pub use self::seat::{Goal, Seat};
pub use self::station::{STEADY, Station};
