//! The checksum at the end of a fit, which shows whether it has been edited since it was written.

const SEAL: &str = "\n# Checksum, which tells `calibrate` whether this file has been edited: ";

pub fn sealed(text: &str) -> String {
    format!("{text}{SEAL}{:016x}\n", xxhash_rust::xxh3::xxh3_64(text.as_bytes()))
}

pub fn is_sealed(text: &str) -> bool {
    let text = text.replace("\r\n", "\n");
    text.rsplit_once(SEAL).is_some_and(|(body, _)| sealed(body) == text)
}
