//! What a command tells the shell.

use serde::{Deserialize, Serialize};

/// From best to worst, so the exit code of several runs together is their greatest. Files hold its number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(into = "u8", try_from = "u8")]
pub enum ExitCode {
    Success,
    /// No test failed, but one was degraded.
    Degraded,
    /// The runs are too few to tell whether a limit of `compare` holds.
    Inconclusive,
    Failed,
    /// The lab was busy or unreachable, or the results could not be written.
    Unavailable,
    /// Nothing ran.
    BadInput,
    Interrupted,
    /// In Downbeat itself.
    Bug,
}

impl ExitCode {
    const ALL: [Self; 8] = [
        Self::Success,
        Self::Degraded,
        Self::Inconclusive,
        Self::Failed,
        Self::Unavailable,
        Self::BadInput,
        Self::Interrupted,
        Self::Bug,
    ];

    pub const fn number(self) -> u8 {
        match self {
            Self::Success => 0,
            Self::Failed => 1,
            Self::BadInput => 2,
            Self::Degraded => 3,
            Self::Unavailable => 4,
            Self::Inconclusive => 5,
            Self::Bug => 70,
            Self::Interrupted => 130,
        }
    }

    pub fn is_success(self) -> bool {
        self == Self::Success
    }

    pub fn worst(codes: impl IntoIterator<Item = Self>) -> Self {
        codes.into_iter().max().unwrap_or(Self::Success)
    }
}

impl From<ExitCode> for u8 {
    fn from(code: ExitCode) -> Self {
        code.number()
    }
}

impl TryFrom<u8> for ExitCode {
    type Error = String;

    fn try_from(number: u8) -> Result<Self, String> {
        let known = Self::ALL.into_iter().find(|code| code.number() == number);
        known.ok_or_else(|| format!("{number} is no exit code of Downbeat's"))
    }
}

impl std::fmt::Display for ExitCode {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.number().fmt(f)
    }
}
