//! Changes to a member's network, and their undoing.
//!
//! The changes in force are kept in order. They add up to the state that is wanted, and each [`Aspect`] of the
//! machine is then brought to that state. So a change may expire, or its test may end, in any order.

mod filter;
pub mod hostapd;
mod radio;
mod state;

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::rc::Rc;

use downbeat_core::{Kind, Nanos, TestId};
use downbeat_operations::Answer;
use downbeat_platform::station;
use downbeat_protocol::{Change, JobId, Piece, Report};
use sysinfo::Networks;

use self::hostapd::Hostapd;
use self::state::{InForce, State};
use crate::job::Job;
use crate::member::Member;
use crate::tool::{self, Tool};
use crate::{Reach, meter};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Aspect {
    Settings,
    Radio,
    Association,
    Impairment,
}

/// One command of a change.
#[derive(Default)]
struct Step {
    run: Tool,
    undo: Vec<Tool>,
    /// What is missing if it fails.
    needs: Option<&'static str>,
}

impl From<station::Reversible> for Step {
    fn from((run, undo): station::Reversible) -> Self {
        Self { run, undo: vec![undo], needs: None }
    }
}

#[derive(Default)]
pub struct Network {
    changes: InForce,
    actual: State,
    /// The commands that take each aspect back to how the run found it, in the order to run them.
    undo: BTreeMap<Aspect, Vec<Tool>>,
    /// The interface under test, which is remembered since it may lose its address while it is cut.
    interface: Option<String>,
}

pub async fn change(job: Job, change: Change, duration: Option<Nanos>) {
    let (member, id, test) = (job.member.clone(), job.id, job.test);
    let mut network = member.network.lock().await;
    if let Err(why) = network.admit(&member, &change).await {
        return job.done(Err(why));
    }
    if member.claim.in_band && matches!(change, Change::Leave | Change::Radio(false)) {
        job.done(Ok(()));
        member.be_heard().await;
        if let Err(why) = network.add(&member, id, test, change, duration).await {
            member.link.send(&Report::Fault(why));
        } else if let Some(duration) = duration {
            member.excuse(member.instant(member.now() + duration));
        }
        return;
    }
    let result = network.add(&member, id, test, change.clone(), duration).await;
    match (change, network.interface.clone()) {
        (Change::Join(bssid), Some(interface)) if result.is_ok() && station::is_wireless(&interface) => {
            job.spawn(async move |_| radio::associated(&interface, bssid.as_deref()).await.map(|()| Answer::Nothing));
        }
        _ => job.done(result),
    }
}

pub async fn identify(job: &Job) -> Result<Answer, String> {
    let status = Hostapd::of(&job.member.claim)?.status().await?;
    job.give(Piece::Bssid(status.bssid().ok_or("hostapd did not give its BSSID")?.to_owned()));
    Ok(Answer::Nothing)
}

impl Network {
    /// Refuses what cannot be done, before anything is.
    async fn admit(&mut self, member: &Member, change: &Change) -> Result<(), String> {
        let claim = &member.claim;
        if matches!(member.agent.reach, Reach::Throwaway) {
            return Err("a throw-away agent never changes the network".into());
        }
        if claim.kind == Kind::AccessPoint && !matches!(change, Change::Degrade(_)) {
            return Hostapd::of(claim)?.status().await.map(drop);
        }
        let networks = Networks::new_with_refreshed_list().map_err(|why| why.to_string())?;
        let at_address = meter::interface_at(&networks, member.address).filter(|_| !claim.gear);
        let name = claim.interface.as_deref().or(self.interface.as_deref()).or(at_address);
        let name = name.ok_or("its network interface is not known; give it an `interface` in the lab file")?.to_owned();
        let data =
            networks.get(OsStr::new(&name)).ok_or_else(|| format!("it has no network interface named `{name}`"))?;
        if data.ip_networks().iter().any(|net| net.addr.is_loopback()) {
            return Err(format!("`{name}` is the loopback interface, which is never changed; give it an `interface`"));
        }
        let cuts = matches!(change, Change::Leave | Change::Radio(false)) && station::is_wireless(&name);
        if cuts && !claim.in_band && meter::interface_at(&networks, member.control_address) == Some(&name) {
            return Err(format!("its commands travel over `{name}`; say `control = \"in-band\"` in the lab file"));
        }
        self.interface = Some(name);
        Ok(())
    }

    /// A change that fails leaves things as they were.
    async fn add(
        &mut self,
        member: &Rc<Member>,
        id: JobId,
        test: TestId,
        change: Change,
        duration: Option<Nanos>,
    ) -> Result<(), String> {
        let before = self.changes.clone();
        self.changes.add(id, test, change, duration.is_some());
        if let Err(why) = self.reconcile(member).await {
            self.changes = before;
            let _ = self.reconcile(member).await;
            return Err(why);
        }
        if let Some(duration) = duration {
            let (member, until) = (member.clone(), member.instant(member.now() + duration));
            tokio::task::spawn_local(async move {
                member.ending.run_until_cancelled(tokio::time::sleep_until(until)).await?;
                let mut network = member.network.lock().await;
                network.changes.expire(id);
                Some(member.link.send(&Report::Fault(network.reconcile(&member).await.err()?)))
            });
        }
        Ok(())
    }

    /// Undoes the changes of one test, or all.
    pub async fn undo(&mut self, member: &Member, test: Option<TestId>) -> Result<(), String> {
        self.changes.end(test);
        let mut result = self.reconcile(member).await;
        // A change that was interrupted half-way is in neither state.
        while let Some(&aspect) = self.undo.keys().next().filter(|_| test.is_none()) {
            result = result.and(self.revert(member, aspect).await);
        }
        result
    }

    async fn reconcile(&mut self, member: &Member) -> Result<(), String> {
        let (wanted, mut result) = (self.changes.state(), Ok(()));
        // hostapd takes new settings by restarting, so its radio is dealt with afresh around that.
        let restarts = member.claim.kind == Kind::AccessPoint && wanted.settings != self.actual.settings;
        if restarts {
            self.actual.radio = None;
            result = self.revert(member, Aspect::Radio).await;
        }
        for aspect in [Aspect::Settings, Aspect::Radio, Aspect::Association, Aspect::Impairment] {
            if self.actual.adopt(&wanted, aspect) {
                result = result.and(self.revert(member, aspect).await);
                result = result.and(self.apply(member, aspect, &wanted).await);
            }
        }
        result
    }

    async fn apply(&mut self, member: &Member, aspect: Aspect, wanted: &State) -> Result<(), String> {
        let hostapd = (member.claim.kind == Kind::AccessPoint).then(|| Hostapd::of(&member.claim).ok()).flatten();
        let interface = self.interface.clone().unwrap_or_default();
        let link = filter::Link { interface: &interface, session: member.session, control_port: member.agent.port };
        let cut = |name| link.cut(name, !member.claim.in_band);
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
            (Aspect::Impairment, _) => wanted.impairment.map_or(Ok(Vec::new()), |wanted| link.degrade(wanted))?,
        };
        let changed = !steps.is_empty();
        for step in steps {
            self.take(member, aspect, step).await?;
        }
        match hostapd {
            Some(hostapd) if changed && aspect == Aspect::Settings => hostapd.settle(&wanted.settings).await,
            _ => Ok(()),
        }
    }

    /// The undoing is on disk before the step is taken.
    async fn take(&mut self, member: &Member, aspect: Aspect, step: Step) -> Result<(), String> {
        let count = step.undo.len();
        self.undo.entry(aspect).or_default().splice(..0, step.undo);
        let result = match self.record(member) {
            Ok(()) => tool::run(&step.run).await.map(drop),
            failed => failed,
        };
        result.map_err(|why| {
            self.undo.entry(aspect).or_default().drain(..count);
            let _ = self.record(member);
            match step.needs {
                _ if why.contains("not permitted") => format!("the agent must run as root for this: {why}"),
                Some(needs) => format!("this needs {needs}: {why}"),
                None => why,
            }
        })
    }

    async fn revert(&mut self, member: &Member, aspect: Aspect) -> Result<(), String> {
        let Some(commands) = self.undo.get(&aspect).cloned() else { return Ok(()) };
        let mut result = Ok(());
        for command in commands {
            result = result.and(tool::run(&command).await.map(drop));
        }
        self.undo.remove(&aspect);
        result.map_err(|why| format!("cannot undo a change to its network: {why}")).and(self.record(member))
    }

    fn record(&self, member: &Member) -> Result<(), String> {
        let recorded = member.agent.journal.record(member.session, self.undo.values().rev().flatten().cloned());
        recorded.map_err(|why| format!("cannot note how to undo this in {}: {why}", member.agent.folder.display()))
    }
}
