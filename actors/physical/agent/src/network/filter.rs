//! Cuts and impairs a link with nftables and `tc`, leaving the rules and queues that it already has in place.
//!
//! Two things would make a loss no real loss. The kernel passes TCP segments about in bundles, which are lost or kept
//! whole, so each direction first goes through a device that takes only single packets. And a packet that is dropped
//! on its way out is refused to its sender, who then tries again at no cost, so it is sent nowhere instead.

use downbeat_core::Nanos;
use downbeat_operations::{Impairment, TokenBucket};
use downbeat_platform::machine::IS_LINUX;

use super::step::Step;
use crate::tool::words;

/// Loss is drawn as a whole number below this.
const ODDS: f64 = 1e6;
/// The index of no interface.
const NOWHERE: i32 = i32::MAX;
/// The bit of a packet's mark that is set while it is on its detour.
const DETOURED: u32 = 0x1000;
const IS_IP: &str = "meta protocol { ip, ip6 }";
const DIRECTIONS: [&str; 2] = ["ingress", "egress"];

/// What impairments have set up so far, and the next one can use. It goes when the link is restored.
#[derive(Clone, Copy, Default)]
pub struct Scaffold {
    detours: bool,
    pair: bool,
    loses: bool,
    /// That of the detours' queues.
    handle: u8,
}

pub struct Filter<'a> {
    pub interface: &'a str,
    /// Makes the names of tables and devices unique.
    pub session: u64,
    pub control_port: u16,
}

/// Some rules, and where nftables applies them.
struct Chain {
    family: &'static str,
    hook: String,
    rules: String,
}

impl Chain {
    fn on_device(direction: &str, device: &str, rules: String) -> Self {
        Self { family: "netdev", hook: format!("{direction} device \"{device}\""), rules }
    }

    /// For what comes in. Only the IP layer's hooks see a packet again after an `ifb`.
    fn arriving(rules: String) -> Self {
        Self { family: "inet", hook: "prerouting".into(), rules }
    }
}

impl Filter<'_> {
    /// Loses every IP packet, as if the cable were out. Finding a neighbour's address is left to work.
    pub fn cut(&self, name: &str, spare_control: bool) -> Step {
        let spared = if spare_control { self.spared() } else { String::new() };
        let chains = [
            Chain::arriving(format!("{spared} iifname \"{}\" drop;", self.interface)),
            Chain::on_device("egress", self.interface, format!("{spared} {IS_IP} fwd to {NOWHERE};")),
        ];
        self.tables(name, &chains)
    }

    /// The steps that put `impairment` in the place of whatever `scaffold` holds, with no moment of neither.
    pub fn degrade(&self, impairment: Impairment, scaffold: &mut Scaffold) -> Result<Vec<Step>, String> {
        if !IS_LINUX {
            return Err("degrade() needs Linux, for tc and nftables".into());
        }
        let loses_some = impairment.loss > 0.0 && impairment.loss < 1.0;
        let shapes = impairment.rate.is_some() || impairment.delay > Nanos::ZERO;
        let (before, mut queueing, mut losing) = (*scaffold, Vec::new(), Vec::new());
        *scaffold = Scaffold {
            detours: before.detours || shapes || loses_some,
            pair: before.pair || loses_some,
            loses: impairment.loss > 0.0,
            handle: before.handle % 2 + 1,
        };
        if scaffold.detours {
            queueing.extend(DIRECTIONS.iter().filter(|_| !before.detours).map(|direction| self.detour(direction)));
            queueing.extend(DIRECTIONS.iter().flat_map(|direction| self.queue(direction, impairment, scaffold.handle)));
            queueing.extend((!before.detours).then(|| self.hooks()).into_iter().flatten());
        }
        if loses_some {
            losing.extend((!before.pair).then(|| self.pair()).into_iter().flatten());
            losing.push(self.lose(impairment.loss));
        } else if scaffold.loses {
            losing.push(self.cut("loss", true));
        } else if before.loses {
            losing.push(self.tables("loss", &[]));
        }
        // What is new comes before what it replaces goes.
        let parts = if shapes || !before.detours { [queueing, losing] } else { [losing, queueing] };
        Ok(parts.into_iter().flatten().collect())
    }

    /// The rules that let control and neighbour discovery pass. An access point may carry that of its laptops.
    fn spared(&self) -> String {
        format!("tcp sport {0} accept; tcp dport {0} accept; icmpv6 type 133-137 accept;", self.control_port)
    }

    fn device(&self, role: &str) -> String {
        format!("downbeat{}{:06x}", &role[..1], self.session & 0xff_ffff)
    }

    /// `{}` stands for the interface.
    fn step(&self, needs: &'static str, run: &str, undo: Option<&str>) -> Step {
        let command = |line| words(line, &[self.interface]);
        Step { run: command(run), undo: undo.map(command).into_iter().collect(), needs: Some(needs) }
    }

    /// Replaces the tables of this name, all at once. Packets are seen before their fragments are put together, which has
    /// priority -400.
    fn tables(&self, name: &str, chains: &[Chain]) -> Step {
        let table = |family: &str| format!("table {family} downbeat_{:x}_{name}", self.session);
        let add = |(number, Chain { family, hook, rules }): (usize, &Chain)| {
            format!("{} {{ chain c{number} {{ type filter hook {hook} priority -450; {rules} }}; }};", table(family))
        };
        // Adding it first makes this succeed where a firewall's restart has removed it already.
        let remove = ["inet", "netdev"].map(|family| format!("add {0}; delete {0};", table(family)));
        Step {
            run: words("nft {}", &[&(remove.concat() + &chains.iter().enumerate().map(add).collect::<String>())]),
            undo: vec![words("nft {}", &[&remove.concat()])],
            needs: Some("nftables, and Linux 5.16 or later with nf_tables, nft_numgen and nft_fwd_netdev"),
        }
    }

    /// Nothing sees what goes out after an `ifb`, so that is lost on its way through a veth pair.
    fn pair(&self) -> [Step; 2] {
        let (near, far, needs) = (self.device("near"), self.device("far"), "the kernel's veth device");
        let add = format!("ip link add name {near} up mtu 65535 gso_max_segs 1 type veth peer name {far} mtu 65535");
        [
            self.step(needs, &add, Some(&format!("ip link delete dev {near}"))),
            self.step(needs, &format!("ip link set dev {far} up"), None),
        ]
    }

    fn lose(&self, loss: f64) -> Step {
        let (near, far, interface) = (self.device("near"), self.device("far"), self.interface);
        let (lost, spared) = (format!("numgen random mod {ODDS} < {:.0} drop;", loss * ODDS), self.spared());
        let is_back = format!("meta mark & {DETOURED} != 0 meta mark set meta mark & {} accept;", !DETOURED);
        let leave = format!("{IS_IP} meta mark set meta mark | {DETOURED} fwd to \"{near}\";");
        let come_back = format!("meta mark & {DETOURED} == 0 drop; {lost} fwd to \"{interface}\";");
        let chains = [
            Chain::arriving(format!("{spared} iifname \"{interface}\" {lost}")),
            Chain::on_device("egress", interface, format!("{spared} {is_back} {leave}")),
            Chain::on_device("ingress", &far, come_back),
        ];
        self.tables("loss", &chains)
    }

    /// Makes a device of one direction's own, which holds its queue.
    fn detour(&self, direction: &str) -> Step {
        let device = self.device(direction);
        let add = format!("ip link add name {device} up gso_max_segs 1 type ifb");
        self.step("the kernel's ifb device", &add, Some(&format!("ip link delete dev {device}")))
    }

    /// Under a handle other than the last one's, it is a new and empty queue.
    fn queue(&self, direction: &str, impairment: Impairment, handle: u8) -> Vec<Step> {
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
        let (device, places) =
            (self.device(direction), [format!("root handle {handle}:"), format!("parent {handle}:1")]);
        let replace =
            |((needs, queue), place)| self.step(needs, &format!("tc qdisc replace dev {device} {place} {queue}"), None);
        queues.into_iter().zip(places).map(replace).collect()
    }

    /// Leads all but control to the detours.
    fn hooks(&self) -> Vec<Step> {
        let hooks = "the kernel's clsact hooks (sch_ingress), with nothing else on them";
        let mut steps = vec![self.step(hooks, "tc qdisc add dev {} clsact", Some("tc qdisc delete dev {} clsact"))];
        for (direction, port) in DIRECTIONS.into_iter().zip(["dport", "sport"]) {
            for (priority, protocol, selector) in [(1, "ip", "ip"), (2, "ipv6", "ip6")] {
                let filter = format!("tc filter add dev {{}} {direction} priority {priority} protocol {protocol} u32");
                let control =
                    format!("match {selector} protocol 6 0xff match {selector} {port} {} 0xffff", self.control_port);
                let redirect = format!("match u32 0 0 action mirred egress redirect dev {}", self.device(direction));
                steps.push(self.step(
                    "the kernel's u32 classifier (cls_u32)",
                    &format!("{filter} {control} classid 1:1"),
                    None,
                ));
                steps.push(self.step("the kernel's mirred action (act_mirred)", &format!("{filter} {redirect}"), None));
            }
        }
        steps
    }
}
