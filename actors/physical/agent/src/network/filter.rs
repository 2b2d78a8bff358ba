//! Cuts and impairs a link with nftables and `tc`, leaving the rules and queues that it already has in place.

use downbeat_core::Nanos;
use downbeat_operations::Impairment;
use downbeat_platform::machine::IS_LINUX;

use super::step::Step;
use crate::tool::words;

/// Loss is drawn as a whole number below this.
const ODDS: f64 = 1e6;
/// How long a packet may wait for a limited link. A guess at a typical buffer.
const QUEUE: &str = "200ms";

pub struct Filter<'a> {
    pub interface: &'a str,
    /// Makes the names of tables and devices unique.
    pub session: u64,
    pub control_port: u16,
}

impl Filter<'_> {
    /// Drops everything, as if the cable were out.
    pub fn cut(&self, name: &str, spare_control: bool) -> Step {
        self.table(name, spare_control, "drop")
    }

    fn table(&self, name: &str, spare_control: bool, verdict: &str) -> Step {
        let (table, interface) = (format!("downbeat_{:x}_{name}", self.session), self.interface);
        let chain = |hook, side, port| {
            let spared = format!("tcp {port} {} accept; icmpv6 type 133-137 accept;", self.control_port);
            let spared = if spare_control { &spared } else { "" };
            format!(
                "chain {hook} {{ type filter hook {hook} priority -300; {spared} {side} \"{interface}\" {verdict}; }};"
            )
        };
        let chains = chain("prerouting", "iifname", "dport") + &chain("postrouting", "oifname", "sport");
        Step {
            run: words("nft {}", &[&format!("table inet {table} {{ {chains} }}")]),
            undo: vec![words("nft delete table inet {}", &[&table])],
            needs: Some("nftables, with the kernel's nf_tables and nft_numgen"),
        }
    }

    pub fn degrade(&self, Impairment { loss, rate, delay }: Impairment) -> Result<Vec<Step>, String> {
        if !IS_LINUX {
            return Err("degrade() needs Linux, for tc and nftables".into());
        }
        let mut steps = Vec::new();
        if loss >= 1.0 {
            steps.push(self.cut("loss", true));
        } else if loss > 0.0 {
            steps.push(self.table("loss", true, &format!("numgen random mod {ODDS} < {:.0} drop", loss * ODDS)));
        }
        if rate.is_none() && delay == Nanos::ZERO {
            return Ok(steps);
        }
        let mut step = |needs, run: &str, undo: Option<&str>| {
            let command = |line| words(line, &[self.interface]);
            steps.push(Step { run: command(run), undo: undo.map(command).into_iter().collect(), needs: Some(needs) });
        };
        // Each direction takes a detour through a device of its own, which holds the queue.
        let directions = [("ingress", "dport"), ("egress", "sport")];
        let device = |direction: &str| format!("downbeat{}{:06x}", &direction[..1], self.session & 0xff_ffff);
        for device in directions.map(|(direction, _)| device(direction)) {
            let remove = format!("ip link delete dev {device}");
            step("the kernel's ifb device", &format!("ip link add name {device} up type ifb"), Some(&remove));
            let mut parent = "root";
            if delay > Nanos::ZERO {
                let netem =
                    format!("tc qdisc add dev {device} root handle 1: netem delay {}us limit 100000", delay.0 / 1000);
                step("the kernel's netem queue (sch_netem), for `delay`", &netem, None);
                parent = "parent 1:1";
            }
            if let Some(rate) = rate {
                // Two whole frames, or what passes in 4 ms: one tick of a 250 Hz kernel.
                let (rate, burst) = (rate.0, (rate.0 / 8 / 250).max(3200));
                let tbf =
                    format!("tc qdisc add dev {device} {parent} tbf rate {rate}bit burst {burst} latency {QUEUE}");
                step("the kernel's token bucket queue (sch_tbf), for `rate`", &tbf, None);
            }
        }
        let hooks = "the kernel's clsact hooks (sch_ingress), with nothing else on them";
        step(hooks, "tc qdisc add dev {} clsact", Some("tc qdisc delete dev {} clsact"));
        for (direction, port) in directions {
            for (priority, protocol, selector) in [(1, "ip", "ip"), (2, "ipv6", "ip6")] {
                let filter = format!("tc filter add dev {{}} {direction} priority {priority} protocol {protocol} u32");
                let control =
                    format!("match {selector} protocol 6 0xff match {selector} {port} {} 0xffff", self.control_port);
                step("the kernel's u32 classifier (cls_u32)", &format!("{filter} {control} classid 1:1"), None);
                let detour = format!("{filter} match u32 0 0 action mirred egress redirect dev {}", device(direction));
                step("the kernel's mirred action (act_mirred)", &detour, None);
            }
        }
        Ok(steps)
    }
}
