//! Why a command could not do its job, and the exit code that says so.

use std::fmt::Display;

use downbeat_core::ExitCode;
use downbeat_secret::mask;

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    /// Bad input: nothing ran.
    #[error("error: {}", mask(.0))]
    Input(String),
    /// Bad input, as diagnostics that are ready to show.
    #[error("{0}")]
    Mistakes(String),
    /// The lab was busy or unreachable, or the results could not be written.
    #[error("error: {}", mask(.0))]
    Lab(String),
}

impl Failure {
    fn new(code: ExitCode, why: impl Display) -> Self {
        if code == ExitCode::BadInput { Self::Input(why.to_string()) } else { Self::Lab(why.to_string()) }
    }

    /// Shows it, and gives its exit code.
    pub fn report(self) -> ExitCode {
        crate::output::note(&self);
        match self {
            Self::Input(_) | Self::Mistakes(_) => ExitCode::BadInput,
            Self::Lab(_) => ExitCode::Unavailable,
        }
    }
}

impl From<downbeat_run::Error> for Failure {
    fn from(error: downbeat_run::Error) -> Self {
        match error {
            downbeat_run::Error::Mistakes(shown) => Self::Mistakes(shown),
            error => Self::new(error.exit_code(), error),
        }
    }
}

impl From<downbeat_store::Error> for Failure {
    fn from(error: downbeat_store::Error) -> Self {
        downbeat_run::Error::from(error).into()
    }
}

impl From<downbeat_proxy::Error> for Failure {
    fn from(error: downbeat_proxy::Error) -> Self {
        downbeat_run::Error::from(error).into()
    }
}

impl From<downbeat_sweep::Error> for Failure {
    fn from(error: downbeat_sweep::Error) -> Self {
        match error {
            downbeat_sweep::Error::Run(error) => error.into(),
            refusal => Self::Input(refusal.to_string()),
        }
    }
}

impl From<downbeat_nightly::Error> for Failure {
    fn from(error: downbeat_nightly::Error) -> Self {
        match error {
            downbeat_nightly::Error::Run(error) => error.into(),
            refusal => Self::Input(refusal.to_string()),
        }
    }
}

impl From<downbeat_report::compare::Error> for Failure {
    fn from(error: downbeat_report::compare::Error) -> Self {
        match error {
            downbeat_report::compare::Error::Store(error) => error.into(),
            refusal => Self::Input(refusal.to_string()),
        }
    }
}

impl From<downbeat_evidence::Error> for Failure {
    fn from(error: downbeat_evidence::Error) -> Self {
        match error {
            downbeat_evidence::Error::Run(error) => error.into(),
            refusal => Self::Input(refusal.to_string()),
        }
    }
}

impl From<downbeat_live::stored::Error> for Failure {
    fn from(error: downbeat_live::stored::Error) -> Self {
        match error {
            downbeat_live::stored::Error::Store(error) => error.into(),
            refusal => Self::Input(refusal.to_string()),
        }
    }
}
