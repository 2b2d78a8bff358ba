//! Why a lab could not be taken.

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The lab file or the keys are wrong.
    #[error("{0}")]
    Input(String),
    /// Another run holds the lab.
    #[error("{0}")]
    Busy(String),
    /// The lab is unreachable.
    #[error("{0}")]
    Lab(String),
}

impl From<downbeat_protocol::keys::Error> for Error {
    fn from(error: downbeat_protocol::keys::Error) -> Self {
        Self::Input(error.to_string())
    }
}
