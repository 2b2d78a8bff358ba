//! The family of operations that move files between the conductor and a member.

use std::path::PathBuf;

use downbeat_core::{Bytes, Name};

#[derive(Clone, Debug, PartialEq)]
pub enum FileOp {
    /// `from` is on the conductor, and `to` on the member.
    Copy { from: PathBuf, to: String, size: Option<Bytes> },
    /// `into` is the folder for this test and component, relative to the run's folder.
    Collect { pattern: String, into: PathBuf, size: Option<Bytes> },
    /// Makes `to`, on the member, a file with this in it.
    Write { to: String, content: Name },
    /// Answers with [`Answer::Text`](crate::Answer::Text): what the machine keeps for the conductor from run to run.
    /// `Some` replaces it first.
    Memo(Option<String>),
}

impl FileOp {
    /// What a model moves in place of the files.
    pub fn size(&self) -> Option<Bytes> {
        match *self {
            Self::Copy { size, .. } | Self::Collect { size, .. } => size,
            Self::Write { ref content, .. } => Some(Bytes(content.len() as u64)),
            Self::Memo(_) => None,
        }
    }
}
