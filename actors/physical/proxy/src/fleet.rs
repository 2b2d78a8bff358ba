//! A run's sessions, and the questions that go to all of their agents at once.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

use downbeat_core::{ComponentId, Kind, Nanos, OpId, TestId};
use downbeat_operations::{Event, Query};
use downbeat_protocol::{Piece, Request, Task};
use futures_util::future::join_all;
use tokio::time::timeout;

use crate::account::Account;
use crate::booking::Booking;
use crate::deploy::Deployer;
use crate::job::Job;
use crate::session::Session;

/// The longest wait for one agent's part of an answer.
const PATIENCE: Duration = Duration::from_secs(2);

pub struct Fleet {
    pub run: Rc<Booking>,
    /// For each component that is real and has an agent.
    pub sessions: BTreeMap<ComponentId, Rc<Session>>,
    /// The traffic ops whose final counts have yet to be reported.
    pub accounts: RefCell<BTreeMap<OpId, Rc<Account>>>,
    /// `None` under `--local`, where the machines are not the lab's.
    pub deployer: Option<Deployer>,
}

impl Fleet {
    pub fn is_local(&self) -> bool {
        self.deployer.is_none()
    }

    pub fn cut(&self, test: TestId) {
        let at = self.run.epoch.now();
        self.run.test.set(Some(test));
        for session in self.sessions.values().filter(|session| session.grant.borrow().is_some()) {
            session.send(&Request::Cut { test, at });
        }
    }

    /// The jobs begin at once, so that they keep their place among the commands.
    pub fn read_airtime(&self, query: Query) {
        let access_points = self.run.lab.ids().filter(|&id| self.run.lab[id].kind == Kind::AccessPoint);
        let jobs: Vec<_> = access_points.map(|id| ask(self.sessions.get(&id)?, Task::Airtime)).collect();
        let outbox = self.run.outbox.clone();
        if jobs.iter().all(Option::is_none) {
            return outbox.push(Event::Airtime { query, busy: vec![None; jobs.len()] });
        }
        tokio::task::spawn_local(async move {
            let busy = |piece| if let Some(Piece::Busy(busy)) = piece { Some(busy) } else { None };
            let busy = join_all(jobs.into_iter().map(answer)).await.into_iter().map(busy).collect();
            outbox.push(Event::Airtime { query, busy });
        });
    }

    pub async fn peek(self: Rc<Self>, query: Query) {
        let pieces = join_all(self.sessions.values().map(|session| answer(ask(session, Task::Peek)))).await;
        let mut samples = Vec::new();
        for (session, piece) in self.sessions.values().zip(pieces) {
            if let Some(Piece::Open(open)) = piece {
                samples.extend(open.into_iter().filter_map(|usage| session.sample(usage)));
            }
        }
        let now = self.run.epoch.now();
        let transfers = self.accounts.borrow().values().flat_map(|account| account.rows(now)).collect();
        self.sessions.values().for_each(|session| session.describe_after(Nanos::secs(5)));
        self.run.outbox.push(Event::Peeked { query, samples, transfers });
    }
}

fn ask(session: &Rc<Session>, task: Task) -> Option<Job> {
    session.is_answering().then(|| session.begin(TestId::default(), task))
}

async fn answer(job: Option<Job>) -> Option<Piece> {
    let mut job = job?;
    let answered = async {
        let piece = job.piece().await.ok();
        job.end().await.ok().and(piece)
    };
    timeout(PATIENCE, answered).await.ok()?
}
