//! The addresses of this machine's interfaces, as they are now.

use std::collections::BTreeMap;
use std::net::IpAddr;

/// Each interface, with the addresses at which other machines can reach it. Those of IPv4 come first.
pub fn all() -> Vec<(String, Vec<IpAddr>)> {
    let mut all: BTreeMap<_, Vec<_>> = downbeat_platform::station::radios().map(|name| (name, Vec::new())).collect();
    for interface in if_addrs::get_if_addrs().unwrap_or_default() {
        // Any radio has one of IPv6's, and a DHCP client gives itself one of IPv4's while it has no lease.
        let address = (!interface.is_link_local()).then(|| interface.ip());
        all.entry(interface.name).or_default().extend(address);
    }
    all.values_mut().for_each(|own| own.sort_by_key(IpAddr::is_ipv6));
    all.into_iter().collect()
}

pub fn of(interface: &str) -> Vec<IpAddr> {
    all().into_iter().find(|(name, _)| name == interface).map(|(_, addresses)| addresses).unwrap_or_default()
}

/// Whether it has one of that kind.
pub fn has(interface: &str, ipv4: bool) -> bool {
    of(interface).iter().any(|address| address.is_ipv4() == ipv4)
}
