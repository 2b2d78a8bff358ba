//! Brings a machine to the conditions that the changes in force add up to, one [`Aspect`] at a time.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;

use downbeat_core::{ComponentId, Kind, Nanos, TestId};
use downbeat_operations::{Change, Changes, Conditions};
use downbeat_platform::station;
use sysinfo::Networks;

use super::hostapd::Hostapd;
use super::site::{Site, interface_at};
use super::step::Step;
use super::{filter, radio};
use crate::tool::{self, Tool};

/// In the order that they are applied.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Aspect {
    Settings,
    Radio,
    Association,
    Impairment,
}

#[derive(Default)]
pub struct Reconciler {
    changes: Changes,
    actual: Conditions,
    /// The commands that take each aspect back to how the run found it, in the order to run them.
    undo: BTreeMap<Aspect, Vec<Tool>>,
    /// The aspects that are not as `actual` says, since a command failed or was interrupted.
    unsettled: BTreeSet<Aspect>,
    /// Present while the impairment is wholly as `actual` says.
    scaffold: Option<filter::Scaffold>,
    /// Of the access points that it has been told to join.
    pub bssids: BTreeMap<ComponentId, String>,
    /// The interface under test, which is remembered since it may lose its address while it is cut.
    pub interface: Option<String>,
}

impl Aspect {
    /// Those in which the two differ.
    fn between(one: &Conditions, other: &Conditions) -> impl Iterator<Item = Self> + use<> {
        let Conditions { settings, radio_on, left, access_point, impairment } = *one;
        let differences = [
            (Self::Settings, settings != other.settings),
            (Self::Radio, radio_on != other.radio_on),
            (Self::Association, (left, access_point) != (other.left, other.access_point)),
            (Self::Impairment, impairment != other.impairment),
        ];
        differences.into_iter().filter_map(|(aspect, differs)| differs.then_some(aspect))
    }
}

impl Reconciler {
    /// Refuses what cannot be done, before anything is.
    pub async fn admit(&mut self, site: &Site, change: &Change) -> Result<(), String> {
        let claim = &site.claim;
        if !site.changeable {
            return Err("a throw-away agent never changes the network".into());
        }
        if let Some(why) = change.refusal(&self.changes.conditions()) {
            return Err(why.into());
        }
        let is_of_radio = match change {
            Change::Join(_) | Change::Leave | Change::Radio(_) | Change::Configure(_) => true,
            Change::Degrade(_) => false,
        };
        if claim.kind == Kind::AccessPoint && is_of_radio {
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
        let cuts = change.cuts() && station::is_wireless(&name);
        if cuts && !claim.in_band && interface_at(&networks, site.control_address) == Some(&name) {
            return Err(format!("its commands travel over `{name}`; say `control = \"in-band\"` in the lab file"));
        }
        self.interface = Some(name);
        Ok(())
    }

    /// `until` is asked once the change is made, so that making it takes nothing from its duration. A change that
    /// fails leaves things as they were.
    pub async fn add(
        &mut self,
        site: &Site,
        test: TestId,
        change: Change,
        until: impl Fn() -> Nanos,
    ) -> Result<(), String> {
        let mut changed = self.changes.clone();
        changed.add(test, change.clone(), until());
        let result = self.reconcile(site, changed.conditions()).await;
        match result {
            Ok(()) => self.changes.add(test, change, until()),
            // What this cannot settle is left for the test's end.
            Err(_) => drop(self.reconcile(site, self.changes.conditions()).await),
        }
        result
    }

    pub fn next_expiry(&self) -> Nanos {
        self.changes.next_expiry()
    }

    pub async fn expire(&mut self, site: &Site, now: Nanos) -> Result<(), String> {
        self.changes.expire(now);
        self.reconcile(site, self.changes.conditions()).await
    }

    pub async fn undo(&mut self, site: &Site, test: Option<TestId>) -> Result<(), String> {
        self.changes.end(test);
        self.reconcile(site, self.changes.conditions()).await
    }

    async fn reconcile(&mut self, site: &Site, wanted: Conditions) -> Result<(), String> {
        self.unsettled.extend(Aspect::between(&self.actual, &wanted));
        self.actual = wanted;
        let mut result = Ok(());
        // hostapd takes new settings by restarting, so its radio is dealt with afresh around that.
        if site.claim.kind == Kind::AccessPoint && self.unsettled.contains(&Aspect::Settings) {
            self.unsettled.insert(Aspect::Radio);
            result = self.revert(site, Aspect::Radio).await;
        }
        for aspect in self.unsettled.clone() {
            result = result.and(self.settle(site, aspect, &wanted).await);
        }
        result
    }

    async fn settle(&mut self, site: &Site, aspect: Aspect, wanted: &Conditions) -> Result<(), String> {
        let is_impairment = aspect == Aspect::Impairment;
        let kept = self.scaffold.take_if(|_| is_impairment).filter(|_| wanted.impairment.is_some());
        if kept.is_none() {
            self.revert(site, aspect).await?;
        }
        let mut scaffold = kept.unwrap_or_default();
        self.apply(site, aspect, wanted, &mut scaffold).await?;
        if is_impairment {
            self.scaffold = Some(scaffold);
        }
        self.unsettled.remove(&aspect);
        Ok(())
    }

    async fn apply(
        &mut self,
        site: &Site,
        aspect: Aspect,
        wanted: &Conditions,
        scaffold: &mut filter::Scaffold,
    ) -> Result<(), String> {
        let hostapd = (site.claim.kind == Kind::AccessPoint).then(|| Hostapd::of(&site.claim).ok()).flatten();
        let interface = self.interface.clone().unwrap_or_default();
        let filter = filter::Filter { site, interface: &interface };
        let cut = |name| filter.cut(name, !site.claim.in_band);
        let wireless = station::is_wireless(&interface);
        let steps = match (aspect, &hostapd) {
            (Aspect::Settings, Some(hostapd)) => hostapd.configure(&wanted.settings).await?,
            (Aspect::Settings, None) => radio::configure(&interface, &wanted.settings).await?,
            (Aspect::Radio, Some(hostapd)) => hostapd.switch(wanted.radio_on).await?,
            (Aspect::Radio, None) if wanted.radio_on != Some(false) => Vec::new(),
            (Aspect::Radio, None) => vec![if wireless { station::radio_off(&interface).into() } else { cut("radio") }],
            (Aspect::Association, _) if wanted.left => {
                vec![if wireless { station::leave(&interface).into() } else { cut("leave") }]
            }
            (Aspect::Association, _) => match wanted.access_point.and_then(|id| self.bssids.get(&id)) {
                Some(bssid) if wireless => radio::roam(&interface, bssid).await?,
                _ => Vec::new(),
            },
            (Aspect::Impairment, _) => {
                wanted.impairment.map_or(Ok(Vec::new()), |wanted| filter.degrade(wanted, scaffold))?
            }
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
        let before = self.undo.get(&aspect).cloned().unwrap_or_default();
        // One impairment after another is undone by the same commands.
        let is_repeated = |command: &&Tool| aspect == Aspect::Impairment && step.undo.contains(command);
        let earlier = before.iter().filter(|command| !is_repeated(command));
        self.undo.insert(aspect, step.undo.iter().chain(earlier).cloned().collect());
        let result = match self.record(site) {
            Ok(()) => tool::run(&step.run).await.map(drop),
            failed => failed,
        };
        result.map_err(|why| {
            self.undo.insert(aspect, before);
            let _ = self.record(site);
            match step.needs {
                Some(needs) => format!("this needs {needs}, and an agent that runs as root: {why}"),
                None => why,
            }
        })
    }

    /// A command that fails is kept for another try.
    async fn revert(&mut self, site: &Site, aspect: Aspect) -> Result<(), String> {
        let Some(commands) = self.undo.get(&aspect).cloned() else { return Ok(()) };
        let (mut result, mut failed) = (Ok(()), Vec::new());
        for command in commands {
            let ran = tool::run(&command).await.map(drop);
            failed.extend(ran.is_err().then_some(command));
            result = result.and(ran);
        }
        self.undo.insert(aspect, failed);
        result.map_err(|why| format!("cannot undo a change to its network: {why}")).and(self.record(site))
    }

    fn record(&self, site: &Site) -> Result<(), String> {
        let recorded = site.journal.record(site.session, self.undo.values().rev().flatten().cloned());
        recorded.map_err(|why| format!("cannot note how to undo this in {}: {why}", site.journal.path.display()))
    }
}
