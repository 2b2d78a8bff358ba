//! Why a sweep could not be made. All but `Run` are bad input.

use std::path::PathBuf;

use crate::MOST_RUNS;
use crate::axis::MOST_POINTS;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("`{0}` is given to both --set and --vary; leave one out")]
    SetAndVaried(String),
    #[error("`{0}` is varied twice; give all its values at once")]
    VariedTwice(String),
    #[error("the values make more than {MOST_POINTS} combinations")]
    TooManyCombinations,
    #[error("that is {0} runs, and a sweep has at most {MOST_RUNS}")]
    TooManyRuns(u64),
    #[error("--find-max needs numbers: {0}")]
    NotNumbers(String),
    #[error("`{0}` is not a whole number, so give the values to search, as in --vary {0}=1MB..50MB:1MB")]
    NotWhole(String),
    #[error("{} holds a sweep in which {what} differed; name a new folder, so that the two are not mixed", dir.display())]
    AnotherSweep { dir: PathBuf, what: String },
    #[error(transparent)]
    Run(#[from] downbeat_run::Error),
}

impl From<downbeat_store::Error> for Error {
    fn from(error: downbeat_store::Error) -> Self {
        Self::Run(error.into())
    }
}
