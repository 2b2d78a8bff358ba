//! A member's two sides of `request`: the connections that it keeps as a client, and its workers as a server.

use std::cell::RefCell;
use std::collections::HashMap;
use std::io::ErrorKind;
use std::rc::Rc;
use std::sync::Arc;

use downbeat_client::Dialer;
use downbeat_core::lab::Capacity;
use downbeat_core::record::QueueSample;
use downbeat_core::{Nanos, TestId};
use downbeat_operations::{Answer, Exchange, Workers};
use downbeat_protocol::Piece;
use downbeat_protocol::exchange::{Ask, Client, Heading, Kept, Server, reply_size};
use tokio::net::TcpListener;
use tokio::sync::{Notify, Semaphore, oneshot};
use tokio::task::JoinSet;
use tokio::time::{timeout, timeout_at};
use tokio_util::sync::CancellationToken;

use super::count::Transfers;
use super::tcp::TOKEN_TIME;
use crate::job::Responder;

/// How many callers may wait to be accepted, and how many more to give the token. A whole lab may call at once.
const CALLERS: u32 = 4096;

pub struct Requests {
    traffic: Rc<Transfers>,
    client: Client,
    /// Present once it has served.
    workers: RefCell<Option<Workers<oneshot::Sender<Exchange>>>>,
    /// Rings when the next request to be served may have changed.
    bell: Notify,
    /// Each closes the connections that it has accepted for a test.
    tests: RefCell<HashMap<TestId, CancellationToken>>,
}

impl Requests {
    pub fn new(traffic: Rc<Transfers>) -> Self {
        let (workers, tests) = Default::default();
        Self { traffic, client: Client::default(), workers, bell: Notify::new(), tests }
    }

    pub async fn request(&self, test: TestId, server: Server, ask: Ask) -> Result<Answer, String> {
        let exchange =
            self.client.request(test, server, ask, self.traffic.adapter.connect(server.address), |role, bytes| {
                self.traffic.add_carried(role, bytes)
            });
        Ok(Answer::Exchange(Box::new(exchange.await?)))
    }

    /// Takes requests until it is dropped.
    pub async fn serve(self: &Rc<Self>, job: &Responder, token: u64, capacity: Capacity) -> Result<Answer, String> {
        let listener = self.traffic.adapter.listen(CALLERS).await.map_err(|why| self.traffic.cannot_listen(why))?;
        job.give(Piece::Port(listener.local_addr().map_err(|why| why.to_string())?.port()));
        self.workers.borrow_mut().get_or_insert_with(|| Workers::new(capacity, self.traffic.clock.now()));
        tokio::select! {
            why = self.accept(listener, token) => Err(format!("it cannot accept a connection: {why}")),
            never = self.keep_time() => never,
        }
    }

    /// Closes the connections of a test and forgets its requests, or with `None` those of every test.
    pub fn end(&self, test: Option<TestId>) {
        self.client.close(test);
        let mut tests = self.tests.borrow_mut();
        tests.extract_if(|&own, _| test.is_none_or(|test| test == own)).for_each(|(_, ending)| ending.cancel());
        self.with_workers(|workers, now| workers.clear(now, test));
        self.bell.notify_one();
    }

    pub fn sample_queue(&self) -> Option<QueueSample> {
        self.with_workers(Workers::sample).flatten()
    }

    /// Lets the requests that have been served go on, and then acts at that time.
    fn with_workers<T>(&self, act: impl FnOnce(&mut Workers<oneshot::Sender<Exchange>>, Nanos) -> T) -> Option<T> {
        let (now, mut workers) = (self.traffic.clock.now(), self.workers.borrow_mut());
        let workers = workers.as_mut()?;
        while let Some((connection, account)) = workers.finish(now) {
            let _ = connection.send(account);
        }
        Some(act(workers, now))
    }

    async fn keep_time<T>(&self) -> T {
        loop {
            let due = self.with_workers(|workers, _| workers.next_due()).unwrap_or(Nanos::NEVER);
            let _ = timeout_at(self.traffic.clock.instant(due), self.bell.notified()).await;
        }
    }

    async fn accept(self: &Rc<Self>, listener: TcpListener, token: u64) -> std::io::Error {
        let (mut connections, strangers) = (JoinSet::new(), Arc::new(Semaphore::new(CALLERS as usize)));
        loop {
            let stranger = strangers.clone().acquire_owned().await.expect("it is never closed");
            let stream = match listener.accept().await {
                Ok((stream, _)) => stream,
                Err(why) if matches!(why.kind(), ErrorKind::ConnectionAborted | ErrorKind::ConnectionReset) => continue,
                Err(why) => return why,
            };
            while connections.try_join_next().is_some() {}
            let requests = self.clone();
            connections.spawn_local(async move {
                let mut kept = Kept::new(stream).ok()?;
                let first: Heading = timeout(TOKEN_TIME, kept.read_header()).await.ok()?.ok()?;
                drop(stranger);
                let Heading { test, ask, .. } = Some(first).filter(|first| first.token == token)?;
                let ending = requests.tests.borrow_mut().entry(test).or_default().clone();
                ending.run_until_cancelled(requests.answer(kept, test, ask)).await?
            });
        }
    }

    /// Answers one connection's requests until it closes.
    async fn answer(&self, mut kept: Kept, test: TestId, mut ask: Ask) -> Option<()> {
        let count = |role, bytes| self.traffic.add_carried(role, bytes);
        loop {
            kept.read_rest(ask.up, count).await.ok()?;
            let account = match ask.work {
                None => Exchange::default(),
                Some(work) => tokio::select! {
                    biased;
                    account = self.queue(test, work) => account.ok()?,
                    () = kept.closed() => return None,
                },
            };
            kept.write(&account, reply_size(ask, &account), count).await.ok()?;
            ask = kept.read_header::<Heading>().await.ok()?.ask;
        }
    }

    fn queue(&self, test: TestId, work: Nanos) -> oneshot::Receiver<Exchange> {
        let (connection, served) = oneshot::channel();
        let refusal = self.with_workers(|workers, now| workers.arrive(now, connection, test, work.max(Nanos::ZERO)));
        if let Some((connection, account)) = refusal.flatten() {
            let _ = connection.send(account);
        }
        self.bell.notify_one();
        served
    }
}
