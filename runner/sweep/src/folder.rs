//! A sweep's folder, which any number of processes fill at once and any of them may die in.
//!
//! A run is made under `unfinished/` and moved into place when it is whole. So a glob over the folder meets only
//! whole runs, and a run that is there never has to be made again.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use downbeat_run::files::{digest, folder_name, lock_file, read_json, write_json};
use downbeat_store::Error as Store;
use serde::{Deserialize, Serialize};

use crate::Error;
use crate::Point;

const MANIFEST: &str = "sweep.json";
const LOCK: &str = "sweep.lock";
const UNFINISHED: &str = "unfinished";

/// For each thing that the rows depend on, in the words of a message, its digest.
pub type Identity = BTreeMap<String, String>;

#[derive(Serialize, Deserialize)]
struct Manifest {
    identity: Identity,
    started_at: String,
}

pub struct SweepFolder {
    dir: PathBuf,
    id: String,
    /// When the first process began. Every run is dated so, whichever process makes it.
    pub started_at: jiff::Timestamp,
    scratch: Scratch,
}

/// This process's own folder under `unfinished/`. All who have one share a lock.
struct Scratch {
    own: PathBuf,
    lock: File,
}

impl Scratch {
    fn new(dir: &Path) -> Result<Self, Store> {
        let (all, lock) = (dir.join(UNFINISHED), lock_file(&dir.join(LOCK))?);
        clear_if_alone(&all, &lock);
        let make = || {
            lock.lock_shared()?;
            fs::create_dir_all(&all)?;
            tempfile::Builder::new().prefix("process-").tempdir_in(&all)
        };
        Ok(Self { own: make().map_err(Store::writing(&all))?.keep(), lock })
    }
}

fn clear_if_alone(unfinished: &Path, lock: &File) {
    if lock.try_lock().is_ok() {
        let _ = fs::remove_dir_all(unfinished);
        let _ = lock.unlock();
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.own);
        if let (Some(all), Ok(())) = (self.own.parent(), self.lock.unlock()) {
            clear_if_alone(all, &self.lock);
        }
    }
}

impl SweepFolder {
    /// Takes an empty or missing folder, or joins the sweep in it if that has the same identity.
    pub fn open(dir: &Path, identity: Identity) -> Result<Self, Error> {
        let path = dir.join(MANIFEST);
        let is_foreign = |entry: fs::DirEntry| ![LOCK, UNFINISHED].iter().any(|own| entry.file_name() == *own);
        let holds_others = dir.is_file() || fs::read_dir(dir).into_iter().flatten().flatten().any(is_foreign);
        let has_foreign_scratch = dir.join(UNFINISHED).exists() && !dir.join(LOCK).exists();
        if (holds_others || has_foreign_scratch) && !path.exists() {
            return Err(Store::NotEmpty(dir.into()).into());
        }
        fs::create_dir_all(dir).map_err(Store::writing(dir))?;
        let scratch = Scratch::new(dir)?;

        // A link cannot replace a file, so of several processes that start together one wins.
        let proposed = scratch.own.join(MANIFEST);
        write_json(
            &proposed,
            &Manifest { identity: identity.clone(), started_at: jiff::Timestamp::now().to_string() },
        )?;
        match fs::hard_link(&proposed, &path) {
            Err(error) if error.kind() != ErrorKind::AlreadyExists => return Err(Store::writing(&path)(error).into()),
            _ => {}
        }
        let found: Manifest = read_json(&path)?;
        if let Some((what, _)) = identity.iter().find(|(what, digest)| found.identity.get(*what) != Some(digest)) {
            return Err(Error::AnotherSweep { dir: dir.into(), what: what.clone() });
        }
        let started_at = found.started_at.parse().map_err(Store::reading(&path))?;
        Ok(Self { dir: dir.into(), id: digest(&identity)[..8].into(), started_at, scratch })
    }

    pub fn path(&self) -> &Path {
        &self.dir
    }

    /// Where a run is once it is whole.
    pub fn run(&self, point: &Point, seed: u64) -> PathBuf {
        self.dir.join(name(point, seed))
    }

    pub fn run_id(&self, point: &Point, seed: u64) -> String {
        format!("{}_{}", self.id, name(point, seed))
    }

    /// Where to make a run.
    pub fn draft(&self, point: &Point, seed: u64) -> PathBuf {
        self.scratch.own.join(name(point, seed))
    }

    /// Moves a draft into place, unless another process has just put the same run there.
    pub fn keep(&self, point: &Point, seed: u64) -> Result<(), Store> {
        let place = self.run(point, seed);
        match fs::rename(self.draft(point, seed), &place) {
            Err(error) if !downbeat_store::is_finished(&place) => Err(Store::writing(&place)(error)),
            _ => Ok(()),
        }
    }
}

fn name(point: &Point, seed: u64) -> String {
    const LONGEST: usize = 150;
    let values: String = point.0.iter().map(|(_, value)| folder_name(value) + "_").collect();
    format!("{}seed-{seed}", if values.len() > LONGEST { digest(point) + "_" } else { values })
}
