//! The runs on one side of a comparison.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use downbeat_core::record::{Mode, Verdict};
use downbeat_store::summary::NotChecked;
use downbeat_store::{Error, Summary, read_summary};
use serde::Serialize;

use super::verdicts::{Verdicts, verdicts};
use crate::{Found, find_runs};

#[derive(Serialize)]
pub struct Side {
    pub(super) name: String,
    pub(super) run_ids: Vec<String>,
    pub(super) scores: BTreeSet<String>,
    pub(super) modes: BTreeSet<Mode>,
    pub(super) interrupted: usize,
    /// Why each run that has no results is not among them.
    pub(super) left_out: Vec<String>,
    pub(super) not_checked: Vec<NotChecked>,
    #[serde(skip)]
    pub(super) runs: Vec<StoredRun>,
}

pub(super) struct StoredRun {
    pub dir: PathBuf,
    pub summary: Summary,
    pub verdicts: Verdicts,
}

impl Side {
    /// `path` is a run's folder, or holds some.
    pub fn read(path: &Path) -> Result<Self, Error> {
        let Found { runs, left_out } = Found::read(&find_runs(&[path.into()])?, |dir| {
            let summary = read_summary(dir)?;
            Ok(StoredRun { dir: dir.into(), verdicts: verdicts(&summary), summary })
        })?;
        let manifests = || runs.iter().map(|run| &run.summary.run);
        Ok(Self {
            name: path.to_string_lossy().into(),
            run_ids: manifests().map(|run| run.run_id.clone()).collect(),
            scores: manifests().map(|run| run.score.clone()).collect(),
            modes: manifests().map(|run| run.mode).collect(),
            interrupted: manifests().filter(|run| run.verdict == Verdict::Interrupted).count(),
            left_out,
            not_checked: NotChecked::among(runs.iter().map(|run| &run.summary)),
            runs,
        })
    }

    pub(super) fn was_cut_short(&self) -> bool {
        self.runs.iter().any(|run| run.summary.stopped_early())
    }
}
