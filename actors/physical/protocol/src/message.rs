//! What passes over a link. Every time is on the run's clock.

use std::net::{IpAddr, SocketAddr, SocketAddrV4};

use downbeat_core::lab::Capacity;
use downbeat_core::radio::{Band, Standard};
use downbeat_core::record::{Latency, QueueSample};
use downbeat_core::steer::{AskId, Reply, Steer};
use downbeat_core::{Bytes, Nanos, OpId, TestId};
use downbeat_operations::{Answer, Change, Datagrams, HttpRequest, Lifecycle, Output, ProcessOp};
use serde::{Deserialize, Serialize};

use crate::exchange::{Ask, Server};
use crate::{Air, CellStatus, ClockMap, Mac};

/// The most of one job's pieces that may wait. It is far more than a side that keeps to the protocol has on their way.
pub const PIECES: usize = 32;

/// Unique among one component's jobs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct JobId(pub u64);

/// From the proxy.
#[derive(Debug, Serialize, Deserialize)]
pub enum Request {
    Begin {
        job: JobId,
        test: TestId,
        task: Task,
    },
    Piece(JobId, Piece),
    /// The job still ends with a report.
    Cancel(JobId),
    Clock(ClockMap),
    /// Ends the sampling interval, as of `at`, and starts one that belongs to `test`.
    Cut {
        test: TestId,
        at: Nanos,
    },
    /// The conductor may not be heard until then.
    ExpectSilence(Nanos),
    Reply(AskId, Reply),
}

/// From the agent.
#[derive(Debug, Serialize, Deserialize)]
pub enum Report {
    Piece(JobId, Piece),
    Ended {
        job: JobId,
        began: Nanos,
        result: Result<Answer, String>,
    },
    Sampled(Usage),
    Queued(TestId, QueueSample),
    /// Something that it had already answered for went wrong, so its network is not as the score thinks.
    Fault(String),
    /// Where test traffic reaches it from now on.
    Address(IpAddr),
    /// The access point that it was found on, and its frequency.
    Home((Mac, u32)),
    /// From one of its processes. Answered by one [`Request::Reply`].
    Asked(AskId, Steer),
    /// Gives up the lock that was asked for.
    Withdrawn(AskId),
}

/// The work of one job.
#[derive(Debug, Serialize, Deserialize)]
pub enum Task {
    /// With the op's own id. An `Exec` gives [`Piece::Exited`].
    Process(OpId, ProcessOp),
    /// A `Reboot` ends once the machine has been told to.
    Lifecycle(Lifecycle),
    /// Takes the files that the proxy offers: those of one folder, or else a single one.
    Store {
        to: String,
        folder: bool,
    },
    /// Offers the files that match.
    Gather {
        pattern: String,
    },
    /// Gives [`Piece::Port`], and serves the one TCP connection that starts with `token`.
    Listen {
        token: u64,
        role: Role,
        size: Bytes,
    },
    Dial {
        token: u64,
        role: Role,
        size: Bytes,
        to: SocketAddr,
    },
    /// Gives [`Piece::Port`], and serves every request that gives `token` until it is cancelled.
    Serve {
        token: u64,
        capacity: Capacity,
    },
    /// Ends with an [`Answer::Exchange`].
    Request {
        server: Server,
        ask: Ask,
    },
    /// Ends with an [`Answer::Http`].
    Http(Box<HttpRequest>),
    /// Gives [`Piece::Port`], and counts the datagrams that start with `token` until [`Piece::Sent`].
    Receive {
        token: u64,
        group: Option<SocketAddrV4>,
    },
    /// Sends each datagram to all of `to`.
    Emit {
        token: u64,
        to: Vec<SocketAddr>,
        datagrams: Datagrams,
        seed: u64,
    },
    Change {
        change: Change,
        duration: Option<Nanos>,
        /// The access point that a `Join` names, if it is known.
        cell: Option<CellStatus>,
    },
    Air(Air),
    /// Gives [`Piece::Busy`], if it is known.
    Airtime,
    /// Gives [`Piece::Open`], after a [`Piece::Counted`] for every job that has one.
    Peek,
    Memo(Option<String>),
    /// Ends the session and everything in it.
    Release,
}

/// Which way the bytes of a TCP connection go.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Role {
    Source,
    Sink,
}

/// Part of a job's conversation, in either direction.
#[derive(Debug, Serialize, Deserialize)]
pub enum Piece {
    /// A process's output, which comes even after its job has ended or been cancelled.
    Exited {
        command: String,
        output: Box<Output>,
        /// The handle of a started process that nothing told to end.
        unbidden: Option<OpId>,
    },
    Port(u16),
    /// How many datagrams were sent, if that is known, and after how long a gap no more are to be expected.
    Sent {
        count: Option<u64>,
        quiet: Nanos,
    },
    Counted(EndCount),
    Cell(CellStatus),
    /// It is still cutting its own link.
    Cutting,
    Busy(Nanos),
    Open(Vec<Usage>),
    File(FilePiece),
}

/// See [`files`](crate::files).
#[derive(Debug, Serialize, Deserialize)]
pub enum FilePiece {
    Offer {
        name: Vec<u8>,
        size: u64,
        mode: Option<u32>,
    },
    /// The checksum of the receiver's own file, if it has one of that size.
    Have(Option<u128>),
    Same,
    Chunk(bytes::Bytes),
    /// One chunk has been written, or one folder made.
    Took,
    End(u128),
    Folder(Vec<u8>),
    NoMore,
}

/// What one end of a transfer has sent or received.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct EndCount {
    pub start: Nanos,
    /// When the last byte passed.
    pub end: Nanos,
    pub bytes: u64,
    pub packets: Option<u64>,
    pub latency: Option<Latency>,
}

/// One interface or radio over one interval: the measured part of a `Sample`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Usage {
    pub test: TestId,
    pub wifi: bool,
    pub standard: Option<Standard>,
    pub band: Option<Band>,
    pub channel: Option<u16>,
    pub start: Nanos,
    pub interval: Nanos,
    pub utilization: Option<f64>,
    pub tx_bytes: Option<u64>,
    pub rx_bytes: Option<u64>,
    pub frames: Option<u64>,
    pub retries: Option<u64>,
    pub drops: Option<u64>,
    pub stations: Option<u32>,
}
