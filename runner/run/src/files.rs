//! Digests, JSON files and locks, for folders that several processes share.

use std::fs::{self, File};
use std::path::Path;

use downbeat_store::{Error, write_whole};
use ring::{hmac, rand};
use serde::Serialize;
use serde::de::DeserializeOwned;

/// 128 bits, in hexadecimal. It tells inputs apart, and is no defence against a forger.
pub fn digest(value: &impl Serialize) -> String {
    let json = serde_json::to_vec(value).expect("what is digested has text for keys");
    format!("{:032x}", xxhash_rust::xxh3::xxh3_128(&json))
}

/// For a value that holds a secret: without `key`, no guess at the value can be checked against it.
pub fn keyed_digest(key: &[u8], value: &impl Serialize) -> String {
    let json = serde_json::to_vec(value).expect("what is digested has text for keys");
    digest(&hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, key), &json).as_ref())
}

/// A key that nobody will have again.
pub fn fresh_key() -> Vec<u8> {
    rand::generate::<[u8; 32]>(&rand::SystemRandom::new()).expect("the system gives random bytes").expose().into()
}

/// The digest of a file, or of the names, modes and contents of all the files and empty folders in a folder.
pub fn digest_contents(path: &Path) -> std::io::Result<String> {
    let mut each = Vec::new();
    for entry in walkdir::WalkDir::new(path).follow_links(true).sort_by_file_name() {
        let (entry, mut hasher) = (entry?, xxhash_rust::xxh3::Xxh3::new());
        let name = entry.path().strip_prefix(path).unwrap_or(entry.path());
        // `Debug` keeps apart the names that are not UTF-8.
        let name = name.to_str().map_or_else(|| format!("{name:?}"), str::to_owned);
        if entry.file_type().is_file() {
            std::io::copy(&mut std::io::BufReader::with_capacity(1 << 16, File::open(entry.path())?), &mut hasher)?;
            each.push((name, hasher.digest128(), downbeat_platform::file_mode(&entry.metadata()?)));
        } else if entry.file_type().is_dir() && fs::read_dir(entry.path())?.next().is_none() {
            each.push((name + "/", 0, None));
        }
    }
    Ok(digest(&each))
}

pub fn read_json<T: DeserializeOwned>(path: &Path) -> Result<T, Error> {
    serde_json::from_slice(&fs::read(path).map_err(Error::reading(path))?).map_err(Error::reading(path))
}

pub fn write_json(path: &Path, value: &impl Serialize) -> Result<(), Error> {
    write_whole(path, (serde_json::to_string_pretty(value).map_err(Error::writing(path))? + "\n").as_bytes())
}

/// A file to lock. The system takes a lock back when its process dies.
pub fn lock_file(path: &Path) -> Result<File, Error> {
    File::options().read(true).write(true).create(true).truncate(false).open(path).map_err(Error::writing(path))
}

/// A folder's name for any text: the text itself if it is plain, and never the same for two texts.
pub fn folder_name(text: &str) -> String {
    const LONGEST: usize = 32;
    let is_plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-' || c == '.';
    if text.chars().all(is_plain) && (1..=LONGEST).contains(&text.len()) && !text.starts_with(['.', '-']) {
        return text.into();
    }
    let kept = text.chars().map(|c| if c.is_ascii_alphanumeric() { c } else { '-' }).take(LONGEST);
    format!("{}+{}", kept.collect::<String>().trim_matches('-'), &digest(&text)[..8])
}
