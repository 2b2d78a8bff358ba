//! What can go wrong with a run's folder.

use std::path::{Path, PathBuf};

use crate::FORMAT;

type Cause = Box<dyn std::error::Error + Send + Sync>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{} already holds files; name a new or empty folder", .0.display())]
    NotEmpty(PathBuf),
    #[error("{} is not a run's folder: it has no run.json", .0.display())]
    NotARun(PathBuf),
    #[error(
        "{} holds results of format {format}, and this Downbeat reads up to format {FORMAT}; use a newer Downbeat",
        dir.display()
    )]
    NewerFormat { dir: PathBuf, format: u64 },
    #[error("the run in {} is still going", .0.display())]
    StillRunning(PathBuf),
    #[error("the run in {} was stopped before it wrote any results; run it again", .0.display())]
    NothingKept(PathBuf),
    #[error("{} is damaged: {cause}", path.display())]
    Damaged { path: PathBuf, cause: Cause },
    #[error("cannot read {}: {cause}", path.display())]
    Read { path: PathBuf, cause: Cause },
    #[error("cannot write {}: {cause}", path.display())]
    Write { path: PathBuf, cause: Cause },
}

impl Error {
    /// Whether the user named a folder that cannot be used, as against results that could not be written.
    pub fn is_bad_input(&self) -> bool {
        !matches!(self, Self::Write { .. } | Self::StillRunning(_))
    }

    pub fn reading<E: Into<Cause>>(path: &Path) -> impl Fn(E) -> Self {
        move |cause| Self::Read { path: path.into(), cause: cause.into() }
    }

    pub fn damaged<E: Into<Cause>>(path: &Path) -> impl Fn(E) -> Self {
        move |cause| Self::Damaged { path: path.into(), cause: cause.into() }
    }

    pub fn writing<E: Into<Cause>>(path: &Path) -> impl Fn(E) -> Self {
        move |cause| Self::Write { path: path.into(), cause: cause.into() }
    }
}
