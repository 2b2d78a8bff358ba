//! What passes between an agent and a reaper, on the socket that is the reaper's standard input.
//!
//! Each message is a length and then postcard. Both ends are the same program, so it needs no version.

use std::ffi::CStr;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::launch::Launch;

/// What a reaper is called in a list of processes. It is not `downbeat`, so that `pkill -9 downbeat` leaves it to clean up.
pub const NAME: &CStr = c"score-reaper";
pub const HEADER: usize = size_of::<u32>();
/// Room for a launch's three pipes.
pub const ANCILLARY: usize = rustix::cmsg_space!(ScmRights(3));

#[derive(Serialize, Deserialize)]
pub enum Order {
    /// It comes with the pipes for standard output, standard error and any input.
    Launch(Launch),
    Terminate,
    Kill,
}

#[derive(Serialize, Deserialize)]
pub enum Notice {
    Started { pid: i32 },
    Refused(String),
    Exited { wait_status: i32, by_itself: bool },
    Emptied,
}

pub fn encode(message: &impl Serialize) -> Vec<u8> {
    let mut bytes = postcard::to_extend(message, vec![0; HEADER]).expect("every message can be written");
    let length = (bytes.len() - HEADER) as u32;
    bytes[..HEADER].copy_from_slice(&length.to_ne_bytes());
    bytes
}

/// Takes the first message out of `bytes`, if it is whole.
pub fn decode<T: DeserializeOwned>(bytes: &mut Vec<u8>) -> Option<T> {
    let (length, rest) = bytes.split_first_chunk()?;
    let length = u32::from_ne_bytes(*length) as usize;
    let message = postcard::from_bytes(rest.get(..length)?).expect("this program wrote it");
    bytes.drain(..HEADER + length);
    Some(message)
}
