//! What a component can be asked to do. A model and a proxy answer the same `Op`s.

use downbeat_core::{Bytes, Nanos};

use crate::{Change, Datagrams, FileOp, HttpRequest, Lifecycle, ProcessOp, RequestOp, Responder, Service, Traffic};

#[derive(Clone, Debug, PartialEq)]
pub enum Op {
    Process(ProcessOp),
    File(FileOp),
    /// An [`Event::Transferred`](crate::Event::Transferred) follows.
    Traffic(Traffic),
    Request(RequestOp),
    Http(Box<HttpRequest>),
    /// Ends once the change is made. The component takes it back after `duration`, or at the end of its test.
    Change {
        change: Change,
        duration: Option<Nanos>,
    },
    Lifecycle(Lifecycle),
    Model(ModelOp),
}

/// What only a model is asked for.
#[derive(Clone, Debug, PartialEq)]
pub enum ModelOp {
    /// A `sleep` in a `model` body, or a fitted time: work that depends on the machine's speed.
    Work(Nanos),
    /// Waits for a worker and holds it, with no network between. It is answered as a request is.
    Serve(Service),
    /// Goes on with a request whose [`Responder`] is outside the model. Without `keep`, its connection then closes.
    Respond { down: Bytes, keep: bool },
    /// A rehearsed fault: the machine vanishes from the network, control included, until `Revive`. It has no answer.
    Unplug,
}

impl Op {
    pub fn is_traffic(&self) -> bool {
        matches!(self, Self::Traffic(_))
    }

    /// How long its own arguments say that it may take.
    pub fn stated_time(&self) -> Nanos {
        match *self {
            Self::Model(ModelOp::Work(time)) | Self::Lifecycle(Lifecycle::Reboot { wait: time, .. }) => time,
            Self::Traffic(ref traffic) => traffic.load.datagrams().map_or(Nanos::ZERO, Datagrams::duration),
            Self::Request(RequestOp { reply: Responder::Workers { ref service, .. }, .. })
            | Self::Model(ModelOp::Serve(ref service)) => service.time,
            Self::Http(ref request) => request.timeout,
            _ => Nanos::ZERO,
        }
    }

    /// How long it may cut the member off from the conductor.
    pub fn silence(&self) -> Option<Nanos> {
        match *self {
            Self::Change { ref change, duration } => duration.filter(|_| change.cuts()),
            Self::Lifecycle(Lifecycle::Reboot { wait, .. }) => Some(wait),
            _ => None,
        }
    }
}

macro_rules! families {
    ($($variant:ident($family:ty)),*) => {
        $(impl From<$family> for Op {
            fn from(op: $family) -> Self {
                Self::$variant(op)
            }
        })*
    };
}

families!(Process(ProcessOp), File(FileOp), Traffic(Traffic), Lifecycle(Lifecycle), Model(ModelOp));

impl From<Change> for Op {
    fn from(change: Change) -> Self {
        Self::Change { change, duration: None }
    }
}
