//! A flipped bit in a journal. tests/inputs flips those of finished folders, under every command that reads them.

use std::fs;

use downbeat_core::Nanos;
use downbeat_core::record::{Mode, Record};
use downbeat_store::{Error, Run};

use crate::records::*;

#[test]
fn a_flip_in_any_byte_of_a_journal_is_refused_and_the_journal_is_kept() {
    let dir = tempfile::tempdir().unwrap();
    let mut recorder = create(dir.path(), info(Mode::Real)).unwrap();
    recorder.record(Record::TestStarted(head(1))).unwrap();
    for second in 1..=3 {
        recorder.record(action(second)).unwrap();
        recorder.tick(Nanos::secs(second.into())).unwrap();
    }
    drop(recorder);
    let path = dir.path().join("journal");
    let whole = fs::read(&path).unwrap();
    for at in 0..whole.len() {
        let mut bytes = whole.clone();
        bytes[at] ^= 1 << (at % 7);
        fs::write(&path, &bytes).unwrap();
        match Run::open(dir.path()) {
            Err(Error::Damaged { path: named, .. } | Error::Read { path: named, .. }) => assert_eq!(named, path),
            Err(Error::NewerFormat { .. }) => {}
            other => panic!("byte {at}: {:?}", other.map(|run| run.summary)),
        }
        assert_eq!(fs::read(&path).unwrap(), bytes);
    }
    fs::write(&path, whole).unwrap();
    assert_eq!(Run::open(dir.path()).unwrap().summary.run.duration_ns, Nanos::secs(3));
}
