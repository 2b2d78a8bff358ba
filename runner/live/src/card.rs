//! How `ctl` finds a run: a card with its address and token, in a file that only its owner can read.
//!
//! Cards are kept under the home folder, away from results, which get shared. A run holds a lock on its card, so that
//! the card of one that was killed is known for what it is.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use tempfile::{NamedTempFile, TempPath};

#[derive(Clone, Serialize, Deserialize)]
pub struct Card {
    pub url: String,
    pub token: String,
    pub folder: String,
}

/// Dropping it removes the file.
pub struct Posted {
    _path: TempPath,
    _locked: File,
}

/// Each machine has its own, since they may share a home folder but not a loopback address.
fn shelf() -> io::Result<PathBuf> {
    let state = std::env::var_os("XDG_STATE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
    let state = state.or_else(|| Some(std::env::home_dir()?.join(".local/state")));
    let state = state.ok_or_else(|| io::Error::other("there is no home folder to keep its token in"))?;
    let who = downbeat_platform::machine::user_at_host();
    Ok(state.join("downbeat").join(format!("live-{}", who.rsplit('@').next().unwrap_or_default())))
}

impl Card {
    /// A browser sends no server what follows the `#`.
    pub fn link(&self) -> String {
        format!("{}/#{}", self.url, self.token)
    }

    pub(crate) fn post(&self) -> io::Result<Posted> {
        let shelf = shelf()?;
        let post = || {
            fs::create_dir_all(&shelf)?;
            let draft = NamedTempFile::new_in(&shelf)?;
            fs::write(&draft, serde_json::to_vec(self)?)?;
            draft.as_file().lock_shared()?;
            let path = shelf.join(draft.path().file_name().unwrap_or_default()).with_added_extension("json");
            Ok(Posted { _locked: draft.persist(&path)?, _path: TempPath::try_from_path(path)? })
        };
        post().map_err(|why: io::Error| {
            io::Error::other(format!("cannot keep its token in {}: {why}; XDG_STATE_HOME moves that", shelf.display()))
        })
    }
}

/// This user's runs on this machine. The cards of those that were killed are removed.
pub fn live_runs() -> Vec<Card> {
    let read = |path: PathBuf| match File::open(&path).ok()?.try_lock() {
        Err(TryLockError::WouldBlock) => serde_json::from_slice(&fs::read(path).ok()?).ok(),
        Err(TryLockError::Error(_)) => None,
        Ok(()) => fs::remove_file(path).ok().and(None),
    };
    let paths = shelf().and_then(fs::read_dir).into_iter().flatten().flatten().map(|entry| entry.path());
    let mut cards: Vec<Card> =
        paths.filter(|path| path.extension().is_some_and(|own| own == "json")).filter_map(read).collect();
    cards.sort_by(|a, b| a.folder.cmp(&b.folder));
    cards
}
