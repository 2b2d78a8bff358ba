//! The newest result for each fingerprint, in a folder that teams share.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use downbeat_run::files::{lock_file, read_json, write_json};
use downbeat_store::{Error, is_finished};
use serde::{Deserialize, Serialize};

use crate::outcome::TestOutcome;

const FINGERPRINTS: &str = "fingerprints";
const LOCK: &str = "results.lock";

/// Files that a run copied to its machines, relative to the score, each with its digest if it could be read.
pub type Copied = BTreeMap<String, Option<String>>;

#[derive(Serialize, Deserialize)]
pub struct Entry {
    /// Both within the results folder.
    pub night: String,
    pub run: String,
    pub started_at: String,
    /// Whether it is a clean pass.
    pub reusable: bool,
    /// When the run began in which it last counted against the build, if it has had no clean pass since.
    #[serde(default)]
    pub failed_at: Option<String>,
    pub copied: Copied,
    pub tests: Vec<TestOutcome>,
}

pub struct Ledger {
    pub results: PathBuf,
}

impl Ledger {
    pub fn open(results: &Path) -> Result<Self, Error> {
        fs::create_dir_all(results.join(FINGERPRINTS)).map_err(Error::writing(results))?;
        Ok(Self { results: results.into() })
    }

    /// Keeps other nightlies from writing what they share, until it is dropped.
    pub fn lock(&self) -> Result<File, Error> {
        let path = self.results.join(LOCK);
        let file = lock_file(&path)?;
        file.lock().map_err(Error::writing(&path))?;
        Ok(file)
    }

    fn path(&self, fingerprint: &str) -> PathBuf {
        self.results.join(FINGERPRINTS).join(format!("{fingerprint}.json"))
    }

    /// An entry that cannot be read costs only a run. A pass counts for as long as its run is there to be seen.
    pub fn get(&self, fingerprint: &str) -> Option<Entry> {
        let entry: Entry = read_json(&self.path(fingerprint)).ok()?;
        Some(Entry { reusable: entry.reusable && is_finished(&self.results.join(&entry.run)), ..entry })
    }

    /// Each entry replaces an older one, so a failure withdraws the pass before it.
    pub fn put(&self, entries: Vec<(&str, Entry)>) -> Result<(), Error> {
        let _lock = self.lock()?;
        for (fingerprint, mut new) in entries {
            let old = self.get(fingerprint);
            if old.as_ref().is_none_or(|old| old.started_at <= new.started_at) {
                new.failed_at = new.failed_at.or(old.and_then(|old| old.failed_at).filter(|_| !new.reusable));
                write_json(&self.path(fingerprint), &new)?;
            }
        }
        Ok(())
    }
}
