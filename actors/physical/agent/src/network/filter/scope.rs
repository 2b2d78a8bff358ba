//! What one member's rules and devices apply to, what they are called, and the marks that they go by.

use super::reach::{Bridging, Reach, master};
use crate::network::step::Step;
use crate::tool::words;

/// The bit of a packet's mark that [`Bridging`] sets.
pub const MARKED: u32 = 0x2000;
/// The protocol, ETH_P_802_3, of a frame that mac80211 relays. Its network header is its Ethernet header.
pub const RELAYED: u16 = 1;

/// Where IPv4 without options, and IPv6 without extensions, have the next protocol and the source port.
pub struct Layout {
    pub name: &'static str,
    pub ether_type: u16,
    pub protocol_at: u16,
    pub ports_at: u16,
}

pub const LAYOUTS: [Layout; 2] = [
    Layout { name: "ip", ether_type: 0x0800, protocol_at: 9, ports_at: 20 },
    Layout { name: "ipv6", ether_type: 0x86dd, protocol_at: 6, ports_at: 40 },
];
pub const ETHER_TYPE_AT: u16 = 12;
pub const ETHERNET_HEADER: u16 = 14;
pub const TCP: u8 = 6;

pub struct Scope {
    pub reach: Reach,
    /// Makes the names of tables and devices unique.
    pub session: u64,
    pub control_port: u16,
}

/// Some rules, and where nftables applies them.
pub struct Chain {
    family: &'static str,
    hook: String,
    rules: String,
}

impl Chain {
    pub fn on_device(direction: &str, device: &str, rules: String) -> Self {
        Self { family: "netdev", hook: format!("{direction} device \"{device}\""), rules }
    }

    /// For what comes in through `device`. Only the hooks of IP, or of its bridge, see a packet again after an `ifb`.
    pub fn arriving(device: &str, rules: &str) -> Self {
        let family = if master(device).is_some() { "bridge" } else { "inet" };
        Self { family, hook: "prerouting".into(), rules: format!("iifname != \"{device}\" accept; {rules}") }
    }
}

/// A command with no quoted words, but for each `{}`, which stands for `device`.
pub fn step(needs: &'static str, device: &str, run: &str, undo: Option<&str>) -> Step {
    let command = |line| words(line, &[device]);
    Step { run: command(run), undo: undo.map(command).into_iter().collect(), needs: Some(needs) }
}

impl Scope {
    /// It fits the 15 bytes of an interface's name.
    pub fn device(&self, role: &str, number: usize) -> String {
        format!("dbeat{}{number:02x}{:06x}", &role[..1], self.session & 0xff_ffff)
    }

    /// Replaces the tables of this name, all at once. Packets are seen before their fragments are put together, which has
    /// priority -400.
    pub fn tables(&self, name: &str, chains: &[Chain]) -> Step {
        let table = |family: &str| format!("table {family} downbeat_{:x}_{name}", self.session);
        let add = |(number, Chain { family, hook, rules }): (usize, &Chain)| {
            format!("{} {{ chain c{number} {{ type filter hook {hook} priority -450; {rules} }}; }};", table(family))
        };
        let is_bridged =
            self.reach.bridging.is_some() || self.reach.devices().into_iter().any(|it| master(it).is_some());
        let (families, needs) = match is_bridged {
            true => (
                &["inet", "netdev", "bridge"][..],
                "nftables, and Linux 5.16 or later with nf_tables for bridges, nft_numgen and nft_fwd_netdev",
            ),
            false => (
                &["inet", "netdev"][..],
                "nftables, and Linux 5.16 or later with nf_tables, nft_numgen and nft_fwd_netdev",
            ),
        };
        // Adding it first makes this succeed where a firewall's restart has removed it already.
        let remove: String = families.iter().map(|family| format!("add {0}; delete {0};", table(family))).collect();
        let run = words("nft {}", &[&(remove.clone() + &chains.iter().enumerate().map(add).collect::<String>())]);
        Step { run, undo: vec![words("nft {}", &[&remove])], needs: Some(needs) }
    }

    pub fn marks(&self) -> Option<Step> {
        let Bridging { radios, own } = self.reach.bridging.as_ref()?;
        let radios = format!("{{ \"{}\" }}", radios.join("\", \""));
        let chain = |family, hook: &str, packets: String| Chain {
            family,
            hook: hook.into(),
            rules: format!("{packets} meta mark set meta mark | {MARKED};"),
        };
        let mut chains = vec![chain("bridge", "forward", format!("iifname {radios} oifname {radios}"))];
        if let Some(bridge) = own {
            chains.push(chain("bridge", "input", format!("iifname != {radios}")));
            chains.push(chain("inet", "output", format!("oifname \"{bridge}\"")));
        }
        Some(self.tables("marks", &chains))
    }
}
