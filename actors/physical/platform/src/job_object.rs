//! Trees on Windows, where no process leaves its job object. Each item does what its namesake in `reaper` says.

use std::io;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use crate::group::{Group, Pipes};
use crate::launch::{Exit, Launch, Progress};

pub struct Trees;

impl Trees {
    pub fn new(_: Option<PathBuf>) -> Self {
        Self
    }

    pub async fn spawn(&self, launch: Launch) -> io::Result<(Tree, Pipes)> {
        let input = if launch.input { Stdio::piped() } else { Stdio::null() };
        let mut command = launch.command()?;
        command.stdin(input).stdout(Stdio::piped()).stderr(Stdio::piped());
        let (group, pipes) = Group::spawn(command.into())?;
        Ok((Tree { group, exited: false, killed: false, by_itself: true }, pipes))
    }

    pub fn recycle(&self, _: Tree) {}

    pub fn prepare(&self) {}

    pub fn retire(&self) {}
}

pub struct Tree {
    group: Group,
    exited: bool,
    killed: bool,
    by_itself: bool,
}

impl Tree {
    /// A job's handle cannot come to mean other processes, so it is simply held until the tree is killed.
    pub async fn progress(&mut self) -> io::Result<Progress> {
        if !self.exited {
            let status = self.group.exited().await?;
            self.exited = true;
            return Ok(Progress::Exited(Exit { status, by_itself: self.by_itself }));
        }
        if self.killed { Ok(Progress::Emptied) } else { std::future::pending().await }
    }

    pub fn terminate(&mut self) {
        self.kill();
    }

    pub fn kill(&mut self) {
        self.by_itself &= self.group.kill();
        self.killed = true;
    }
}

pub fn is_reaper() -> bool {
    false
}

pub fn serve_as_reaper() -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

pub fn own_cgroup() -> Option<PathBuf> {
    None
}

pub async fn clear_cgroup(_: &Path) {}
