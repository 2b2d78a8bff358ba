//! Brings a machine to the conditions that the changes in force add up to, one [`Aspect`] at a time.

use std::collections::BTreeSet;
use std::ffi::OsStr;

use downbeat_core::radio::Settings;
use downbeat_core::{Kind, Nanos, TestId};
use downbeat_operations::{Change, Changes, Conditions};
use downbeat_platform::machine::IS_LINUX;
use downbeat_platform::station;
use downbeat_protocol::{CellStatus, Mac};
use sysinfo::Networks;

use super::commands::{Aspect, Commands};
use super::filter;
use super::site::{Site, interface_at};
use crate::journal::{Part, Undo};
use crate::wifi::hostapd::Hostapd;
use crate::wifi::{AccessPoint, Radio, Station};

#[derive(Default)]
pub struct Reconciler {
    changes: Changes,
    actual: Conditions,
    commands: Commands,
    /// It takes every aspect but the impairment. An access point is held only while it is changed.
    radio: Option<Radio>,
    /// How often this session has stopped an access point's radio.
    restarts: u32,
    /// The aspects that are not as `actual` says, since a command failed or was interrupted.
    unsettled: BTreeSet<Aspect>,
    /// Present while the impairment is wholly as `actual` says.
    scaffold: Option<filter::Scaffold>,
    /// The interface under test, which is remembered since it may lose its address while it is cut.
    interface: Option<String>,
}

/// The aspects in which the two differ.
fn between(one: &Conditions, other: &Conditions) -> impl Iterator<Item = Aspect> + use<> {
    let Conditions { settings, radio_on, left, access_point, impairment } = *one;
    let differences = [
        (Aspect::Settings, settings != other.settings),
        (Aspect::Radio, radio_on != other.radio_on),
        (Aspect::Association, (left, access_point) != (other.left, other.access_point)),
        (Aspect::Impairment, impairment != other.impairment),
    ];
    differences.into_iter().filter_map(|(aspect, differs)| differs.then_some(aspect))
}

impl Reconciler {
    pub fn conditions(&self) -> Conditions {
        self.changes.conditions()
    }

    pub fn station(&self) -> Option<&Station> {
        if let Some(Radio::Station(station)) = &self.radio { Some(station) } else { None }
    }

    /// Notes how a wireless laptop is, before it is first changed or moved.
    pub async fn hold_station(&mut self, site: &Site, home: Option<(Mac, u32)>) -> Result<(), String> {
        if let Some(interface) = site.radio.as_ref().filter(|_| self.radio.is_none() && site.changeable) {
            let station = Radio::Station(Box::new(Station::find(interface, home).await?));
            site.record(Part::Radio, [Undo::radio(station.clone())])?;
            self.radio = Some(station);
        }
        Ok(())
    }

    /// Notes, for whoever cleans up after this agent, that an access point is being changed.
    pub fn brace_station(&mut self, site: &Site) -> Result<(), String> {
        let Some(Radio::Station(station)) = &mut self.radio else { return Ok(()) };
        station.braced = true;
        site.record(Part::Radio, [Undo::radio(Radio::Station(station.clone()))])
    }

    /// Lets go of a laptop that is as it was found, as far as that could be done.
    pub fn release_station(&mut self, site: &Site) -> Result<(), String> {
        let released = self.radio.take_if(|radio| matches!(radio, Radio::Station(_)));
        released.map_or(Ok(()), |_| site.record(Part::Radio, None))
    }

    pub async fn describe(&self, site: &Site) -> Result<CellStatus, String> {
        let cell = match &self.radio {
            Some(Radio::AccessPoint(access_point)) => access_point.describe().await,
            _ => AccessPoint::find(Hostapd::of(&site.claim)?).await?.describe().await,
        };
        Ok(CellStatus { restarts: self.restarts, ..cell? })
    }

    /// Refuses what cannot be done, before anything is.
    pub async fn admit(&mut self, site: &Site, change: &Change) -> Result<(), String> {
        let claim = &site.claim;
        if !site.changeable {
            return Err("a throw-away agent never changes the network".into());
        }
        if let Some(why) = change.refusal(&self.changes.conditions()) {
            return Err(why.into());
        }
        if claim.kind == Kind::AccessPoint && change.is_of_radio() {
            return Hostapd::of(claim)?.status().await.map(drop);
        }
        let networks = Networks::new_with_refreshed_list().map_err(|why| why.to_string())?;
        let at_address = interface_at(&networks, site.address).filter(|_| !claim.gear);
        let name = claim.interface.as_deref().or(site.radio.as_deref()).or(self.interface.as_deref()).or(at_address);
        let name = name.ok_or("its network interface is not known; give it an `interface` in the lab file")?.to_owned();
        let data =
            networks.get(OsStr::new(&name)).ok_or_else(|| format!("it has no network interface named `{name}`"))?;
        if data.ip_networks().iter().any(|net| net.addr.is_loopback()) {
            return Err(format!("`{name}` is the loopback interface, which is never changed; give it an `interface`"));
        }
        // A cable is cut with rules that let control pass.
        let cuts = change.cuts() && (!IS_LINUX || site.radio.is_some());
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
        self.unsettled.extend(between(&self.actual, &wanted));
        self.actual = wanted;
        let mut result = Ok(());
        let has_radio = site.claim.kind == Kind::AccessPoint || self.radio.is_some();
        if has_radio && self.unsettled.iter().any(|&aspect| aspect != Aspect::Impairment) {
            result = self.settle_radio(site, &wanted).await;
        }
        for aspect in self.unsettled.clone().into_iter().filter(|&aspect| !has_radio || aspect == Aspect::Impairment) {
            result = result.and(self.settle(site, aspect, &wanted).await);
        }
        result
    }

    async fn settle_radio(&mut self, site: &Site, wanted: &Conditions) -> Result<(), String> {
        // As it stops, hostapd takes away the devices that an impairment is on.
        if site.claim.kind == Kind::AccessPoint && self.scaffold.take().is_some() {
            self.unsettled.insert(Aspect::Impairment);
            self.commands.revert(site, Aspect::Impairment).await?;
        }
        let radio = match &mut self.radio {
            Some(radio) => radio,
            none => none.insert(Radio::AccessPoint(Box::new(AccessPoint::find(Hostapd::of(&site.claim)?).await?))),
        };
        let brought = radio.bring(wanted, |radio| site.record(Part::Radio, [Undo::radio(radio)])).await;
        if let Radio::AccessPoint(access_point) = radio {
            self.restarts += std::mem::take(&mut access_point.restarts);
            if brought.is_ok() && (wanted.settings, wanted.radio_on) == (Settings::default(), None) {
                self.radio = None;
                site.record(Part::Radio, None)?;
            }
        }
        brought.map(|()| self.unsettled.retain(|&aspect| aspect == Aspect::Impairment))
    }

    /// By commands: an impairment, a cable that stands in for a radio, and a radio on macOS or Windows.
    async fn settle(&mut self, site: &Site, aspect: Aspect, wanted: &Conditions) -> Result<(), String> {
        let is_impairment = aspect == Aspect::Impairment;
        let kept = self.scaffold.take_if(|_| is_impairment).filter(|_| wanted.impairment.is_some());
        if kept.is_none() {
            self.commands.revert(site, aspect).await?;
        }
        let (mut scaffold, interface) = (kept.unwrap_or_default(), self.interface.clone().unwrap_or_default());
        let filter = filter::Filter { site, interface: &interface };
        let cut = |name| {
            if IS_LINUX { filter.cut(name, !site.claim.in_band) } else { station::switch_off(&interface).into() }
        };
        let steps = match aspect {
            Aspect::Settings if wanted.settings != Settings::default() => {
                return Err(format!("radio settings need a wireless interface on Linux, which `{interface}` is not"));
            }
            Aspect::Radio if wanted.radio_on == Some(false) => vec![cut("radio")],
            Aspect::Association if wanted.left => vec![cut("leave")],
            Aspect::Impairment if let Some(impairment) = wanted.impairment => {
                filter.degrade(impairment, &mut scaffold)?
            }
            _ => Vec::new(),
        };
        for step in steps {
            self.commands.take(site, aspect, step).await?;
        }
        if is_impairment {
            self.scaffold = wanted.impairment.map(|_| scaffold);
        }
        self.unsettled.remove(&aspect);
        Ok(())
    }
}
