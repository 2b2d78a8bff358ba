//! A request: an exchange on a kept connection, which holds one of a server's workers.

use downbeat_core::lab::Capacity;
use downbeat_core::{Bytes, ComponentId, Lab, Name, Nanos};
use serde::{Deserialize, Serialize};

/// One request to one peer, answered with an [`Exchange`].
///
/// It takes a connection that an earlier request of its test has left idle, or else opens one. Cancelling it closes
/// that connection. Once it has arrived whole it is served, whether or not its client still waits.
#[derive(Clone, Debug, PartialEq)]
pub struct RequestOp {
    pub to: ComponentId,
    pub up: Bytes,
    /// Whether a new connection starts with a TLS handshake. Only a model is asked for that.
    pub secure: bool,
    pub reply: Responder,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Responder {
    Workers {
        down: Bytes,
        service: Service,
    },
    /// A real server, behind a model. The op is first answered with nothing, once the request has arrived, and then
    /// goes on with a [`ModelOp::Respond`](crate::ModelOp::Respond) of the same id.
    Outside,
}

/// What a request asks of the workers.
#[derive(Clone, Debug, PartialEq)]
pub struct Service {
    /// How long it holds one, with the machine's speed already allowed for.
    pub time: Nanos,
    pub pool: Pool,
    /// The pool's, which its first request settles.
    pub capacity: Capacity,
}

/// Whose workers.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Pool {
    Of(ComponentId),
    /// Workers that only a fit knows of.
    Named(Name),
}

/// How a request went. Its whole time is `network`, `waiting` and `service`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Exchange {
    /// The part of `network` that went on opening a connection, if it had to.
    pub connect: Option<Nanos>,
    /// From its start until the reply began to arrive.
    pub first_byte: Nanos,
    pub network: Nanos,
    pub waiting: Nanos,
    pub service: Nanos,
    /// How many it found waiting.
    pub ahead: u32,
    /// Whether it found the queue full, and the reply said only that.
    pub refused: bool,
}

impl RequestOp {
    /// Each message starts with a header, which counts towards its size. A smaller one is sent as this much.
    pub const HEADER: Bytes = Bytes(48);
}

impl Service {
    /// What the lab file makes of `work` on this component.
    pub fn of(lab: &Lab, server: ComponentId, work: Option<Nanos>) -> Self {
        let own = &lab[server];
        Self { time: work.unwrap_or(own.work).scaled(1.0 / own.speed), pool: Pool::Of(server), capacity: own.capacity }
    }
}

impl Exchange {
    pub fn total(&self) -> Nanos {
        self.network + self.waiting + self.service
    }

    /// Completes the server's account with the time that the client saw. What is left of that was the network's.
    pub fn lasting(self, total: Nanos) -> Self {
        let service = self.service.min(total).max(Nanos::ZERO);
        let waiting = self.waiting.min(total - service).max(Nanos::ZERO);
        Self { network: total - waiting - service, waiting, service, ..self }
    }
}
