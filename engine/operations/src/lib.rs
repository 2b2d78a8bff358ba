//! What each operation means. It is pure, and every venue builds on it.
//!
//! An [`Op`] is of one family, and each family has a file. A venue matches them with no catch-all arm, so the
//! compiler names every venue that lacks a new one. [`Command`] and [`Event`] are all that passes between the
//! conductor and a lab.

mod change;
mod command;
mod file;
mod http;
mod impairment;
mod lifecycle;
mod op;
mod outcome;
mod process;
mod request;
mod traffic;
mod workers;

pub use change::{Change, Changes, Conditions};
pub use command::{Command, Event, Presence, Query, Unwritable};
pub use file::FileOp;
pub use http::{CertificateFault, HttpBody, HttpCall, HttpFailure, HttpMeasures, HttpPhase, HttpRequest, HttpResponse};
pub use impairment::{Impairment, TokenBucket};
pub use lifecycle::Lifecycle;
pub use op::{ModelOp, Op};
pub use outcome::{Answer, Failure, Outcome};
pub use process::{Output, Process, ProcessOp};
pub use request::{Exchange, Pool, RequestOp, Responder, Service};
pub use traffic::{Datagrams, Extent, Gaps, Load, Peers, Traffic};
pub use workers::Workers;
