//! One component's standing with its agent: the claim, the link, and the jobs under way.

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::net::{IpAddr, Ipv4Addr};
use std::panic::AssertUnwindSafe;
use std::rc::Rc;

use downbeat_core::lab::{Attachment, Component, Control};
use downbeat_core::radio::Settings;
use downbeat_core::record::{LinkKind, Origin, Sample};
use downbeat_core::{ComponentId, Kind, Nanos, OpId, TestId};
use downbeat_operations::{Change, Event, Outcome, Output, Pool};
use downbeat_protocol::{
    Claim, ClockMap, Connection, Grant, Holder, Link, Mac, Opened, Opening, Piece, Report, Request, Task, Usage,
};
use futures_util::FutureExt;
use tokio::sync::{Mutex, Notify, OnceCell, watch};

use crate::booking::Booking;
use crate::cell::KnownCell;
use crate::clock::Clock;
use crate::endpoint::{self, Endpoint};
use crate::job::{Job, Jobs, SharedCount};
use crate::output::{LogEnded, OutputLog};
use crate::serving::Serving;

/// The lab file's own settings belong to no test, so only the session's end undoes them.
pub const NO_TEST: TestId = TestId(u32::MAX);

/// What a session tells its component's actor.
pub enum Input {
    Finished(OpId, Outcome),
    Event(Event),
    Lost(String),
    /// One of its tasks panicked.
    Panicked(Box<dyn Any + Send>),
}

type Actor = Box<dyn Fn(Input)>;

pub struct Session {
    pub id: ComponentId,
    pub run: Rc<Booking>,
    pub(crate) endpoint: Endpoint,
    pub claim: Claim,
    jobs: Rc<Jobs>,
    pub clock: RefCell<Clock>,
    /// Present while the agent is thought to have this session.
    pub grant: RefCell<Option<Grant>>,
    pub answering: watch::Sender<bool>,
    /// Tells the keeper to stop waiting for this session, and to claim a new one.
    pub give_up: Notify,
    /// The boot that a `reboot()` is ending. Until there is another, silence and loss are as planned.
    pub rebooting: watch::Sender<Option<String>>,
    /// While set, the agent is not to be claimed: it is about to be replaced, or the run is over.
    pub unwanted: Cell<bool>,
    /// Set once the conductor's own agent has been started.
    pub woken: OnceCell<()>,
    pub actor: RefCell<Option<Actor>>,
    /// How many changes to radios account for its silence.
    pub hushes: Cell<usize>,
    /// The tests whose changes to its radio have yet to be undone.
    pub retuned_in: RefCell<BTreeSet<TestId>>,
    /// An access point's: how its cell is, whose task is next, and a bell for when one has ended.
    pub cell: RefCell<KnownCell>,
    pub turn: Mutex<()>,
    pub retuned: Notify,
    /// A laptop's: where the run found it.
    home: Cell<Option<(Mac, u32)>>,
    pub(crate) serving: Serving,
    said_silent: Cell<bool>,
    described: Cell<Nanos>,
    output: OutputLog,
}

pub enum Refusal {
    Busy(Holder),
    Failed(String),
}

impl From<String> for Refusal {
    fn from(why: String) -> Self {
        Self::Failed(why)
    }
}

impl Session {
    pub(crate) fn new(run: &Rc<Booking>, id: ComponentId, endpoint: Endpoint) -> Rc<Self> {
        let mut claim = Claim {
            holder: run.holder.clone(),
            waits: false,
            component: "conductor".into(),
            kind: Kind::Server,
            gear: false,
            // The conductor's own agent ends with this process, so it need never give up.
            grace: Nanos::NEVER,
            in_band: false,
            wireless: false,
            home: None,
            address: None,
            interface: None,
            hostapd: None,
            link_rate: None,
            interval: run.interval,
            clock: ClockMap::default(),
        };
        if let Some(component) = run.lab.components.get(id.index()) {
            (claim.component, claim.kind, claim.grace) = (component.name.to_string(), component.kind, component.grace);
        }
        if let Some(Component { machine, control, attachment, .. }) = Self::real(run, id, &endpoint) {
            (claim.gear, claim.in_band) = (machine.via.is_some(), *control == Control::InBand);
            (claim.interface, claim.hostapd) = (machine.interface.clone(), machine.hostapd.clone());
            claim.wireless = matches!(attachment, Attachment::Wireless(_));
            claim.link_rate = if let Attachment::Wired(wire) = attachment { Some(wire.rate) } else { None };
        }
        Rc::new(Self {
            output: OutputLog::new(&run.folder, &claim.component),
            run: run.clone(),
            jobs: Rc::new(Jobs::new(run, claim.beat())),
            clock: RefCell::default(),
            grant: RefCell::default(),
            answering: watch::Sender::new(false),
            give_up: Notify::new(),
            rebooting: watch::Sender::new(None),
            unwanted: Cell::new(false),
            woken: OnceCell::new(),
            actor: RefCell::default(),
            hushes: Cell::new(0),
            retuned_in: RefCell::default(),
            cell: RefCell::default(),
            turn: Mutex::new(()),
            retuned: Notify::new(),
            home: Cell::new(None),
            serving: Serving::default(),
            said_silent: Cell::new(false),
            described: Cell::new(Nanos::ZERO),
            id,
            endpoint,
            claim,
        })
    }

    /// What the lab file says of the machine, which does not hold for a throw-away agent.
    fn real<'a>(run: &'a Booking, id: ComponentId, endpoint: &Endpoint) -> Option<&'a Component> {
        endpoint.address().map(|_| &run.lab[id])
    }

    pub fn name(&self) -> &str {
        &self.claim.component
    }

    /// Where test traffic reaches it.
    pub fn address(&self) -> IpAddr {
        self.grant.borrow().as_ref().map_or(Ipv4Addr::LOCALHOST.into(), |grant| grant.address)
    }

    pub fn is_answering(&self) -> bool {
        *self.answering.borrow()
    }

    pub async fn until_answering(&self, answering: bool) {
        let _ = self.answering.subscribe().wait_for(|&is| is == answering).await;
    }

    pub fn is_rebooting(&self) -> bool {
        self.rebooting.borrow().is_some()
    }

    /// Waits out a `reboot()` that is under way.
    pub async fn until_booted(&self) {
        if self.is_rebooting() {
            let _ = self.rebooting.subscribe().wait_for(Option::is_none).await;
        }
    }

    pub(crate) fn link(&self) -> Rc<Link<Request>> {
        self.jobs.link()
    }

    pub fn begin(&self, test: TestId, task: Task) -> Job {
        self.jobs.begin(test, task, None)
    }

    /// For one end of a transfer, whose latest count is kept in `count`.
    pub fn begin_counted(&self, test: TestId, task: Task, count: &SharedCount) -> Job {
        self.jobs.begin(test, task, Some(count.clone()))
    }

    /// Runs `task`, and hands a panic in it to this session's actor.
    pub(crate) fn spawn(self: &Rc<Self>, task: impl Future + 'static) {
        let session = self.clone();
        tokio::task::spawn_local(AssertUnwindSafe(task).catch_unwind().map(move |ended| {
            if let Err(panic) = ended {
                session.tell(Input::Panicked(panic));
            }
        }));
    }

    pub fn send(&self, request: &Request) -> bool {
        self.link().send(request)
    }

    pub async fn read_clock(&self, connection: &mut Connection) -> Result<(), String> {
        self.clock.replace(endpoint::read_clock(connection, &self.run.epoch).await?);
        Ok(())
    }

    pub async fn claim(&self, connection: &mut Connection, waits: bool) -> Result<(), Refusal> {
        let clock = self.clock.borrow().map(&self.run.epoch);
        let mut claim = Claim { waits, clock, home: self.home.get(), ..self.claim.clone() };
        let component = Self::real(&self.run, self.id, &self.endpoint);
        if let Some(name) = component.and_then(|component| component.machine.address.as_deref()) {
            let found = endpoint::resolve((name, 0)).await.map_err(|why| format!("its address `{name}`: {why}"))?;
            claim.address = found.iter().map(|address| address.ip()).min();
        }
        match endpoint::ask(connection, &Opening::Claim(Box::new(claim))).await? {
            Opened::Granted(grant) => drop(self.grant.replace(Some(*grant))),
            Opened::Busy(holder) => return Err(Refusal::Busy(holder)),
            Opened::Refused(why) => return Err(why.into()),
            _ => endpoint::unexpected()?,
        }
        Ok(())
    }

    /// The change that makes the radio what the lab file says that it is. `background` describes the room, not the radio.
    pub fn stated(&self) -> Option<Change> {
        let stated = Settings { background: None, ..Self::real(&self.run, self.id, &self.endpoint)?.machine.stated };
        let is_settable = !self.claim.gear || self.claim.hostapd.is_some();
        (stated != Settings::default() && is_settable).then(|| Change::Configure(Box::new(stated)))
    }

    pub fn not_as_stated(why: impl std::fmt::Display) -> String {
        format!("its radio cannot be set as the lab file states: {why}")
    }

    /// Fails every job, and starts an empty link for the next claim.
    pub fn forget(&self) {
        self.answering.send_replace(false);
        self.grant.take();
        self.jobs.start_afresh(self.claim.beat());
    }

    pub fn tell(&self, input: Input) {
        if let Some(actor) = &*self.actor.borrow() {
            actor(input);
        }
    }

    /// Whether the conductor should hear how the link is doing.
    fn is_watched(&self) -> bool {
        self.id != ComponentId::CONDUCTOR && self.rebooting.borrow().is_none()
    }

    pub fn fell_silent(&self, since: Nanos) {
        self.answering.send_replace(false);
        if self.is_watched() && self.hushes.get() == 0 && !self.said_silent.replace(true) {
            self.tell(Input::Event(Event::Silent { component: self.id, since }));
        }
    }

    pub fn answered(&self) {
        self.answering.send_replace(true);
        if self.said_silent.replace(false) {
            self.tell(Input::Event(Event::Answering { component: self.id }));
        }
    }

    pub fn lost(&self, why: String) {
        if self.is_watched() {
            self.tell(Input::Lost(why));
        }
    }

    /// Describes the machine again, if the last time was more than `age` ago.
    pub fn describe_after(&self, age: Nanos) {
        if self.run.epoch.now() - self.described.get() > age {
            self.describe();
        }
    }

    pub fn describe(&self) {
        self.described.set(self.run.epoch.now());
        if let Some(grant) = self.grant.borrow().as_ref().filter(|_| self.id != ComponentId::CONDUCTOR) {
            let host = Box::new(self.clock.borrow().describe(grant.host.clone()));
            self.run.outbox.push(Event::Described { component: self.id, host });
        }
    }

    pub fn receive(&self, report: Report) {
        match report {
            Report::Piece(job, piece) => {
                if let Piece::Exited { command, output, unbidden } = &piece {
                    self.exited(command, output, *unbidden);
                }
                self.jobs.deliver(job, piece);
            }
            Report::Ended { job, began, result } => self.jobs.end(job, began, result),
            Report::Sampled(usage) => {
                self.sample(usage).into_iter().for_each(|s| self.run.outbox.push(Event::Sampled(s)))
            }
            Report::Queued(test, sample) if self.id != ComponentId::CONDUCTOR && sample.interval > Nanos::ZERO => {
                self.run.outbox.push(Event::Queued(test, Pool::Of(self.id), sample));
            }
            Report::Queued(..) => {}
            Report::Asked(id, steer) => {
                self.tell(Input::Event(Event::Asked { component: self.id, id, steer: Box::new(steer) }));
            }
            Report::Withdrawn(id) => self.tell(Input::Event(Event::Withdrawn { component: self.id, id })),
            Report::Fault(why) => self.lost(why),
            Report::Address(address) => self.grant.borrow_mut().iter_mut().for_each(|grant| grant.address = address),
            Report::Home(home) => self.home.set(Some(home)),
        }
    }

    /// The events go through the actor's mailbox, as answers do, and so stay ahead of every later answer.
    fn exited(&self, command: &str, output: &Output, unbidden: Option<OpId>) {
        match self.output.append(self.run.epoch.now(), command, output) {
            Ok(()) => {}
            Err(LogEnded::Unwritable(lost)) => self.tell(Input::Event(Event::Unwritable(lost))),
            Err(full @ LogEnded::Full) => self.run.warn(self.id, "output", full.to_string()),
        }
        // A machine that shuts down ends its processes in its own order.
        if let Some(handle) = unbidden.filter(|_| self.rebooting.borrow().is_none()) {
            self.tell(Input::Event(Event::Exited { component: self.id, handle, output: Box::new(output.clone()) }));
        }
    }

    pub fn sample(&self, usage: Usage) -> Option<Sample> {
        (usage.interval > Nanos::ZERO && self.id != ComponentId::CONDUCTOR).then(|| Sample {
            test: usage.test,
            link: self.id,
            kind: if usage.wifi { LinkKind::Wifi } else { LinkKind::Interface },
            origin: Origin::Measured,
            standard: usage.standard,
            band: usage.band,
            channel: usage.channel,
            start: usage.start,
            interval: usage.interval,
            utilization: usage.utilization.filter(|share| (0.0..=1.0).contains(share)),
            tx_bytes: usage.tx_bytes,
            rx_bytes: usage.rx_bytes,
            frames: usage.frames,
            retries: usage.retries,
            collisions: None,
            drops: usage.drops,
            stations: usage.stations,
            airtime: None,
        })
    }
}
