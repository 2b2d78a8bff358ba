//! A file that says how to clean up after this agent, should it be killed.
//!
//! The agent holds a lock on it for as long as it lives. It lists what undoes the changes to the
//! network, and names the cgroup of the agent's processes.

use std::cell::{OnceCell, RefCell};
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Read, Seek, Write};
use std::path::{Path, PathBuf};

use downbeat_platform::machine::boot_id;
use downbeat_platform::{Janitor, clear_cgroup};
use serde::{Deserialize, Serialize};

use crate::tool::{self, Tool};
use crate::wifi::Radio;

const PREFIX: &str = ".journal-";

#[derive(Clone, Serialize, Deserialize)]
pub enum Undo {
    Run(Tool),
    /// With the boot that it was changed in. Nothing that is done to a radio outlasts that.
    Radio(Radio, String),
}

/// Which of a session's entries.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Part {
    Commands,
    Radio,
}

type Entry = (u64, Part, Undo);

impl Undo {
    pub fn radio(radio: Radio) -> Self {
        Self::Radio(radio, boot_id())
    }

    /// It fails too where nothing is left to undo, so that is not reported.
    async fn carry_out(self) {
        let _ = match self {
            Self::Run(command) => tool::run(&command).await.map(drop),
            Self::Radio(radio, boot) if boot == boot_id() => radio.restore().await,
            Self::Radio(..) => Ok(()),
        };
    }
}

pub struct Journal {
    pub path: PathBuf,
    file: File,
    cgroup: Option<PathBuf>,
    /// Each with its session.
    undo: RefCell<Vec<Entry>>,
    recovery: Vec<OsString>,
    janitor: OnceCell<Janitor>,
}

impl Journal {
    pub fn create(folder: &Path, instance: u64, cgroup: Option<PathBuf>, recovery: Vec<OsString>) -> io::Result<Self> {
        let path = folder.join(format!("{PREFIX}{instance:016x}"));
        let file = downbeat_platform::private_file(&path)?;
        file.lock()?;
        let journal = Self { path, file, cgroup, undo: RefCell::default(), recovery, janitor: OnceCell::new() };
        journal.write().map(|()| journal)
    }

    /// To be called before a process is started.
    pub fn guard_cgroup(&self) -> io::Result<()> {
        if self.cgroup.is_some() { self.arm() } else { Ok(()) }
    }

    /// To be called before anything that would need cleaning up.
    fn arm(&self) -> io::Result<()> {
        if self.janitor.get().is_none() {
            let _ = self.janitor.set(Janitor::hire(&self.path, &self.recovery)?);
        }
        Ok(())
    }

    /// Replaces what undoes one part of a session's changes.
    pub fn record(&self, session: u64, part: Part, entries: impl IntoIterator<Item = Undo>) -> io::Result<()> {
        self.arm()?;
        let mut undo = self.undo.borrow_mut();
        undo.retain(|entry| (entry.0, entry.1) != (session, part));
        undo.extend(entries.into_iter().map(|entry| (session, part, entry)));
        drop(undo);
        self.write()
    }

    fn write(&self) -> io::Result<()> {
        // One write over the old text, whose leftover tail a reader ignores.
        (&self.file).rewind()?;
        (&self.file).write_all(&postcard::to_stdvec(&(&*self.undo.borrow(), &self.cgroup)).map_err(io::Error::other)?)
    }

    /// For a machine that no run holds: has one more try at what earlier runs could not undo, and then forgets it,
    /// since it fails too where somebody has put things right by hand.
    pub async fn retry(&self) {
        let left = self.undo.borrow().clone();
        for (.., undo) in &left {
            undo.clone().carry_out().await;
        }
        left.into_iter().for_each(|(session, part, _)| drop(self.record(session, part, None)));
    }

    /// The file stays if something is left to undo, for [`recover`].
    pub async fn close(&self) {
        if let Some(cgroup) = &self.cgroup {
            clear_cgroup(cgroup).await;
        }
        if self.undo.borrow().is_empty() {
            let _ = fs::remove_file(&self.path);
        }
    }
}

/// Carries out and removes every journal in `folder` whose agent is dead. It waits for another process that is at that,
/// so that a new agent does not take a half-restored radio for how it was found.
pub async fn recover(folder: &Path) {
    let turn = File::open(folder);
    let _ = turn.as_ref().map(File::lock);
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        if !entry.file_name().as_encoded_bytes().starts_with(PREFIX.as_bytes()) {
            continue;
        }
        let Ok(mut file) = File::open(entry.path()) else { continue };
        // Its commands run with the agent's rights, so nobody else may have written it.
        if !file.metadata().is_ok_and(|metadata| downbeat_platform::is_private(&metadata)) {
            continue;
        }
        let mut bytes = Vec::new();
        if file.try_lock().is_err() || file.read_to_end(&mut bytes).is_err() {
            continue;
        }
        let (undo, rest) = postcard::take_from_bytes::<Vec<Entry>>(&bytes).unwrap_or_default();
        if let Ok(Some(cgroup)) = postcard::from_bytes::<Option<PathBuf>>(rest) {
            clear_cgroup(&cgroup).await;
        }
        for (.., undo) in undo {
            undo.carry_out().await;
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
        let journal = Journal::create(folder, downbeat_protocol::random(), None, vec!["true".into()]).unwrap();
        journal.record(1, Part::Commands, [Undo::Run(tool::words("touch {}", &[undone.to_str().unwrap()]))]).unwrap();
        recover(folder).await;
        let path = journal.path.clone();
        drop(journal);
        downbeat_platform::set_file_mode(&path, 0o666).unwrap();
        recover(folder).await;
        assert!(!undone.exists());
        downbeat_platform::set_file_mode(&path, 0o600).unwrap();
        // A child that another test is starting holds the lock too, until it has started.
        for _ in (0..500).take_while(|_| path.exists()) {
            recover(folder).await;
            tokio::time::sleep(std::time::Duration::from_millis(10)).await;
        }
        assert!(undone.exists() && !path.exists());
    }
}
