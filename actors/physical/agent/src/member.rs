//! One component's session: from the claim until it is released, replaced, or the conductor stays silent.

use std::cell::Cell;
use std::net::IpAddr;
use std::rc::Rc;

use downbeat_protocol::{Claim, Connection, Error, Heard, Link, Report, Request};
use tokio::sync::mpsc::{self, Receiver, Sender};
use tokio::task::{JoinHandle, spawn_local};
use tokio_util::sync::CancellationToken;

use crate::adapter::Adapter;
use crate::agent::{Agent, Reach};
use crate::callers::Callers;
use crate::clock::RunClock;
use crate::dispatch::Dispatcher;
use crate::grace::Grace;
use crate::job::Jobs;
use crate::meter::Meter;
use crate::network::{Network, Site};
use crate::processes::{Launcher, Processes};
use crate::reporter::Reporter;
use crate::traffic::{Requests, Transfers};

/// The most that may wait their turn: several for each of the tasks that a score can have at once.
const REQUESTS: usize = 1 << 18;

pub struct Member {
    agent: Rc<Agent>,
    pub claim: Claim,
    pub session: u64,
    pub adapter: Rc<Adapter>,
    pub link: Rc<Link<Report>>,
    clock: RunClock,
    grace: Rc<Grace>,
    callers: Rc<Callers>,
    requests: Sender<Request>,
    serving: Cell<Option<JoinHandle<()>>>,
    ending: CancellationToken,
    ended: CancellationToken,
}

impl Member {
    /// `control_address` is where the conductor reached it.
    pub fn start(agent: &Rc<Agent>, claim: Claim, control_address: IpAddr) -> Result<Rc<Self>, String> {
        let folder = downbeat_protocol::files::within(&agent.folder, &claim.component)?;
        std::fs::create_dir_all(&folder).map_err(|why| format!("cannot make {}: {why}", folder.display()))?;
        let (requests, inbox) = mpsc::channel(REQUESTS);
        let (link, ending) = (Rc::new(Link::new(claim.beat())), CancellationToken::new());
        let member = Rc::new(Self {
            agent: agent.clone(),
            session: downbeat_protocol::random(),
            adapter: Rc::new(Adapter::find(&claim, control_address, Reporter::new(link.clone()))?),
            clock: RunClock::new(agent.clock, claim.clock),
            grace: Rc::new(Grace::new(&claim)),
            callers: Rc::new(Callers::new(Reporter::new(link.clone()), ending.clone())),
            serving: Cell::new(None),
            ended: CancellationToken::new(),
            claim,
            link,
            requests,
            ending,
        });
        agent.lease.borrow_mut().add(member.session, member.claim.holder.clone());
        spawn_local(member.clone().live(member.dispatcher(folder, control_address), inbox));
        Ok(member)
    }

    /// Makes the parts that carry out its jobs, and gives each what it needs.
    fn dispatcher(&self, folder: std::path::PathBuf, control_address: IpAddr) -> Dispatcher {
        let Self { agent, claim, session, adapter, clock, grace, callers, ending, .. } = self;
        let reporter = Reporter::new(self.link.clone());
        let traffic = Rc::new(Transfers::new(claim.component.clone(), adapter.clone(), clock.clone()));
        let requests = Rc::new(Requests::new(traffic.clone()));
        let site = Site {
            claim: claim.clone(),
            session: *session,
            address: adapter.address(),
            radio: adapter.radio.clone(),
            control_address,
            control_port: agent.port,
            changeable: !matches!(agent.reach, Reach::Throwaway),
            journal: agent.journal.clone(),
        };
        agent.endpoint.serve(callers);
        let processes = Processes::new(Launcher {
            component: claim.component.clone(),
            folder: folder.clone(),
            trees: agent.trees.clone(),
            journal: agent.journal.clone(),
            endpoint: agent.endpoint.clone(),
            callers: callers.clone(),
        });
        Dispatcher {
            agent: agent.clone(),
            gear: claim.gear,
            clock: clock.clone(),
            jobs: Jobs::new(ending.clone()),
            processes: Rc::new(processes),
            client: Rc::default(),
            network: Rc::new(Network::new(site, clock.clone(), reporter.clone(), grace.clone(), ending.clone())),
            meter: Meter::start(
                claim.clone(),
                traffic.clone(),
                requests.clone(),
                clock.clone(),
                reporter.clone(),
                ending.clone(),
            ),
            folder,
            reporter,
            traffic,
            requests,
        }
    }

    pub fn attach(self: &Rc<Self>, connection: Connection, received: u64) {
        let member = self.clone();
        self.grace.set_hung_up(false);
        let serving = spawn_local(async move {
            let hear = |heard| match heard {
                Heard::Message(Request::Clock(map)) => member.clock.correct(map),
                Heard::Message(Request::ExpectSilence(until)) => member.grace.excuse(member.clock.instant(until)),
                Heard::Message(Request::Reply(id, reply)) => member.callers.reply(id, reply),
                Heard::Message(request) => member.enqueue(request),
                Heard::Probe(sent) => member.link.echo(sent, member.agent.clock.reading()),
                Heard::Echo(..) => {}
            };
            let error = member.link.serve(connection, received, hear).await;
            member.grace.set_hung_up(matches!(error, Error::Closed));
        });
        if let Some(earlier) = self.serving.replace(Some(serving)) {
            earlier.abort();
        }
    }

    /// No request is skipped, so one too many ends the session.
    fn enqueue(&self, request: Request) {
        if !self.ending.is_cancelled() && self.requests.try_send(request).is_err() {
            self.link.send(&Report::Fault(format!("over {REQUESTS} requests were waiting for its agent")));
            self.ending.cancel();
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

    pub fn has_ended(&self) -> bool {
        self.ended.is_cancelled()
    }

    pub async fn dismiss(&self) {
        self.ending.cancel();
        self.ended.cancelled().await;
    }

    async fn live(self: Rc<Self>, dispatcher: Dispatcher, inbox: Receiver<Request>) {
        if self.agent.lease.borrow().holds_only(self.session) {
            self.agent.journal.retry().await;
        }
        dispatcher.network.begin().await;
        let release = tokio::select! {
            biased;
            () = self.ending.cancelled() => None,
            () = self.grace.expired(|| self.link.heard()) => {
                eprintln!("{}: gave up on {}, which fell silent", self.claim.component, self.claim.holder.who);
                None
            }
            () = self.link.overflowed() => {
                eprintln!("{}: gave up on {}, for which too many reports were waiting", self.claim.component, self.claim.holder.who);
                None
            }
            release = dispatcher.run(inbox) => release,
        };
        let is_abandoned = release.is_none() && !self.ending.is_cancelled();
        self.ending.cancel();
        let silenced = dispatcher.silence().await;
        let undone = silenced.and(dispatcher.network.end(is_abandoned).await);
        if let Err(why) = &undone {
            eprintln!("{}: {why}", self.claim.component);
        }
        self.agent.trees.retire();
        self.agent.lease.borrow_mut().remove(self.session);
        self.ended.cancel();
        if let Some(job) = release {
            job.done(undone);
            dispatcher.reporter.be_heard().await;
        }
        self.detach().await;
    }
}
