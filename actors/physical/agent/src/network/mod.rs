//! Changes to a member's network, and their undoing.
//!
//! The changes in force are kept in order. They add up to the state that is wanted, and each [`Aspect`] of the
//! machine is then brought to that state. So a change may expire, or its test may end, in any order.

mod filter;
pub mod hostapd;
pub mod iw;
mod radio;
mod state;
mod step;

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::net::IpAddr;
use std::rc::Rc;

use downbeat_core::{Kind, Nanos, TestId};
use downbeat_operations::Answer;
use downbeat_platform::station;
use downbeat_protocol::{Change, Claim, JobId, Piece, Report};
use sysinfo::Networks;
use tokio::sync::Mutex;
use tokio_util::sync::CancellationToken;

use self::hostapd::Hostapd;
use self::state::{Aspect, InForce, State};
use self::step::Step;
use crate::clock::RunClock;
use crate::grace::Grace;
use crate::job::{Jobs, Responder};
use crate::journal::Journal;
use crate::reporter::Reporter;
use crate::tool::{self, Tool};

/// Where a member's changes are made.
pub struct Site {
    pub claim: Claim,
    pub session: u64,
    /// Where test traffic reaches it.
    pub address: IpAddr,
    /// Where the conductor reaches it.
    pub control_address: IpAddr,
    pub control_port: u16,
    /// A throw-away agent leaves the network alone.
    pub changeable: bool,
    pub journal: Rc<Journal>,
}

/// One member's network. It takes changes one at a time, and times those that expire.
pub struct Network {
    site: Site,
    clock: RunClock,
    reporter: Reporter,
    grace: Rc<Grace>,
    ending: CancellationToken,
    reconciler: Mutex<Reconciler>,
}

/// Brings the machine to the state that the changes add up to.
#[derive(Default)]
struct Reconciler {
    changes: InForce,
    actual: State,
    /// The commands that take each aspect back to how the run found it, in the order to run them.
    undo: BTreeMap<Aspect, Vec<Tool>>,
    /// The interface under test, which is remembered since it may lose its address while it is cut.
    interface: Option<String>,
}

/// The name of the interface that has `address`.
pub fn interface_at(networks: &Networks, address: IpAddr) -> Option<&str> {
    networks.iter().find(|(_, data)| data.ip_networks().iter().any(|net| net.addr == address))?.0.to_str()
}

impl Network {
    pub fn new(site: Site, clock: RunClock, reporter: Reporter, grace: Rc<Grace>, ending: CancellationToken) -> Self {
        Self { site, clock, reporter, grace, ending, reconciler: Mutex::default() }
    }

    pub async fn change(self: &Rc<Self>, jobs: &Jobs, job: Responder, change: Change, duration: Option<Nanos>) {
        let (site, id, test) = (&self.site, job.id, job.test);
        let mut reconciler = self.reconciler.lock().await;
        if let Err(why) = reconciler.admit(site, &change).await {
            return job.done(Err(why));
        }
        if site.claim.in_band && matches!(change, Change::Leave | Change::Radio(false)) {
            job.done(Ok(()));
            self.reporter.be_heard().await;
            if let Err(why) = reconciler.add(site, id, test, change, duration.is_some()).await {
                self.reporter.send(Report::Fault(why));
            } else if let Some(duration) = duration {
                self.grace.excuse(self.expire_after(id, duration));
            }
            return;
        }
        let result = reconciler.add(site, id, test, change.clone(), duration.is_some()).await;
        if let (Ok(()), Some(duration)) = (&result, duration) {
            self.expire_after(id, duration);
        }
        match (change, reconciler.interface.clone()) {
            (Change::Join(bssid), Some(interface)) if result.is_ok() && station::is_wireless(&interface) => {
                jobs.spawn(job, async move |_| {
                    radio::associated(&interface, bssid.as_deref()).await.map(|()| Answer::Nothing)
                });
            }
            _ => job.done(result),
        }
    }

    /// Says when that is.
    fn expire_after(self: &Rc<Self>, id: JobId, duration: Nanos) -> tokio::time::Instant {
        let (network, until) = (self.clone(), self.clock.instant(self.clock.now() + duration));
        tokio::task::spawn_local(async move {
            if network.ending.run_until_cancelled(tokio::time::sleep_until(until)).await.is_some() {
                let mut reconciler = network.reconciler.lock().await;
                reconciler.changes.expire(id);
                if let Err(why) = reconciler.reconcile(&network.site).await {
                    network.reporter.send(Report::Fault(why));
                }
            }
        });
        until
    }

    /// Undoes the changes of one test, or all.
    pub async fn undo(&self, test: Option<TestId>) -> Result<(), String> {
        self.reconciler.lock().await.undo(&self.site, test).await
    }

    pub async fn identify(&self, job: &Responder) -> Result<Answer, String> {
        let status = Hostapd::of(&self.site.claim)?.status().await?;
        job.give(Piece::Bssid(status.bssid().ok_or("hostapd did not give its BSSID")?.to_owned()));
        Ok(Answer::Nothing)
    }
}

impl Reconciler {
    /// Refuses what cannot be done, before anything is.
    async fn admit(&mut self, site: &Site, change: &Change) -> Result<(), String> {
        let claim = &site.claim;
        if !site.changeable {
            return Err("a throw-away agent never changes the network".into());
        }
        if claim.kind == Kind::AccessPoint && !matches!(change, Change::Degrade(_)) {
            return Hostapd::of(claim)?.status().await.map(drop);
        }
        let networks = Networks::new_with_refreshed_list().map_err(|why| why.to_string())?;
        let at_address = interface_at(&networks, site.address).filter(|_| !claim.gear);
        let name = claim.interface.as_deref().or(self.interface.as_deref()).or(at_address);
        let name = name.ok_or("its network interface is not known; give it an `interface` in the lab file")?.to_owned();
        let data =
            networks.get(OsStr::new(&name)).ok_or_else(|| format!("it has no network interface named `{name}`"))?;
        if data.ip_networks().iter().any(|net| net.addr.is_loopback()) {
            return Err(format!("`{name}` is the loopback interface, which is never changed; give it an `interface`"));
        }
        let cuts = matches!(change, Change::Leave | Change::Radio(false)) && station::is_wireless(&name);
        if cuts && !claim.in_band && interface_at(&networks, site.control_address) == Some(&name) {
            return Err(format!("its commands travel over `{name}`; say `control = \"in-band\"` in the lab file"));
        }
        self.interface = Some(name);
        Ok(())
    }

    /// A change that fails leaves things as they were.
    async fn add(&mut self, site: &Site, id: JobId, test: TestId, change: Change, expires: bool) -> Result<(), String> {
        let before = self.changes.clone();
        self.changes.add(id, test, change, expires);
        if let Err(why) = self.reconcile(site).await {
            self.changes = before;
            let _ = self.reconcile(site).await;
            return Err(why);
        }
        Ok(())
    }

    async fn undo(&mut self, site: &Site, test: Option<TestId>) -> Result<(), String> {
        self.changes.end(test);
        let mut result = self.reconcile(site).await;
        // A change that was interrupted half-way is in neither state.
        while let Some(&aspect) = self.undo.keys().next().filter(|_| test.is_none()) {
            result = result.and(self.revert(site, aspect).await);
        }
        result
    }

    async fn reconcile(&mut self, site: &Site) -> Result<(), String> {
        let (wanted, mut result) = (self.changes.state(), Ok(()));
        // hostapd takes new settings by restarting, so its radio is dealt with afresh around that.
        let restarts = site.claim.kind == Kind::AccessPoint && wanted.settings != self.actual.settings;
        if restarts {
            self.actual.radio = None;
            result = self.revert(site, Aspect::Radio).await;
        }
        for aspect in [Aspect::Settings, Aspect::Radio, Aspect::Association, Aspect::Impairment] {
            if self.actual.adopt(&wanted, aspect) {
                result = result.and(self.revert(site, aspect).await);
                result = result.and(self.apply(site, aspect, &wanted).await);
            }
        }
        result
    }

    async fn apply(&mut self, site: &Site, aspect: Aspect, wanted: &State) -> Result<(), String> {
        let hostapd = (site.claim.kind == Kind::AccessPoint).then(|| Hostapd::of(&site.claim).ok()).flatten();
        let interface = self.interface.clone().unwrap_or_default();
        let filter = filter::Filter { interface: &interface, session: site.session, control_port: site.control_port };
        let cut = |name| filter.cut(name, !site.claim.in_band);
        let wireless = station::is_wireless(&interface);
        let steps = match (aspect, &hostapd) {
            (Aspect::Settings, Some(hostapd)) => hostapd.configure(&wanted.settings).await?,
            (Aspect::Settings, None) => radio::configure(&interface, &wanted.settings).await?,
            (Aspect::Radio, Some(hostapd)) => hostapd.switch(wanted.radio).await?,
            (Aspect::Radio, None) if wanted.radio != Some(false) => Vec::new(),
            (Aspect::Radio, None) => vec![if wireless { station::radio_off(&interface).into() } else { cut("radio") }],
            (Aspect::Association, _) if wanted.away => {
                vec![if wireless { station::leave(&interface).into() } else { cut("leave") }]
            }
            (Aspect::Association, _) => match &wanted.bssid {
                Some(bssid) if wireless => radio::roam(&interface, bssid).await?,
                _ => Vec::new(),
            },
            (Aspect::Impairment, _) => wanted.impairment.map_or(Ok(Vec::new()), |wanted| filter.degrade(wanted))?,
        };
        let changed = !steps.is_empty();
        for step in steps {
            self.take(site, aspect, step).await?;
        }
        match hostapd {
            Some(hostapd) if changed && aspect == Aspect::Settings => hostapd.settle(&wanted.settings).await,
            _ => Ok(()),
        }
    }

    /// The undoing is on disk before the step is taken.
    async fn take(&mut self, site: &Site, aspect: Aspect, step: Step) -> Result<(), String> {
        let count = step.undo.len();
        self.undo.entry(aspect).or_default().splice(..0, step.undo);
        let result = match self.record(site) {
            Ok(()) => tool::run(&step.run).await.map(drop),
            failed => failed,
        };
        result.map_err(|why| {
            self.undo.entry(aspect).or_default().drain(..count);
            let _ = self.record(site);
            match step.needs {
                _ if why.contains("not permitted") => format!("the agent must run as root for this: {why}"),
                Some(needs) => format!("this needs {needs}: {why}"),
                None => why,
            }
        })
    }

    async fn revert(&mut self, site: &Site, aspect: Aspect) -> Result<(), String> {
        let Some(commands) = self.undo.get(&aspect).cloned() else { return Ok(()) };
        let mut result = Ok(());
        for command in commands {
            result = result.and(tool::run(&command).await.map(drop));
        }
        self.undo.remove(&aspect);
        result.map_err(|why| format!("cannot undo a change to its network: {why}")).and(self.record(site))
    }

    fn record(&self, site: &Site) -> Result<(), String> {
        let recorded = site.journal.record(site.session, self.undo.values().rev().flatten().cloned());
        recorded.map_err(|why| format!("cannot note how to undo this in {}: {why}", site.journal.path.display()))
    }
}
