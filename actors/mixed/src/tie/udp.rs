//! The stand-in's end of a `stream` or `multicast`.

use std::cell::RefCell;
use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use downbeat_model::Relayed;
use downbeat_operations::Datagrams;
use downbeat_protocol::{Datagram, Header, Piece, Task};
use socket2::SockRef;
use tokio::net::UdpSocket;
use tokio::time::{Instant, timeout, timeout_at};

use super::{Count, OpenTie, Relay, Tie, owed};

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
async fn read(socket: &UdpSocket, token: u64, tie: &Tie, count: &mut Count) {
    tokio::task::coop::consume_budget().await;
    let _ = socket.readable().await;
    let ours = |buffer: &mut Vec<u8>| {
        socket.try_recv(buffer).ok().filter(|&length| Header::read(&buffer[..length], token).is_some())
    };
    let Some(length) = SCRATCH.with_borrow_mut(ours) else { return };
    count.add(length as u64);
    count.latest = tie.session.run.epoch.now();
    if let Some(Relay { come, bell }) = &tie.relay {
        come.set(Relayed { packets: count.packets, bytes: count.bytes });
        bell.notify_one();
    }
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
            self.count.add(length);
        }
        let job = self.job.as_mut().expect("it is listening");
        job.give(Piece::Sent { count: Some(self.count.packets), quiet: self.tie.session.run.quiet() });
        let _ = timeout((self.tie.session.claim.grace + Datagrams::LANDING).to_std(), job.end()).await;
        // One that was stopped has still given its count, and the model knows if that was before the end.
        job.began.map(drop).ok_or("it stopped answering".into())
    }

    /// Has the real end send its datagrams, and counts those that come.
    pub(super) async fn take(&mut self, datagrams: Datagrams) -> Result<(), String> {
        self.tie.session.until_booted().await;
        let (token, socket) = (self.token, facing(self.tie.session.address()).await.map_err(unusable)?);
        // The system gives as much of it as it allows.
        let _ = SockRef::from(&socket).set_recv_buffer_size(RECEIVE_BUFFER);
        let to = vec![socket.local_addr().map_err(unusable)?];
        self.begin(Task::Emit { token, to, datagrams, seed: self.tie.seed });
        let job = self.job.as_mut().expect("it has begun");
        let ended = loop {
            tokio::select! {
                ended = job.end() => break ended,
                () = read(&socket, token, &self.tie, &mut self.count) => {}
            }
        };
        let (run, ended) = (&self.tie.session.run, ended.map(drop));
        self.count.all_sent = ended.is_ok().then(|| run.epoch.now());
        self.tie.sending.take().map(|sending| sending.send(ended.clone()));
        let sent = self.counted.get().and_then(|counted| counted.packets).unwrap_or(0);
        let (quiet, last) = (run.quiet().to_std(), Instant::now() + Datagrams::LANDING.to_std());
        while self.count.packets < sent && Instant::now() < last {
            let next = read(&socket, token, &self.tie, &mut self.count);
            let Ok(()) = timeout_at(last.min(Instant::now() + quiet), next).await else { break };
        }
        ended
    }
}
