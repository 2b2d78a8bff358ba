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
pub const FORMAT: u64 = 1;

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
    /// For a run without an invocation.
    pub command: Vec<String>,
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
            command: Vec::new(),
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
    pub exit_code: u8,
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
            exit_code: ExitCode::Interrupted.number(),
            allow_losses: info.allow_losses,
            score: info.score,
            lab: info.lab,
            interval_ns: info.interval,
            parameters: info.parameters,
            groups: info.groups,
            command: info.command,
            invocation: info.invocation,
            version: env!("CARGO_PKG_VERSION").into(),
        };
        let command = bare.invocation.as_ref().map_or(bare.command.clone(), |invocation| invocation.arguments(&bare));
        Self { command, ..bare }
    }

    pub fn invocation(&self) -> Option<Invocation> {
        self.invocation.clone().or_else(|| Invocation::from_stored_command(&self.command, self.mode))
    }

    /// The shell command that runs it again from inside its folder, with `flags` in place of any of the same name.
    pub fn replay(&self, flags: &[(&str, &str)]) -> Option<String> {
        let (mut given, mut words) = (self.command.iter().map(String::as_str), vec!["downbeat"]);
        while let Some(word) = given.next() {
            if flags.iter().any(|(flag, _)| *flag == word) {
                given.next();
            } else {
                words.push(word);
            }
        }
        words.extend(flags.iter().flat_map(|&(flag, value)| [flag, value]));
        shlex::try_join(words).ok().filter(|_| !self.command.is_empty())
    }

    pub(crate) fn row(&self) -> RunRow {
        RunRow {
            format: self.format,
            mode: self.mode,
            seed: Seed(self.seed),
            started_at: self.started_at.clone(),
            duration_ns: self.duration_ns,
            verdict: self.verdict,
            exit_code: self.exit_code.into(),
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

impl crate::Summary {
    pub fn exit(&self) -> ExitCode {
        self.run.exit_code.try_into().unwrap_or(ExitCode::Bug)
    }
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
