//! What a transfer carries, and the names that it goes by on the way.

use std::path::{Component, Path, PathBuf};

use downbeat_core::text::some_of;
use walkdir::WalkDir;

/// Links can make a small tree lead to the same folders over and over.
const MOST: usize = 1_000_000;

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Entry {
    /// Its path from the transfer's base, with `/` between the parts. It need not be UTF-8.
    pub name: Vec<u8>,
    pub path: PathBuf,
    pub is_folder: bool,
}

#[derive(Default)]
pub struct Listing {
    pub entries: Vec<Entry>,
    /// What cannot be carried, each with its path and the reason.
    pub refused: Vec<String>,
}

impl Listing {
    /// Adds what is at or under `path`. A link counts as what it leads to.
    pub fn add(&mut self, path: &Path, base: &Path) -> Result<(), String> {
        for found in WalkDir::new(path).follow_links(true).sort_by_file_name() {
            if self.entries.len() + self.refused.len() >= MOST {
                return Err(format!("{} holds over {MOST} files and folders", path.display()));
            }
            match found {
                Ok(found) if found.path().is_dir() || found.path().is_file() => {
                    let parts = found.path().strip_prefix(base).unwrap_or(found.path()).components();
                    let parts = parts.filter(|part| matches!(part, Component::Normal(_)));
                    let name = Vec::from_iter(parts.map(|part| part.as_os_str().as_encoded_bytes())).join(&b'/');
                    if !name.is_empty() {
                        self.entries.push(Entry { name, is_folder: found.path().is_dir(), path: found.into_path() });
                    }
                }
                Ok(found) => self.refuse(found.path(), "it is neither a file nor a folder"),
                Err(why) => self.refuse_unwalkable(path, &why),
            }
        }
        Ok(())
    }

    pub fn refuse(&mut self, path: &Path, why: impl std::fmt::Display) {
        self.refused.push(format!("{} ({why})", path.display()));
    }

    fn refuse_unwalkable(&mut self, root: &Path, why: &walkdir::Error) {
        let path = why.path().unwrap_or(root);
        match why.io_error() {
            None => self.refuse(path, "it is a link to a folder that it is in"),
            Some(why) if why.kind() == std::io::ErrorKind::NotFound && path.is_symlink() => {
                self.refuse(path, "it is a link to nothing");
            }
            Some(why) => self.refuse(path, why),
        }
    }

    /// Fails if anything is refused.
    pub fn check(&self) -> Result<(), String> {
        if self.refused.is_empty() { Ok(()) } else { Err(format!("cannot carry {}", some_of(&self.refused, 5))) }
    }
}

/// `name`, which came from the other side, as a path that cannot leave `folder`.
pub fn within(folder: &Path, name: impl AsRef<[u8]>) -> Result<PathBuf, String> {
    let shown = || String::from_utf8_lossy(name.as_ref());
    name.as_ref().split(|&byte| byte == b'/').try_fold(folder.to_owned(), |path, part| {
        match downbeat_platform::file_name(part) {
            Some(part) if Path::new(part).components().eq([Component::Normal(part)]) => Ok(path.join(part)),
            Some(_) => Err(format!("the name {:?} would lead out of its folder", shown())),
            None => Err(format!("the name {:?} is not UTF-8, which this system needs", shown())),
        }
    })
}
