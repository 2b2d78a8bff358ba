//! The files that a run sent with `copy`, for the commands that replay its robustness failures.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::fs;
use std::path::{Component, Path, PathBuf};

use walkdir::WalkDir;

use crate::Checked;

/// Within the run's folder.
pub const KEPT: &str = "copied";
const MOST_KEPT_BYTES: u64 = 64 << 20;

pub struct Copied {
    /// What the `from` of a `copy` is relative to.
    folder: PathBuf,
    /// As the score wrote them. One from elsewhere is the same wherever the folder is, and is not among them.
    sources: RefCell<BTreeSet<PathBuf>>,
}

impl Copied {
    pub fn new(checked: &Checked) -> Self {
        let copied = Self { folder: checked.copy_folder(), sources: RefCell::default() };
        // A replay is checked first, and is refused without these even if the run never came to them.
        let named =
            checked.program.copies.iter().filter(|copy| copy.is_sure).map(|copy| copied.folder.join(&*copy.path));
        named.filter(|file| file.exists()).for_each(|file| copied.note(&file));
        copied
    }

    pub fn note(&self, file: &Path) {
        self.sources.borrow_mut().extend(file.strip_prefix(&self.folder).ok().map(Path::to_owned));
    }

    /// A value for `--files`, from inside the run's folder `dir`, that does not depend on where the score's is: copies
    /// kept in `dir`, or else the way there from `dir`, which holds while the two move together.
    pub fn keep(&self, dir: &Path) -> Option<String> {
        if self.sources.borrow().is_empty() {
            return None;
        }
        // A file may hold a secret, and a masked copy of it would not replay anything.
        let kept = (!downbeat_secret::any()).then(|| self.copy_into(dir)).flatten().or_else(|| {
            let _ = fs::remove_dir_all(dir.join(KEPT));
            self.way_from(dir)
        });
        kept.map(|folder| folder.display().to_string())
    }

    fn copy_into(&self, dir: &Path) -> Option<PathBuf> {
        let sources = self.sources.borrow();
        // A source such as `../build` must still land inside the run's folder.
        let depth = sources.iter().map(|source| climbs(source)).max()?;
        let within: PathBuf = [KEPT].into_iter().chain(std::iter::repeat_n("in", depth)).collect();
        let (mut entries, mut bytes) = (Vec::new(), 0);
        for source in sources.iter() {
            for entry in WalkDir::new(self.folder.join(source)).follow_links(true) {
                let entry = entry.ok()?;
                bytes += entry.metadata().ok()?.len();
                (bytes <= MOST_KEPT_BYTES).then(|| entries.push(entry))?;
            }
        }
        for entry in entries {
            let to = dir.join(&within).join(entry.path().strip_prefix(&self.folder).ok()?);
            fs::create_dir_all(if entry.file_type().is_dir() { &to } else { to.parent()? }).ok()?;
            if entry.file_type().is_file() && !to.exists() {
                fs::copy(entry.path(), &to).ok()?;
            }
        }
        Some(within)
    }

    /// `None` unless both are in the working folder or the score's, and so likely to move together.
    fn way_from(&self, dir: &Path) -> Option<PathBuf> {
        let [here, dir, folder] = [Path::new("."), dir, &self.folder].map(|path| path.canonicalize().ok());
        let (dir, folder) = (dir?, folder?);
        let shared = [folder.clone(), here?].into_iter().find(|it| dir.starts_with(it) && folder.starts_with(it))?;
        let up = dir.strip_prefix(&shared).ok()?.components().map(|_| Component::ParentDir);
        Some(up.chain(folder.strip_prefix(&shared).ok()?.components()).collect())
    }
}

/// How many folders above its start a relative path reaches.
fn climbs(path: &Path) -> usize {
    let heights = path.components().scan(0isize, |height, part| {
        *height += isize::from(part == Component::ParentDir) - isize::from(matches!(part, Component::Normal(_)));
        Some(*height)
    });
    heights.fold(0, isize::max).unsigned_abs()
}
