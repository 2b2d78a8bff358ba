//! Gets a laptop onto an access point, and waits for its address.

use std::time::Duration;

use downbeat_protocol::Mac;
use serde::{Deserialize, Serialize};
use tokio::time::{Instant, sleep};

use super::counters::Peers;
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

#[derive(Clone, Debug, Default)]
pub struct Goal {
    /// Those of one access point. With none, any will do.
    pub bssids: Vec<Mac>,
    /// Where to look first, in MHz.
    pub frequencies: Vec<u32>,
    /// Whether no other access point will do.
    pub firm: bool,
    /// When its radio last stopped. A laptop may have missed that, and believe in its association.
    pub stopped: Option<Instant>,
}

/// What has been tried so far.
struct Search {
    start: Instant,
    scanned: Option<Instant>,
    prompted: Instant,
}

impl Seat {
    /// Whether its radio can be tuned to that frequency at all.
    pub async fn hears(&self, frequency: u32) -> bool {
        Wiphy::of(&self.interface, Role::Station).await.map_or(true, |wiphy| wiphy.hears(frequency))
    }

    /// Ends once it is there with an address, or when there is no `goal` any more, which gives false.
    pub async fn reach(&self, patience: Duration, goal: impl Fn() -> Option<Goal>) -> Result<bool, String> {
        let start = Instant::now();
        let (mut search, mut was_ready) = (Search { start, scanned: None, prompted: start }, true);
        loop {
            let Some(goal) = goal() else { return Ok(false) };
            let links = Link::all(&self.interface).await?;
            let is_wanted = |link: &Link| goal.bssids.is_empty() || goal.bssids.contains(&link.bssid);
            let is_dead = links.iter().any(is_wanted) && self.predates(goal.stopped).await;
            let will_do = links.iter().any(is_wanted) || !links.is_empty() && !goal.firm && start.elapsed() > NARROW;
            let is_there = will_do && !is_dead;
            let is_ready = is_there && self.ipv4.is_none_or(|ipv4| addresses::has(&self.interface, ipv4));
            // A DHCP client may give up its address just after the link has changed.
            if is_ready && std::mem::replace(&mut was_ready, true) {
                return Ok(true);
            }
            was_ready &= is_ready;
            if start.elapsed() > patience && !is_ready {
                let state = match links.first() {
                    _ if is_there => "had joined, but got no address".into(),
                    Some(link) if !is_dead => format!("was still on {}", link.bssid),
                    _ => "was on no access point".into(),
                };
                return Err(format!("after {} s it {state}", patience.as_secs()));
            }
            if !is_there {
                self.steer(&goal, &mut search, !links.is_empty(), is_dead).await?;
            }
            sleep(POLL).await;
        }
    }

    async fn predates(&self, stopped: Option<Instant>) -> bool {
        let Some(stopped) = stopped else { return false };
        // The kernel counts whole seconds.
        let longest = Some(stopped.elapsed() + Duration::from_millis(1500));
        Peers::of(&[&self.interface]).await.is_some_and(|peers| peers.iter().any(|peer| peer.connected > longest))
    }

    /// Takes the next step towards the goal. A laptop that is on no access point finds one by itself, only later.
    async fn steer(&self, goal: &Goal, search: &mut Search, is_linked: bool, is_dead: bool) -> Result<(), String> {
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
        let is_narrow = search.start.elapsed() < NARROW || search.start.elapsed().as_secs() / NARROW.as_secs() % 2 == 0;
        let is_on_wanted = status.get("bssid").and_then(Mac::parse).is_some_and(|on| goal.bssids.contains(&on));
        match status.get("wpa_state") {
            Some("COMPLETED") if goal.bssids.is_empty() || is_on_wanted && !is_dead => return Ok(()),
            Some("COMPLETED") => {
                let mut strangers = Vec::new();
                for &bssid in &goal.bssids {
                    let seen = supplicant.seen(bssid).await?;
                    let is_expected =
                        |at: u32| goal.frequencies.is_empty() || goal.frequencies.contains(&at) || !is_narrow;
                    if seen.number("age").is_none_or(|age| age > SCANS.as_secs())
                        || !seen.frequency().is_some_and(is_expected)
                    {
                        continue;
                    }
                    if supplicant.command(&format!("ROAM {bssid}")).await? {
                        return Ok(());
                    }
                    strangers.extend(
                        seen.get("ssid")
                            .filter(|&it| !it.is_empty() && Some(it) != status.get("ssid"))
                            .map(str::to_owned),
                    );
                }
                if strangers.len() == goal.bssids.len() {
                    let (own, theirs) = (status.get("ssid").unwrap_or_default(), strangers.join("`, `"));
                    return Err(format!("it is on the network `{own}`, and that access point offers only `{theirs}`"));
                }
            }
            Some("DISCONNECTED" | "INACTIVE" | "SCANNING") => {}
            _ => return Ok(()),
        }
        if search.scanned.is_none_or(|then| then.elapsed() > SCANS) {
            let frequencies = if is_narrow { &*goal.frequencies } else { &[] };
            if supplicant.scan(frequencies).await? {
                search.scanned = Some(Instant::now());
            } else if !frequencies.is_empty() && search.scanned.is_none() {
                // It is looking at every channel, which takes seconds.
                supplicant.command("ABORT_SCAN").await?;
            }
        }
        Ok(())
    }
}
