//! What a component can be asked to do, and what comes of it. A model and a proxy answer the same `Op`s.

use std::path::PathBuf;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use downbeat_core::radio::Settings;
use downbeat_core::{BitRate, Bytes, ComponentId, Nanos, OpId, words};

/// The other ends of a transfer: never empty, and never the member that performs it.
pub type Peers = Arc<[ComponentId]>;

#[derive(Clone, Debug, PartialEq)]
pub enum Op {
    Ping,
    /// A `sleep` in a `model` body: work that depends on the machine's speed. Only models get it.
    Work(Nanos),
    /// Answers with [`Answer::Output`] whatever the exit code: the conductor judges that.
    Exec(Box<Process>),
    /// Ends once the process has started. This op's id is the process's handle.
    Start(Box<Process>),
    /// Ends a process tree, and answers with [`Answer::Output`]. It is no failure if it has ended already.
    Stop(OpId),
    /// Answers with [`Answer::Flag`].
    Running(OpId),
    /// `from` is on the conductor, and `to` on the member.
    Copy {
        from: PathBuf,
        to: String,
        size: Option<Bytes>,
    },
    /// `into` is the folder for this test and component, relative to the run's folder.
    Collect {
        pattern: String,
        into: PathBuf,
        size: Option<Bytes>,
    },
    Reboot {
        wait: Nanos,
        redeploy: bool,
    },
    Send {
        to: Peers,
        size: Bytes,
    },
    Fetch {
        from: Peers,
        size: Bytes,
    },
    Stream {
        to: Peers,
        datagrams: Datagrams,
    },
    Multicast {
        to: Peers,
        datagrams: Datagrams,
    },
    /// Ends when the laptop is associated; with `None`, to its own access point or else any that has room.
    Join(Option<ComponentId>),
    /// This, `Radio` and `Degrade` end once the change is made. The component undoes it after `duration`.
    Leave {
        duration: Option<Nanos>,
    },
    Radio {
        on: bool,
        duration: Option<Nanos>,
    },
    Configure(Box<Settings>),
    Degrade {
        impairment: Impairment,
        duration: Option<Nanos>,
    },
    Restore,

    // The rest are the conductor's own, and no score names them.
    /// The member is dropped: its processes end, and so does every transfer from it or to it.
    Silence,
    /// Ends when a dropped member answers, and takes part again.
    Revive,
    /// Undoes every `Join`, `Leave`, `Radio`, `Configure` and `Degrade` made in this op's test.
    Undo,
    /// `Undo`, and ends every process that this op's test left running.
    EndTest,
    /// Answers with [`Answer::Text`]: what the machine keeps for the conductor from run to run. `Some` replaces it first.
    Memo(Option<String>),
    /// A rehearsed fault: the machine vanishes from the network, control included, until `Revive`. Only models
    /// get it, and they never answer it.
    Unplug,
}

impl Op {
    /// Whether an [`Event::Transferred`](crate::Event::Transferred) follows.
    pub fn is_traffic(&self) -> bool {
        matches!(self, Self::Send { .. } | Self::Fetch { .. } | Self::Stream { .. } | Self::Multicast { .. })
    }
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
    /// What a model gives as its standard output.
    pub assume: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Datagrams {
    /// Payload bits a second, for each peer of a stream. `None` is `max`.
    pub rate: Option<BitRate>,
    pub extent: Extent,
    pub payload: Bytes,
    pub gaps: Gaps,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Extent {
    Duration(Nanos),
    /// Ends when the last datagram, which may be short, has been sent.
    Size(Bytes),
}

words! {
    pub enum Gaps {
        Even = "even",
        Poisson = "poisson",
    }
}

/// Applies to each direction of a component's link.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Impairment {
    pub loss: f64,
    pub rate: Option<BitRate>,
    pub delay: Nanos,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Outcome {
    /// An error is a local failure, and says why in words that do not repeat the member's name.
    pub result: Result<Answer, String>,
    /// Whether it only pretended: a model's `exec`, or a radio operation under `--local`.
    pub assumed: bool,
    /// When the machine itself began it, on the conductor's clock, where that is later than it was asked to.
    pub began: Option<Nanos>,
}

impl Outcome {
    pub const DONE: Self = Self::ok(Answer::Nothing);

    pub const fn ok(answer: Answer) -> Self {
        Self { result: Ok(answer), assumed: false, began: None }
    }

    pub const fn assumed(answer: Answer) -> Self {
        Self { result: Ok(answer), assumed: true, began: None }
    }

    pub fn failed(why: impl Into<String>) -> Self {
        Self { result: Err(why.into()), assumed: false, began: None }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Answer {
    Nothing,
    Flag(bool),
    Output(Box<Output>),
    Text(String),
}

/// How a process ended.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Output {
    pub code: Option<i32>,
    pub signal: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}
