//! The commands that drive a laptop's own Wi-Fi.

use std::path::Path;

use crate::machine::IS_LINUX;

/// A command, and the one that reverses it.
pub type Reversible = (Vec<String>, Vec<String>);

fn reversible(common: &[&str], forth: &[&str], back: &[&str]) -> Reversible {
    let command = |rest: &[&str]| common.iter().chain(rest).map(|&word| word.to_owned()).collect();
    (command(forth), command(back))
}

/// Only Linux can cut a cable, so elsewhere every interface is driven as a radio.
pub fn is_wireless(interface: &str) -> bool {
    !IS_LINUX || Path::new("/sys/class/net").join(interface).join("phy80211").exists()
}

/// NetworkManager reverses whatever is done behind its back.
fn has_network_manager() -> bool {
    Path::new("/run/NetworkManager").exists()
}

pub fn radio_off(interface: &str) -> Reversible {
    if cfg!(windows) {
        reversible(&["netsh", "interface", "set", "interface", interface], &["admin=disabled"], &["admin=enabled"])
    } else if !IS_LINUX {
        reversible(&["networksetup", "-setairportpower", interface], &["off"], &["on"])
    } else if has_network_manager() {
        reversible(&["nmcli", "radio", "wifi"], &["off"], &["on"])
    } else {
        reversible(&["rfkill"], &["block", "wlan"], &["unblock", "wlan"])
    }
}

pub fn leave(interface: &str) -> Reversible {
    if !IS_LINUX {
        radio_off(interface)
    } else if has_network_manager() {
        reversible(&["nmcli", "device"], &["disconnect", interface], &["connect", interface])
    } else {
        reversible(&["wpa_cli", "-i", interface], &["disconnect"], &["reconnect"])
    }
}

/// The commands that move a Linux laptop to the access point `bssid`, on a network that it already knows.
pub fn roam(interface: &str, bssid: &str) -> Vec<String> {
    let words: &[&str] = if has_network_manager() {
        &["nmcli", "device", "wifi", "connect", bssid, "ifname", interface]
    } else {
        &["wpa_cli", "-i", interface, "roam", bssid]
    };
    words.iter().map(|&word| word.to_owned()).collect()
}
