//! An ordered stream of messages that survives the loss of its connection, and delivers each exactly once.
//!
//! Each side counts the messages that it has received, and keeps those that it has sent until the other side
//! has counted them. A new connection starts by exchanging the two counts. A message that is too large for one frame
//! goes in parts, each of which is counted, so that it too gets across a connection that keeps breaking.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::convert::Infallible;
use std::marker::PhantomData;
use std::time::Duration;

use bytes::Bytes;
use downbeat_core::Nanos;
use downbeat_core::text::MAX_TEXT_BYTES;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio::sync::Notify;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use crate::connection::{HEADER, Inbox, MAX_FRAME, decode, frame};
use crate::{ClockReading, Connection, Error};

/// How much may arrive before it is acknowledged, and how much is written at once.
const BATCH: usize = 128 << 10;
/// The largest message: a process's two streams of output, and room to spare.
pub const MAX_MESSAGE: usize = 2 * MAX_TEXT_BYTES + (1 << 20);
/// The most that may wait for the other side to count it, in bytes.
pub const MAX_BACKLOG: usize = 512 << 20;
/// What keeping a message costs beside its bytes, at a guess.
const OVERHEAD: usize = 64;

#[derive(Serialize, Deserialize)]
pub(crate) enum Frame<T> {
    Message(T),
    Received(u64),
    AskReceived,
    Probe(Nanos),
    Echo(Nanos, ClockReading),
    /// Some of the bytes of a `Message` frame.
    Part {
        bytes: Bytes,
        is_last: bool,
    },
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
    /// The parts of a message that have come so far.
    assembling: RefCell<Vec<u8>>,
    heard: Cell<Instant>,
    overflowed: CancellationToken,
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
    /// The cost of `kept`, in bytes.
    backlog: usize,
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
            assembling: RefCell::default(),
            overflowed: CancellationToken::new(),
            heard: Cell::new(Instant::now()),
            writable: Notify::new(),
            acknowledged: Notify::new(),
            out: PhantomData,
        }
    }

    /// Queues a message, unless it is too large for the other side to accept.
    pub fn send(&self, message: &Out) -> bool {
        let bytes = frame(&Frame::Message(message));
        if bytes.len() > MAX_MESSAGE {
            return false;
        }
        let mut outgoing = self.outgoing.borrow_mut();
        if self.overflowed.is_cancelled() || outgoing.backlog + bytes.len() > MAX_BACKLOG {
            self.overflowed.cancel();
        } else if bytes.len() <= MAX_FRAME {
            outgoing.keep(bytes);
        } else {
            for start in (HEADER..bytes.len()).step_by(BATCH) {
                let end = bytes.len().min(start + BATCH);
                outgoing
                    .keep(frame(&Frame::<()>::Part { bytes: bytes.slice(start..end), is_last: end == bytes.len() }));
            }
        }
        self.writable.notify_one();
        true
    }

    /// Waits until the backlog would have passed [`MAX_BACKLOG`]. No message is taken from then on, so none arrives
    /// after a gap, and the link's owner must end its session.
    pub async fn overflowed(&self) {
        self.overflowed.cancelled().await;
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
        outgoing.backlog -= outgoing.kept.drain(..fresh).map(|frame| frame.len() + OVERHEAD).sum::<usize>();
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
                    Frame::Part { bytes, is_last } => {
                        if let Some(message) = self.assemble(&bytes, is_last)? {
                            hear(Heard::Message(message));
                        }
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

    fn assemble<In: DeserializeOwned>(&self, part: &[u8], is_last: bool) -> Result<Option<In>, Error> {
        if self.assembling.borrow().len() + part.len() > MAX_MESSAGE {
            return Err(Error::Garbled("it sent too large a message".into()));
        }
        self.assembling.borrow_mut().extend(part);
        self.received.set(self.received() + 1);
        match is_last.then(|| decode(&self.assembling.take())).transpose()? {
            None => Ok(None),
            Some(Frame::Message(message)) => Ok(Some(message)),
            Some(_) => Err(Error::Garbled("its parts make no message".into())),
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
    fn keep(&mut self, frame: Bytes) {
        self.backlog += frame.len() + OVERHEAD;
        self.kept.push_back(frame);
    }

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
        let length = |n| if n % 250 == 7 { MAX_FRAME * 2 } else { 30_000 };
        let (mut arrived, mut unsent) = (Vec::new(), 0..600u32);
        while arrived.len() < 600 {
            // Each connection breaks as soon as it has delivered something, with messages and counts on their way.
            for n in unsent.by_ref().take(100) {
                sender.send(&(n, "x".repeat(length(n))));
            }
            let client = TcpStream::connect(listener.local_addr().unwrap()).await.unwrap();
            let server = listener.accept().await.unwrap().0;
            let (near, far) =
                tokio::join!(Connection::connect(client, &connector), Connection::accept(server, &acceptor));
            let (theirs, enough) = (receiver.received(), Notify::new());
            let hear = |heard| {
                let Heard::<(u32, String)>::Message((n, text)) = heard else { return };
                assert_eq!(text.len(), length(n));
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

    #[tokio::test]
    async fn a_link_that_is_cut_keeps_a_bounded_backlog_and_nothing_after_a_gap() {
        let (link, text) = (Link::new(Duration::from_secs(1)), "x".repeat(1 << 20));
        let backlog = || link.outgoing.borrow().backlog;
        assert!(!link.send(&"x".repeat(MAX_MESSAGE)) && link.send(&text));
        link.acknowledge(1).unwrap();
        assert_eq!(backlog(), 0);
        (1..MAX_BACKLOG >> 20).for_each(|_| assert!(link.send(&text) && !link.overflowed.is_cancelled()));
        let full = backlog();
        link.send(&text);
        link.overflowed().await;
        link.send(&String::new());
        assert!(backlog() == full && full <= MAX_BACKLOG);
    }
}
