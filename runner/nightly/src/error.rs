//! Why a night could not be run. All but `Run` are mistakes in the plan.

use downbeat_core::ExitCode;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("a part gives its version to `{0}`, but no score has that param")]
    UnusedParam(String),
    #[error("\"{test}\" in {job} covers `{part}`, which is no part of the plan; {hint}")]
    UnknownPart { test: String, job: String, part: String, hint: String },
    /// Each test that fails, in words.
    #[error("{}", .0.join("\n"))]
    DryRunFailed(Vec<String>),
    #[error(transparent)]
    Run(#[from] downbeat_run::Error),
}

impl Error {
    pub fn exit_code(&self) -> ExitCode {
        if let Self::Run(error) = self { error.exit_code() } else { ExitCode::BadInput }
    }
}

impl From<downbeat_store::Error> for Error {
    fn from(error: downbeat_store::Error) -> Self {
        Self::Run(error.into())
    }
}

/// An error's text, without its colours.
pub(crate) fn plain(error: &impl ToString) -> String {
    downbeat_secret::mask(&anstream::adapter::strip_str(&error.to_string()).to_string()).into()
}
