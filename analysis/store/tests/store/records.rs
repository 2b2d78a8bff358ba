//! A small lab, and records to feed a recorder.

use std::path::Path;
use std::sync::Arc;

use downbeat_core::lab::{Attachment, Component, Control, Wire};
use downbeat_core::record::*;
use downbeat_core::{BitRate, ComponentId, Kind, Lab, Nanos, TestId};
use downbeat_operations::Presence;
use downbeat_store::{Error, Recorder, RunInfo};

pub const PLACE: Place = Place { test: TestId(1), step: Some(StepId(1)) };

pub fn lab() -> Arc<Lab> {
    let component = |n| Component {
        name: format!("pc-{n}").into(),
        kind: Kind::Laptop,
        groups: vec!["class".into()],
        attachment: Attachment::Wired(Wire { rate: BitRate(1), delay: Nanos(1) }),
        control: Control::Wired,
        grace: Nanos::secs(1),
        vars: Default::default(),
        speed: 1.0,
        failure_rate: 0.0,
        capacity: Default::default(),
        work: Nanos::ZERO,
        machine: Default::default(),
    };
    Arc::new(Lab { name: "room".into(), components: (0..5).map(component).collect(), groups: Default::default() })
}

pub fn info(mode: Mode) -> RunInfo {
    RunInfo { mode, score: "quiz".into(), lab: "room".into(), ..RunInfo::default() }
}

pub fn create(dir: &Path, info: RunInfo) -> Result<Recorder, Error> {
    Recorder::create(dir, info, lab(), &vec![Presence::Simulated; 5])
}

pub fn head(id: u32) -> TestHead {
    let name = format!("test {id}").into();
    TestHead { id: TestId(id), suite: None, usecase: None, requirement: None, name, start: Nanos::ZERO }
}

pub fn ended(head: TestHead, verdict: Verdict) -> Record {
    let cause = VerdictCause::ALL.iter().copied().find(|cause| cause.verdict() == verdict);
    Record::Test(Test { head, end: Nanos::secs(9), cause, message: None, cut_short: false, absent: Vec::new() })
}

pub fn action(n: u32) -> Record {
    let start = Nanos::millis(n.into());
    Record::Action(Action {
        place: if n.is_multiple_of(3) { Place::default() } else { PLACE },
        component: (n % 6 < 5).then_some(ComponentId(n % 6)),
        name: format!("Answer{}", n % 7).into(),
        operation: false,
        depth: 0,
        origin: Origin::Simulated,
        start,
        end: start + Nanos::micros((n % 1000).into()),
        outcome: if n % 50 == 1 { Ending::Error } else { Ending::Ok },
        message: (n % 50 == 1).then(|| format!("wrong answer {n}")),
        assumed: false,
        network: n.is_multiple_of(2).then_some(Nanos::ZERO),
        waiting: None,
        service: None,
    })
}

pub fn sample(start: Nanos, interval: Nanos, utilization: Option<f64>) -> Record {
    Record::Sample(Sample {
        test: TestId(1),
        link: ComponentId(0),
        kind: LinkKind::Wifi,
        origin: Origin::Measured,
        standard: None,
        band: Some(downbeat_core::radio::Band::TwoGhz),
        channel: Some(6),
        start,
        interval,
        utilization,
        tx_bytes: None,
        rx_bytes: Some(7),
        frames: None,
        retries: None,
        collisions: None,
        drops: None,
        stations: None,
        airtime: None,
    })
}

/// Of 1000 bytes.
pub fn transfer(sender: u32, receiver: u32, bytes_received: Option<u64>) -> Record {
    let transfer = Transfer {
        sender: ComponentId(sender),
        receiver: ComponentId(receiver),
        kind: TransferKind::Udp,
        origin: Origin::Simulated,
        start: Nanos::ZERO,
        end: Nanos::secs(1),
        bytes_asked: Some(1000),
        bytes_sent: Some(1000),
        bytes_received,
        packets_sent: None,
        packets_received: None,
        latency: None,
        outcome: Ending::Ok,
    };
    Record::Transfers(PLACE, vec![transfer])
}

pub fn incident(kind: &'static str, member: u32, cause: Option<Cause>, message: &str) -> Record {
    let (time, component, message) = (Nanos::secs(2), Some(ComponentId(member)), message.into());
    Record::Incident(Incident { time, place: PLACE, component, kind, level: Level::Warning, message, cause })
}

pub fn step() -> Record {
    Record::Step(Step {
        id: StepId(1),
        test: TestId(1),
        file: "quiz.score".into(),
        line: 7,
        label: "[class] Answer".into(),
        start: Nanos::ZERO,
        end: Nanos::secs(3),
        members: 5,
        completed: 2,
        dropped: 3,
        slowest: Some(ComponentId(4)),
        median: Some(Nanos::secs(1)),
        start_spread: None,
        utilization: None,
    })
}
