//! The family of operations that run programs.

use downbeat_core::OpId;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum ProcessOp {
    /// Answers with [`Answer::Output`](crate::Answer::Output) whatever the exit code: the conductor judges that.
    Exec(Box<Process>),
    /// Ends once the process has started. This op's id is the process's handle.
    Start(Box<Process>),
    /// Ends a process tree, and answers with its output. It is no failure if it has ended already.
    Stop(OpId),
    /// Answers with [`Answer::Flag`](crate::Answer::Flag).
    Running(OpId),
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Process {
    /// A program, or with `shell` a script for the machine's shell.
    pub program: String,
    pub shell: bool,
    pub args: Vec<String>,
    pub env: Vec<(String, String)>,
    pub cwd: Option<String>,
    pub stdin: Option<String>,
    pub user: Option<String>,
    /// Whether any end but exit code 0 is a failure.
    pub check: bool,
    /// What a model gives as its standard output.
    pub assume: Option<String>,
}

/// How a process ended.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Output {
    pub code: Option<i32>,
    pub signal: Option<i32>,
    pub stdout: String,
    pub stderr: String,
    /// Whether the stream passed the limit on text, so that only its start and its end are here.
    pub stdout_is_cut: bool,
    pub stderr_is_cut: bool,
}

impl ProcessOp {
    /// The process that it sets going.
    pub fn launches(&mut self) -> Option<&mut Process> {
        match self {
            Self::Exec(process) | Self::Start(process) => Some(process),
            Self::Stop(_) | Self::Running(_) => None,
        }
    }
}

impl Output {
    /// What a command that is only pretended gives.
    pub fn assumed(stdout: Option<String>) -> Self {
        Self { code: Some(0), stdout: stdout.unwrap_or_default(), ..Self::default() }
    }
}
