//! What starts a tree of processes, and what comes of it.

use std::ffi::OsString;
use std::io;
use std::path::PathBuf;
use std::process::ExitStatus;

use serde::{Deserialize, Serialize};
use tokio::process::Command;

use crate::os;

/// A command as plain data, so that another process can start it.
#[derive(Serialize, Deserialize)]
pub struct Launch {
    program: OsString,
    args: Vec<OsString>,
    /// Added to what it inherits.
    env: Vec<(OsString, OsString)>,
    folder: Option<PathBuf>,
    user: Option<String>,
    /// Whether its standard input is a pipe, rather than empty.
    pub(crate) input: bool,
    /// Whether its start is what is waited for, rather than its end.
    pub in_background: bool,
}

impl Launch {
    pub fn new(command: &Command, user: Option<String>, input: bool) -> Self {
        let command = command.as_std();
        Self {
            program: command.get_program().into(),
            args: command.get_args().map(Into::into).collect(),
            env: command.get_envs().filter_map(|(name, value)| Some((name.into(), value?.into()))).collect(),
            folder: command.get_current_dir().map(Into::into),
            user,
            input,
            in_background: false,
        }
    }

    pub(crate) fn command(self) -> io::Result<std::process::Command> {
        let mut command = std::process::Command::new(self.program);
        if let Some(user) = self.user {
            os::run_as(&mut command, &user)?;
        }
        if let Some(folder) = self.folder {
            command.current_dir(folder);
        }
        command.args(self.args).envs(self.env);
        Ok(command)
    }
}

/// How a tree's first process ended.
#[derive(Clone, Copy, Debug)]
pub struct Exit {
    pub status: ExitStatus,
    /// Whether that was not the doing of `terminate` or `kill`. A signal that neither sent never is.
    pub by_itself: bool,
}

/// What happens to a tree, in this order.
#[derive(Clone, Copy, Debug)]
pub enum Progress {
    Exited(Exit),
    /// None of its processes is left.
    Emptied,
}
