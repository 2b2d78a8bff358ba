//! Single cells, against what ns-3 3.44 gives for them. docs/wifi-model.md has the conditions.

use downbeat_core::random::Stream;
use downbeat_core::record::TransferKind::{Multicast, Tcp, Udp};
use downbeat_core::{Bytes, Nanos};
use downbeat_operations::{Gaps, Load};
use serde_json::Value;

use crate::rig::{Rig, datagrams, play, traffic};

/// How long a steady load runs.
const STEADY: Nanos = Nanos::secs(20);

struct Case(Value);

impl Case {
    fn text(&self, key: &str) -> &str {
        self.0["case"][key].as_str().unwrap_or_default()
    }

    fn number(&self, key: &str) -> Option<u64> {
        self.text(key).parse().ok()
    }

    fn aggregates(&self) -> bool {
        !["b", "g", "a"].contains(&self.text("standard"))
    }

    fn radio(&self, standard: &str, rate: &str) -> String {
        let (key, depth) = if self.aggregates() { ("spatial_streams = 1\nmcs", 192) } else { ("rate", 24) };
        let depth = if self.text("load").starts_with("flood") { depth } else { 500 };
        format!("standard = '{standard}'\n{key} = {rate}\nrts = {}\nqueue_packets = {depth}\n", self.text("rts") == "1")
    }

    fn lab(&self) -> String {
        let (standard, slow) = (self.text("standard"), self.number("slow").unwrap_or(0));
        let (channel, width) =
            (if ["b", "g"].contains(&standard) { 1 } else { 36 }, self.number("width").unwrap_or(20));
        let fast = self.radio(standard, self.text("rate"));
        let laptops =
            |name, count, radio: &str| format!("[[laptop]]\nname = '{name}'\ncount = {count}\nsignal = -40\n{radio}");
        let mut lab = format!("[[access_point]]\nname = 'ap'\nchannel = {channel}\nwidth = {width}\n{fast}");
        lab += "[[server]]\nname = 'server'\nlink_delay = '1us'\n";
        lab += &laptops("fast", self.number("stations").unwrap() - slow, &fast);
        if slow > 0 {
            let standard = if self.text("slow_legacy") == "1" { "b" } else { standard };
            lab += &laptops("slow", slow, &self.radio(standard, self.text("slow_rate")));
        }
        lab
    }

    async fn load(&self, rig: &mut Rig, seed: u64) {
        let (load, payload) = (self.text("load"), self.number("payload").unwrap_or(1472));
        let (senders, to) = if load.ends_with("down") { ("server", "laptops") } else { ("laptops", "server") };
        let (to, size) = (rig.group(to), Bytes(self.number("bytes").unwrap_or(0)));
        if load == "class" {
            let length = Nanos::secs(30);
            let slides = datagrams(self.number("kbps"), payload, length, Gaps::Poisson);
            rig.start("server", traffic(rig.group("laptops"), Load::Multicast(slides)));
            let heartbeats = datagrams(None, 200, length, Gaps::Poisson);
            let heartbeats = downbeat_operations::Datagrams { rate: Some(downbeat_core::BitRate(3200)), ..heartbeats };
            rig.start(senders, traffic(to.clone(), Load::Stream(heartbeats)));
            let mut random = Stream::new(seed, "class", "answers");
            let when = |&laptop| (Nanos::secs(15) + Nanos::secs(5).scaled(random.unit()), laptop);
            let mut answers: Vec<_> = rig.group(senders).iter().map(when).collect();
            answers.sort();
            for (at, laptop) in answers {
                rig.run_until(at).await;
                rig.start_on(laptop, traffic(to.clone(), Load::Send(size)));
            }
        } else if load.starts_with("tcp") {
            rig.start(senders, traffic(to, Load::Send(size)));
        } else {
            let datagrams = datagrams(self.number("kbps"), payload, STEADY, Gaps::Poisson);
            rig.start(senders, traffic(to, Load::Stream(datagrams)));
        }
        rig.run_out().await;
    }

    /// Each figure, with the relative error that it may have.
    fn figures(&self, rig: &Rig) -> Vec<(&'static str, f64, f64)> {
        let mut times: Vec<_> = rig.transfers(Tcp).map(|row| (row.end - row.start).as_secs_f64()).collect();
        times.sort_by(f64::total_cmp);
        let is_small_flood = self.text("load").starts_with("flood") && self.number("stations") < Some(100);
        let close = if self.aggregates() {
            0.08
        } else if is_small_flood {
            0.03
        } else {
            0.05
        };
        let goodput = rig.total(Udp, |row| row.bytes_received) * 8e-6 / STEADY.as_secs_f64();
        let (utilization, delivery) =
            (("utilization", rig.utilization(), close), ("delivery", rig.delivery(Udp), 0.02));
        match self.text("load") {
            "tcp-up" | "tcp-down" => {
                vec![("median_s", times[times.len() / 2], 0.15), ("last_s", times[times.len() - 1], 0.15)]
            }
            "class" => {
                let group = ("group_delivery", rig.delivery(Multicast), 0.02);
                vec![utilization, delivery, group, ("median_s", times[times.len() / 2], 0.35)]
            }
            _ => vec![utilization, delivery, ("goodput_mbps", goodput, close)],
        }
    }
}

/// Runs each case of a table, and gives a line for each figure that misses.
fn misses(table: &str) -> Vec<String> {
    let mut misses = Vec::new();
    for case in table.lines().map(|line| Case(serde_json::from_str(line).unwrap())) {
        let is_steady = case.number("bytes").is_none();
        let run = |seed| {
            play(&case.lab(), seed, async |rig| {
                case.load(rig, seed).await;
                case.figures(rig)
            })
        };
        let runs: Vec<_> = (1..=if is_steady { 2 } else { 10 }).map(run).collect();
        for (place, &(figure, _, allowed)) in runs[0].iter().enumerate() {
            let Some(theirs) = case.0["mean"][figure].as_f64() else { continue };
            let ours = runs.iter().map(|run| run[place].1).sum::<f64>() / runs.len() as f64;
            let error = ours / theirs - 1.0;
            let line = format!("{} {figure}: ns-3 {theirs}, ours {ours:.4}, {:+.1}%", case.0["name"], error * 100.0);
            println!("{line}");
            if error.abs() > allowed {
                misses.push(line);
            }
        }
    }
    misses
}

#[test]
fn cells_agree_with_ns3() {
    assert_eq!(misses(include_str!("ns3.jsonl")), [""; 0]);
}
