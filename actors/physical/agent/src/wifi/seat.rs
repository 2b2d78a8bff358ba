//! Gets a laptop onto an access point, and waits for its address.

use std::time::Duration;

use downbeat_protocol::{Mac, REJOIN};
use serde::{Deserialize, Serialize};
use tokio::time::{Instant, sleep};

use super::hostapd::Status;
use super::link::Link;
use super::network_manager::NetworkManager;
use super::supplicant::Supplicant;
use super::wiphy::{Role, Wiphy};
use crate::addresses;

const POLL: Duration = Duration::from_millis(200);
/// Between scans, and the age up to which what one saw is believed.
const SCANS: Duration = Duration::from_secs(3);
/// How long it looks only where the access point should be, and how long it holds out for one that it only prefers.
const NARROW: Duration = Duration::from_secs(12);

#[derive(Clone, Serialize, Deserialize)]
pub struct Seat {
    pub interface: String,
    pub(super) manager: Option<NetworkManager>,
    /// Whether the address that it needs is one of IPv4. `None` if the run found it on the air with neither.
    pub(super) ipv4: Option<bool>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Goal {
    /// Those of one access point. With none, any will do.
    pub bssids: Vec<Mac>,
    /// Where to look first, in MHz.
    pub frequencies: Vec<u32>,
    /// Whether no other access point will do.
    pub firm: bool,
    /// Whether it has restarted since the laptop last joined it afresh. The laptop may have missed that, or have joined
    /// again on what it remembered of the old beacon, and so with the old standard and width.
    pub has_restarted: bool,
}

impl Goal {
    fn takes(&self, link: &Link) -> bool {
        self.bssids.is_empty() || self.bssids.contains(&link.bssid)
    }
}

/// What has been tried so far.
struct Search {
    start: Instant,
    scanned: Option<Instant>,
    /// Which of the supplicant's scans had last seen each access point, before the first of this search.
    known: Vec<Option<u64>>,
    prompted: Instant,
    /// Whether it has joined on what this search saw.
    is_fresh: bool,
}

impl Seat {
    /// Whether its radio can be tuned to that frequency at all.
    pub async fn hears(&self, frequency: u32) -> bool {
        Wiphy::of(&self.interface, Role::Station).await.map_or(true, |wiphy| wiphy.hears(frequency))
    }

    /// Ends once it is there with an address, and gives the goal as it then was. It may change meanwhile, or go.
    pub async fn reach(&self, patience: Duration, goal: impl Fn() -> Option<Goal>) -> Result<Option<Goal>, String> {
        let (start, mut last, mut was_ready) = (Instant::now(), None, true);
        let anew =
            || Search { start: Instant::now(), scanned: None, known: Vec::new(), prompted: start, is_fresh: false };
        let mut search = anew();
        loop {
            let Some(goal) = goal() else { return Ok(None) };
            if last.replace(goal.clone()).is_some_and(|last| last != goal) {
                search = anew();
            }
            let links = Link::all(&self.interface).await?;
            let is_on_it = links.iter().any(|link| goal.takes(link));
            let is_there = match is_on_it {
                true => search.is_fresh || !goal.has_restarted || Supplicant(&self.interface).status().await.is_err(),
                false => !links.is_empty() && !goal.firm && start.elapsed() > NARROW,
            };
            let is_ready = is_there && self.ipv4.is_none_or(|ipv4| addresses::has(&self.interface, ipv4));
            // A DHCP client may give up its address just after the link has changed.
            if is_ready && std::mem::replace(&mut was_ready, true) {
                return Ok(Some(goal));
            }
            was_ready &= is_ready;
            if start.elapsed() > patience && !is_ready {
                let state = match links.first() {
                    _ if is_there => "had joined, but got no address".into(),
                    Some(link) if !is_on_it => format!("was still on {}", link.bssid),
                    Some(_) => "had not joined its restarted access point afresh".into(),
                    None => "was on no access point".into(),
                };
                return Err(format!("after {} s it {state}", patience.as_secs()));
            }
            if !is_there {
                self.steer(&goal, &mut search, !links.is_empty()).await?;
            }
            sleep(POLL).await;
        }
    }

    /// Goes back to the goal whenever it is not there, until it has stayed for `time` or there is no goal.
    pub async fn stay(&self, time: Duration, goal: impl Fn() -> Option<Goal>) {
        let (start, mut since) = (Instant::now(), Instant::now());
        while let Some(now) = goal().filter(|_| since.elapsed() < time && start.elapsed() < 2 * REJOIN) {
            if !Link::all(&self.interface).await.unwrap_or_default().iter().any(|link| now.takes(link)) {
                let _ = self.reach(REJOIN, &goal).await;
                since = Instant::now();
            }
            sleep(5 * POLL).await;
        }
    }

    /// Takes the next step towards the goal. A laptop that is on no access point finds one by itself, only later.
    async fn steer(&self, goal: &Goal, search: &mut Search, is_linked: bool) -> Result<(), String> {
        if let Some(manager) = self.manager.as_ref().filter(|_| !is_linked && search.prompted.elapsed() > SCANS) {
            let _ = manager.prompt().await;
            search.prompted = Instant::now();
        }
        let supplicant = Supplicant(&self.interface);
        let status = match supplicant.status().await {
            Err(why) if is_linked && goal.firm => return Err(why),
            Err(_) => return Ok(()),
            Ok(status) => status,
        };
        let is_on_it = status.get("bssid").and_then(Mac::parse).is_some_and(|on| goal.bssids.contains(&on));
        let is_connected = match status.get("wpa_state") {
            Some("COMPLETED") if goal.bssids.is_empty() || is_on_it && (search.is_fresh || !goal.has_restarted) => {
                return Ok(());
            }
            Some("COMPLETED") => true,
            Some("DISCONNECTED" | "INACTIVE" | "SCANNING") => false,
            _ => return Ok(()),
        };
        let mut seen = Vec::new();
        for &bssid in &goal.bssids {
            seen.push(supplicant.seen(bssid).await?);
        }
        if is_connected && search.scanned.is_some() && roam(&supplicant, &status, goal, &seen, &search.known).await? {
            search.is_fresh = true;
        } else if search.scanned.is_none_or(|then| then.elapsed() > SCANS) {
            let is_narrow = (search.start.elapsed().as_secs() / NARROW.as_secs()).is_multiple_of(2);
            let frequencies = if is_narrow { &*goal.frequencies } else { &[] };
            if supplicant.scan(frequencies, !is_connected).await? {
                if search.scanned.replace(Instant::now()).is_none() {
                    search.known = seen.iter().map(|seen| seen.number("update_idx")).collect();
                }
            } else if !frequencies.is_empty() && search.scanned.is_none() {
                // It is looking at every channel, which takes seconds.
                supplicant.command("ABORT_SCAN").await?;
            }
        }
        Ok(())
    }
}

/// Moves to the goal, if a scan has just seen it. Says whether that has begun.
async fn roam(
    supplicant: &Supplicant<'_>,
    own: &Status,
    goal: &Goal,
    seen: &[Status],
    known: &[Option<u64>],
) -> Result<bool, String> {
    let mut strangers = Vec::new();
    for ((bssid, seen), &known) in goal.bssids.iter().zip(seen).zip(known) {
        if seen.number("update_idx") == known || seen.number("age").is_none_or(|age| age > SCANS.as_secs()) {
            continue;
        }
        let is_ours = seen.get("ssid") == own.get("ssid");
        for link in Link::all(supplicant.0).await?.iter().filter(|link| is_ours && link.bssid != *bssid) {
            link.say_goodbye(supplicant.0).await;
        }
        if supplicant.command(&format!("ROAM {bssid}")).await? {
            return Ok(true);
        }
        strangers.extend(seen.get("ssid").filter(|&it| !it.is_empty() && Some(it) != own.get("ssid")));
    }
    if strangers.len() < goal.bssids.len() {
        return Ok(false);
    }
    let (own, theirs) = (own.get("ssid").unwrap_or_default(), strangers.join("`, `"));
    Err(format!("it is on the network `{own}`, and that access point offers only `{theirs}`"))
}
