//! The physical lab on Linux's real 802.11 stack: hostapd, wpa_supplicant, NetworkManager and systemd, in a guest whose
//! radios are simulated. They lose nothing and take no airtime, so these tests say nothing of throughput.
//!
//! `.ci/radios.sh` builds the guest, and `guest.sh` says how to work in one by hand.
//!
//! | Variable | Meaning |
//! |---|---|
//! | `RADIO_TESTS=all` | Also runs the slow tests |
//! | `DIFFERENTIAL_SEEDS=0..40` | Plays more random scores |
//! | `RADIO_GUESTS=1` | How many guests run at once, in place of two |
//! | `RADIO_GUEST=DIR` | Uses the guest that `guest.sh DIR up` booted, and leaves it as the last test did |
#![cfg(target_os = "linux")]

#[macro_use]
mod lab;

mod access_points;
mod class;
mod degrade;
mod differential;
mod guest;
#[allow(dead_code, reason = "each test target uses its own part")]
#[path = "../physical/harness.rs"]
mod harness;
mod killed;
mod laptops;
mod measuring;
mod outages;
#[path = "../differential/score.rs"]
mod score;
#[path = "../differential/story.rs"]
mod story;
#[path = "../support/mod.rs"]
mod support;
mod systemd;
#[path = "../differential/trial.rs"]
mod trial;
