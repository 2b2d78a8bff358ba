//! Slowing and delaying packets, with `tc`.

use downbeat_core::Nanos;
use downbeat_operations::{Impairment, TokenBucket};

use super::reach::{Direction, Hook, Lane, OUT, Takes};
use super::scope::{ETHER_TYPE_AT, ETHERNET_HEADER, LAYOUTS, Layout, MARKED, RELAYED, Scope, TCP, step};
use crate::network::step::Step;

/// Makes a device for each lane, which holds its queue.
pub fn detours(scope: &Scope) -> Vec<Step> {
    let (add, delete) = ("ip link add name {} up gso_max_segs 1 type ifb", "ip link delete dev {}");
    let detour = |lane| step("the kernel's ifb device", &scope.device("lane", lane), add, Some(delete));
    scope.reach.lanes().into_iter().map(detour).collect()
}

/// Under a handle other than the last one's, each lane gets a new and empty queue.
pub fn fill(scope: &Scope, impairment: Impairment, handle: u8) -> Vec<Step> {
    let mut queues = Vec::new();
    if impairment.delay > Nanos::ZERO {
        let (micros, limit) = (impairment.delay.0 / 1000, Impairment::MOST_DELAYED);
        queues.push((
            "the kernel's netem queue (sch_netem), for `delay`",
            format!("netem delay {micros}us limit {limit}"),
        ));
    }
    if let Some(TokenBucket { rate, burst, limit }) = impairment.bucket() {
        let tbf = format!("tbf rate {}bit burst {} limit {}", rate.0, burst.0, limit.0);
        queues.push(("the kernel's token bucket queue (sch_tbf), for `rate`", tbf));
    }
    if queues.is_empty() {
        queues.push(("the kernel's plain queue (sch_fifo)", "pfifo limit 1000".into()));
    }
    let (mut steps, places) = (Vec::new(), [format!("root handle {handle}:"), format!("parent {handle}:1")]);
    for lane in scope.reach.lanes() {
        for ((needs, queue), place) in queues.iter().zip(&places) {
            steps.push(step(
                needs,
                &scope.device("lane", lane),
                &format!("tc qdisc replace dev {{}} {place} {queue}"),
                None,
            ));
        }
    }
    steps
}

/// Leads all but control to the detours.
pub fn hooks(scope: &Scope) -> Vec<Step> {
    let needs = "the kernel's clsact hooks (sch_ingress), with nothing else on them";
    let clsact = |device| step(needs, device, "tc qdisc add dev {} clsact", Some("tc qdisc delete dev {} clsact"));
    let filters = scope.reach.hooks.iter().flat_map(|hook| filters(scope, hook));
    scope.reach.devices().into_iter().map(clsact).chain(filters).collect()
}

/// The packets of one IP version that a hook takes, in one framing.
struct Class<'a> {
    layout: &'a Layout,
    /// The start of a filter that matches them.
    filter: String,
    /// Where their IP header is, from what the kernel takes to be their network header.
    start: u16,
    lane: Lane,
    group_lane: Option<Lane>,
}

fn classes(hook: &Hook) -> Vec<Class<'static>> {
    let mark = match hook.takes {
        Takes::All => "u32 0 0".into(),
        Takes::Marked => format!("mark {MARKED} {MARKED:#x}"),
        Takes::Unmarked => format!("mark 0 {MARKED:#x}"),
    };
    let mut classes = Vec::new();
    for (layout, priority) in LAYOUTS.iter().zip(1..) {
        let filter = format!("priority {priority} protocol {} u32 match {mark}", layout.name);
        classes.push(Class { layout, filter, start: 0, lane: hook.lane, group_lane: hook.copies });
        if hook.relays {
            let filter =
                format!("priority 3 protocol {RELAYED} u32 match u16 {} 0xffff at {ETHER_TYPE_AT}", layout.ether_type);
            let group_lane = Some(hook.copies.unwrap_or(hook.lane));
            classes.push(Class { layout, filter, start: ETHERNET_HEADER, lane: OUT, group_lane });
        }
    }
    classes
}

fn filters(scope: &Scope, hook: &Hook) -> Vec<Step> {
    let (source, destination) = (0, 2);
    let control_ends = match hook.direction {
        _ if scope.reach.forwards => vec![source, destination],
        Direction::Ingress => vec![destination],
        Direction::Egress => vec![source],
    };
    let mut steps = Vec::new();
    for Class { layout, filter, start, lane, group_lane } in classes(hook) {
        let mut add = |needs, rest: String| {
            let line = format!("tc filter add dev {{}} {} {filter} {rest}", hook.direction.name());
            steps.push(step(needs, &hook.device, &line, None));
        };
        for end in &control_ends {
            let is_tcp = format!("match u8 {TCP} 0xff at {}", start + layout.protocol_at);
            let port = format!("match u16 {} 0xffff at {}", scope.control_port, start + layout.ports_at + end);
            add("the kernel's u32 classifier (cls_u32)", format!("{is_tcp} {port} classid 1:1"));
        }
        let is_group = format!("match u8 1 1 at {} ", i32::from(start) - i32::from(ETHERNET_HEADER));
        for (only, lane) in group_lane.map(|lane| (is_group.as_str(), lane)).into_iter().chain([("", lane)]) {
            let redirect = format!("{only}action mirred egress redirect dev {}", scope.device("lane", lane));
            add("the kernel's mirred action (act_mirred)", redirect);
        }
    }
    steps
}
