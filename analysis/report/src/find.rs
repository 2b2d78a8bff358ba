//! From the folders that a user names to the runs in them.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use downbeat_store::rows::TABLES;
use downbeat_store::{Error, is_run};
use rayon::prelude::*;

/// How far below a named folder runs are looked for.
const DEPTH: usize = 4;

/// Each run once, in the order of `paths` and then by name. A path is a run's folder, or holds some.
pub fn find_runs(paths: &[PathBuf]) -> Result<Vec<PathBuf>, Error> {
    let mut runs = Vec::new();
    for path in paths {
        let before = runs.len();
        // `runs/*` also matches the report that an earlier command left there.
        if paths.len() > 1 && path.is_file() {
            continue;
        }
        search(path, DEPTH, &mut runs)?;
        if runs.len() == before {
            return Err(Error::NotARun(path.clone()));
        }
    }
    let mut seen = HashSet::new();
    runs.retain(|run| seen.insert(run.canonicalize().unwrap_or_else(|_| run.clone())));
    if runs.is_empty() { Err(Error::NotARun(paths.first().cloned().unwrap_or_default())) } else { Ok(runs) }
}

fn search(dir: &Path, depth: usize, runs: &mut Vec<PathBuf>) -> Result<(), Error> {
    // One that has lost its run.json is still a run, and reading it says what it lacks.
    if is_run(dir) || TABLES.iter().any(|table| table.path(dir).is_file()) {
        runs.push(dir.into());
    } else if depth > 0 && !dir.is_file() {
        let entries = fs::read_dir(dir).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
        let mut entries: Vec<_> = entries.map_err(Error::reading(dir))?;
        entries.sort();
        entries.iter().filter(|path| path.is_dir()).try_for_each(|path| search(path, depth - 1, runs))?;
    }
    Ok(())
}

/// What was read from some runs.
pub struct Found<T> {
    pub runs: Vec<T>,
    /// Why each run that has no results yet, or never will, is not among them.
    pub left_out: Vec<String>,
}

impl<T: Send> Found<T> {
    /// Reads them on all cores. It is an error if none has results.
    pub fn read(dirs: &[PathBuf], read: impl Fn(&Path) -> Result<T, Error> + Sync) -> Result<Self, Error> {
        let (mut runs, mut left_out) = (Vec::new(), Vec::new());
        for result in dirs.par_iter().map(|dir| read(dir)).collect::<Vec<_>>() {
            match result {
                Ok(run) => runs.push(run),
                Err(error @ (Error::StillRunning(_) | Error::NothingKept(_))) => left_out.push(error),
                Err(error) => return Err(error),
            }
        }
        if runs.is_empty() && !left_out.is_empty() {
            return Err(left_out.remove(0));
        }
        Ok(Self { runs, left_out: left_out.iter().map(Error::to_string).collect() })
    }
}
