//! Why a command could not do its job, and the exit code that says so.

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    /// Bad input: nothing ran.
    #[error("error: {0}")]
    Input(String),
    /// Bad input, as diagnostics that are ready to show.
    #[error("{0}")]
    Mistakes(String),
    /// The lab was busy or unreachable, or the results could not be written.
    #[error("error: {0}")]
    Lab(String),
}

impl Failure {
    /// Shows it, and gives its exit code.
    pub fn report(self) -> u8 {
        anstream::eprintln!("{self}");
        match self {
            Self::Input(_) | Self::Mistakes(_) => 2,
            Self::Lab(_) => 4,
        }
    }
}

impl From<downbeat_store::Error> for Failure {
    fn from(error: downbeat_store::Error) -> Self {
        if error.is_bad_input() { Self::Input(error.to_string()) } else { Self::Lab(error.to_string()) }
    }
}
