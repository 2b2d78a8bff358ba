//! What passes over the kept connection of a `request`, and the client's side of it.
//!
//! A message is a header and then payload, up to its size. Each request has one reply, and the next waits for that.

use std::cell::RefCell;
use std::collections::HashMap;
use std::io::{self, ErrorKind};
use std::net::SocketAddr;
use std::time::{Duration, Instant};

use downbeat_core::{Bytes, Nanos, TestId};
use downbeat_operations::{Exchange, RequestOp};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use socket2::{SockRef, TcpKeepalive};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::{Role, payload};

const HEADER: usize = RequestOp::HEADER.0 as usize;
/// How much of a message is written with its header, so that a short one is not cut into more segments.
const FIRST_WRITE: u64 = 16 << 10;
/// A client that waits has nothing to send again, so it asks after as long as the server would try (tcp_retries2).
const KEEPALIVE: Duration = Duration::from_secs(15 * 60);

/// Where an agent takes requests. Each must give the token.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Server {
    pub address: SocketAddr,
    pub token: u64,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Ask {
    pub up: Bytes,
    pub down: Bytes,
    /// How long it holds a worker. `None` needs no worker, and is answered at once.
    pub work: Option<Nanos>,
}

/// A request's header.
#[derive(Serialize, Deserialize)]
pub struct Heading {
    pub token: u64,
    pub test: TestId,
    pub ask: Ask,
}

/// One end of a kept connection. It tells `count` of every byte that it moves.
pub struct Kept(TcpStream);

impl Kept {
    pub fn new(stream: TcpStream) -> io::Result<Self> {
        stream.set_nodelay(true)?;
        // A request that is stopped must not go on draining the kernel's buffer onto the air.
        SockRef::from(&stream).set_linger(Some(Duration::ZERO))?;
        SockRef::from(&stream).set_tcp_keepalive(&TcpKeepalive::new().with_time(KEEPALIVE))?;
        Ok(Self(stream))
    }

    pub async fn write(&mut self, header: &impl Serialize, size: Bytes, count: impl Fn(Role, usize)) -> io::Result<()> {
        let mut first = vec![0; size.0.clamp(RequestOp::HEADER.0, FIRST_WRITE) as usize];
        postcard::to_slice(header, &mut first[..HEADER]).expect("every header fits");
        self.0.write_all(&first).await?;
        count(Role::Source, first.len());
        payload::carry(&self.0, Role::Source, size.0.saturating_sub(FIRST_WRITE), count).await
    }

    pub async fn read_header<T: DeserializeOwned>(&mut self) -> io::Result<T> {
        let mut header = [0; HEADER];
        self.0.read_exact(&mut header).await?;
        postcard::from_bytes(&header).map_err(|why| io::Error::new(ErrorKind::InvalidData, why))
    }

    /// Reads what follows the header of a message of this size.
    pub async fn read_rest(&self, size: Bytes, count: impl Fn(Role, usize)) -> io::Result<()> {
        count(Role::Sink, HEADER);
        payload::carry(&self.0, Role::Sink, size.0.saturating_sub(RequestOp::HEADER.0), count).await
    }

    /// While the other end has nothing to say, this ends only if it closes.
    pub async fn closed(&self) {
        let _ = self.0.peek(&mut [0]).await;
    }

    fn is_open(&self) -> bool {
        self.0.try_read(&mut [0]).is_err_and(|why| why.kind() == ErrorKind::WouldBlock)
    }
}

/// The size of the reply that the server gives with this account.
pub fn reply_size(ask: Ask, account: &Exchange) -> Bytes {
    if account.refused { RequestOp::HEADER } else { ask.down }
}

/// Makes requests, and keeps their connections. The one that was used last is taken first.
#[derive(Default)]
pub struct Client {
    idle: RefCell<HashMap<(TestId, Server), Vec<Kept>>>,
}

impl Client {
    /// `connect` is awaited only if no connection is idle. Dropping this closes its connection.
    pub async fn request(
        &self,
        test: TestId,
        server: Server,
        ask: Ask,
        connect: impl Future<Output = io::Result<TcpStream>>,
        count: impl Fn(Role, usize),
    ) -> Result<Exchange, String> {
        let (start, Server { address, token }) = (Instant::now(), server);
        let so_far = || Nanos::from_std(start.elapsed());
        let idle = std::iter::from_fn(|| self.idle.borrow_mut().get_mut(&(test, server))?.pop()).find(Kept::is_open);
        let (mut kept, connect) = match idle {
            Some(kept) => (kept, None),
            None => {
                let opened = connect.await.and_then(Kept::new);
                (opened.map_err(|why| format!("cannot connect to {address}: {why}"))?, Some(so_far()))
            }
        };
        let exchange = async {
            kept.write(&Heading { token, test, ask }, ask.up, &count).await?;
            let (account, first_byte): (Exchange, _) = (kept.read_header().await?, so_far());
            kept.read_rest(reply_size(ask, &account), &count).await?;
            io::Result::Ok(Exchange { connect, first_byte, ..account }.lasting(so_far()))
        };
        let exchange = exchange.await.map_err(|why| format!("the connection to {address} broke: {why}"))?;
        self.idle.borrow_mut().entry((test, server)).or_default().push(kept);
        Ok(exchange)
    }

    /// Closes the idle connections of a test, or with `None` all of them.
    pub fn close(&self, test: Option<TestId>) {
        self.idle.borrow_mut().retain(|&(own, _), _| test.is_some_and(|test| test != own));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_largest_headers_fit() {
        let ask = Ask { up: Bytes(u64::MAX), down: Bytes(u64::MAX), work: Some(Nanos::NEVER) };
        postcard::to_slice(&Heading { token: u64::MAX, test: TestId(u32::MAX), ask }, &mut [0; HEADER]).unwrap();
        let account = Exchange { waiting: Nanos::NEVER, service: Nanos::NEVER, ahead: u32::MAX, ..Exchange::default() };
        postcard::to_slice(&account, &mut [0; HEADER]).unwrap();
    }
}
