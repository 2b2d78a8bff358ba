//! One job on the member, and the jobs at its other end: one peer's, or for a multicast all of theirs.

use std::net::{Ipv4Addr, SocketAddr, SocketAddrV4};
use std::rc::Rc;
use std::time::Duration;

use downbeat_core::record::{Ending, TransferKind};
use downbeat_core::{Bytes, Nanos};
use downbeat_operations::{Datagrams, Load};
use downbeat_protocol::{Piece, Role, Task};
use futures_util::StreamExt;
use futures_util::future::join_all;
use futures_util::stream::FuturesUnordered;
use tokio::time::{Instant, sleep_until, timeout, timeout_at};

use crate::account::{Account, Entry};
use crate::assignment::Assignment;
use crate::endpoint::unexpected;
use crate::job::Job;
use crate::session::Session;

/// How long a sender waits for its receivers to be ready, and how much longer once half of them are.
const READY: Duration = Duration::from_secs(5);
const STRAGGLERS: Duration = Duration::from_secs(1);

/// How long a load lasts when nothing holds it up, within what a timer can hold.
pub fn duration(load: Load) -> Duration {
    load.datagrams().map_or(Nanos::ZERO, Datagrams::duration).min(Nanos::secs(365 * 86_400)).to_std()
}

pub struct Flow<'a> {
    call: &'a Assignment,
    account: &'a Account,
    token: u64,
    near: Option<Job>,
    legs: Vec<Leg<'a>>,
}

struct Leg<'a> {
    entry: &'a Entry,
    peer: Option<&'a Rc<Session>>,
    far: Option<Job>,
    /// Where it listens, once it does.
    ready: Option<SocketAddr>,
}

impl Leg<'_> {
    fn begin(&mut self, call: &Assignment, task: Task) {
        self.far = self
            .peer
            .filter(|peer| !peer.is_rebooting())
            .map(|peer| peer.begin_counted(call.test, task, &self.entry.far));
    }

    /// A receiver that ends before it is told how much was sent has been dropped or lost.
    async fn until_gone(&mut self, call: &Assignment) {
        if let Some(far) = &mut self.far {
            let _ = far.end().await;
        }
        self.entry.ended.set(Some((Ending::Error, call.fleet.run.epoch.now())));
    }

    async fn listening(&mut self) -> Result<SocketAddr, String> {
        let (peer, far) = self.peer.zip(self.far.as_mut()).ok_or("it has no agent to take traffic")?;
        let Piece::Port(port) = far.piece().await? else { return unexpected() };
        Ok(*self.ready.insert((peer.address(), port).into()))
    }
}

impl<'a> Flow<'a> {
    pub fn new(call: &'a Assignment, account: &'a Account, entries: &'a [Entry]) -> Self {
        let peer = |entry: &Entry| call.fleet.sessions.get(&entry.peer).filter(|peer| !peer.claim.gear);
        let legs = entries.iter().map(|entry| Leg { entry, peer: peer(entry), far: None, ready: None }).collect();
        Self { call, account, token: downbeat_protocol::random(), near: None, legs }
    }

    pub fn began(&self) -> Option<Nanos> {
        self.near.as_ref()?.began
    }

    pub async fn run(&mut self) -> Result<(), String> {
        let call = self.call;
        let carried = async {
            call.session.until_booted().await;
            match self.account.load {
                Load::Send(size) | Load::Fetch(size) => self.connect(size).await,
                Load::Stream(datagrams) | Load::Multicast(datagrams) => self.emit(datagrams).await,
            }
        };
        let result = call.cancel.run_until_cancelled(carried).await;
        let ending = match &result {
            Some(Ok(())) => Ending::Ok,
            Some(Err(_)) => Ending::Error,
            None => Ending::Cancelled,
        };
        self.near.iter().for_each(Job::cancel);
        for leg in &self.legs {
            let ending = if ending == Ending::Ok && leg.ready.is_none() { Ending::Error } else { ending };
            leg.entry.ended.update(|early| early.or(Some((ending, call.fleet.run.epoch.now()))));
            if ending != Ending::Ok && self.account.load.kind() == TransferKind::Tcp {
                leg.far.iter().for_each(Job::cancel);
            }
        }
        result.unwrap_or(Err("it was cancelled".into()))
    }

    async fn connect(&mut self, size: Bytes) -> Result<(), String> {
        let (call, token, leg) = (self.call, self.token, &mut self.legs[0]);
        let (role, theirs) =
            if self.account.load.is_outward() { (Role::Source, Role::Sink) } else { (Role::Sink, Role::Source) };
        let name = &call.fleet.run.lab[leg.entry.peer].name;
        let blame = |why| format!("{name}: {why}");
        if let Some(peer) = leg.peer {
            peer.until_booted().await;
        }
        leg.begin(call, Task::Listen { token, role: theirs, size });
        let dial = Task::Dial { token, role, size, to: leg.listening().await.map_err(blame)? };
        let near = self.near.insert(call.session.begin_counted(call.test, dial, &leg.entry.near));
        tokio::select! {
            biased;
            ended = near.end() => ended.map(drop).map_err(blame),
            Err(why) = leg.far.as_mut().expect("it is listening").end() => Err(blame(why)),
        }
    }

    /// A peer that is not ready fails only its own part.
    async fn emit(&mut self, datagrams: Datagrams) -> Result<(), String> {
        let (call, token, start) = (self.call, self.token, Instant::now());
        // On loopback each peer gets a copy instead, since a group address would involve the host's network.
        let grouped = self.account.load.kind() == TransferKind::Multicast && !call.session.address().is_loopback();
        let group = grouped.then(|| group(token));
        self.legs.iter_mut().for_each(|leg| leg.begin(call, Task::Receive { token, group }));
        let (count, mut deadline) = (self.legs.len(), start + READY);
        let awaited = self.legs.iter_mut().filter(|leg| count == 1 || leg.peer.is_some_and(|peer| peer.is_answering()));
        let mut waiting: FuturesUnordered<_> = awaited.map(Leg::listening).collect();
        let mut to = Vec::new();
        while let Ok(Some(listening)) = timeout_at(deadline, waiting.next()).await {
            to.extend(listening);
            if to.len() * 2 >= count {
                deadline = deadline.min(Instant::now() + STRAGGLERS);
            }
        }
        drop(waiting);
        for leg in self.legs.iter().filter(|leg| leg.far.is_none()) {
            leg.entry.ended.set(Some((Ending::Error, call.fleet.run.epoch.now())));
        }
        if to.is_empty() {
            sleep_until(start + duration(self.account.load)).await;
            return Ok(());
        }
        let entry = self.legs[0].entry;
        let seed = downbeat_core::random::Stream::new(
            call.fleet.run.seed ^ call.id.0,
            &call.fleet.run.lab[entry.peer].name,
            "traffic",
        )
        .bits();
        let emit = Task::Emit { token, to: group.map_or(to, |group| vec![group.into()]), datagrams, seed };
        let near = self.near.insert(call.session.begin_counted(call.test, emit, &entry.near));
        let all_gone = join_all(self.legs.iter_mut().map(|leg| leg.until_gone(call)));
        // A group is sent to whether or not anyone listens.
        let is_group = self.account.load.kind() == TransferKind::Multicast;
        let none_left = async {
            all_gone.await;
            if is_group {
                std::future::pending().await
            }
        };
        tokio::select! {
            biased;
            ended = near.end() => return ended.map(drop),
            () = none_left => near.cancel(),
        }
        sleep_until(start + duration(self.account.load)).await;
        Ok(())
    }

    /// Waits for the final counts of both ends, for as long as either could be silent and still return.
    pub async fn settle(&mut self) {
        if let Some(near) = &mut self.near {
            let _ = timeout(self.call.session.claim.grace.to_std(), near.end()).await;
        }
        let (datagrams, emitted) = (self.account.load.kind() != TransferKind::Tcp, self.near.is_some());
        let settle = async |leg: &mut Leg| {
            let (peer, far) = leg.peer.zip(leg.far.as_mut())?;
            if datagrams {
                let sent = leg.entry.near.get().and_then(|count| count.packets);
                far.give(Piece::Sent { count: if emitted { sent } else { Some(0) }, quiet: peer.run.quiet() });
            }
            let _ = timeout((peer.claim.grace + Datagrams::LANDING).to_std(), far.end()).await;
            // One that is stopped while it waits for stragglers has still given its count.
            let counted = far.began.is_some();
            let (ending, at) = leg.entry.ended.get()?;
            (datagrams && ending == Ending::Ok && !counted).then(|| leg.entry.ended.set(Some((Ending::Error, at))))
        };
        join_all(self.legs.iter_mut().map(settle)).await;
    }
}

/// A group of its own in the organization-local scope (RFC 2365, 6.2), at a port below the ephemeral ones.
fn group(token: u64) -> SocketAddrV4 {
    let [high, low, ..] = token.to_le_bytes();
    SocketAddrV4::new(Ipv4Addr::new(239, 192, high.max(1), low), 20_000 + ((token >> 16) % 10_000) as u16)
}
