//! One component's session: from the claim until it is released, replaced, or the conductor stays silent.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::net::IpAddr;
use std::path::PathBuf;
use std::rc::Rc;
use std::time::Duration;

use downbeat_core::Nanos;
use downbeat_platform::{Reach, sweep};
use downbeat_protocol::{Claim, ClockMap, Connection, Error, Heard, JobId, Link, Report, Request};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::sync::{Mutex, Notify};
use tokio::task::{JoinHandle, spawn_local};
use tokio::time::{Instant, sleep_until, timeout};
use tokio_util::sync::CancellationToken;

use crate::Agent;
use crate::callers::Callers;
use crate::job::{self, Running};
use crate::meter::{self, Question};
use crate::network::Network;
use crate::processes::Processes;

/// The longest wait for a conductor that closed its connection, and so has most likely died.
const HANG_UP: Duration = Duration::from_secs(25);
/// The longest wait for an answer to get out before the link goes.
const FAREWELL: Duration = Duration::from_secs(2);

pub struct Member {
    pub agent: Rc<Agent>,
    pub claim: Claim,
    pub session: u64,
    /// Where test traffic reaches it.
    pub address: IpAddr,
    /// Where the conductor reaches it.
    pub control_address: IpAddr,
    pub folder: PathBuf,
    pub link: Link<Report>,
    pub jobs: RefCell<HashMap<JobId, Rc<Running>>>,
    pub processes: Processes,
    pub callers: Callers,
    pub network: Mutex<Network>,
    pub meter: UnboundedSender<Question>,
    /// Payload bytes of its test traffic, sent and received.
    pub carried: [Cell<u64>; 2],
    pub ending: CancellationToken,
    ended: CancellationToken,
    clock: Cell<ClockMap>,
    requests: UnboundedSender<Request>,
    serving: Cell<Option<JoinHandle<()>>>,
    /// The conductor's silence does not count before then.
    excused: Cell<Instant>,
    hung_up: Cell<Option<Instant>>,
    deadline_moved: Notify,
}

impl Member {
    pub fn start(agent: &Rc<Agent>, claim: Claim, control_address: IpAddr) -> Result<Rc<Self>, String> {
        let folder = downbeat_protocol::files::within(&agent.folder, &claim.component)?;
        std::fs::create_dir_all(&folder).map_err(|why| format!("cannot make {}: {why}", folder.display()))?;
        let ((requests, inbox), (meter, questions)) = (unbounded_channel(), unbounded_channel());
        let session = downbeat_protocol::random();
        let member = Rc::new(Self {
            agent: agent.clone(),
            address: claim.address.unwrap_or(control_address),
            link: Link::new(claim.beat()),
            jobs: RefCell::default(),
            processes: Processes::new(format!("{}.{session:016x}", agent.journal.mark)),
            callers: Callers::new(),
            network: Mutex::default(),
            carried: Default::default(),
            ending: CancellationToken::new(),
            ended: CancellationToken::new(),
            clock: Cell::new(claim.clock),
            serving: Cell::new(None),
            excused: Cell::new(Instant::now()),
            hung_up: Cell::new(None),
            deadline_moved: Notify::new(),
            claim,
            session,
            control_address,
            folder,
            meter,
            requests,
        });
        agent.lease.borrow_mut().add(member.clone());
        spawn_local(member.ending.clone().run_until_cancelled_owned(meter::run(member.clone(), questions)));
        spawn_local(member.clone().live(inbox));
        Ok(member)
    }

    /// The time on the run's clock.
    pub fn now(&self) -> Nanos {
        self.clock.get().run_time(self.agent.steady())
    }

    /// When the run's clock shows `time`, or a year from now if that is sooner.
    pub fn instant(&self, time: Nanos) -> Instant {
        Instant::now() + (time - self.now()).min(Nanos::secs(365 * 86_400)).to_std()
    }

    pub fn attach(self: &Rc<Self>, connection: Connection, received: u64) {
        let member = self.clone();
        self.hung_up.set(None);
        let serving = spawn_local(async move {
            let hear = |heard| match heard {
                Heard::Message(Request::Clock(map)) => member.clock.set(map),
                Heard::Message(Request::ExpectSilence(until)) => member.excuse(member.instant(until)),
                Heard::Message(Request::Reply(id, reply)) => member.callers.reply(id, reply),
                Heard::Message(request) => drop(member.requests.send(request)),
                Heard::Probe(sent) => member.link.echo(sent, member.agent.clocks()),
                Heard::Echo(..) => {}
            };
            let error = member.link.serve(connection, received, hear).await;
            member.hung_up.set(matches!(error, Error::Closed).then(Instant::now));
            member.deadline_moved.notify_one();
        });
        if let Some(earlier) = self.serving.replace(Some(serving)) {
            earlier.abort();
        }
    }

    /// Lets go of the present connection, and says whether the session can go on over another.
    pub async fn detach(&self) -> bool {
        if let Some(serving) = self.serving.take() {
            serving.abort();
            let _ = serving.await;
        }
        !self.ending.is_cancelled()
    }

    pub fn excuse(&self, until: Instant) {
        self.excused.set(until);
        self.deadline_moved.notify_one();
    }

    /// Waits a little for the conductor to have all that has been said.
    pub async fn be_heard(&self) {
        let _ = timeout(FAREWELL, self.link.delivered()).await;
    }

    pub async fn dismiss(&self) {
        self.ending.cancel();
        self.ended.cancelled().await;
    }

    /// Ends its processes and its traffic.
    pub async fn silence(&self) {
        self.jobs.borrow().values().for_each(|job| job.cancelled.cancel());
        self.processes.end(None).await;
    }

    async fn live(self: Rc<Self>, inbox: UnboundedReceiver<Request>) {
        let release = tokio::select! {
            biased;
            () = self.ending.cancelled() => None,
            () = self.abandoned() => {
                eprintln!("{}: gave up on {}, which fell silent", self.claim.component, self.claim.holder.who);
                None
            }
            release = job::dispatch(&self, inbox) => release,
        };
        self.ending.cancel();
        self.silence().await;
        let undone = self.network.lock().await.undo(&self, None).await;
        if let Err(why) = &undone {
            eprintln!("{}: {why}", self.claim.component);
        }
        if self.processes.any_started() && self.agent.lease.borrow().members().len() == 1 {
            sweep(&self.agent.journal.mark, Reach::Descendants).await;
        }
        self.agent.lease.borrow_mut().remove(self.session);
        self.ended.cancel();
        if let Some(job) = release {
            job.done(undone);
            self.be_heard().await;
        }
        self.detach().await;
    }

    /// Ends a beat after the conductor's own count of the grace would, so that the conductor decides first.
    async fn abandoned(&self) {
        loop {
            let grace = self.claim.grace.min(Nanos::secs(365 * 86_400)).to_std() + self.claim.beat();
            let deadline = self.link.heard().max(self.excused.get()) + grace;
            let deadline = self.hung_up.get().map_or(deadline, |then| deadline.min(then + HANG_UP));
            if deadline <= Instant::now() {
                return;
            }
            tokio::select! {
                () = sleep_until(deadline) => {}
                () = self.deadline_moved.notified() => {}
            }
        }
    }
}
