//! The stage of a real run: the physical lab, or throw-away agents on this machine.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::path::PathBuf;
use std::rc::Rc;

use downbeat_core::text::some_of;
use downbeat_core::{ComponentId, Kind, Lab, Nanos};
use downbeat_operations::{Command, Event, Lifecycle, Op, Presence};
use downbeat_platform::StopSignals;
use downbeat_protocol::keys::{CONDUCTOR_FILE, Key};
use downbeat_protocol::{Holder, Request};
use downbeat_stage::{Component, Outbox, Stage};
use futures_util::future::join_all;
use tokio_util::sync::CancellationToken;

use crate::backend::Proxy;
use crate::booking::Booking;
use crate::clock::Epoch;
use crate::deploy::Deployer;
use crate::endpoint::{Endpoint, agent_of};
use crate::error::Error;
use crate::fleet::Fleet;
use crate::local::{Emulator, Nursery};
use crate::session::{NO_TEST, Session};
use crate::stand_in::StandIn;
use crate::{air, keeper, lease};

pub struct Options<'a> {
    pub lab: &'a Lab,
    /// The score's name, which other runs are told.
    pub score: &'a str,
    pub seed: u64,
    pub interval: Nanos,
    /// The run's folder, which need not exist before the first command.
    pub folder: PathBuf,
    /// This program, which throw-away agents run.
    pub program: PathBuf,
    pub agents: Agents<'a>,
}

pub enum Agents<'a> {
    /// On this machine, for this run.
    Throwaway,
    /// On the lab's machines.
    Installed {
        deployer: Deployer,
        /// Queues for a busy lab, and hears why it waits.
        wait: Option<&'a dyn Fn(&str)>,
    },
}

pub struct RealStage {
    fleet: Rc<Fleet>,
    presence: Vec<Presence>,
    actors: BTreeMap<ComponentId, Component<Proxy>>,
    stand_in: Option<StandIn>,
    conductor: Rc<Session>,
    nursery: Rc<Nursery>,
    closed: CancellationToken,
}

impl RealStage {
    /// Reaches and claims the lab. The run's clock starts when this returns.
    pub async fn open(options: Options<'_>) -> Result<Self, Error> {
        Self::open_with(options, None).await
    }

    /// As `open`. It takes no command for the components that a mixed run only simulates.
    pub async fn open_with(options: Options<'_>, emulator: Option<Emulator>) -> Result<Self, Error> {
        downbeat_platform::raise_open_files();
        let Options { lab, score, seed, interval, folder, program, agents } = options;
        let who = format!("{} (process {})", downbeat_platform::machine::user_at_host(), std::process::id());
        let holder = Holder {
            run: downbeat_protocol::random(),
            who,
            score: score.into(),
            since: downbeat_protocol::wall_clock(),
        };
        let (epoch, outbox, test) = (Epoch::new(), Outbox::default(), Cell::new(None));
        let run = Rc::new(Booking {
            lab: lab.clone(),
            holder,
            seed,
            interval,
            folder,
            epoch,
            outbox,
            test,
            holdups: RefCell::default(),
        });
        let nursery =
            Nursery::new(&program).map_err(|why| Error::Lab(format!("cannot make a temporary folder: {why}")))?;
        let (mut endpoints, deployer, wait) = match agents {
            Agents::Throwaway => {
                let machines = lab.ids().filter(|&id| is_machine(lab, id));
                (machines.map(|id| (id, Endpoint::Local(nursery.agent()))).collect::<Vec<_>>(), None, None)
            }
            Agents::Installed { deployer, wait } => (remote_endpoints(lab, &deployer)?, Some(deployer), wait),
        };
        for (id, emulator) in lab.ids().filter(|&id| lab[id].machine.is_emulated()).zip(emulator.iter().cycle()) {
            endpoints.push((id, Endpoint::Local(nursery.emulated(id, emulator))));
        }
        let sessions = endpoints.into_iter().map(|(id, endpoint)| (id, Session::new(&run, id, endpoint))).collect();
        let absent = if deployer.is_some() { Presence::Unmanaged } else { Presence::Assumed };
        let mut stage = Self {
            presence: lab
                .components
                .iter()
                .map(|it| if it.machine.modelled { Presence::Simulated } else { absent.clone() })
                .collect(),
            actors: BTreeMap::new(),
            stand_in: deployer.is_none().then(|| StandIn::new(lab, seed)),
            conductor: Session::new(&run, ComponentId::CONDUCTOR, Endpoint::Local(nursery.agent())),
            fleet: Rc::new(Fleet { run, sessions, accounts: RefCell::default(), deployer }),
            closed: CancellationToken::new(),
            nursery,
        };
        match stage.take_lab(wait).await.and_then(|()| stage.start()) {
            Ok(()) => Ok(stage),
            Err(error) => {
                stage.close().await;
                Err(error)
            }
        }
    }

    /// The way to a component's own agent, if it has one.
    pub fn session(&self, id: ComponentId) -> Option<Rc<Session>> {
        self.fleet.sessions.get(&id).filter(|session| !session.claim.gear).cloned()
    }

    async fn take_lab(&mut self, wait: Option<&dyn Fn(&str)>) -> Result<(), Error> {
        let sessions: Vec<_> = self.fleet.sessions.values().cloned().collect();
        let mut reached = Vec::new();
        for (session, connection) in sessions.iter().zip(lease::take(&sessions, wait).await?) {
            self.presence[session.id.index()] = match &connection {
                Ok(_) if session.run.lab[session.id].machine.is_emulated() => Presence::Emulated,
                Ok(_) => Presence::Real,
                Err(why) => Presence::Unreachable(why.clone()),
            };
            if let Ok(connection) = connection {
                session.answered();
                reached.push(session);
                let keeper = keeper::keep(session.clone(), connection);
                session.spawn(self.closed.clone().run_until_cancelled_owned(keeper));
            }
        }
        for session in sessions.iter().chain([&self.conductor]) {
            let actor = Component::start(session.id, Proxy::new(&self.fleet, session), &self.fleet.run.outbox);
            let told = actor.clone();
            session.actor.replace(Some(Box::new(move |input| told.tell(input))));
            self.actors.insert(session.id, actor);
        }
        air::apply_stated(&self.fleet, &reached).await.map_err(Error::Lab)
    }

    fn start(&mut self) -> Result<(), Error> {
        let run = &self.fleet.run;
        let mut signals = StopSignals::catch().map_err(|why| Error::Lab(format!("cannot catch Ctrl-C: {why}")))?;
        let outbox = run.outbox.clone();
        tokio::task::spawn_local(self.closed.clone().run_until_cancelled_owned(async move {
            loop {
                signals.next().await;
                outbox.push(Event::Interrupted);
            }
        }));
        run.epoch.start_run();
        for session in self.fleet.sessions.values().filter(|session| session.grant.borrow().is_some()) {
            session.send(&Request::Clock(session.clock.borrow().map(&run.epoch)));
            session.describe();
            let is_unplaced =
                session.claim.wireless && session.claim.interface.is_none() && !session.address().is_loopback();
            let has_radio = session.grant.borrow().as_ref().is_some_and(|grant| grant.has_radio);
            if is_unplaced && !has_radio && !session.claim.gear && run.lab[session.id].machine.address.is_none() {
                let why =
                    "no radio was found on it, so its test traffic goes the way of its commands; give it an `address`";
                run.warn(session.id, "no radio", why.into());
            }
        }
        Ok(())
    }
}

fn is_machine(lab: &Lab, id: ComponentId) -> bool {
    matches!(lab[id].kind, Kind::Laptop | Kind::Server) && lab[id].machine.via.is_none() && !lab[id].machine.modelled
}

fn remote_endpoints(lab: &Lab, deployer: &Deployer) -> Result<Vec<(ComponentId, Endpoint)>, Error> {
    let bare = lab.ids().filter(|&id| is_machine(lab, id) && agent_of(lab, id).is_none());
    let bare: Vec<_> = bare.map(|id| &*lab[id].name).collect();
    if !bare.is_empty() {
        let names = some_of(bare, 5);
        return Err(Error::Input(format!(
            "the lab gives no `agent` for {names}; a real run needs one on every laptop and server, --mixed \
             simulates those without, and --local starts its own"
        )));
    }
    if lab.components.iter().all(|component| component.machine.modelled) {
        return Ok(Vec::new());
    }
    let connector = Key::read(deployer.keys.join(CONDUCTOR_FILE))?.connector()?;
    let endpoint = |address: &String| Endpoint::Remote { address: address.clone(), connector: connector.clone() };
    Ok(lab.ids().filter_map(|id| Some((id, endpoint(agent_of(lab, id)?)))).collect())
}

impl Stage for RealStage {
    fn presence(&self) -> Vec<Presence> {
        self.presence.clone()
    }

    fn now(&self) -> Nanos {
        self.fleet.run.epoch.now()
    }

    fn command(&mut self, command: Command) {
        let command = match (&mut self.stand_in, &command) {
            (Some(stand_in), Command::Perform { component, .. } | Command::Cancel { component, .. }) => {
                let peer = if let Command::Perform { op: Op::Request(op), .. } = &command { &op.to } else { component };
                let has_agent = [component, peer].into_iter().all(|end| self.actors.contains_key(end));
                let Some(left) = stand_in.command(self.fleet.run.epoch.now(), command, has_agent) else { return };
                left
            }
            _ => command,
        };
        match command {
            Command::Perform { component, id, test, op } => self.actors[&component].perform(id, test, op),
            Command::Cancel { component, id } => self.actors[&component].cancel(id),
            Command::ExpectSilence { component, until } => {
                self.fleet.sessions.get(&component).map(|session| session.send(&Request::ExpectSilence(until)));
            }
            Command::Reply { component, id, reply } => {
                let session = self.fleet.sessions.get(&component).unwrap_or(&self.conductor);
                if !session.send(&Request::Reply(id, reply)) {
                    session.send(&Request::Reply(id, Err("its value is too large to send".into())));
                }
            }
            Command::Cut { test } => self.fleet.cut(test),
            Command::ReadAirtime(query) => self.fleet.read_airtime(query),
            Command::Peek(query) => drop(tokio::task::spawn_local(self.fleet.clone().peek(query))),
        }
    }

    async fn wait(&mut self, until: Nanos, events: &mut Vec<Event>) {
        let due = self.stand_in.as_ref().map_or(Nanos::NEVER, StandIn::next_due);
        let (outbox, left) = (&self.fleet.run.outbox, until.min(due) - self.now());
        if left <= Nanos::ZERO || !outbox.is_empty() {
            // A score that never waits must not keep the links from being served.
            tokio::task::yield_now().await;
        } else {
            let _ = tokio::time::timeout(left.to_std(), outbox.filled()).await;
        }
        let epoch = &self.fleet.run.epoch;
        if let Some(stand_in) = self.stand_in.as_mut().filter(|_| due <= epoch.now()) {
            stand_in.catch_up(|| epoch.now(), events).await;
        }
        outbox.drain_into(events);
    }

    fn is_idle(&self) -> bool {
        false
    }

    async fn close(self) {
        let sessions = self.fleet.sessions.values().chain([&self.conductor]);
        // One that comes back from a reboot just now would be claimed, and never released.
        let booted = join_all(sessions.clone().map(|session| session.until_booted()));
        let _ = tokio::time::timeout(lease::RELEASE, booted).await;
        // A machine that is free first must not be claimed again while the others clean up.
        sessions.clone().for_each(|session| session.unwanted.set(true));
        // The lab file's own settings go while the laptops can still be called back.
        let retuned =
            sessions.clone().filter(|session| session.is_answering() && session.claim.kind == Kind::AccessPoint);
        join_all(retuned.filter(|session| !session.retuned_in.borrow().is_empty()).map(async |session| {
            let undoing = air::clean_up(&self.fleet, session, NO_TEST, Lifecycle::EndRun);
            if let Some(Err(why)) = air::while_answering(session, undoing).await.map(|outcome| outcome.result) {
                eprintln!("warning: {} may not be as the run found it: {why}", session.name());
            }
        }))
        .await;
        join_all(sessions.clone().filter(|session| session.is_answering()).map(lease::release)).await;
        self.closed.cancel();
        sessions.for_each(|session| drop(session.actor.take()));
        self.nursery.close().await;
    }
}
