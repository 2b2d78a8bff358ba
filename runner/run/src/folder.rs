//! Where a command's results go.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use crate::Error;

const RUNS: &str = "runs";

pub struct Folder {
    path: PathBuf,
    /// Whether it was made here, to keep its name from another run that starts in the same second.
    reserved: bool,
}

impl Folder {
    /// `wanted` if it holds no files, or else a new `runs/<time>-<name>`.
    pub fn claim(wanted: Option<&Path>, name: &str) -> Result<Self, Error> {
        if let Some(path) = wanted {
            downbeat_store::check_free(path)?;
            return Ok(Self { path: path.to_owned(), reserved: false });
        }
        let first = format!("{}-{name}", jiff::Timestamp::now().strftime("%Y%m%dT%H%M%S"));
        let mut number = 1;
        loop {
            let path = Path::new(RUNS).join(if number == 1 { first.clone() } else { format!("{first}-{number}") });
            match std::fs::create_dir_all(RUNS).and_then(|()| std::fs::create_dir(&path)) {
                Ok(()) => return Ok(Self { path, reserved: true }),
                Err(error) if error.kind() == ErrorKind::AlreadyExists && path.exists() => number += 1,
                Err(error) => return Err(downbeat_store::Error::writing(&path)(error).into()),
            }
        }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }
}

impl Drop for Folder {
    /// Only an empty folder can be removed in this way.
    fn drop(&mut self) {
        if self.reserved && std::fs::remove_dir(&self.path).is_ok() {
            let _ = std::fs::remove_dir(RUNS);
        }
    }
}
