//! An ordered stream of messages that survives the loss of its connection, and delivers each exactly once.
//!
//! Each side counts the messages that it has received, and keeps those that it has sent until the other side
//! has counted them. A new connection starts by exchanging the two counts.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::convert::Infallible;
use std::marker::PhantomData;
use std::time::Duration;

use bytes::Bytes;
use downbeat_core::Nanos;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio::sync::Notify;
use tokio::time::Instant;

use crate::connection::{Inbox, frame};
use crate::{ClockReading, Connection, Error, MAX_FRAME};

/// How much may arrive before it is acknowledged, and how much is written at once.
const BATCH: usize = 128 << 10;

#[derive(Serialize, Deserialize)]
pub(crate) enum Frame<T> {
    Message(T),
    Received(u64),
    AskReceived,
    Probe(Nanos),
    Echo(Nanos, ClockReading),
}

pub enum Heard<T> {
    Message(T),
    /// To be answered with [`Link::echo`].
    Probe(Nanos),
    Echo(Nanos, ClockReading),
}

pub struct Link<Out> {
    /// The period of the conductor's probes.
    beat: Duration,
    outgoing: RefCell<Outgoing>,
    received: Cell<u64>,
    heard: Cell<Instant>,
    writable: Notify,
    acknowledged: Notify,
    out: PhantomData<Out>,
}

#[derive(Default)]
struct Outgoing {
    /// How many messages the other side has counted.
    acknowledged: u64,
    /// The messages after those.
    kept: VecDeque<Bytes>,
    /// How many of `kept` the present connection has taken.
    written: usize,
    /// Frames that are not worth sending again.
    passing: Vec<u8>,
    ask: bool,
}

impl<Out: Serialize> Link<Out> {
    pub fn new(beat: Duration) -> Self {
        Self {
            beat,
            outgoing: RefCell::default(),
            received: Cell::new(0),
            heard: Cell::new(Instant::now()),
            writable: Notify::new(),
            acknowledged: Notify::new(),
            out: PhantomData,
        }
    }

    /// Queues a message, unless it is too large for the other side to accept.
    pub fn send(&self, message: &Out) -> bool {
        let bytes = frame(&Frame::Message(message));
        let fits = bytes.len() <= MAX_FRAME;
        if fits {
            self.outgoing.borrow_mut().kept.push_back(bytes);
            self.writable.notify_one();
        }
        fits
    }

    pub fn probe(&self, now: Nanos) {
        self.pass(Frame::Probe(now));
    }

    pub fn echo(&self, probe: Nanos, reading: ClockReading) {
        self.pass(Frame::Echo(probe, reading));
    }

    /// Every passing frame also says how much has been received.
    fn pass(&self, passing: Frame<()>) {
        let queue = &mut self.outgoing.borrow_mut().passing;
        if queue.len() < BATCH {
            if !matches!(passing, Frame::Received(_)) {
                queue.extend(frame(&Frame::<()>::Received(self.received())));
            }
            queue.extend(frame(&passing));
        }
        self.writable.notify_one();
    }

    pub fn received(&self) -> u64 {
        self.received.get()
    }

    /// When the last byte arrived.
    pub fn heard(&self) -> Instant {
        self.heard.get()
    }

    /// Waits until the other side has everything that has been sent so far.
    pub async fn delivered(&self) {
        let all = {
            let mut outgoing = self.outgoing.borrow_mut();
            outgoing.ask = !outgoing.kept.is_empty();
            outgoing.acknowledged + outgoing.kept.len() as u64
        };
        self.writable.notify_one();
        while self.outgoing.borrow().acknowledged < all {
            self.acknowledged.notified().await;
        }
    }

    /// Serves the link until the connection fails. The other side has received `theirs` messages so far.
    pub async fn serve<In: DeserializeOwned>(
        &self,
        mut connection: Connection,
        theirs: u64,
        hear: impl FnMut(Heard<In>),
    ) -> Error {
        self.heard.set(Instant::now());
        if let Err(error) = self.acknowledge(theirs) {
            return error;
        }
        self.outgoing.borrow_mut().written = 0;
        self.outgoing.borrow_mut().passing.clear();
        let (reader, writer) = tokio::io::split(connection.stream);
        let Err(error) = tokio::select! {
            biased;
            failed = self.read(reader, &mut connection.inbox, hear) => failed,
            failed = self.write(writer) => failed,
        };
        error
    }

    fn acknowledge(&self, count: u64) -> Result<(), Error> {
        let mut outgoing = self.outgoing.borrow_mut();
        let fresh = count.checked_sub(outgoing.acknowledged).filter(|&fresh| fresh <= outgoing.kept.len() as u64);
        let fresh = fresh.ok_or_else(|| Error::Garbled("it miscounted the messages".into()))? as usize;
        outgoing.kept.drain(..fresh);
        outgoing.written = outgoing.written.saturating_sub(fresh);
        outgoing.acknowledged = count;
        self.acknowledged.notify_waiters();
        Ok(())
    }

    async fn read<In: DeserializeOwned>(
        &self,
        mut reader: impl AsyncRead + Unpin,
        inbox: &mut Inbox,
        mut hear: impl FnMut(Heard<In>),
    ) -> Result<Infallible, Error> {
        let (mut owed, mut probed) = (0, self.heard());
        loop {
            while let Some(frame) = inbox.next()? {
                match frame {
                    Frame::Message(message) => {
                        self.received.set(self.received() + 1);
                        hear(Heard::Message(message));
                    }
                    Frame::Received(count) => self.acknowledge(count)?,
                    Frame::AskReceived => owed = BATCH,
                    Frame::Probe(sent) => {
                        (owed, probed) = (0, self.heard());
                        hear(Heard::Probe(sent));
                    }
                    Frame::Echo(sent, reading) => {
                        probed = self.heard();
                        hear(Heard::Echo(sent, reading));
                    }
                }
            }
            // On a slow link a probe queues behind a file, and the sender must still hear that all is well.
            if owed >= BATCH || self.heard() - probed > self.beat * 3 / 2 {
                self.pass(Frame::Received(self.received()));
                (owed, probed) = (0, self.heard());
            }
            owed += inbox.fill(&mut reader).await?;
            self.heard.set(Instant::now());
        }
    }

    async fn write(&self, mut writer: impl AsyncWrite + Unpin) -> Result<Infallible, Error> {
        loop {
            let batch = self.outgoing.borrow_mut().batch();
            if batch.is_empty() {
                self.writable.notified().await;
            } else {
                writer.write_all(&batch).await?;
                writer.flush().await?;
            }
        }
    }
}

impl Outgoing {
    fn batch(&mut self) -> Vec<u8> {
        let mut batch = std::mem::take(&mut self.passing);
        while let Some(message) = self.kept.get(self.written).filter(|_| batch.len() < BATCH) {
            batch.extend_from_slice(message);
            self.written += 1;
        }
        if self.written == self.kept.len() && std::mem::take(&mut self.ask) {
            batch.extend(frame(&Frame::<()>::AskReceived));
        }
        batch
    }
}

#[cfg(test)]
mod tests {
    use tokio::net::{TcpListener, TcpStream};

    use super::*;
    use crate::keys::{Key, Keys};

    #[tokio::test]
    async fn messages_arrive_once_and_in_order_across_broken_connections() {
        let keys = Keys::generate();
        let connector = Key { path: "c".into(), text: keys.conductor }.connector().unwrap();
        let acceptor = Key { path: "a".into(), text: keys.agent }.acceptor().unwrap();
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let (sender, receiver) = (Link::new(Duration::from_secs(1)), Link::<()>::new(Duration::from_secs(1)));
        let (mut arrived, mut unsent) = (Vec::new(), 0..600u32);
        while arrived.len() < 600 {
            // Each connection breaks as soon as it has delivered something, with messages and counts on their way.
            for n in unsent.by_ref().take(100) {
                sender.send(&(n, "x".repeat(30_000)));
            }
            let client = TcpStream::connect(listener.local_addr().unwrap()).await.unwrap();
            let server = listener.accept().await.unwrap().0;
            let (near, far) =
                tokio::join!(Connection::connect(client, &connector), Connection::accept(server, &acceptor));
            let (theirs, enough) = (receiver.received(), Notify::new());
            let hear = |heard| {
                let Heard::<(u32, String)>::Message((n, _)) = heard else { return };
                arrived.push(n);
                enough.notify_one();
            };
            tokio::select! {
                () = enough.notified() => {}
                error = sender.serve::<()>(near.unwrap(), theirs, |_| {}) => panic!("{error}"),
                error = receiver.serve(far.unwrap(), 0, hear) => panic!("{error}"),
            }
        }

        assert_eq!(arrived, (0..600).collect::<Vec<_>>());
    }
}
