//! Plays ops on a simulated lab and keeps all that it reports.

use std::collections::BTreeMap;
use std::sync::Arc;

use downbeat_core::record::{LinkKind, Sample, Transfer, TransferKind};
use downbeat_core::{BitRate, Bytes, ComponentId, Lab, Nanos, OpId, TestId};
use downbeat_model::Simulation;
use downbeat_operations::{Command, Datagrams, Event, Extent, Gaps, Load, Op, Outcome, Peers, Traffic};
use downbeat_stage::{Stage, block_on};

pub struct Rig {
    pub lab: Arc<Lab>,
    pub stage: Simulation,
    pub test: TestId,
    pub finished: BTreeMap<OpId, (Nanos, Outcome)>,
    pub transferred: BTreeMap<OpId, Vec<Transfer>>,
    pub samples: Vec<Sample>,
    pub others: Vec<(Nanos, Event)>,
    ops: u64,
}

pub fn play<T>(lab: &str, seed: u64, script: impl AsyncFnOnce(&mut Rig) -> T) -> T {
    let lab = Arc::new(downbeat_lab::from_text(lab).unwrap_or_else(|why| panic!("{why}\n{lab}")));
    block_on(async {
        let mut rig = Rig {
            stage: Simulation::new(lab.clone(), seed, Nanos::secs(1)),
            lab,
            test: TestId(1),
            finished: BTreeMap::new(),
            transferred: BTreeMap::new(),
            samples: Vec::new(),
            others: Vec::new(),
            ops: 0,
        };
        rig.cut();
        script(&mut rig).await
    })
}

pub fn traffic(peers: Peers, load: Load) -> Op {
    Traffic { peers, load }.into()
}

/// `kbps` of `None` is `max`.
pub fn datagrams(kbps: Option<u64>, payload: u64, duration: Nanos, gaps: Gaps) -> Datagrams {
    let rate = kbps.map(|kbps| BitRate(kbps * 1000));
    Datagrams { rate, extent: Extent::Duration(duration), payload: Bytes(payload), gaps }
}

impl Rig {
    pub fn group(&self, name: &str) -> Peers {
        self.lab.groups[name].clone()
    }

    pub fn start_on(&mut self, component: ComponentId, op: Op) -> OpId {
        self.ops += 1;
        self.stage.command(Command::Perform { component, id: OpId(self.ops), test: self.test, op });
        OpId(self.ops)
    }

    /// Starts `op` on each member of a group, and gives the last one's id.
    pub fn start(&mut self, group: &str, op: Op) -> OpId {
        self.group(group).iter().map(|&member| self.start_on(member, op.clone())).fold(OpId(0), OpId::max)
    }

    pub fn cut(&mut self) {
        self.stage.command(Command::Cut { test: self.test });
    }

    async fn wait(&mut self, until: Nanos) {
        let mut events = Vec::new();
        self.stage.wait(until, &mut events).await;
        let now = self.stage.now();
        for event in events {
            match event {
                Event::Finished { id, outcome } => assert!(self.finished.insert(id, (now, outcome)).is_none()),
                Event::Transferred { id, transfers } => assert!(self.transferred.insert(id, transfers).is_none()),
                Event::Sampled(sample) => self.samples.push(sample),
                Event::Panicked { why, .. } => panic!("{why}"),
                other => self.others.push((now, other)),
            }
        }
    }

    pub async fn run_until(&mut self, until: Nanos) {
        self.wait(until).await;
        while self.stage.now() < until {
            self.wait(until).await;
        }
    }

    /// Runs until nothing more will happen.
    pub async fn run_out(&mut self) {
        while !self.stage.is_idle() {
            assert!(self.stage.now() < Nanos::secs(100_000), "it never came to rest");
            self.wait(Nanos::NEVER).await;
        }
        self.cut();
        self.wait(Nanos::NEVER).await;
    }

    pub fn transfers(&self, kind: TransferKind) -> impl Iterator<Item = &Transfer> {
        self.transferred.values().flatten().filter(move |transfer| transfer.kind == kind)
    }

    pub fn total(&self, kind: TransferKind, field: fn(&Transfer) -> Option<u64>) -> f64 {
        self.transfers(kind).filter_map(field).sum::<u64>() as f64
    }

    pub fn delivery(&self, kind: TransferKind) -> f64 {
        self.total(kind, |row| row.packets_received) / self.total(kind, |row| row.packets_sent)
    }

    pub fn air(&self) -> impl Iterator<Item = &Sample> {
        self.samples.iter().filter(|sample| sample.kind == LinkKind::Wifi)
    }

    pub fn utilization(&self) -> f64 {
        let busy: f64 = self.air().map(|sample| sample.utilization.unwrap() * sample.interval.as_secs_f64()).sum();
        busy / self.air().map(|sample| sample.interval.as_secs_f64()).sum::<f64>()
    }
}

/// Shorthand for tests of one effect.
impl Rig {
    pub fn one(&self, name: &str) -> ComponentId {
        self.lab.groups[name][0]
    }

    pub fn send(&self, to: &str, size: u64) -> Op {
        traffic(self.group(to), Load::Send(Bytes(size)))
    }

    pub fn stream(&self, to: &str, kbps: Option<u64>, seconds: i64) -> Op {
        traffic(self.group(to), Load::Stream(datagrams(kbps, 1200, Nanos::secs(seconds), Gaps::Even)))
    }

    pub fn multicast(&self, to: &str, kbps: Option<u64>, seconds: i64) -> Op {
        traffic(self.group(to), Load::Multicast(datagrams(kbps, 1200, Nanos::secs(seconds), Gaps::Even)))
    }

    /// Runs `op` on a group until nothing more will happen, and gives the last member's id.
    pub async fn run(&mut self, group: &str, op: Op) -> OpId {
        let id = self.start(group, op);
        self.run_out().await;
        id
    }

    /// How many seconds `op` takes the last member of a group, and how it ends.
    pub async fn time(&mut self, group: &str, op: Op) -> (f64, Outcome) {
        let start = self.stage.now();
        let id = self.run(group, op).await;
        ((self.finished[&id].0 - start).as_secs_f64(), self.finished[&id].1.clone())
    }

    /// The clients of each access point, in its latest sample.
    pub async fn stations(&mut self) -> Vec<u32> {
        self.run_until(self.stage.now() + Nanos(1)).await;
        self.cut();
        self.run_until(self.stage.now()).await;
        let latest = |id: &ComponentId| self.air().filter(|sample| sample.link == *id).last()?.stations;
        self.group("access_points").iter().filter_map(latest).collect()
    }
}

/// A server, an access point `ap` with these keys, and `count` laptops called `pc` with those.
pub fn cell(access_point: &str, count: u32, laptops: &str) -> String {
    let (access_point, laptops) = (access_point.replace("; ", "\n"), laptops.replace("; ", "\n"));
    format!(
        "[[server]]\nname = 'server'\n[[access_point]]\nname = 'ap'\n{access_point}\n\
         [[laptop]]\nname = 'pc'\ncount = {count}\n{laptops}\n"
    )
}

#[track_caller]
pub fn assert_near(value: f64, expected: f64, share: f64) {
    assert!((value - expected).abs() <= share * expected, "{value} is not within {share} of {expected}");
}
