//! Starts a member's process: in its folder, and knowing how to reach its run.

use std::io;
use std::path::PathBuf;
use std::rc::Rc;
use std::time::Duration;

use downbeat_operations::Process;
use downbeat_platform::{Launch, Pipes, Tree, Trees};
use downbeat_protocol::JobId;
use tokio::process::Command;

use crate::callers::Callers;
use crate::endpoint::Endpoint;
use crate::journal::Journal;

/// The longest that a program may take to load, as from a file server that hangs.
const LOADING: Duration = Duration::from_secs(60);

pub struct Launcher {
    pub component: String,
    pub folder: PathBuf,
    pub trees: Rc<Trees>,
    pub journal: Rc<Journal>,
    pub endpoint: Rc<Endpoint>,
    pub callers: Rc<Callers>,
}

impl Launcher {
    /// Does beforehand what would slow the first process down. If that fails, the process will say why.
    pub(super) fn prepare(&self) {
        if self.journal.guard_cgroup().is_ok() {
            self.trees.prepare();
        }
    }

    pub(super) async fn launch(
        &self,
        job: JobId,
        process: &Process,
        in_background: bool,
    ) -> Result<(Tree, Pipes), String> {
        let mut command = if process.shell {
            downbeat_platform::shell(&process.program, &process.args)
        } else {
            let mut command = Command::new(&process.program);
            command.args(&process.args);
            command
        };
        let folder = process.cwd.as_ref().map_or(self.folder.clone(), |cwd| self.folder.join(cwd));
        command.current_dir(&folder).env("DOWNBEAT_COMPONENT", &self.component);
        command.envs(self.endpoint.variables(&self.callers, job)).envs(process.env.iter().cloned());
        let spawned = async {
            self.journal.guard_cgroup()?;
            let mut launch = Launch::new(&command, process.user.clone(), process.stdin.is_some());
            launch.in_background = in_background;
            tokio::time::timeout(LOADING, self.trees.spawn(launch)).await?
        };
        spawned.await.map_err(|why: io::Error| match &process.user {
            _ if !folder.is_dir() => format!("there is no folder {} to run in", folder.display()),
            Some(user) => format!("cannot start `{}` as `{user}`: {why}", label(process)),
            None => format!("cannot start `{}`: {why}", label(process)),
        })
    }
}

/// The start of its command line.
pub fn label(process: &Process) -> String {
    let words = std::iter::once(&process.program).chain(&process.args).flat_map(|word| word.split_whitespace());
    words.flat_map(|word| std::iter::once(' ').chain(word.chars())).skip(1).take(200).collect()
}
