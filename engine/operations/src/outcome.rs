//! What comes of an operation.

use downbeat_core::Nanos;
use downbeat_core::radio::Impossible;
use serde::{Deserialize, Serialize};

use crate::{Exchange, HttpCall, Output};

#[derive(Clone, Debug, PartialEq)]
pub struct Outcome {
    pub result: Result<Answer, Failure>,
    /// Whether it only pretended: a model's `exec`, or a radio operation under `--local`.
    pub assumed: bool,
    /// When the machine itself began it, on the conductor's clock, where that is later than it was asked to.
    pub began: Option<Nanos>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Answer {
    Nothing,
    Flag(bool),
    Output(Box<Output>),
    Text(String),
    Exchange(Box<Exchange>),
    Http(Box<HttpCall>),
}

/// Why an operation failed, in words that do not repeat the member's name.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Failure {
    /// The machine or its network could not do it, and says why.
    #[error("{0}")]
    Machine(String),
    /// No radio can be set so.
    #[error("{}", .0.why)]
    Impossible(Box<Impossible>),
    /// A transfer reached none of its peers. `first` is why one of them failed.
    #[error("all {peers} transfers failed; {first}")]
    NoPeerReached { peers: u32, first: Box<Failure> },
    #[error("it was not back within {0}")]
    NotBack(Nanos),
    #[error("the machine rebooted")]
    Rebooted,
    /// Drawn at the lab file's `failure_rate`.
    #[error("failed at random, with a failure_rate of {0}")]
    AtRandom(f64),
    #[error("failed at random, at the rate that the fit gives")]
    AsFitted,
}

impl Failure {
    /// The failure of a transfer to `peers` peers, of which each failed, and one for this reason.
    pub fn of_every_peer(self, peers: usize) -> Self {
        if peers > 1 { Self::NoPeerReached { peers: peers as u32, first: Box::new(self) } } else { self }
    }
}

impl From<String> for Failure {
    fn from(why: String) -> Self {
        Self::Machine(why)
    }
}

impl From<&str> for Failure {
    fn from(why: &str) -> Self {
        Self::Machine(why.into())
    }
}

impl From<Impossible> for Failure {
    fn from(impossible: Impossible) -> Self {
        Self::Impossible(Box::new(impossible))
    }
}

impl Outcome {
    pub const DONE: Self = Self::ok(Answer::Nothing);

    pub const fn ok(answer: Answer) -> Self {
        Self { result: Ok(answer), assumed: false, began: None }
    }

    pub const fn assumed(answer: Answer) -> Self {
        Self { result: Ok(answer), assumed: true, began: None }
    }

    pub fn failed(why: impl Into<Failure>) -> Self {
        Self { result: Err(why.into()), assumed: false, began: None }
    }
}
