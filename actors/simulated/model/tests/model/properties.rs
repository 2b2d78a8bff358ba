//! Random labs, loads and faults: bytes are conserved, shares stay within 0 to 1, and everything comes to an end.

use downbeat_core::lab::Capacity;
use downbeat_core::radio::{Queueing, Settings, Standard};
use downbeat_core::random::Stream;
use downbeat_core::record::{Ending, TransferKind};
use downbeat_core::{BitRate, Bytes, ComponentId, Kind, Nanos, OpId, TestId};
use downbeat_operations::{
    Change, Command, Datagrams, Extent, FileOp, Gaps, Impairment, Lifecycle, Load, ModelOp, Op, Peers, RequestOp,
    Responder, Service,
};
use downbeat_stage::Stage;
use proptest::prelude::*;

use crate::rig::{Rig, play, traffic};

struct Dice(Stream);

impl Dice {
    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.0.below(choices.len() as u64) as usize].clone()
    }

    fn maybe<T: Clone>(&mut self, choices: &[T]) -> Option<T> {
        self.0.chance(0.4).then(|| self.pick(choices))
    }

    fn time(&mut self) -> Nanos {
        Nanos::millis(self.pick(&[0, 1, 20, 300, 2000])).scaled(self.0.unit())
    }

    fn keys(&mut self, keys: &[&str]) -> String {
        keys.iter().filter(|_| self.0.chance(0.25)).map(|key| format!("{key}\n")).collect()
    }

    fn lab(&mut self) -> String {
        let (standards, channels, old): (&[&str], &[u16], _) = self.pick(&[
            (&["g", "g", "n", "ax"][..], &[1, 3, 6, 11][..], "standard = 'b'"),
            (&["a", "n", "ac", "ax"][..], &[36, 40, 100][..], "standard = 'a'\nrate = 24"),
        ]);
        let mut lab = format!("[[server]]\nname = 's'\ncount = 2\n{}", self.keys(&["link_rate = '5Mbps'"]));
        lab +=
            &format!("[[switch]]\nname = 'switch'\n[[server]]\nname = 'far'\n{}", self.keys(&["link_delay = '30ms'"]));
        let radio = ["rts = true", "queue_packets = 3", "queue_lifetime = '5ms'"];
        for n in 0..self.pick(&[1, 2, 3]) {
            let (standard, channel) = (self.pick(standards), self.pick(channels));
            let background = format!("background = {}", self.pick(&[0.3, 0.9, 1.0]));
            lab += &format!("[[access_point]]\nname = 'ap{n}'\nstandard = '{standard}'\nchannel = {channel}\n");
            lab += &(self.keys(&radio) + &self.keys(&["queue = 'airtime'", "max_clients = 4", &background]));
        }
        for n in 0..3 {
            let (count, signal) = (self.pick(&[1, 2, 6]), self.pick(&[-40, -60, -75, -88]));
            lab += &format!("[[laptop]]\nname = 'pc{n}'\ncount = {count}\nsignal = {{ mean = {signal}, sd = 4 }}\n");
            lab += &(self.keys(&radio) + &self.keys(&["power_save = true", "control = 'in-band'", old]));
        }
        lab
    }

    fn datagrams(&mut self) -> Datagrams {
        let (size, time) = (Bytes(self.pick(&[0, 1, 5000, 100_000])), self.time());
        Datagrams {
            rate: self.pick(&[None, Some(BitRate(50_000)), Some(BitRate(8_000_000))]),
            extent: self.pick(&[Extent::Size(size), Extent::Duration(time)]),
            payload: Bytes(self.pick(&[200, 1200, 1472, 4000])),
            gaps: self.pick(Gaps::ALL),
        }
    }

    fn op(&mut self, rig: &Rig, member: ComponentId) -> Op {
        let others: Vec<_> = rig.lab.ids().filter(|&id| id != member && rig.lab[id].kind != Kind::Switch).collect();
        let (one, share) = (self.pick(&others), self.pick(&[0.0, 0.0, 0.5]));
        let peers: Peers = others.into_iter().filter(|&id| id == one || self.0.chance(share)).collect();
        let (size, duration) =
            (Bytes(self.pick(&[0, 100, 30_000, 400_000])), Some(self.time()).filter(|_| self.0.chance(0.7)));
        match self.0.below(30) {
            0..=11 | 22.. if rig.lab[member].kind == Kind::Switch => Lifecycle::Ping.into(),
            0..=2 => traffic(peers, Load::Send(size)),
            3 | 4 => traffic(peers, Load::Fetch(size)),
            5..=8 => traffic(peers, Load::Stream(self.datagrams())),
            9..=11 => traffic(peers, Load::Multicast(self.datagrams())),
            12 => Change::Join(self.maybe(&rig.group("access_points"))).into(),
            13 => Op::Change { change: Change::Leave, duration },
            14 => Op::Change { change: Change::Radio(self.0.chance(0.3)), duration },
            15 | 16 => Change::Configure(Box::new(Settings {
                standard: self.maybe(Standard::ALL),
                channel: self.maybe(&[1, 6, 36, 40]),
                rts: self.maybe(&[true, false]),
                queue: self.maybe(Queueing::ALL),
                max_clients: self.maybe(&[1, 100]),
                background: self.maybe(&[0.0, 0.6]),
                ..Settings::default()
            }))
            .into(),
            17 | 18 => {
                let (loss, rate) = (self.pick(&[0.0, 0.1, 1.0]), self.maybe(&[BitRate(1_000_000)]));
                Op::Change { change: Change::Degrade(Some(Impairment { loss, rate, delay: self.time() })), duration }
            }
            19 => FileOp::Copy { from: "a".into(), to: "b".into(), size: Some(size) }.into(),
            20 => self.pick(&[
                Lifecycle::Silence.into(),
                Lifecycle::Revive.into(),
                ModelOp::Unplug.into(),
                Lifecycle::Reboot { wait: Nanos::secs(600), redeploy: false }.into(),
            ]),
            22.. => {
                let service = Service {
                    capacity: Capacity { workers: Some(1), queue_limit: 2 },
                    ..Service::of(&rig.lab, one, Some(self.time().scaled(0.1)))
                };
                let reply = Responder::Workers { down: Bytes(self.pick(&[0, 2000, 100_000])), service };
                Op::Request(RequestOp { to: one, up: size, secure: self.0.chance(0.2), reply })
            }
            _ => self.pick(&[Change::Degrade(None).into(), Lifecycle::Undo.into(), Lifecycle::EndTest.into()]),
        }
    }
}

fn assert_conserved(rig: &Rig) {
    let balance = rig.stage.balance();
    assert_eq!(balance.sent, balance.delivered + balance.dropped + balance.queued, "{balance:?}");
}

async fn exercise(rig: &mut Rig, dice: &mut Dice) {
    let (everyone, mut begun): (Vec<_>, Vec<(ComponentId, OpId, bool)>) = (rig.lab.ids().collect(), Vec::new());
    for _ in 0..60 {
        let member = dice.pick(&everyone);
        let op = dice.op(rig, member);
        let (is_traffic, is_answered) = (op.is_traffic(), op != ModelOp::Unplug.into());
        let id = rig.start_on(member, op);
        begun.extend(is_answered.then_some((member, id, is_traffic)));
        if !begun.is_empty() && dice.0.chance(0.1) {
            let (component, id, _) = dice.pick(&begun);
            rig.stage.command(Command::Cancel { component, id });
        }
        if dice.0.chance(0.1) {
            rig.stage.command(Command::Peek(downbeat_operations::Query(0)));
        }
        rig.run_until(rig.stage.now() + dice.time().scaled(0.3)).await;
        assert_conserved(rig);
    }
    // TCP has given up by then. What is left waits for a control path, and the conductor would drop its member.
    rig.run_until(rig.stage.now() + Nanos::secs(1500)).await;
    for &(component, id, _) in &begun {
        rig.stage.command(Command::Cancel { component, id });
    }
    rig.start("all", Lifecycle::EndTest.into());
    rig.test = TestId(2);
    rig.run_out().await;
    rig.run_until(rig.stage.now() + Nanos::secs(200)).await;
    assert_conserved(rig);
    assert_eq!(rig.stage.balance().queued, 0);
    for (_, id, is_traffic) in begun {
        assert_eq!(rig.transferred.contains_key(&id), is_traffic, "{id:?}");
    }
}

fn check_rows(rig: &Rig) {
    for sample in &rig.samples {
        let utilization = sample.utilization.unwrap();
        assert!((0.0..=1.0).contains(&utilization) && sample.interval > Nanos::ZERO, "{sample:?}");
        if let Some(air) = sample.airtime {
            let shares = [air.data, air.multicast, air.retries, air.control, air.neighbours];
            assert!(shares.iter().all(|&share| share >= 0.0), "{sample:?}");
            assert!((shares.iter().sum::<f64>() - utilization).abs() < 1e-9, "{sample:?}");
        }
    }
    for row in rig.transferred.values().flatten() {
        assert!(row.bytes_received <= row.bytes_sent && row.packets_received <= row.packets_sent, "{row:?}");
        assert!(row.start <= row.end && row.latency.is_none_or(|it| it.p50 <= it.p95 && it.p99 <= it.max), "{row:?}");
        assert!(row.kind != TransferKind::Tcp || row.outcome != Ending::Ok || row.bytes_received == row.bytes_sent);
    }
}

proptest! {
    #![proptest_config(ProptestConfig { failure_persistence: None, max_shrink_iters: 0, ..ProptestConfig::default() })]

    #[test]
    fn any_lab_under_any_load_keeps_its_accounts_and_comes_to_rest(seed: u64) {
        let mut dice = Dice(Stream::new(seed, "properties", "dice"));
        play(&dice.lab(), seed, async |rig| {
            exercise(rig, &mut dice).await;
            check_rows(rig);
        });
    }
}

#[test]
fn one_seed_has_one_history() {
    let history = |seed| {
        let mut dice = Dice(Stream::new(7, "properties", "dice"));
        play(&dice.lab(), seed, async |rig| {
            exercise(rig, &mut dice).await;
            (rig.samples.clone(), rig.transferred.clone())
        })
    };
    assert!(history(1) == history(1) && history(1) != history(2));
}
