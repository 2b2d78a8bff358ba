//! One TCP connection of a `send` or `fetch`.
//!
//! The side that dials starts with the transfer's token. Then the payload flows, and the sink confirms its last
//! byte with one of its own.

use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use downbeat_client::Dialer;
use downbeat_core::Bytes;
use downbeat_operations::Answer;
use downbeat_protocol::{Piece, Role, payload};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::task::JoinSet;
use tokio::time::timeout;

use super::count::{Counter, Transfers};
use crate::job::Responder;

/// How many callers may be waited for at once to give the token, and for how long.
const CALLERS: usize = 16;
pub(super) const TOKEN_TIME: Duration = Duration::from_secs(120);

pub async fn listen(
    traffic: &Transfers,
    job: &Responder,
    token: u64,
    role: Role,
    size: Bytes,
) -> Result<Answer, String> {
    let listener = traffic.adapter.listen(CALLERS as u32).await.map_err(|why| traffic.cannot_listen(why))?;
    let counter = traffic.start_count(job, false);
    job.give(Piece::Port(listener.local_addr().map_err(|why| why.to_string())?.port()));
    let mut callers = JoinSet::new();
    let stream = loop {
        tokio::select! {
            accepted = listener.accept(), if callers.len() < CALLERS => {
                let (mut stream, _) = accepted.map_err(|why| traffic.cannot_listen(why))?;
                callers.spawn_local(async move {
                    (timeout(TOKEN_TIME, stream.read_u64()).await.ok()?.ok()? == token).then_some(stream)
                });
            }
            Some(Ok(caller)) = callers.join_next() => if let Some(stream) = caller {
                break stream;
            },
        }
    };
    drop((listener, callers));
    carry(&counter, stream, role, size).await.map_err(|why| format!("the connection broke: {why}"))
}

pub async fn dial(
    traffic: &Transfers,
    job: &Responder,
    token: u64,
    role: Role,
    size: Bytes,
    to: SocketAddr,
) -> Result<Answer, String> {
    let counter = traffic.start_count(job, false);
    let mut stream = traffic.adapter.connect(to).await.map_err(|why| format!("cannot connect to {to}: {why}"))?;
    let carried = async {
        stream.write_u64(token).await?;
        carry(&counter, stream, role, size).await
    };
    carried.await.map_err(|why| format!("the connection to {to} broke: {why}"))
}

async fn carry(counter: &Counter<'_>, mut stream: TcpStream, role: Role, size: Bytes) -> io::Result<Answer> {
    stream.set_nodelay(true)?;
    // A transfer that is stopped must not go on draining the kernel's buffer onto the air.
    socket2::SockRef::from(&stream).set_linger(Some(Duration::ZERO))?;
    payload::carry(&stream, role, size.0, |role, bytes| counter.add(role, bytes, None)).await?;
    match role {
        Role::Source => drop(stream.read_u8().await?),
        Role::Sink => stream.write_u8(0).await?,
    }
    socket2::SockRef::from(&stream).set_linger(None)?;
    Ok(Answer::Nothing)
}
