//! Claiming a run's folder, and telling what state it is in.

use std::fs::{self, File, TryLockError};
use std::io::{ErrorKind, Write};
use std::path::{Component, Path, PathBuf};

use crate::Error;

/// Written last, so a folder that has it is whole.
pub const MANIFEST: &str = "run.json";
pub const SUMMARY: &str = "summary.json";
pub const JUNIT: &str = "junit.xml";
pub const JOURNAL: &str = "journal";
/// There from a run's start to its end, and locked for as long as a process is writing the folder.
const LOCK: &str = "run.lock";

/// Refuses a folder that holds files. One that does not exist is free.
pub fn check_free(dir: &Path) -> Result<(), Error> {
    holds_at_most(dir, 0)
}

fn holds_at_most(dir: &Path, entries: usize) -> Result<(), Error> {
    match fs::read_dir(dir).map(|mut found| found.nth(entries).is_some()) {
        Ok(false) => Ok(()),
        Ok(true) => Err(Error::NotEmpty(dir.into())),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        Err(_) if dir.is_file() => Err(Error::NotEmpty(dir.into())),
        Err(error) => Err(Error::writing(dir)(error)),
    }
}

pub fn is_finished(dir: &Path) -> bool {
    dir.join(MANIFEST).is_file()
}

/// Whether `dir` is the folder of a run, be it finished, still going or killed.
pub fn is_run(dir: &Path) -> bool {
    dir.join(LOCK).is_file() || is_finished(dir)
}

/// Writes a file so that a reader sees the old one or the new one, and never a part.
pub fn write_whole(path: &Path, bytes: &[u8]) -> Result<(), Error> {
    replace(path, bytes, false)
}

pub(crate) fn replace(path: &Path, bytes: &[u8], durable: bool) -> Result<(), Error> {
    let part = path.with_added_extension(format!("{}.part", std::process::id()));
    let write = || {
        let mut file = File::create(&part)?;
        file.write_all(bytes)?;
        if durable {
            file.sync_all()?;
        }
        drop(file);
        fs::rename(&part, path)
    };
    write().map_err(|error| {
        let _ = fs::remove_file(&part);
        Error::writing(path)(error)
    })
}

/// The sole right to write a run's folder. The system takes it back if this process dies.
pub(crate) struct Claim {
    pub dir: PathBuf,
    lock: File,
    /// The folders that did not exist before, innermost first.
    made: Vec<PathBuf>,
}

impl Claim {
    /// Takes an empty or missing folder. Of several processes that try at once, one succeeds.
    pub fn new(dir: &Path) -> Result<Self, Error> {
        check_free(dir)?;
        let missing = dir.ancestors().take_while(|dir| !dir.as_os_str().is_empty() && !dir.exists());
        let made = missing.map(PathBuf::from).collect();
        fs::create_dir_all(dir).map_err(Error::writing(dir))?;
        let lock = File::create_new(dir.join(LOCK)).map_err(|error| match error.kind() {
            ErrorKind::AlreadyExists => Error::NotEmpty(dir.into()),
            _ => Error::writing(dir)(error),
        })?;
        // A whole run may have come and gone since the first look.
        if let Err(error) = holds_at_most(dir, 1).and_then(|()| lock.lock().map_err(Error::writing(dir))) {
            let _ = fs::remove_file(dir.join(LOCK));
            return Err(error);
        }
        Ok(Self { dir: dir.into(), lock, made })
    }

    /// Takes over from a process that died. `None` if the folder's writer is alive, or has just finished.
    pub fn inherit(dir: &Path) -> Result<Option<Self>, Error> {
        let lock = match File::options().write(true).open(dir.join(LOCK)) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            opened => opened.map_err(Error::writing(dir))?,
        };
        match lock.try_lock() {
            Ok(()) => Ok((!is_finished(dir)).then(|| Self { dir: dir.into(), lock, made: Vec::new() })),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(Error::writing(dir)(error)),
        }
    }

    pub fn copy_in(&self, path: &Path, text: &str) -> Result<(), Error> {
        let inside = path.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir));
        let path = self.dir.join(path);
        if !inside {
            return Err(Error::writing(&path)("it is outside the run's folder"));
        }
        let folder = path.parent().unwrap_or(&self.dir);
        fs::create_dir_all(folder).and_then(|()| fs::write(&path, text)).map_err(Error::writing(&path))
    }

    /// The folder is whole. Files that cannot be removed do no harm beside run.json.
    pub fn release(self) {
        for name in [JOURNAL, LOCK] {
            let _ = fs::remove_file(self.dir.join(name));
        }
        drop(self.lock);
    }

    /// Leaves things as they were before a new claim, as far as that can be done.
    pub fn undo(self) {
        drop(self.lock);
        for path in fs::read_dir(&self.dir).into_iter().flatten().flatten().map(|entry| entry.path()) {
            let _ = if path.is_dir() { fs::remove_dir_all(path) } else { fs::remove_file(path) };
        }
        for dir in self.made {
            let _ = fs::remove_dir(dir);
        }
    }
}
