//! Brings an access point to a score's settings, checks that they hold, and brings it back to how it was found.

use std::collections::BTreeSet;

use downbeat_core::radio::{Band, Settings};
use downbeat_operations::Conditions;
use downbeat_platform::station::is_wireless;
use downbeat_protocol::CellStatus;
use serde::{Deserialize, Serialize};

use super::hostapd::{Found, Hostapd, Key, Keys, LIMIT, Status, Tuning};
use super::sending::{self, Sending};
use super::wiphy::{Role, Wiphy};

/// The bit of the HT capabilities that offers 40 MHz (IEEE 802.11-2020, 9.4.2.55.2).
const HT_40: u32 = 2;

#[derive(Clone, Serialize, Deserialize)]
pub struct AccessPoint {
    hostapd: Hostapd,
    found: Found,
    /// The keys that may no longer be as found.
    touched: BTreeSet<Key>,
    /// A hostapd with `driver=none` has no radio.
    sending: Option<Sending>,
    /// The keys that differ from those found. Unknown after a failure, and to a successor.
    #[serde(skip)]
    in_force: Option<Keys>,
    /// How often it has stopped the radio.
    pub restarts: u32,
}

pub struct Plan {
    on: bool,
    tuning: Tuning,
    keys: Keys,
    sending: sending::Plan,
}

impl AccessPoint {
    pub async fn find(hostapd: Hostapd) -> Result<Self, String> {
        let found = hostapd.find().await?;
        let mut it =
            Self { hostapd, found, touched: BTreeSet::new(), sending: None, in_force: Some(Keys::new()), restarts: 0 };
        it.sending = it.wiphy().await?.map(|wiphy| Sending::new(it.found.status.interfaces(), &wiphy));
        Ok(it)
    }

    async fn wiphy(&self) -> Result<Option<Wiphy>, String> {
        match self.found.status.interfaces().first().filter(|interface| is_wireless(interface)) {
            Some(interface) => Wiphy::of(interface, Role::AccessPoint).await.map(Some),
            None => Ok(None),
        }
    }

    /// Refuses what cannot be, and changes nothing but its own record of what is about to be changed.
    pub async fn plan(&mut self, wanted: &Conditions) -> Result<Plan, String> {
        let settings = &wanted.settings;
        if settings.queue.is_some() || settings.background.is_some_and(|share| share > 0.0) {
            let key = if settings.queue.is_some() { "queue" } else { "background" };
            return Err(format!("`{key}` can be simulated, but not set on a real access point"));
        }
        let (found, wiphy) = (self.found.tuning()?, self.wiphy().await?);
        let tuning = if *settings == Settings::default() { found } else { found.with(settings)? };
        let radar = match wiphy.as_ref().filter(|_| !tuning.is_like(&found)) {
            Some(wiphy) => wiphy.admit(tuning.standard, &tuning.cell)?,
            None => false,
        };
        let keys = self.found.keys(&tuning, settings, radar)?;
        let sending = match self.sending.as_mut().zip(wiphy) {
            Some((sending, wiphy)) => sending.plan(&wiphy, tuning.standard, tuning.cell.band, settings)?,
            None if settings.rts.is_some()
                || settings.rate.is_some()
                || settings.mcs.or(settings.spatial_streams).is_some() =>
            {
                return Err("its hostapd drives no radio of this machine, so how that sends cannot be set".into());
            }
            None => sending::Plan::default(),
        };
        self.touched.extend(keys.keys().cloned());
        Ok(Plan { on: wanted.radio_on.unwrap_or(self.found.status.is_on()), tuning, keys, sending })
    }

    pub async fn carry_out(&mut self, plan: Plan) -> Result<(), String> {
        let kept_to_its_rate = match &mut self.sending {
            Some(sending) => sending.check().await,
            None => Ok(()),
        };
        let (status, in_force) = (self.hostapd.status().await?, self.in_force.take());
        let retunes = self
            .touched
            .iter()
            .filter(|key| key.1 != LIMIT)
            .any(|key| in_force.as_ref().is_none_or(|in_force| in_force.get(key) != plan.keys.get(key)));
        // hostapd turns nobody out when its limit is lowered.
        let is_over_limit = limit(&plan.keys).zip(status.stations()).is_some_and(|(limit, stations)| stations > limit);
        if retunes || is_over_limit || plan.on != status.is_on() {
            if let Some(sending) = self.sending.as_mut().filter(|_| !plan.on && status.is_on()) {
                sending.clone().carry_out(&sending::Plan::default(), Role::AccessPoint, true).await?;
            }
            let mut status = self.restart(&plan, &status).await?;
            if self.offers_too_much(&plan, &status) {
                status = self.restart(&plan, &status).await?;
            }
            self.read_back(&plan, &status)?;
        } else {
            self.set(&plan, |key| key.1 == LIMIT).await?;
        }
        if let Some(sending) = &mut self.sending {
            sending.carry_out(&plan.sending, Role::AccessPoint, plan.on).await?;
        }
        self.in_force = Some(plan.keys);
        kept_to_its_rate
    }

    async fn set(&self, plan: &Plan, wanted: impl Fn(&Key) -> bool) -> Result<(), String> {
        let mut result = Ok(());
        for key in self.touched.iter().filter(|key| wanted(key)) {
            let value = plan.keys.get(key).cloned().or_else(|| self.found.value(key)).unwrap_or_default();
            let hostapd = match &key.0 {
                Some(network) if self.found.status.interfaces().len() > 1 => self.hostapd.sibling(network),
                _ => Some(self.hostapd.clone()),
            };
            if let Some(hostapd) = hostapd {
                // A key that hostapd does not know was never changed, so it needs no putting back.
                let is_new = plan.keys.contains_key(key);
                result =
                    result.and(hostapd.set(&key.1, &value).await.or_else(|why| if is_new { Err(why) } else { Ok(()) }));
            }
        }
        result
    }

    /// Stops the radio, sets its keys, and starts it if it is to be on.
    async fn restart(&mut self, plan: &Plan, status: &Status) -> Result<Status, String> {
        if self.offers_too_much(plan, status) {
            // `SET ht_capab` only ever adds. Planning a switch to 20 MHz is the one thing that takes 40 MHz away, and
            // the radio is stopped long before the switch is due.
            let band = status.band().unwrap_or(Band::FiveGhz);
            let frequency = band.frequency(band.usual_channel());
            self.hostapd.command(&format!("CHAN_SWITCH 100 {frequency} bandwidth=20 ht")).await?;
        }
        // It refuses if it is off. One that failed to start says that it is off, and needs this all the same.
        self.hostapd.command("DISABLE").await?;
        self.restarts += 1;
        // A radio that chose its own channel would choose again.
        self.hostapd.set("channel", &plan.tuning.cell.channel.to_string()).await?;
        self.set(plan, |_| true).await?;
        if plan.on && !self.hostapd.command("ENABLE").await? {
            return Err(format!("hostapd refused to start as {}; its log says why", plan.tuning));
        }
        self.hostapd.settled().await
    }

    /// Whether it offers 40 MHz only because the run once made it.
    fn offers_too_much(&self, plan: &Plan, status: &Status) -> bool {
        let offers = |status: &Status| status.bits("ht_caps_info").map(|bits| bits & HT_40 != 0);
        status.is_on()
            && plan.tuning.cell.width == 20
            && offers(status) == Some(true)
            && offers(&self.found.status) == Some(false)
    }

    fn read_back(&self, plan: &Plan, status: &Status) -> Result<(), String> {
        let wanted = plan.tuning;
        // A driver that lists no rates does not tell b from g.
        let is = Tuning::of(status).map(|is| Tuning { standard: status.standard().unwrap_or(wanted.standard), ..is });
        match is {
            _ if status.is_on() && !plan.on => Err("hostapd did not turn its radio off".into()),
            _ if !plan.on => Ok(()),
            _ if !status.is_on() => Err(format!("hostapd could not start as {wanted}; its log says why")),
            Some(is) if !is.is_like(&wanted) => Err(format!(
                "hostapd started as {is}, not as {wanted}; it gives way to neighbours on the second channel, and to radar"
            )),
            _ if self.offers_too_much(plan, status) => {
                Err("hostapd goes on offering 40 MHz until it is restarted".into())
            }
            _ => Ok(()),
        }
    }

    pub async fn describe(&self) -> Result<CellStatus, String> {
        let status = self.hostapd.settled().await?;
        let set = self.in_force.as_ref().and_then(limit);
        let found = || self.found.value(&(status.interfaces().into_iter().next(), LIMIT.into()))?.parse().ok();
        Ok(CellStatus {
            bssids: status.bssids(),
            frequency: status.frequency(),
            off: !status.is_on(),
            // hostapd counts each network by itself.
            full: set.or_else(found).zip(status.number("num_sta[0]")).is_some_and(|(limit, on)| on >= limit.into()),
            crowded: set.zip(self.found.status.stations()).is_some_and(|(limit, stations)| stations > limit),
            restarts: self.restarts,
        })
    }
}

fn limit(keys: &Keys) -> Option<u32> {
    keys.iter().find(|(key, _)| key.1 == LIMIT)?.1.parse().ok()
}
