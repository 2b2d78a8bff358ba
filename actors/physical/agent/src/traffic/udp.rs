//! The two ends of a `stream` or `multicast`.

use std::cell::Cell;
use std::io::{self, ErrorKind};
use std::net::{IpAddr, SocketAddr, SocketAddrV4};
use std::pin::pin;
use std::time::Duration;

use downbeat_core::Bytes;
use downbeat_core::random::Stream;
use downbeat_operations::{Answer, Datagrams, Extent, Gaps};
use downbeat_protocol::payload::SCRATCH;
use downbeat_protocol::{Datagram, Header, Piece, Role};
use socket2::{InterfaceIndexOrAddress, Socket, Type};
use tokio::net::UdpSocket;
use tokio::time::{Instant, sleep_until, timeout, timeout_at};

use super::count::{Counter, Transfers};
use crate::adapter::Adapter;
use crate::job::{Conversation, Responder};

/// A sender that is at most this many datagrams behind at its end was only held up, and has this long to send them.
const CATCH_UP: (f64, Duration) = (1024.0, Duration::from_millis(20));
const RECEIVE_BUFFER: usize = 4 << 20;

fn socket(
    adapter: &Adapter,
    address: SocketAddr,
    prepare: impl FnOnce(&Socket) -> io::Result<()>,
) -> io::Result<UdpSocket> {
    let socket = adapter.socket(adapter.address(), Type::DGRAM)?;
    prepare(&socket)?;
    socket.bind(&address.into())?;
    UdpSocket::from_std(socket.into())
}

fn needs_ipv4() -> io::Error {
    io::Error::other("multicast needs an IPv4 address")
}

fn listening(adapter: &Adapter, group: Option<SocketAddrV4>) -> io::Result<UdpSocket> {
    adapter.refresh();
    let socket = match (group, adapter.local()) {
        (None, own) => socket(adapter, (own, 0).into(), |_| Ok(()))?,
        (Some(group), IpAddr::V4(own)) => {
            let address = (downbeat_platform::group_bind_address(*group.ip()), group.port());
            let socket = socket(adapter, address.into(), |socket| socket.set_reuse_address(true))?;
            let interface =
                adapter.radio_index().map_or(InterfaceIndexOrAddress::Address(own), InterfaceIndexOrAddress::Index);
            socket2::SockRef::from(&socket).join_multicast_v4_n(group.ip(), &interface)?;
            socket
        }
        (Some(_), IpAddr::V6(_)) => return Err(needs_ipv4()),
    };
    // The system gives as much of it as it allows.
    let _ = socket2::SockRef::from(&socket).set_recv_buffer_size(RECEIVE_BUFFER);
    Ok(socket)
}

pub async fn receive(
    traffic: &Transfers,
    talk: &mut Conversation,
    token: u64,
    group: Option<SocketAddrV4>,
) -> Result<Answer, String> {
    let socket = listening(&traffic.adapter, group).map_err(|why| traffic.cannot_listen(why))?;
    let counter = traffic.start_count(&talk.job, true);
    talk.job.give(Piece::Port(socket.local_addr().map_err(|why| why.to_string())?.port()));
    let mut received = 0;
    let (sent, quiet) = loop {
        tokio::select! {
            piece = talk.pieces.recv() => match piece {
                Some(Piece::Sent { count, quiet }) => break (count, quiet),
                _ => return Err("it was never told how much was sent".into()),
            },
            _ = socket.readable() => received += read(&counter, &socket, token).await,
        }
    };
    let last = Instant::now() + Datagrams::LANDING.to_std();
    while sent.is_none_or(|sent| received < sent) && Instant::now() < last {
        let patience = Instant::now() + (quiet + counter.longest_delay()).to_std();
        let Ok(_) = timeout_at(patience.min(last), socket.readable()).await else { break };
        received += read(&counter, &socket, token).await;
    }
    Ok(Answer::Nothing)
}

/// Counts the next datagram, if there is one and it belongs to this transfer.
async fn read(counter: &Counter<'_>, socket: &UdpSocket, token: u64) -> u64 {
    tokio::task::coop::consume_budget().await;
    SCRATCH.with_borrow_mut(|buffer| {
        let Ok(length) = socket.try_recv(buffer) else { return 0 };
        let Some(Header { sent }) = Header::read(&buffer[..length], token) else { return 0 };
        counter.add(Role::Sink, length, sent);
        1
    })
}

pub async fn emit(
    traffic: &Transfers,
    job: &Responder,
    token: u64,
    to: &[SocketAddr],
    datagrams: Datagrams,
    seed: u64,
) -> Result<Answer, String> {
    let Datagrams { extent, payload, gaps, .. } = datagrams;
    if !(Bytes(1)..=Datagrams::LARGEST_PAYLOAD).contains(&payload) {
        return Err(format!("a datagram carries 1 to {} bytes", Datagrams::LARGEST_PAYLOAD.0));
    }
    let (own, local) = (traffic.adapter.address(), traffic.adapter.local());
    let socket = socket(&traffic.adapter, (local, 0).into(), |socket| match local {
        _ if !to.iter().any(|to| to.ip().is_multicast()) => Ok(()),
        IpAddr::V4(own) => socket.set_multicast_if_v4(&own),
        IpAddr::V6(_) => Err(needs_ipv4()),
    });
    let socket = socket.map_err(|why| format!("cannot send from {own}: {why}"))?;
    let (mut bytes, duration) = match extent {
        Extent::Size(size) => (size.0, f64::INFINITY),
        Extent::Duration(duration) => (u64::MAX, duration.0 as f64),
    };
    let (gap, mut random) = (datagrams.gap().unwrap_or(0.0), Stream::new(seed, &traffic.component, "gaps"));
    let first = if gaps == Gaps::Poisson { random.exponential(gap) } else { datagrams.first_due(random.unit()) };
    let mut next_gap = || if gaps == Gaps::Poisson { random.exponential(gap) } else { gap };
    let (mut datagram, counter) = (Datagram::new(token, payload), traffic.start_count(job, true));
    let start = Instant::now();
    let after = |nanos: f64| start + Duration::from_nanos(nanos.min(1e18) as u64);
    let due = Cell::new(first);
    let mut sending = pin!(async {
        for _ in (0..datagrams.count().unwrap_or(u64::MAX)).take_while(|_| due.get() < duration) {
            if after(due.get()) > Instant::now() {
                sleep_until(after(due.get())).await;
            }
            let length = bytes.min(payload.0) as usize;
            for (place, to) in to.iter().enumerate() {
                // A datagram that the machine's own link or filter refuses is lost like any other.
                match socket.send_to(datagram.stamped(traffic.clock.now(), length), to).await {
                    Err(why) if why.kind() == ErrorKind::InvalidInput => {
                        return Err(format!("cannot send from {own} to {to}: {why}"));
                    }
                    // Counted before anything can stop this task, so that no more arrive than were sent.
                    _ if place == 0 => counter.add(Role::Source, length, None),
                    _ => {}
                }
            }
            bytes -= length as u64;
            due.set(due.get() + next_gap());
            tokio::task::coop::consume_budget().await;
        }
        Ok(())
    });
    match timeout_at(after(duration), &mut sending).await {
        Ok(sent) => sent?,
        Err(_) if duration - due.get() <= CATCH_UP.0 * gap => timeout(CATCH_UP.1, sending).await.unwrap_or(Ok(()))?,
        Err(_) => {}
    }
    if duration.is_finite() {
        sleep_until(after(duration)).await;
    }
    Ok(Answer::Nothing)
}
