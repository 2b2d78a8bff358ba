//! run.json: what was run, and what came of it.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, RandomState};
use std::path::{Path, PathBuf};

use downbeat_core::record::{Mode, Verdict};
use downbeat_core::{ExitCode, Nanos};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::rows::RunRow;
use crate::table::Seed;
use crate::{Error, Invocation};

/// Rises when a folder changes in a way that an older Downbeat would misread.
pub const FORMAT: u64 = 3;

/// What is known of a run when it starts.
#[derive(Clone, Debug)]
pub struct RunInfo {
    /// `None` makes a new one.
    pub run_id: Option<String>,
    /// `None` is now.
    pub started_at: Option<jiff::Timestamp>,
    pub mode: Mode,
    pub seed: u64,
    pub interval: Nanos,
    pub allow_losses: bool,
    pub score: String,
    pub lab: String,
    pub parameters: BTreeMap<String, String>,
    /// The members of the groups that were fixed or picked.
    pub groups: BTreeMap<String, Vec<String>>,
    /// `None` for a run that no command made.
    pub invocation: Option<Invocation>,
    /// Copies of the score, its imports and the resolved lab, with paths relative to the folder.
    pub files: Vec<(PathBuf, String)>,
}

impl Default for RunInfo {
    fn default() -> Self {
        Self {
            run_id: None,
            started_at: None,
            mode: Mode::Simulated,
            seed: 1,
            interval: Nanos::secs(1),
            allow_losses: false,
            score: String::new(),
            lab: String::new(),
            parameters: BTreeMap::new(),
            groups: BTreeMap::new(),
            invocation: None,
            files: Vec::new(),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Manifest {
    pub format: u64,
    pub run_id: String,
    pub mode: Mode,
    pub seed: u64,
    /// RFC 3339, in UTC, always with three decimals so that it sorts as text.
    pub started_at: String,
    pub duration_ns: Nanos,
    pub verdict: Verdict,
    pub exit_code: ExitCode,
    pub allow_losses: bool,
    pub score: String,
    pub lab: String,
    pub interval_ns: Nanos,
    pub parameters: BTreeMap<String, String>,
    pub groups: BTreeMap<String, Vec<String>>,
    /// The arguments that run it again from inside its folder. They are for people and scripts.
    pub command: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    invocation: Option<Invocation>,
    pub version: String,
}

impl Manifest {
    /// As it would be if the run were stopped at once.
    pub(crate) fn starting(info: RunInfo) -> Self {
        let started_at = info.started_at.unwrap_or_else(jiff::Timestamp::now);
        let new_id =
            || format!("{}-{:08x}", started_at.strftime("%Y%m%dT%H%M%S"), RandomState::new().hash_one(0) as u32);
        let bare = Self {
            format: FORMAT,
            run_id: info.run_id.unwrap_or_else(new_id),
            mode: info.mode,
            seed: info.seed,
            started_at: format!("{started_at:.3}"),
            duration_ns: Nanos::ZERO,
            verdict: Verdict::Interrupted,
            exit_code: ExitCode::Interrupted,
            allow_losses: info.allow_losses,
            score: info.score,
            lab: info.lab,
            interval_ns: info.interval,
            parameters: info.parameters,
            groups: info.groups,
            command: Vec::new(),
            invocation: info.invocation,
            version: env!("CARGO_PKG_VERSION").into(),
        };
        let command = bare.invocation.as_ref().map_or(Vec::new(), |invocation| invocation.arguments(&bare));
        Self { command, ..bare }
    }

    pub fn invocation(&self) -> Option<Invocation> {
        self.invocation.clone().or_else(|| Invocation::from_stored_command(&self.command, self.mode))
    }

    /// Makes its commands take the files for `copy` from this folder.
    pub(crate) fn move_files(&mut self, folder: String) {
        if let Some(invocation) = self.invocation.take() {
            let moved = Invocation { files: Some(folder), ..invocation };
            (self.command, self.invocation) = (moved.arguments(self), Some(moved));
        }
    }

    /// The shell command that runs it again from inside its folder.
    pub fn replay(&self) -> Option<String> {
        shell_command(&self.command)
    }

    /// The same for only this robustness call, of the test with this path.
    pub(crate) fn replay_call(&self, test: Option<&str>, call: &str) -> Option<String> {
        let whole = self.invocation()?;
        if self.invocation.is_none() && whole.call.is_none() {
            // As the run's own summary.json has it.
            let flags = test.into_iter().flat_map(|path| ["--only", path]).chain(["--call", call]);
            return shell_command(&Vec::from_iter(self.command.iter().cloned().chain(flags.map(Into::into))));
        }
        let only = test.map_or(whole.only.clone(), |path| vec![path.into()]);
        shell_command(&Invocation { only, call: Some(call.into()), ..whole }.arguments(self))
    }

    pub(crate) fn row(&self) -> RunRow {
        RunRow {
            format: self.format,
            mode: self.mode,
            seed: Seed(self.seed),
            started_at: self.started_at.clone(),
            duration_ns: self.duration_ns,
            verdict: self.verdict,
            exit_code: self.exit_code.number().into(),
            allow_losses: self.allow_losses,
            score: self.score.clone(),
            lab: self.lab.clone(),
            interval_ns: self.interval_ns,
            parameters: serde_json::json!(self.parameters).to_string(),
            groups: serde_json::json!(self.groups).to_string(),
            command: serde_json::json!(self.command).to_string(),
            version: self.version.clone(),
        }
    }
}

fn shell_command(arguments: &[String]) -> Option<String> {
    let words = ["downbeat"].into_iter().chain(arguments.iter().map(String::as_str));
    shlex::try_join(words).ok().filter(|_| !arguments.is_empty())
}

/// Reads JSON that has a `format` key, and refuses a newer one before looking at anything else.
pub(crate) fn parse_versioned<T: DeserializeOwned>(json: &[u8], path: &Path) -> Result<T, Error> {
    #[derive(Deserialize)]
    struct Versioned {
        format: u64,
    }
    let Versioned { format } = serde_json::from_slice(json).map_err(Error::reading(path))?;
    if format > FORMAT {
        return Err(Error::NewerFormat { dir: path.parent().unwrap_or(path).into(), format });
    }
    serde_json::from_slice(json).map_err(Error::reading(path))
}
