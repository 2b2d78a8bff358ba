//! The stand-in's end of a `stream` or `multicast`.

use std::cell::RefCell;
use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::time::Duration;

use downbeat_operations::Datagrams;
use downbeat_protocol::{Datagram, Header, Piece, Task};
use socket2::SockRef;
use tokio::net::UdpSocket;
use tokio::time::{Instant, timeout, timeout_at};

use super::{Count, OpenTie, owed};

/// How long the last datagrams from a real sender are waited for.
const LANDING: Duration = Duration::from_millis(500);
const RECEIVE_BUFFER: usize = 4 << 20;

thread_local! {
    static SCRATCH: RefCell<Vec<u8>> = RefCell::new(vec![0; 1 << 16]);
}

/// A socket at only that one of this machine's addresses which faces `peer`.
async fn facing(peer: IpAddr) -> io::Result<UdpSocket> {
    let any = if peer.is_ipv4() { IpAddr::from(Ipv4Addr::UNSPECIFIED) } else { Ipv6Addr::UNSPECIFIED.into() };
    // Connecting only picks a route: it sends nothing.
    let probe = std::net::UdpSocket::bind((any, 0))?;
    probe.connect((peer, 9))?;
    UdpSocket::bind((probe.local_addr()?.ip(), 0)).await
}

fn unusable(why: io::Error) -> String {
    format!("the stand-in has no socket that faces it: {why}")
}

/// Waits for a datagram, and counts it if it belongs to this transfer.
async fn read(socket: &UdpSocket, token: u64, count: &mut Count) {
    tokio::task::coop::consume_budget().await;
    let _ = socket.readable().await;
    SCRATCH.with_borrow_mut(|buffer| {
        if let Ok(length) = socket.try_recv(buffer)
            && Header::read(&buffer[..length], token).is_some()
        {
            *count = Count { bytes: count.bytes + length as u64, packets: count.packets + 1 };
        }
    });
}

impl OpenTie {
    /// Sends the real end each datagram that the model delivers.
    pub(super) async fn give(&mut self, datagrams: Datagrams) -> Result<(), String> {
        let to: SocketAddr = self.listening(Task::Receive { token: self.token, group: None }).await?;
        let socket = facing(to.ip()).await.map_err(unusable)?;
        let mut datagram = Datagram::new(self.token, datagrams.payload);
        while let Some(owed) = owed(&mut self.tie.progress, self.count.bytes).await {
            let length = owed.min(datagrams.payload.0);
            // A datagram that this machine refuses is lost like any other.
            let _ = socket.send_to(datagram.stamped(self.tie.session.run.epoch.now(), length as usize), to).await;
            self.count = Count { bytes: self.count.bytes + length, packets: self.count.packets + 1 };
        }
        let job = self.job.as_mut().expect("it is listening");
        job.give(Piece::Sent(Some(self.count.packets)));
        let _ = timeout((self.tie.session.claim.grace + Datagrams::LANDING).to_std(), job.end()).await;
        // One that was stopped has still given its count, and the model knows if that was before the end.
        job.began.map(drop).ok_or("it stopped answering".into())
    }

    /// Has the real end send its datagrams, and counts those that come.
    pub(super) async fn take(&mut self, datagrams: Datagrams) -> Result<(), String> {
        let (token, socket) = (self.token, facing(self.tie.session.address()).await.map_err(unusable)?);
        // The system gives as much of it as it allows.
        let _ = SockRef::from(&socket).set_recv_buffer_size(RECEIVE_BUFFER);
        let to = vec![socket.local_addr().map_err(unusable)?];
        self.begin(Task::Emit { token, to, datagrams, seed: self.tie.seed });
        let job = self.job.as_mut().expect("it has begun");
        let ended = loop {
            tokio::select! {
                ended = job.end() => break ended,
                () = read(&socket, token, &mut self.count) => {}
            }
        };
        self.tie.sending = None;
        let (sent, last) =
            (self.counted.get().and_then(|counted| counted.packets).unwrap_or(0), Instant::now() + LANDING);
        while self.count.packets < sent && timeout_at(last, read(&socket, token, &mut self.count)).await.is_ok() {}
        ended.map(drop)
    }
}
