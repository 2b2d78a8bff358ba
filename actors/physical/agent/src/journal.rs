//! A file that says how to clean up after this agent, should it be killed.
//!
//! The agent holds a lock on it for as long as it lives. Its name is the mark on the agent's processes, and it
//! lists the commands that undo the changes to the network.

use std::cell::{OnceCell, RefCell};
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Read, Seek, Write};
use std::path::{Path, PathBuf};

use downbeat_platform::{Janitor, Reach, sweep};

use crate::tool::{self, Tool};

const PREFIX: &str = ".journal-";

pub struct Journal {
    pub path: PathBuf,
    file: File,
    /// What all marks on this agent's processes start with.
    pub mark: String,
    /// Each with its session.
    undo: RefCell<Vec<(u64, Tool)>>,
    recovery: Vec<OsString>,
    janitor: OnceCell<Janitor>,
}

impl Journal {
    pub fn create(folder: &Path, instance: u64, recovery: Vec<OsString>) -> io::Result<Self> {
        let mark = format!("{instance:016x}");
        let path = folder.join(format!("{PREFIX}{mark}"));
        let file = downbeat_platform::private_file(&path)?;
        file.lock()?;
        Ok(Self { path, file, mark, undo: RefCell::default(), recovery, janitor: OnceCell::new() })
    }

    /// To be called before anything that would need cleaning up.
    pub fn arm(&self) -> io::Result<()> {
        if self.janitor.get().is_none() {
            let _ = self.janitor.set(Janitor::hire(&self.path, &self.recovery)?);
        }
        Ok(())
    }

    /// Replaces the commands that undo one session's changes.
    pub fn record(&self, session: u64, commands: impl Iterator<Item = Tool>) -> io::Result<()> {
        self.arm()?;
        let mut undo = self.undo.borrow_mut();
        undo.retain(|(owner, _)| *owner != session);
        undo.extend(commands.map(|command| (session, command)));
        // One write over the old text, whose leftover tail a reader ignores.
        (&self.file).rewind()?;
        (&self.file).write_all(&postcard::to_stdvec(&*undo).map_err(io::Error::other)?)
    }

    pub fn close(&self) {
        let _ = fs::remove_file(&self.path);
    }
}

/// Carries out and removes every journal in `folder` whose agent is dead.
pub async fn recover(folder: &Path) {
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let name = entry.file_name();
        let Some(mark) = name.to_str().and_then(|name| name.strip_prefix(PREFIX)) else { continue };
        let Ok(mut file) = File::open(entry.path()) else { continue };
        // Its commands run with the agent's rights, so nobody else may have written it.
        if !file.metadata().is_ok_and(|metadata| downbeat_platform::is_private(&metadata)) {
            continue;
        }
        let mut bytes = Vec::new();
        if mark.is_empty() || file.try_lock().is_err() || file.read_to_end(&mut bytes).is_err() {
            continue;
        }
        sweep(mark, Reach::Machine).await;
        for (_, command) in postcard::from_bytes::<Vec<(u64, Tool)>>(&bytes).unwrap_or_default() {
            // After a reboot most of them have nothing left to undo.
            let _ = tool::run(&command).await;
        }
        let _ = fs::remove_file(entry.path());
    }
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[tokio::test]
    async fn only_a_dead_agents_own_journal_is_carried_out() {
        let folder = tempfile::tempdir().unwrap();
        let (folder, undone) = (folder.path(), folder.path().join("undone"));
        let journal = Journal::create(folder, downbeat_protocol::random(), vec!["true".into()]).unwrap();
        journal.record(1, [tool::words("touch {}", &[undone.to_str().unwrap()])].into_iter()).unwrap();
        recover(folder).await;
        let path = journal.path.clone();
        drop(journal);
        downbeat_platform::set_file_mode(&path, 0o666).unwrap();
        recover(folder).await;
        assert!(!undone.exists());
        downbeat_platform::set_file_mode(&path, 0o600).unwrap();
        recover(folder).await;
        assert!(undone.exists() && !path.exists());
    }
}
