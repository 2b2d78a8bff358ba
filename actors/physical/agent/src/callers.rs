//! What a member's processes have asked of the run, and the locks that they hold.

use std::cell::{Cell, RefCell};
use std::collections::{HashMap, HashSet};

use downbeat_core::steer::{AskId, Reply, Steer};
use downbeat_http::Token;
use downbeat_protocol::{JobId, Report};
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;

use crate::reporter::Reporter;

/// For each member. The conductor keeps each name for the rest of the run.
const NAMES: usize = 1000;
const LONGEST_NAME: usize = 200;
const LOCKS: usize = 1000;

pub struct Callers {
    token: Token,
    reporter: Reporter,
    /// The member's end, after which no reply comes.
    pub ending: CancellationToken,
    /// The jobs of whose trees anything is left.
    trees: RefCell<HashSet<JobId>>,
    /// It starts anywhere, so that a late reply meant for an earlier session matches nothing.
    last_ask: Cell<u64>,
    waiting: RefCell<HashMap<AskId, oneshot::Sender<Reply>>>,
    /// Held or waited for.
    locks: RefCell<Vec<(JobId, String, AskId)>>,
    /// Of metrics and events.
    names: RefCell<HashSet<String>>,
}

impl Callers {
    pub fn new(reporter: Reporter, ending: CancellationToken) -> Self {
        Self {
            token: Token::generate(),
            reporter,
            ending,
            trees: RefCell::default(),
            last_ask: Cell::new(downbeat_protocol::random()),
            waiting: RefCell::default(),
            locks: RefCell::default(),
            names: RefCell::default(),
        }
    }

    /// The member's secret, and which of its trees a process belongs to.
    pub fn token_of(&self, job: JobId) -> String {
        format!("{}.{}", self.token.secret(), job.0)
    }

    pub fn job_of(&self, token: &str) -> Option<JobId> {
        token.split_once('.').filter(|(secret, _)| self.token.admits(secret))?.1.parse().ok().map(JobId)
    }

    /// Keeps the token out of the results when a process prints it, as `env` and `set -x` do.
    pub fn redact(&self, output: String) -> String {
        if output.contains(self.token.secret()) { output.replace(self.token.secret(), "[token]") } else { output }
    }

    pub fn reply(&self, id: AskId, reply: Reply) {
        self.waiting.borrow_mut().remove(&id).map(|caller| caller.send(reply));
    }

    fn admit_name(&self, name: &str) -> Result<(), String> {
        let names = &mut *self.names.borrow_mut();
        if name.is_empty() || name.len() > LONGEST_NAME {
            return Err(format!("a name has 1 to {LONGEST_NAME} bytes"));
        }
        if names.len() == NAMES && !names.contains(name) {
            return Err(format!("a member's processes may use {NAMES} names for metrics and events, and no more"));
        }
        names.insert(name.into());
        Ok(())
    }
}

/// Ends a request however it ends, and with it a lock that its caller never learnt it had.
struct Asking<'a> {
    callers: &'a Callers,
    id: AskId,
    granted: bool,
}

impl Drop for Asking<'_> {
    fn drop(&mut self) {
        self.callers.waiting.borrow_mut().remove(&self.id);
        if !self.granted {
            self.callers.withdraw(|_, id| id == self.id);
        }
    }
}

impl Callers {
    /// Lets a tree's processes hold locks.
    pub fn admit(&self, tree: JobId) {
        self.trees.borrow_mut().insert(tree);
    }

    /// Nothing is left of the tree.
    pub fn forget(&self, tree: JobId) {
        self.trees.borrow_mut().remove(&tree);
        self.free_locks(tree);
    }

    pub async fn ask(&self, job: JobId, steer: Steer) -> Reply {
        self.last_ask.update(|last| last.wrapping_add(1));
        let id = AskId(self.last_ask.get());
        match &steer {
            Steer::Unlock { name } => return self.unlock(job, name),
            Steer::Lock { .. } if !self.trees.borrow().contains(&job) => {
                return Err("this process has left the tree that the score started, so it can hold no lock".into());
            }
            Steer::Lock { .. } if self.locks.borrow().len() == LOCKS => {
                return Err(format!("a member's processes may hold {LOCKS} locks, and no more"));
            }
            Steer::Lock { name, .. } => self.locks.borrow_mut().push((job, name.clone(), id)),
            Steer::Record { name, .. } | Steer::Publish { name, .. } => self.admit_name(name)?,
            _ => {}
        }
        let (mut asking, (sender, replied)) = (Asking { callers: self, id, granted: false }, oneshot::channel());
        self.waiting.borrow_mut().insert(id, sender);
        self.reporter.send(Report::Asked(id, steer));
        let reply = replied.await.map_err(|why| why.to_string())?;
        asking.granted = reply.is_ok();
        reply
    }

    fn unlock(&self, job: JobId, name: &str) -> Reply {
        let Self { locks, waiting, .. } = self;
        let is_held = |id| !waiting.borrow().contains_key(&id);
        let last = locks.borrow().iter().rfind(|lock| lock.0 == job && lock.1 == name && is_held(lock.2)).map(|l| l.2);
        let last = last.ok_or_else(|| format!("this process does not hold `{name}`"))?;
        self.withdraw(|_, id| id == last);
        Ok(None)
    }

    pub fn free_locks(&self, tree: JobId) {
        self.withdraw(|job, _| job == tree);
    }

    fn withdraw(&self, chosen: impl Fn(JobId, AskId) -> bool) {
        for (.., id) in self.locks.borrow_mut().extract_if(.., |(job, _, id)| chosen(*job, *id)) {
            self.reporter.send(Report::Withdrawn(id));
        }
    }
}
