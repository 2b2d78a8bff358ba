//! Why a run could not be made.

use std::io;
use std::path::PathBuf;

use downbeat_core::ExitCode;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// Diagnostics that are ready to show, in colour.
    #[error("{0}")]
    Mistakes(String),
    #[error("cannot read the {what} `{}`: {why}", path.display())]
    Unreadable { what: &'static str, path: PathBuf, why: String },
    #[error("no test, use case or suite is named `{pattern}`; {hint}")]
    NoSuchTest { pattern: String, hint: String },
    #[error("--rotate needs a group that the score picks, and `{group}` is none; {hint}")]
    NotPicked { group: String, hint: String },
    #[error("no machine that `{group}` could be has `vars.{key}`")]
    NoSuchVariable { group: String, key: String },
    #[error("`{}` holds a change that cannot be read: {why}", dir.display())]
    UnreadableChange { dir: PathBuf, why: serde_json::Error },
    #[error("the run in {} does not say how it was started", .0.display())]
    NoInvocation(PathBuf),
    #[error("only a dry run has a --speed")]
    SpeedOfRealRun,
    #[error("a dry run needs --watch to use --port")]
    PortWithoutWatch,
    /// The diagnostic of a `pick` that the machines which answer cannot fill.
    #[error("too few machines answer\n{0}")]
    TooFewMachines(String),
    #[error("{member} is down, and missed its turn: {why}")]
    MissedTurn { member: String, why: String },
    #[error("cannot serve the run's API{}: {why}", port.map_or(String::new(), |port| format!(" on port {port}")))]
    Api { port: Option<u16>, why: io::Error },
    #[error("cannot find this program's own file: {0}")]
    OwnFile(io::Error),
    #[error("cannot start a thread: {0}")]
    Thread(#[from] rayon::ThreadPoolBuildError),
    #[error(transparent)]
    Unwritable(#[from] downbeat_operations::Unwritable),
    #[error(transparent)]
    Proxy(#[from] downbeat_proxy::Error),
    #[error(transparent)]
    Store(#[from] downbeat_store::Error),
}

impl Error {
    pub fn exit_code(&self) -> ExitCode {
        match self {
            Self::Mistakes(_)
            | Self::Unreadable { .. }
            | Self::NoSuchTest { .. }
            | Self::NotPicked { .. }
            | Self::NoSuchVariable { .. }
            | Self::UnreadableChange { .. }
            | Self::NoInvocation(_)
            | Self::SpeedOfRealRun
            | Self::PortWithoutWatch
            | Self::Proxy(downbeat_proxy::Error::Input(_)) => ExitCode::BadInput,
            Self::Store(error) if error.is_bad_input() => ExitCode::BadInput,
            Self::TooFewMachines(_)
            | Self::MissedTurn { .. }
            | Self::Api { .. }
            | Self::OwnFile(_)
            | Self::Thread(_)
            | Self::Unwritable(_)
            | Self::Proxy(_)
            | Self::Store(_) => ExitCode::Unavailable,
        }
    }
}
