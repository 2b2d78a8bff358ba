//! Stands in for `transport.rs` on systems that have neither nl80211 nor hostapd.

use std::io;
use std::path::Path;

pub async fn nl80211(_command: u8, _dump: bool, _attributes: Vec<u8>) -> io::Result<Vec<Vec<u8>>> {
    Err(io::Error::other("that needs Linux"))
}

pub async fn control(_path: &Path, _command: &str) -> io::Result<(String, Option<i32>)> {
    Err(io::Error::other("that needs Linux"))
}
