//! A file that is being written, and that nobody finds until it is whole, even if its writer is killed.

use std::fs::{self, File};
use std::io;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use tempfile::{Builder, TempPath};

const PREFIX: &str = ".downbeat-partial-";
/// A writer locks its file at once, and before it writes. This is far longer than that takes.
const LOCKING: Duration = Duration::from_secs(60);

/// It has no name where the file system allows that. Elsewhere it has a hidden one, and is locked while its writer lives.
pub struct Partial {
    pub file: Arc<File>,
    name: Option<TempPath>,
}

impl Partial {
    pub fn create(folder: &Path) -> io::Result<Self> {
        let (file, name) = match nameless::create(folder) {
            Some(file) => (file, None),
            None => {
                let (file, name) = Builder::new().prefix(PREFIX).tempfile_in(folder)?.into_parts();
                (file, Some(name))
            }
        };
        // Where nothing can be locked, nothing is cleared either.
        let _ = file.try_lock();
        Ok(Self { file: Arc::new(file), name })
    }

    /// Gives it its name in the same folder, in place of any file that has it.
    pub fn finish(self, path: &Path) -> io::Result<()> {
        let name = match self.name {
            Some(name) => name,
            None => match nameless::link(&self.file, path) {
                Err(why) if why.kind() == io::ErrorKind::AlreadyExists => {
                    let link = |name: &Path| nameless::link(&self.file, name);
                    Builder::new().prefix(PREFIX).make_in(path.parent().unwrap_or(path), link)?.into_temp_path()
                }
                linked => return linked,
            },
        };
        Ok(name.persist(path)?)
    }

    /// Removes those in `folder` whose writers have died.
    pub fn clear_abandoned(folder: &Path) {
        let entries = fs::read_dir(folder).into_iter().flatten().flatten();
        for entry in entries.filter(|entry| entry.file_name().as_encoded_bytes().starts_with(PREFIX.as_bytes())) {
            let Ok(found) = entry.metadata() else { continue };
            let is_old = found.modified().is_ok_and(|time| time.elapsed().is_ok_and(|age| age > LOCKING));
            let is_unlocked =
                || File::options().write(true).open(entry.path()).is_ok_and(|file| file.try_lock().is_ok());
            if found.is_file() && (found.len() > 0 || is_old) && is_unlocked() {
                let _ = fs::remove_file(entry.path());
            }
        }
    }
}

/// See O_TMPFILE in open(2).
#[cfg(target_os = "linux")]
mod nameless {
    use std::os::fd::AsRawFd;

    use rustix::fs::{AtFlags, CWD, Mode, OFlags, linkat, open};

    use super::{File, Path, io};

    pub fn create(folder: &Path) -> Option<File> {
        open(folder, OFlags::TMPFILE | OFlags::WRONLY | OFlags::CLOEXEC, Mode::RUSR | Mode::WUSR).ok().map(File::from)
    }

    pub fn link(file: &File, name: &Path) -> io::Result<()> {
        Ok(linkat(CWD, format!("/proc/self/fd/{}", file.as_raw_fd()), CWD, name, AtFlags::SYMLINK_FOLLOW)?)
    }
}

#[cfg(not(target_os = "linux"))]
mod nameless {
    use super::{File, Path, io};

    pub fn create(_: &Path) -> Option<File> {
        None
    }

    pub fn link(_: &File, _: &Path) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_partial_file_whose_writer_has_gone_is_cleared() {
        let folder = tempfile::tempdir().unwrap();
        let paths = [&format!("{PREFIX}dead"), &format!("{PREFIX}alive"), "other"].map(|name| folder.path().join(name));
        paths.iter().for_each(|path| fs::write(path, "half").unwrap());
        let writer = File::open(&paths[1]).unwrap();
        writer.lock().unwrap();
        Partial::clear_abandoned(folder.path());
        assert_eq!(paths.map(|path| path.exists()), [false, true, true]);
    }
}
