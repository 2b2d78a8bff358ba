//! A process and its descendants: a process group on Unix, and a job object on Windows.

use std::io;
use std::process::ExitStatus;

use process_wrap::tokio::{ChildWrapper, CommandWrap};
use tokio::process::{ChildStderr, ChildStdin, ChildStdout, Command};

use crate::os;

/// Dropping it kills whatever is left of it.
pub struct Tree {
    child: Box<dyn ChildWrapper>,
    leader: u32,
    /// Once it is empty, its number may come to mean somebody else's processes.
    empty: bool,
}

impl Tree {
    pub fn spawn(command: Command) -> io::Result<Self> {
        let child = os::contain(&mut CommandWrap::from(command)).spawn()?;
        let leader = child.id().expect("nobody has waited for it yet");
        os::own(leader);
        Ok(Self { child, leader, empty: false })
    }

    pub fn pipes(&mut self) -> (Option<ChildStdin>, Option<ChildStdout>, Option<ChildStderr>) {
        (self.child.stdin().take(), self.child.stdout().take(), self.child.stderr().take())
    }

    /// Waits for the first process alone.
    pub async fn exited(&mut self) -> io::Result<ExitStatus> {
        self.child.inner_mut().wait().await
    }

    /// Waits for the processes that the first one left behind.
    pub async fn emptied(&mut self) {
        os::emptied(self.child.as_mut(), self.leader).await;
        self.empty = true;
    }

    /// Asks it to end, where the system has a way to ask.
    pub fn terminate(&mut self) {
        if !self.empty {
            os::terminate(self.child.as_mut());
        }
    }

    pub fn kill(&mut self) {
        if !self.empty {
            // It fails only when nothing is left to kill.
            let _ = self.child.start_kill();
        }
    }
}

impl Drop for Tree {
    fn drop(&mut self) {
        self.kill();
        os::disown(self.leader);
    }
}
