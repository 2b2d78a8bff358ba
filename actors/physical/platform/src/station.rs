//! Which interfaces are radios, and how macOS and Windows switch one.

use std::path::Path;

use crate::machine::IS_LINUX;

/// A command, and the one that reverses it.
pub type Reversible = (Vec<String>, Vec<String>);

/// Only Linux can tell.
pub fn is_wireless(interface: &str) -> bool {
    IS_LINUX && Path::new("/sys/class/net").join(interface).join("phy80211").exists()
}

/// The interfaces that are, with or without an address.
pub fn radios() -> impl Iterator<Item = String> {
    let interfaces = std::fs::read_dir("/sys/class/net").into_iter().flatten().flatten();
    interfaces.filter_map(|entry| entry.file_name().into_string().ok()).filter(|name| is_wireless(name))
}

/// For macOS and Windows, where it is all that can take a laptop off its network.
pub fn switch_off(interface: &str) -> Reversible {
    let (common, off, on): (&[&str], _, _) = match cfg!(windows) {
        true => (&["netsh", "interface", "set", "interface", interface], "admin=disabled", "admin=enabled"),
        false => (&["networksetup", "-setairportpower", interface], "off", "on"),
    };
    let command = |last| common.iter().copied().chain([last]).map(str::to_owned).collect();
    (command(off), command(on))
}
