//! What a real `http` call says of its server.

use downbeat_core::Nanos;
use downbeat_store::Sym;
use downbeat_store::rows::RequestRow;

/// A reply of up to this many bytes arrives at once, so any wait for the rest of it is the server's.
const SMALL_REPLY: u64 = 14_000;
/// In bytes a nanosecond, the least that loopback gives each of many calls. A guess.
const LOOPBACK_RATE: f64 = 0.02;

#[derive(Clone, Copy)]
pub struct HttpCall {
    /// The component that its URL names.
    pub host: Option<Sym>,
    pub up: Option<u64>,
    pub down: Option<u64>,
    /// Whether its status says that the server did not do what was asked, for a reason of the server's own.
    pub is_unserved: bool,
    /// From its start.
    sent: Nanos,
    first_byte: Option<Nanos>,
}

impl From<&RequestRow> for HttpCall {
    fn from(row: &RequestRow) -> Self {
        let RequestRow { server: host, bytes_up: up, bytes_down: down, .. } = *row;
        let is_unserved = matches!(row.status, Some(429 | 500..));
        Self { host, up, down, is_unserved, sent: row.sent_ns.unwrap_or_default(), first_byte: row.first_byte_ns }
    }
}

impl HttpCall {
    /// How much of the time `at_server` its client did not spend waiting for the first byte. The conductor times a call
    /// from asking for it to hearing of its end, and on a busy machine both take a while.
    pub fn lag(&self, at_server: f64) -> f64 {
        self.first_byte.map_or(0.0, |first_byte| (at_server - (first_byte - self.sent).0 as f64).max(0.0))
    }

    /// How long after the start of a call that `took` so long its server had it, and for how long. The rest is on the
    /// network, which a dry run simulates unless the server is no component.
    pub fn at_server(&self, took: f64, round_trip: f64, used_links: bool) -> (f64, f64) {
        let (sent, down) = (self.sent.0 as f64, self.down.unwrap_or(0));
        let body = self.first_byte.map_or(0.0, |first_byte| took - first_byte.0 as f64);
        let carrying = match down {
            _ if self.host.is_none() => return (0.0, took),
            ..=SMALL_REPLY => 0.0,
            _ if used_links => body,
            _ => body.min(down as f64 / LOOPBACK_RATE),
        };
        let time = (took - sent - carrying).max(1.0);
        (sent, time - round_trip.min(time / 2.0))
    }
}
