//! A process and the descendants that stay with it: a process group on Unix, and a job object on Windows.

use std::io;
use std::process::ExitStatus;

use process_wrap::tokio::{ChildWrapper, CommandWrap};
use tokio::process::{ChildStderr, ChildStdin, ChildStdout, Command};

use crate::os;

/// Dropping it kills whatever is left of it.
pub struct Group(Box<dyn ChildWrapper>);

pub struct Pipes {
    pub stdin: Option<ChildStdin>,
    pub stdout: Option<ChildStdout>,
    pub stderr: Option<ChildStderr>,
}

impl Group {
    pub fn spawn(command: Command) -> io::Result<(Self, Pipes)> {
        let mut child = os::contain(&mut CommandWrap::from(command)).spawn()?;
        let pipes = Pipes { stdin: child.stdin().take(), stdout: child.stdout().take(), stderr: child.stderr().take() };
        Ok((Self(child), pipes))
    }

    /// Waits for the first process alone.
    pub async fn exited(&mut self) -> io::Result<ExitStatus> {
        self.0.inner_mut().wait().await
    }

    /// Says whether the first process had ended already.
    pub fn kill(&mut self) -> bool {
        let had_ended = matches!(self.0.inner_mut().try_wait(), Ok(Some(_)));
        // It fails only when nothing is left to kill.
        let _ = self.0.start_kill();
        had_ended
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        self.kill();
    }
}
