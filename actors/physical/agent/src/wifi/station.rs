//! Switches a laptop's own adapter off, takes it off its network, sets how it sends, and reverses each of those.
//!
//! Off is the interface going down. Unlike rfkill, that is no business of another adapter's, and no reboot remembers it.

use std::time::Duration;

use downbeat_core::radio::{Radio, Settings, Standard};
use downbeat_operations::Conditions;
use downbeat_protocol::{Mac, REJOIN};
use serde::{Deserialize, Serialize};
use tokio::time::{Instant, sleep};

use super::link::Link;
use super::netlink::property;
use super::network_manager::NetworkManager;
use super::seat::{Goal, Seat};
use super::sending::{self, Sending};
use super::supplicant::Supplicant;
use super::wiphy::{Role, Wiphy};
use crate::addresses;
use crate::tool::{self, Tool, words};

const IFF_UP: u32 = 1;
const LEAVING: Duration = Duration::from_secs(10);
/// How long it must have stayed at home to be sure that no access point has yet to undo something.
pub const STEADY: Duration = Duration::from_secs(15);

#[derive(Clone, Serialize, Deserialize)]
pub struct Station {
    pub seat: Seat,
    /// The access point that the run found it on, and its frequency.
    pub home: Option<(Mac, u32)>,
    /// Whether the run has changed an access point, whose undoing may send it elsewhere.
    pub braced: bool,
    was_up: bool,
    sending: Sending,
    /// Whether the run may have switched it, and may have taken it off its network.
    switched: bool,
    left: bool,
    /// These put back what the kernel drops when an interface goes down.
    repairs: Vec<Tool>,
    /// Unknown after a failure, and to a successor.
    #[serde(skip)]
    settings: Option<Settings>,
    #[serde(skip)]
    last_link: Option<Link>,
}

pub struct Plan {
    up: bool,
    left: bool,
    sending: Option<(Settings, sending::Plan)>,
}

impl Station {
    pub async fn find(interface: &str, home: Option<(Mac, u32)>) -> Result<Self, String> {
        let (wiphy, last_link) =
            (Wiphy::of(interface, Role::Station).await?, Link::all(interface).await?.first().copied());
        let flags = property(interface, "flags").map_err(|why| why.to_string())?;
        let ipv4 = addresses::of(interface).first().map(|it| it.is_ipv4()).or(last_link.is_none().then_some(true));
        Ok(Self {
            seat: Seat { interface: interface.into(), manager: NetworkManager::of(interface).await, ipv4 },
            home: home.or(last_link.map(|link| (link.bssid, link.frequency))),
            was_up: u32::from_str_radix(flags.trim_start_matches("0x"), 16).is_ok_and(|flags| flags & IFF_UP != 0),
            sending: Sending::new(vec![interface.into()], &wiphy),
            braced: false,
            switched: false,
            left: false,
            repairs: Vec::new(),
            settings: Some(Settings::default()),
            last_link,
        })
    }

    /// Refuses what cannot be, and changes nothing but its own record of what is about to be changed.
    pub async fn plan(&mut self, wanted: &Conditions) -> Result<Plan, String> {
        let (settings, up) = (wanted.settings, wanted.radio_on.unwrap_or(self.was_up));
        self.last_link = Link::all(&self.seat.interface).await?.first().copied().or(self.last_link);
        let sending = match self.settings {
            Some(in_force) if in_force == settings => None,
            _ if settings == Settings::default() => Some((settings, sending::Plan::default())),
            _ => Some((settings, self.plan_sending(&settings).await?)),
        };
        if !up && self.was_up && !self.switched && self.seat.manager.is_none() {
            self.repairs = repairs(&self.seat.interface).await?;
        }
        self.switched |= up != self.was_up;
        self.left |= wanted.left;
        Ok(Plan { up, left: wanted.left, sending })
    }

    /// Its standard cannot be chosen, so that is only checked.
    async fn plan_sending(&mut self, settings: &Settings) -> Result<sending::Plan, String> {
        let interface = &self.seat.interface;
        let link = self.last_link.ok_or("it is on no access point")?;
        let (band, wiphy) =
            (link.band().ok_or("it is on no channel that is known")?, Wiphy::of(interface, Role::Station).await?);
        let has =
            |it: &Standard| *it < Standard::N || wiphy.bands.get(&band).is_some_and(|own| own.standards.contains(it));
        let shared = Standard::ALL.iter().copied().filter(|it| *it <= link.offers && it.is_in(band)).filter(has).max();
        let spoken = shared.unwrap_or(link.offers).min(Supplicant(interface).held_to().await.unwrap_or(Standard::Be));
        if let Some(wanted) = settings.standard.filter(|wanted| wanted.with(link.offers, band) != Some(spoken)) {
            return Err(format!("it speaks 802.11{spoken}, not {wanted}, and only its access point can change that"));
        }
        Radio::new(spoken).configured(settings).map_err(|impossible| impossible.why)?;
        self.sending.plan(&wiphy, spoken, band, settings)
    }

    /// Does not wait for it to join.
    pub async fn carry_out(&mut self, plan: Plan) -> Result<(), String> {
        let is_set_anew = plan.sending.is_some() || plan.left || !plan.up;
        let kept_to_its_rate = if is_set_anew { self.sending.check().await } else { Ok(()) };
        if self.switched {
            self.switch(plan.up).await?;
            self.switched = plan.up != self.was_up;
        }
        if self.left && plan.up {
            self.leave(plan.left).await?;
            self.left = plan.left;
        }
        if let Some((settings, sending)) = plan.sending {
            self.settings = None;
            self.sending.carry_out(&sending, Role::Station, plan.up).await?;
            self.settings = plan.up.then_some(settings);
        }
        kept_to_its_rate
    }

    async fn switch(&self, up: bool) -> Result<(), String> {
        let Seat { interface, manager, .. } = &self.seat;
        if let Some(manager) = manager.as_ref().filter(|_| !up) {
            manager.let_go().await?;
        }
        tool::run(&words("ip link set dev {} {}", &[interface, if up { "up" } else { "down" }])).await?;
        if !up {
            return Ok(());
        }
        for repair in &self.repairs {
            // It fails where that is back already, or rests on a lease that has yet to be.
            let _ = tool::run(repair).await;
        }
        match manager {
            Some(manager) if self.left => manager.take_back().await,
            Some(manager) => manager.take_back().await.and(manager.prompt().await),
            None => Ok(()),
        }
    }

    async fn leave(&self, left: bool) -> Result<(), String> {
        let Seat { interface, manager, .. } = &self.seat;
        match manager {
            Some(manager) if left => manager.disconnect().await?,
            Some(manager) => manager.reconnect().await?,
            None => drop(Supplicant(interface).command(if left { "DISCONNECT" } else { "RECONNECT" }).await?),
        }
        let deadline = Instant::now() + LEAVING;
        while left && !Link::all(interface).await?.is_empty() {
            if Instant::now() > deadline {
                return Err("it stayed on its access point".into());
            }
            sleep(Duration::from_millis(20)).await;
        }
        Ok(())
    }

    pub(super) async fn go_home(&self) -> Result<(), String> {
        let Some((bssid, frequency)) = self.home else { return Ok(()) };
        let goal = Goal { bssids: vec![bssid], frequencies: vec![frequency], firm: true, has_restarted: true };
        self.seat.reach(REJOIN, || Some(goal.clone())).await?;
        if self.braced {
            self.seat.stay(STEADY, || Some(goal.clone())).await;
        }
        Ok(())
    }
}

/// The commands that add an interface's fixed IPv6 addresses and routes. `ip` prints them as it takes them.
async fn repairs(interface: &str) -> Result<Vec<Tool>, String> {
    let ip = async |line: &str| tool::run(&words(line, &[interface])).await;
    let addresses = ip("ip -6 -o address show dev {} permanent scope global").await?;
    let addresses = addresses.lines().filter_map(|line| line.split_whitespace().nth(3));
    let mut repairs: Vec<_> =
        addresses.map(|address| words("ip address add {} dev {}", &[address, interface])).collect();
    for family in ["-4", "-6"] {
        let routes = ip(&format!("ip {family} -o route show table all dev {{}}")).await?;
        let is_fixed =
            |route: &&str| !["proto kernel", "proto dhcp", "proto ra", "expires"].iter().any(|it| route.contains(it));
        let mut routes: Vec<_> = routes.lines().filter(is_fixed).collect();
        // A gateway must be reachable first.
        routes.sort_by_key(|route| route.contains("via"));
        for route in routes {
            let route = route.split_whitespace().filter(|&word| word != "linkdown");
            repairs.push(
                ["ip", family, "route", "append"]
                    .into_iter()
                    .chain(route)
                    .chain(["dev", interface])
                    .map(str::to_owned)
                    .collect(),
            );
        }
    }
    Ok(repairs)
}
