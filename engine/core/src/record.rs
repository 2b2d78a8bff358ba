//! The rows of a run's tables, as the conductor hands them to the recorder.

use serde::{Deserialize, Serialize};

use crate::radio::{Band, Standard};
use crate::units::Quantity;
use crate::{ComponentId, Name, Nanos, TestId, words};

/// Unique in a run, counted from 1 in the order that steps start.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct StepId(pub u64);

/// Where a row belongs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Place {
    pub test: TestId,
    pub step: Option<StepId>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Record {
    /// Comes before any other row of that test, so that a run that is killed can still name it.
    TestStarted(TestHead),
    Test(Test),
    Step(Step),
    Action(Action),
    Transfers(Place, Vec<Transfer>),
    Request(Box<RequestRecord>),
    Sample(Sample),
    /// With the name of the server, or of a fit's pool of workers.
    Queue(TestId, Name, Origin, QueueSample),
    Incident(Incident),
    Metric(Metric),
    Host(ComponentId, Box<Host>),
    Call(Box<RobustnessCall>),
    /// The score called `report()`.
    ReportWanted,
}

words! {
    pub enum Mode {
        Simulated = "simulated",
        Real = "real",
        Mixed = "mixed",
    }
}

words! {
    pub enum Origin {
        Simulated = "simulated",
        Measured = "measured",
    }
}

words! {
    /// From best to worst. A run's verdict is that of its worst test, where `Blocked` counts as `Failed`.
    pub enum Verdict {
        /// Left out by `--only` or `--skip`.
        Skipped = "skipped",
        Passed = "passed",
        Degraded = "degraded",
        /// Not run, since a test that it needs did not pass.
        Blocked = "blocked",
        Failed = "failed",
        Interrupted = "interrupted",
    }
}

words! {
    /// Why a test did not pass.
    pub enum VerdictCause {
        NotSelected = "not-selected",
        /// It lost a member, and that was neither planned nor handled.
        LostMember = "lost-member",
        /// It would have used a member that was out before it began.
        AbsentMember = "absent-member",
        /// A live peer did not get a transfer, and the score was not told.
        MissedTransfer = "missed-transfer",
        /// The lab never gave counts that the test waited for.
        Uncounted = "uncounted",
        /// A machine could not take back a change to its network, or did not say that it had cleaned up.
        UndoFailed = "undo-failed",
        Needs = "needs",
        /// An uncaught false `expect`.
        Expect = "expect",
        /// An uncaught failure on the conductor.
        Failure = "failure",
        /// A step's group had too few live members.
        BelowMinimum = "below-minimum",
        /// It, or a block around it or within it, ran out of time.
        Timelimit = "timelimit",
        /// A call of a robustness test failed.
        Robustness = "robustness",
        /// An arrival of a step could not start.
        MissedArrival = "missed-arrival",
        /// It could never have ended, as in a deadlock.
        Stuck = "stuck",
        /// It reached one of Downbeat's limits.
        Limit = "limit",
        /// It did nothing that could have failed.
        Empty = "empty",
        Interrupted = "interrupted",
    }
}

impl VerdictCause {
    pub fn verdict(self) -> Verdict {
        use VerdictCause::*;
        match self {
            NotSelected => Verdict::Skipped,
            LostMember | AbsentMember | MissedTransfer | Uncounted | UndoFailed => Verdict::Degraded,
            Needs => Verdict::Blocked,
            Expect | Failure | BelowMinimum | Timelimit | Robustness | MissedArrival | Stuck | Limit | Empty => {
                Verdict::Failed
            }
            Interrupted => Verdict::Interrupted,
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct TestHead {
    pub id: TestId,
    pub suite: Option<Name>,
    pub usecase: Option<Name>,
    /// The requirement that its use case names.
    pub requirement: Option<Name>,
    pub name: Name,
    pub start: Nanos,
}

/// Test 0 spans the run. It has this row only if it did something itself or the score has no other test.
#[derive(Clone, Debug, PartialEq)]
pub struct Test {
    pub head: TestHead,
    pub end: Nanos,
    /// `None` if it passed.
    pub cause: Option<VerdictCause>,
    pub message: Option<String>,
    /// Whether it was stopped before the end of its statements.
    pub cut_short: bool,
    /// The members that it would have used, had they not been out before it began.
    pub absent: Vec<ComponentId>,
}

impl Test {
    pub fn verdict(&self) -> Verdict {
        self.cause.map_or(Verdict::Passed, VerdictCause::verdict)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Step {
    pub id: StepId,
    pub test: TestId,
    pub file: Name,
    pub line: u32,
    /// The start of its text in the score.
    pub label: Name,
    pub start: Nanos,
    pub end: Nanos,
    pub members: u32,
    pub completed: u32,
    pub dropped: u32,
    /// The member that the step waited for last.
    pub slowest: Option<ComponentId>,
    /// The median time that members took to complete it.
    pub median: Option<Nanos>,
    /// From the first member's start on its own machine to the last one's.
    pub start_spread: Option<Nanos>,
    pub utilization: Option<f64>,
}

words! {
    pub enum Ending {
        Ok = "ok",
        Error = "error",
        Timeout = "timeout",
        Cancelled = "cancelled",
    }
}

/// One call of an action or an operation. Rows come in the order that calls end.
#[derive(Clone, Debug, PartialEq)]
pub struct Action {
    pub place: Place,
    /// `None` is the conductor.
    pub component: Option<ComponentId>,
    pub name: Name,
    /// Whether this is a built-in operation rather than one of the score's actions.
    pub operation: bool,
    /// How many actions it was called within.
    pub depth: u16,
    pub origin: Origin,
    pub start: Nanos,
    pub end: Nanos,
    pub outcome: Ending,
    pub message: Option<String>,
    /// Whether it, or an operation within it, only pretended.
    pub assumed: bool,
    /// How much of its time went on transfers. `None` if it ran a command or moved a file, whose traffic is not seen.
    pub network: Option<Nanos>,
    /// How much went on waiting for a worker, and on being served. `None` if no worker was asked for.
    pub waiting: Option<Nanos>,
    pub service: Option<Nanos>,
}

/// One request to one peer, from when it was asked for until its answer was known. `None` was not measured.
#[derive(Clone, Debug, PartialEq)]
pub struct RequestRecord {
    pub place: Place,
    /// `None` is the conductor.
    pub client: Option<ComponentId>,
    /// `None` is a server outside the lab.
    pub server: Option<ComponentId>,
    pub operation: Name,
    pub origin: Origin,
    pub start: Nanos,
    pub end: Nanos,
    pub outcome: Ending,
    /// Whether it found the queue full.
    pub refused: bool,
    pub bytes_up: Option<u64>,
    pub bytes_down: Option<u64>,
    /// How long a new connection took to open.
    pub connect: Option<Nanos>,
    /// From its start on the client until it was wholly written, and until the reply began to arrive.
    pub sent: Option<Nanos>,
    pub first_byte: Option<Nanos>,
    /// The parts of its time on the client.
    pub network: Option<Nanos>,
    pub waiting: Option<Nanos>,
    pub service: Option<Nanos>,
    /// How many it found waiting.
    pub ahead: Option<u32>,
    pub method: Option<Name>,
    pub path: Option<String>,
    pub status: Option<u16>,
}

impl RequestRecord {
    /// One that has just been asked for.
    pub fn new(place: Place, client: Option<ComponentId>, operation: Name, origin: Origin, start: Nanos) -> Self {
        Self {
            place,
            client,
            server: None,
            operation,
            origin,
            start,
            end: start,
            outcome: Ending::Cancelled,
            refused: false,
            bytes_up: None,
            bytes_down: None,
            connect: None,
            sent: None,
            first_byte: None,
            network: None,
            waiting: None,
            service: None,
            ahead: None,
            method: None,
            path: None,
            status: None,
        }
    }
}

/// One server's workers and queue over one interval.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct QueueSample {
    pub start: Nanos,
    /// Never zero.
    pub interval: Nanos,
    pub workers: Option<u32>,
    /// How many requests were being served, and how many were waiting, as means over the interval.
    pub busy: f64,
    pub waiting: f64,
    /// The most that waited at once.
    pub longest: u32,
    /// How many requests came, and how many of those found the queue full.
    pub arrived: u64,
    pub refused: u64,
}

words! {
    pub enum TransferKind {
        Tcp = "tcp",
        Udp = "udp",
        Multicast = "multicast",
    }
}

words! {
    pub enum End {
        Sender = "sender",
        Receiver = "receiver",
    }
}

/// One sender and one receiver. Bytes are payload. `None` was not measured.
#[derive(Clone, Debug, PartialEq)]
pub struct Transfer {
    pub sender: ComponentId,
    pub receiver: ComponentId,
    pub kind: TransferKind,
    pub origin: Origin,
    pub start: Nanos,
    pub end: Nanos,
    /// What the score asked for. While a transfer is open, only what is due by now.
    pub bytes_asked: Option<u64>,
    pub bytes_sent: Option<u64>,
    pub bytes_received: Option<u64>,
    pub packets_sent: Option<u64>,
    pub packets_received: Option<u64>,
    pub latency: Option<Latency>,
    pub outcome: Ending,
}

impl Transfer {
    /// The share of what was asked for that arrived.
    pub fn delivery(&self) -> Option<f64> {
        delivery(self.bytes_asked.or(self.bytes_sent), self.bytes_received, self.outcome)
    }
}

/// The share of what was `asked` for that arrived. A transfer that failed with nothing counted delivered nothing.
#[inline]
pub fn delivery(asked: Option<u64>, received: Option<u64>, outcome: Ending) -> Option<f64> {
    let received = received.or((outcome != Ending::Ok).then_some(0))?;
    Some((received as f64 / asked.filter(|&asked| asked > 0)? as f64).min(1.0))
}

/// The one-way delay of the datagrams that arrived.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Latency {
    pub p50: Nanos,
    pub p95: Nanos,
    pub p99: Nanos,
    pub max: Nanos,
}

words! {
    pub enum LinkKind {
        Wifi = "wifi",
        Wired = "wired",
        Interface = "interface",
    }
}

/// One link over one interval. `None` was not measured.
#[derive(Clone, Debug, PartialEq)]
pub struct Sample {
    pub test: TestId,
    /// The access point, or the component whose wire or interface this is.
    pub link: ComponentId,
    pub kind: LinkKind,
    pub origin: Origin,
    pub standard: Option<Standard>,
    pub band: Option<Band>,
    pub channel: Option<u16>,
    pub start: Nanos,
    /// Never zero.
    pub interval: Nanos,
    /// The share of the interval in which the channel, or the busier direction of a wire, was in use.
    pub utilization: Option<f64>,
    pub tx_bytes: Option<u64>,
    pub rx_bytes: Option<u64>,
    pub frames: Option<u64>,
    pub retries: Option<u64>,
    pub collisions: Option<u64>,
    pub drops: Option<u64>,
    pub stations: Option<u32>,
    pub airtime: Option<Airtime>,
}

/// Shares of an interval, which add up to its utilization.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Airtime {
    /// Unicast data that arrived.
    pub data: f64,
    pub multicast: f64,
    /// Collisions, and frames that noise spoilt.
    pub retries: f64,
    /// Control and management frames.
    pub control: f64,
    /// Background load, and other access points on the channel.
    pub neighbours: f64,
}

words! {
    pub enum Level {
        Trace = "trace",
        Debug = "debug",
        Info = "info",
        Warning = "warning",
        Error = "error",
    }
}

words! {
    /// Why a member was dropped.
    pub enum Cause {
        /// It ran past the factor times its group's mean.
        Factor = "factor",
        /// It ran past a step's `timelimit`.
        Timelimit = "timelimit",
        /// It ran past the limit that holds where a score sets none.
        DefaultLimit = "default-limit",
        /// An uncaught local failure.
        Failure = "failure",
        /// `crash()`, the planned loss.
        Crash = "crash",
        /// Its agent fell silent or restarted.
        Lost = "lost",
        /// It did not answer when the run started.
        Unreachable = "unreachable",
        /// Someone took it out of a live run.
        Steered = "steered",
        /// Downbeat's own code for it panicked.
        Bug = "bug",
    }
}

/// A row of events.parquet.
#[derive(Clone, Debug, PartialEq)]
pub struct Incident {
    pub time: Nanos,
    pub place: Place,
    /// `None` is the conductor.
    pub component: Option<ComponentId>,
    /// One of [`kinds`], or a word that the lab chose.
    pub kind: &'static str,
    pub level: Level,
    pub message: String,
    /// Set for a drop.
    pub cause: Option<Cause>,
}

/// The kinds of incident that the conductor records.
pub mod kinds {
    pub const LOG: &str = "log";
    pub const DROPPED: &str = "dropped";
    /// A dropped member is back.
    pub const RETURNED: &str = "returned";
    /// An uncaught false `expect`.
    pub const EXPECT_FAILED: &str = "expect_failed";
    /// An `expect` that rests on something assumed.
    pub const BEYOND_FIT: &str = "beyond_fit";
    pub const NOT_CHECKED: &str = "not_checked";
    /// The score read a summary of which fewer than half the samples were measured.
    pub const FEW_SAMPLES: &str = "few_samples";
    /// A machine could not take back a change to its network, or did not say that it had cleaned up.
    pub const UNDO_FAILED: &str = "undo_failed";
    /// The lab never gave counts that a test waited for.
    pub const UNCOUNTED: &str = "uncounted";
    /// A round of `for ... every` that started late, or a step's arrivals that started late or not at all.
    pub const OVERRUN: &str = "overrun";
    /// A try of `retry` that failed, and was not the last.
    pub const RETRIED: &str = "retried";
    /// `status()`.
    pub const STATUS: &str = "status";
    /// An event that was published.
    pub const PUBLISHED: &str = "published";
    /// A change made to a live run. The message is the [`Steer`](crate::steer::Steer), as JSON.
    pub const STEERED: &str = "steered";
    /// A member skipped a preparation that it had been through.
    pub const PREPARED: &str = "prepared";
    /// How closely the model of a mixed run kept to the wall clock.
    pub const LAG: &str = "lag";
    /// A panic in Downbeat. One such row makes the exit code 70.
    pub const BUG: &str = "bug";
}

#[derive(Clone, Debug, PartialEq)]
pub struct Metric {
    pub time: Nanos,
    pub place: Place,
    pub component: Option<ComponentId>,
    pub name: Name,
    pub value: Quantity,
}

words! {
    /// What came of one call of a robustness test.
    pub enum CallClass {
        Ok = "ok",
        Error = "error",
        Crash = "crash",
        Timeout = "timeout",
        /// The lab or the score failed, so the program gave no answer.
        Untested = "untested",
    }
}

/// One combination of values that `combine` tried.
#[derive(Clone, Debug, PartialEq)]
pub struct RobustnessCall {
    pub place: Place,
    pub component: ComponentId,
    pub origin: Origin,
    pub action: Name,
    /// What `--call` takes to make only this call, such as `Parse:2.0.1`.
    pub id: String,
    pub arguments: Vec<CallArgument>,
    pub start: Nanos,
    pub end: Nanos,
    pub class: CallClass,
    pub code: Option<i32>,
    pub signal: Option<i32>,
    /// Whether it was the watched service that died.
    pub service_died: bool,
    pub message: Option<String>,
    /// Whether it only pretended, as a simulated command does.
    pub assumed: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct CallArgument {
    pub parameter: Name,
    pub value: Name,
    pub valid: bool,
}

impl RobustnessCall {
    /// From the index of each of its values.
    pub fn id(action: &str, indices: &[usize]) -> String {
        format!("{action}:{}", indices.iter().map(usize::to_string).collect::<Vec<_>>().join("."))
    }

    /// Whether it fails its test. An error is the right answer to an invalid value.
    pub fn is_failure(&self) -> bool {
        match self.class {
            CallClass::Ok => false,
            CallClass::Error => self.arguments.iter().all(|argument| argument.valid),
            CallClass::Crash | CallClass::Timeout | CallClass::Untested => true,
        }
    }
}

/// What an agent says of its machine, and what the conductor measured of its clock.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Host {
    pub hostname: Option<String>,
    pub os: Option<String>,
    pub kernel: Option<String>,
    pub arch: Option<String>,
    pub cpu: Option<String>,
    pub cores: Option<u32>,
    pub memory_bytes: Option<u64>,
    pub agent_version: Option<String>,
    /// Its wall clock less the conductor's.
    pub clock_offset: Option<Nanos>,
    pub clock_drift_ppm: Option<f64>,
    /// The bound on the error of its corrected times.
    pub clock_error: Option<Nanos>,
}
