//! Losing packets, with nftables.

use super::reach::{Direction, Hook, Takes};
use super::scope::{Chain, ETHER_TYPE_AT, ETHERNET_HEADER, LAYOUTS, MARKED, RELAYED, Scope, TCP, step};
use crate::network::step::Step;

/// Loss is drawn as a whole number below this.
const ODDS: f64 = 1e6;
/// The index of no interface.
const NOWHERE: i32 = i32::MAX;
/// The bit of a packet's mark that is set while it is on its detour.
const DETOURED: u32 = 0x1000;

pub fn all(scope: &Scope, name: &str, spare_control: bool) -> Step {
    let chain = |hook: &Hook| {
        let passed = passed(hook, spare_control.then_some(scope.control_port));
        match hook.direction {
            Direction::Ingress => Chain::arriving(&hook.device, &format!("{passed} drop;")),
            Direction::Egress => Chain::on_device("egress", &hook.device, format!("{passed} fwd to {NOWHERE};")),
        }
    };
    scope.tables(name, &scope.reach.hooks.iter().map(chain).collect::<Vec<_>>())
}

/// Nothing sees what goes out after an `ifb`, so that is lost on its way through a veth pair.
pub fn pairs(scope: &Scope) -> Vec<Step> {
    let pair = |(number, _)| {
        let (near, far, needs) =
            (scope.device("near", number), scope.device("far", number), "the kernel's veth device");
        let add = format!("ip link add name {{}} up mtu 65535 gso_max_segs 1 type veth peer name {far} mtu 65535");
        [step(needs, &near, &add, Some("ip link delete dev {}")), step(needs, &far, "ip link set dev {} up", None)]
    };
    scope
        .reach
        .hooks
        .iter()
        .enumerate()
        .filter(|(_, hook)| hook.direction == Direction::Egress)
        .flat_map(pair)
        .collect()
}

pub fn some(scope: &Scope, name: &str, loss: f64) -> Step {
    let lost = format!("numgen random mod {ODDS} < {:.0} drop;", loss * ODDS);
    let is_back = format!("meta mark & {DETOURED} != 0 meta mark set meta mark & {} accept;", !DETOURED);
    let mut chains = Vec::new();
    for (number, hook) in scope.reach.hooks.iter().enumerate() {
        let (passed, device) = (passed(hook, Some(scope.control_port)), &hook.device);
        if hook.direction == Direction::Ingress {
            chains.push(Chain::arriving(device, &format!("{passed} {lost}")));
            continue;
        }
        let leave = format!("meta mark set meta mark | {DETOURED} fwd to \"{}\";", scope.device("near", number));
        let come_back = format!("meta mark & {DETOURED} == 0 drop; {lost} fwd to \"{device}\";");
        chains.push(Chain::on_device("egress", device, format!("{is_back} {passed} {leave}")));
        chains.push(Chain::on_device("ingress", &scope.device("far", number), come_back));
    }
    scope.tables(name, &chains)
}

/// The rules that accept what a hook is not to lose: all but IP, and what another hook sees to. With `control`, they
/// also accept what the model does not have, neighbour discovery and DHCP, and that port either way, since an access
/// point may carry its laptops' control.
fn passed(hook: &Hook, control: Option<u16>) -> String {
    let mut packets = Vec::from_iter(match hook.takes {
        Takes::All => None,
        Takes::Marked => Some(format!("meta mark & {MARKED} == 0")),
        Takes::Unmarked => Some(format!("meta mark & {MARKED} != 0")),
    });
    if let Some(port) = control {
        let services = ["icmpv6 type 133-137", "udp dport { 67, 68, 546, 547 }"].map(str::to_owned);
        packets.extend(services.into_iter().chain(["sport", "dport"].map(|end| format!("tcp {end} {port}"))));
    }
    if hook.relays {
        let field = |at: u16, bits: u8| format!("@ll,{},{bits}", at * 8);
        let (relayed, ether_type) = (format!("meta protocol {RELAYED}"), field(ETHER_TYPE_AT, 16));
        packets.push(format!("{relayed} {ether_type} != {{ {}, {} }}", LAYOUTS[0].ether_type, LAYOUTS[1].ether_type));
        for (layout, port) in LAYOUTS.iter().flat_map(|layout| control.map(|port| (layout, port))) {
            let is_tcp =
                format!("{ether_type} {} {} {TCP}", layout.ether_type, field(ETHERNET_HEADER + layout.protocol_at, 8));
            let end =
                |offset| format!("{relayed} {is_tcp} {} {port}", field(ETHERNET_HEADER + layout.ports_at + offset, 16));
            packets.extend([0, 2].map(end));
        }
        packets.push(format!("meta protocol != {{ ip, ip6, {RELAYED} }}"));
    } else {
        packets.push("meta protocol != { ip, ip6 }".into());
    }
    packets.iter().map(|packets| format!("{packets} accept; ")).collect()
}
