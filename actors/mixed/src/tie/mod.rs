//! The real end of a transfer whose other end is modelled: a job on an agent, and a stand-in socket here.

mod tcp;
mod udp;

use std::cell::Cell;
use std::net::SocketAddr;
use std::rc::Rc;

use downbeat_core::record::{Ending, Latency, Transfer};
use downbeat_core::{Nanos, TestId};
use downbeat_model::Relayed;
use downbeat_operations::Load;
use downbeat_protocol::{EndCount, Piece, Task};
use downbeat_proxy::{Job, Session, SharedCount};
use tokio::sync::{Notify, oneshot, watch};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

pub struct Tie {
    pub session: Rc<Session>,
    pub test: TestId,
    pub load: Load,
    pub real_sends: bool,
    pub seed: u64,
    /// The bytes that have arrived in the model. It closes when no more will.
    pub progress: watch::Receiver<u64>,
    pub cancel: CancellationToken,
    pub peer_gone: CancellationToken,
    /// Hears when the real end has sent its last datagram.
    pub sending: Option<oneshot::Sender<Result<(), String>>>,
    pub relay: Option<Relay>,
}

/// Hands a real sender's datagrams on to the model.
pub struct Relay {
    pub come: Rc<Cell<Relayed>>,
    pub bell: Rc<Notify>,
}

/// What came of a tie.
pub struct Tied {
    load: Load,
    real_sends: bool,
    /// The real end's own count.
    counted: Option<EndCount>,
    stand_in: Count,
    cancelled: bool,
    pub failure: Option<String>,
    end: Nanos,
}

/// What a stand-in has sent or received.
#[derive(Clone, Copy, Default)]
struct Count {
    bytes: u64,
    packets: u64,
    /// When the last datagram came, and when the real end had sent them all.
    latest: Nanos,
    all_sent: Option<Nanos>,
}

impl Count {
    fn add(&mut self, datagram: u64) {
        (self.bytes, self.packets) = (self.bytes + datagram, self.packets + 1);
    }
}

/// A tie under way.
struct OpenTie {
    tie: Tie,
    token: u64,
    job: Option<Job>,
    counted: SharedCount,
    count: Count,
}

impl Tie {
    pub async fn run(self) -> Tied {
        let Self { load, real_sends, .. } = self;
        let (session, cancel, counted) = (self.session.clone(), self.cancel.clone(), SharedCount::default());
        let peer_gone = self.peer_gone.clone();
        let mut tie =
            OpenTie { tie: self, token: downbeat_protocol::random(), job: None, counted, count: Count::default() };
        let result = match load {
            Load::Send(size) | Load::Fetch(size) => {
                let connect = async {
                    peer_gone.run_until_cancelled(tie.connect(size)).await.unwrap_or(Err("its peer went away".into()))
                };
                cancel.run_until_cancelled(connect).await
            }
            Load::Stream(datagrams) | Load::Multicast(datagrams) if real_sends => {
                cancel.run_until_cancelled(tie.take(datagrams)).await
            }
            // The model stops these itself, and what it had delivered by then must still arrive.
            Load::Stream(datagrams) | Load::Multicast(datagrams) => Some(tie.give(datagrams).await),
        };
        let end = session.run.epoch.now();
        if let Some(job) = &mut tie.job {
            job.cancel();
            let _ = timeout(session.claim.grace.to_std(), job.end()).await;
        }
        let cancelled = result.is_none();
        let failure = result.and_then(Result::err).map(|why| format!("{}: {why}", session.name()));
        Tied { load, real_sends, counted: tie.counted.get(), stand_in: tie.count, cancelled, failure, end }
    }
}

impl OpenTie {
    fn begin(&mut self, task: Task) {
        self.job = Some(self.tie.session.begin_counted(self.tie.test, task, &self.counted));
    }

    /// Begins a job that opens a port, and gives its address.
    async fn listening(&mut self, task: Task) -> Result<SocketAddr, String> {
        self.begin(task);
        let (session, job) = (&self.tie.session, self.job.as_mut().expect("it has begun"));
        match timeout(session.claim.grace.to_std(), job.piece()).await.map_err(|_| "it did not answer")?? {
            Piece::Port(port) => Ok((session.address(), port).into()),
            _ => Err("it opened no port".into()),
        }
    }
}

/// Waits until the model has delivered more than `done`, and gives how much more. `None` if it never will.
async fn owed(progress: &mut watch::Receiver<u64>, done: u64) -> Option<u64> {
    progress.wait_for(|&arrived| arrived > done).await.ok().map(|arrived| *arrived - done)
}

impl Tied {
    /// Turns the row of the model's leg into that of the whole transfer.
    pub fn correct(&self, row: &mut Transfer) {
        let (bytes, packets) =
            (self.counted.map(|counted| counted.bytes), self.counted.and_then(|counted| counted.packets));
        match self.load {
            _ if !self.real_sends => {
                (row.bytes_received, row.packets_received) = (bytes, packets);
                row.latency = row.latency.zip(self.counted.and_then(|counted| counted.latency)).map(|(model, real)| {
                    let [p50, p95, p99, max] = [model.p50, model.p95, model.p99, model.max].map(|it| it + real.p50);
                    Latency { p50, p95, p99, max }
                });
            }
            Load::Send(_) | Load::Fetch(_) => {
                (row.bytes_sent, row.packets_sent, row.bytes_received) = (bytes, packets, Some(self.stand_in.bytes));
            }
            Load::Stream(datagrams) | Load::Multicast(datagrams) if datagrams.rate.is_some() => {
                (row.bytes_sent, row.packets_sent) = (bytes, packets);
                // The model's leg stayed open for stragglers, and nothing that came of that is the stream's.
                if let Some(all_sent) = self.stand_in.all_sent.filter(|&all_sent| row.end >= all_sent) {
                    let last_arrival = self.stand_in.latest + row.latency.map_or(Nanos::ZERO, |latency| latency.max);
                    (row.outcome, row.end) = (Ending::Ok, row.end.min(all_sent.max(last_arrival)));
                }
            }
            Load::Stream(_) | Load::Multicast(_) => {
                // Of what reached the stand-in, the same share arrives as of what the model sent. The model set its
                // own pace, so it had no room for more than it sent.
                let thinned = |reached: u64, sent: Option<u64>, received: Option<u64>| {
                    let offered = reached.min(sent?);
                    Some((u128::from(offered) * u128::from(received?) / u128::from(sent?.max(1))) as u64)
                };
                row.bytes_received = thinned(self.stand_in.bytes, row.bytes_sent, row.bytes_received);
                row.packets_received = thinned(self.stand_in.packets, row.packets_sent, row.packets_received);
                (row.bytes_sent, row.packets_sent) = (bytes, packets);
            }
        }
        if self.load.datagrams().is_none() {
            row.end = row.end.max(self.end);
        }
        if row.outcome == Ending::Ok && (self.cancelled || self.failure.is_some()) {
            row.outcome = if self.cancelled { Ending::Cancelled } else { Ending::Error };
        }
        row.bytes_asked = self.load.asked(row);
    }
}
