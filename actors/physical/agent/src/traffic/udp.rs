//! The two ends of a `stream` or `multicast`.
//!
//! A datagram starts with the transfer's token and the time that it left, as far as they fit.

use std::io::{self, ErrorKind};
use std::net::{IpAddr, SocketAddr, SocketAddrV4};
use std::time::Duration;

use downbeat_core::Nanos;
use downbeat_core::random::Stream;
use downbeat_operations::{Answer, Datagrams, Extent, Gaps};
use downbeat_protocol::{Piece, Role};
use socket2::{Domain, Socket, Type};
use tokio::net::UdpSocket;
use tokio::time::{Instant, sleep_until, timeout_at};

use super::count::{Counter, Traffic};
use super::scratch::SCRATCH;
use crate::job::{Conversation, Responder};

/// Once the sender is done, a receiver that still misses datagrams waits for a gap this long, a few times at most.
const QUIET: Duration = Duration::from_millis(500);
const QUIETS: u32 = 10;
/// How far past its duration a sender that was held up may go on, to catch up.
const CATCH_UP: Duration = Duration::from_millis(500);
const RECEIVE_BUFFER: usize = 4 << 20;
/// 65,535 less the IPv4 and UDP headers.
const LARGEST: u64 = 65_507;

fn socket(address: SocketAddr, prepare: impl FnOnce(&Socket) -> io::Result<()>) -> io::Result<UdpSocket> {
    let socket = Socket::new(Domain::for_address(address), Type::DGRAM, None)?;
    socket.set_nonblocking(true)?;
    prepare(&socket)?;
    socket.bind(&address.into())?;
    UdpSocket::from_std(socket.into())
}

fn needs_ipv4() -> io::Error {
    io::Error::other("multicast needs an IPv4 address")
}

fn listening(own: IpAddr, group: Option<SocketAddrV4>) -> io::Result<UdpSocket> {
    let socket = match (group, own) {
        (None, _) => socket((own, 0).into(), |_| Ok(()))?,
        (Some(group), IpAddr::V4(own)) => {
            let address = (downbeat_platform::group_bind_address(*group.ip()), group.port());
            let socket = socket(address.into(), |socket| socket.set_reuse_address(true))?;
            socket.join_multicast_v4(*group.ip(), own)?;
            socket
        }
        (Some(_), IpAddr::V6(_)) => return Err(needs_ipv4()),
    };
    // The system gives as much of it as it allows.
    let _ = socket2::SockRef::from(&socket).set_recv_buffer_size(RECEIVE_BUFFER);
    Ok(socket)
}

pub async fn receive(
    traffic: &Traffic,
    talk: &mut Conversation,
    token: u64,
    group: Option<SocketAddrV4>,
) -> Result<Answer, String> {
    let socket = listening(traffic.address, group).map_err(|why| traffic.cannot_listen(why))?;
    let counter = traffic.start_count(&talk.job, true);
    talk.job.give(Piece::Port(socket.local_addr().map_err(|why| why.to_string())?.port()));
    let mut received = 0;
    let sent = loop {
        tokio::select! {
            piece = talk.pieces.recv() => break if let Some(Piece::Sent(sent)) = piece { sent } else { None },
            _ = socket.readable() => received += read(&counter, &socket, token).await,
        }
    };
    let last = Instant::now() + QUIET * QUIETS;
    while sent.is_none_or(|sent| received < sent) && Instant::now() < last {
        let Ok(_) = timeout_at(Instant::now() + QUIET, socket.readable()).await else { break };
        received += read(&counter, &socket, token).await;
    }
    Ok(Answer::Nothing)
}

/// Counts the next datagram, if there is one and it belongs to this transfer.
async fn read(counter: &Counter<'_>, socket: &UdpSocket, token: u64) -> u64 {
    tokio::task::coop::consume_budget().await;
    SCRATCH.with_borrow_mut(|buffer| {
        let Ok(length @ 1..) = socket.try_recv(buffer) else { return 0 };
        let datagram = &buffer[..length];
        if !token.to_be_bytes().starts_with(&datagram[..length.min(8)]) {
            return 0;
        }
        let sent = datagram.get(8..).and_then(<[u8]>::first_chunk).map(|&time| Nanos(i64::from_be_bytes(time)));
        counter.add(Role::Sink, length, sent);
        1
    })
}

pub async fn emit(
    traffic: &Traffic,
    job: &Responder,
    token: u64,
    to: &[SocketAddr],
    datagrams: Datagrams,
    seed: u64,
) -> Result<Answer, String> {
    let Datagrams { rate, extent, payload, gaps } = datagrams;
    if !(1..=LARGEST).contains(&payload.0) {
        return Err(format!("a datagram carries 1 to {LARGEST} bytes"));
    }
    let own = traffic.address;
    let socket = socket((own, 0).into(), |socket| match own {
        _ if !to.iter().any(|to| to.ip().is_multicast()) => Ok(()),
        IpAddr::V4(own) => socket.set_multicast_if_v4(&own),
        IpAddr::V6(_) => Err(needs_ipv4()),
    });
    let socket = socket.map_err(|why| format!("cannot send from {own}: {why}"))?;
    let (mut left, duration) = match extent {
        Extent::Size(size) => (size.0, f64::INFINITY),
        Extent::Duration(duration) => (u64::MAX, duration.0 as f64),
    };
    let gap = rate.map_or(0.0, |rate| payload.0 as f64 * 8e9 / rate.0.max(1) as f64);
    let mut random = Stream::new(seed, &traffic.component, "gaps");
    let mut datagram = vec![0; payload.0.max(16) as usize];
    datagram[..8].copy_from_slice(&token.to_be_bytes());
    let counter = traffic.start_count(job, true);
    let start = Instant::now();
    let after = |nanos: f64| start + Duration::from_nanos(nanos.min(1e18) as u64);
    let sending = async {
        let mut due = 0.0;
        while left > 0 && due < duration {
            if after(due) > Instant::now() {
                sleep_until(after(due)).await;
            }
            let length = left.min(payload.0) as usize;
            datagram[8..16].copy_from_slice(&traffic.clock.now().0.to_be_bytes());
            for to in to {
                // A datagram that the machine's own link or filter refuses is lost like any other.
                match socket.send_to(&datagram[..length], to).await {
                    Err(why) if why.kind() == ErrorKind::InvalidInput => {
                        return Err(format!("cannot send from {own} to {to}: {why}"));
                    }
                    _ => {}
                }
            }
            tokio::task::coop::consume_budget().await;
            counter.add(Role::Source, length, None);
            left -= length as u64;
            due += if gaps == Gaps::Poisson { random.exponential(gap) } else { gap };
        }
        Ok(())
    };
    timeout_at(after(duration) + if rate.is_some() { CATCH_UP } else { Duration::ZERO }, sending)
        .await
        .unwrap_or(Ok(()))?;
    if duration.is_finite() {
        sleep_until(after(duration)).await;
    }
    Ok(Answer::Nothing)
}
