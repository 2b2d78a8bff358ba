//! Pins the bytes of every variant of every message to the version in [`PROTOCOL`].

mod samples;

use std::path::Path;

use self::samples::samples;
use crate::connection::{Banner, PROTOCOL, frame};
use crate::link::Frame;
use crate::{Opened, Opening, Report, Request};

fn lines<T: serde::Serialize + serde::de::DeserializeOwned>(name: &str) -> String {
    let hex = |value| frame(&value).iter().map(|byte| format!("{byte:02x}")).collect::<String>();
    samples::<T>().into_iter().map(|(path, value)| format!("{name}{path} {}\n", hex(value))).collect()
}

#[test]
fn the_bytes_are_those_of_this_version() {
    let now = [
        lines::<Opening>("Opening"),
        lines::<Opened>("Opened"),
        lines::<Frame<()>>("Frame"),
        lines::<Request>("Request"),
        lines::<Report>("Report"),
    ]
    .concat();
    let file = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("src/pinned/protocol-{PROTOCOL}.txt"));
    let Ok(pinned) = std::fs::read_to_string(&file) else {
        std::fs::write(&file, now).unwrap();
        panic!("this version is new, and its bytes are now in {}; commit that in place of the last", file.display());
    };
    for (now, pinned) in now.lines().chain(["no more"]).zip(pinned.lines().chain(["no more"])) {
        assert_eq!(now, pinned, "a message has changed, so installed agents would misread it: raise PROTOCOL");
    }
}

#[test]
fn the_banner_never_changes() {
    assert_eq!(frame(&Banner { protocol: 1, version: "0.1.0".into() }), &b"\0\0\0\x07\x01\x050.1.0"[..]);
}
