//! Many runs of a score: which to make, where they are kept, and what they say together.
//!
//! Nothing here opens a lab. Whoever calls hands in the way to make one run.

mod files;
pub mod nightly;
pub mod rehearse;
pub mod sweep;

pub use files::digest;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Input(String),
    #[error(transparent)]
    Store(#[from] downbeat_store::Error),
}

/// The exit code of several runs together.
pub fn worst_exit_code(codes: impl IntoIterator<Item = u8>) -> u8 {
    const FROM_BEST: [u8; 7] = [0, 3, 1, 4, 2, 130, 70];
    codes.into_iter().max_by_key(|code| FROM_BEST.iter().position(|known| known == code)).unwrap_or(0)
}
