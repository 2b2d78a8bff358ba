//! Run folders with what a dry run cannot give: measured rows, gaps, every verdict, and awkward text everywhere.

use std::path::Path;
use std::sync::Arc;

use downbeat_core::radio::Standard;
use downbeat_core::random::Stream;
use downbeat_core::record::*;
use downbeat_core::units::{Dimension, Quantity};
use downbeat_core::{ComponentId, Nanos, TestId, Venue};
use downbeat_operations::Presence;
use downbeat_store::{Invocation, Recorder, RunInfo};

pub const SCRIPT: &str = "</text></svg><script>document.title='taken'</script><img src=x onerror=alert(1)>";
pub const FORMULA: &str = "=HYPERLINK(\"x\"),\n\"é\u{7}\u{ffff}";

const LAB: &str =
    "[[access_point]]\nname = 'ap'\ncount = 2\n[[server]]\nname = 'server'\n[[laptop]]\nname = 'pc'\ncount = 20\n";
const LAPTOPS: std::ops::Range<u32> = 3..22;
const TEST_SECONDS: i64 = 60;

/// One night in a small, partly real lab, whose last laptop is down and whose first is slow.
#[derive(Clone)]
pub struct Night {
    pub seed: u64,
    pub verdicts: Vec<Verdict>,
    pub allow_losses: bool,
    /// How many times longer than usual `Answer` takes.
    pub slowdown: f64,
    pub parameter: String,
}

impl Default for Night {
    fn default() -> Self {
        Self {
            seed: 1,
            verdicts: vec![Verdict::Passed; 2],
            allow_losses: false,
            slowdown: 1.0,
            parameter: SCRIPT.into(),
        }
    }
}

impl Night {
    pub fn write(&self, dir: &Path) {
        let duration = Nanos::secs(TEST_SECONDS * self.verdicts.len() as i64);
        self.unfinished(dir).finish(duration, self.verdicts.contains(&Verdict::Interrupted)).unwrap();
    }

    pub fn unfinished(&self, dir: &Path) -> Recorder {
        let mut lab = downbeat_lab::from_text(LAB).unwrap();
        lab.components[4].name = SCRIPT.into();
        lab.components[5].name = FORMULA.into();
        let mut presence = vec![Presence::Real; lab.components.len()];
        (presence[1], presence[22]) = (Presence::Simulated, Presence::Unreachable(SCRIPT.into()));
        let info = RunInfo {
            mode: Mode::Mixed,
            seed: self.seed,
            started_at: jiff::Timestamp::from_second(1_800_000_000 + 86_400 * (self.seed % 1000) as i64).ok(),
            allow_losses: self.allow_losses,
            score: SCRIPT.into(),
            lab: FORMULA.into(),
            parameters: [("size".into(), self.parameter.clone())].into(),
            invocation: Some(Invocation::new(Venue::Mixed, SCRIPT.into())),
            ..RunInfo::default()
        };
        let mut recorder = Recorder::create(dir, info, Arc::new(lab), &presence).unwrap();
        let mut random = Stream::new(self.seed, "night", "all");
        for (id, &verdict) in (1..).zip(&self.verdicts) {
            self.test(id, verdict, &mut random).into_iter().for_each(|record| recorder.record(record).unwrap());
            recorder.tick(Nanos::secs(TEST_SECONDS * i64::from(id))).unwrap();
        }
        recorder
    }

    fn test(&self, id: u32, verdict: Verdict, random: &mut Stream) -> Vec<Record> {
        let (test, start) = (TestId(id), Nanos::secs(TEST_SECONDS * (i64::from(id) - 1)));
        let name = [FORMULA, SCRIPT, "quiz"][id.min(3) as usize - 1].into();
        let within = || Some(if id < 3 { SCRIPT } else { "lesson" }.into());
        let head = TestHead { id: test, suite: within(), usecase: within(), requirement: within(), name, start };
        let mut records = vec![Record::TestStarted(head.clone())];
        for round in 0..10 {
            let place = Place { test, step: Some(StepId(u64::from(id - 1) * 10 + round + 1)) };
            self.step(place, start + Nanos::secs(6 * round as i64), random, &mut records);
        }
        records.extend((0..TEST_SECONDS).flat_map(|second| samples(test, start + Nanos::secs(second), random)));

        let (time, place, component) = (start + Nanos::secs(30), Place { test, step: None }, Some(ComponentId(4)));
        let mut incident = |kind, message: &str, cause| {
            let (level, message) = (if kind == kinds::LOG { Level::Info } else { Level::Warning }, message.into());
            records.push(Record::Incident(Incident { time, place, component, kind, level, message, cause }));
        };
        [SCRIPT, FORMULA, "+1", "-1", "@a", "\t=1"].iter().for_each(|text| incident(kinds::LOG, text, None));
        match verdict {
            Verdict::Degraded => incident(kinds::DROPPED, SCRIPT, Some(Cause::Lost)),
            Verdict::Failed => incident(kinds::EXPECT_FAILED, SCRIPT, None),
            _ => {}
        }
        let value = Quantity::new(2.5e6, Dimension::Duration);
        records.push(Record::Metric(Metric { time, place, component, name: SCRIPT.into(), value }));
        let [network, waiting, service] = [40, 300, 500].map(|ms| Some(Nanos::millis(ms)));
        records.push(Record::Request(Box::new(RequestRecord {
            server: Some(ComponentId(2)),
            end: time + Nanos::secs(1),
            outcome: Ending::Ok,
            path: Some(FORMULA.into()),
            network,
            waiting,
            service,
            ..RequestRecord::new(place, component, "request".into(), Origin::Measured, time)
        })));
        let (interval, workers) = (Nanos::secs(1), Some(2));
        let queue =
            QueueSample { start: time, interval, workers, busy: 1.5, waiting: 0.3, longest: 3, arrived: 5, refused: 1 };
        records.push(Record::Queue(test, SCRIPT.into(), Origin::Measured, queue));
        for (n, value) in [SCRIPT, FORMULA].into_iter().enumerate() {
            let crashed = verdict == Verdict::Failed && value == SCRIPT;
            records.push(Record::Call(Box::new(RobustnessCall {
                place,
                component: ComponentId(3),
                origin: Origin::Measured,
                action: SCRIPT.into(),
                id: format!("{SCRIPT}:{n}"),
                arguments: vec![CallArgument { parameter: SCRIPT.into(), value: value.into(), valid: n == 1 }],
                start: time,
                end: time,
                class: if crashed { CallClass::Crash } else { CallClass::Ok },
                code: (!crashed).then_some(0),
                signal: crashed.then_some(11),
                service_died: false,
                message: crashed.then(|| SCRIPT.into()),
                assumed: false,
            })));
        }
        let message = (verdict > Verdict::Passed).then(|| format!("{FORMULA}{SCRIPT}"));
        let cause = VerdictCause::ALL.iter().copied().find(|cause| cause.verdict() == verdict);
        let (end, cut_short) = (start + Nanos::secs(TEST_SECONDS), verdict == Verdict::Interrupted);
        records.push(Record::Test(Test { head, end, cause, message, cut_short, absent: Vec::new() }));
        records
    }

    fn step(&self, place: Place, start: Nanos, random: &mut Stream, records: &mut Vec<Record>) {
        let (shared, mut ends) = (random.lognormal(1.0, 0.02), Vec::new());
        for member in LAPTOPS.map(ComponentId) {
            let (pace, mut end) = (shared * if member.0 == LAPTOPS.start { 1.5 } else { 1.0 }, start);
            for (name, usual) in [("Answer", 1e9 * self.slowdown), (SCRIPT, 2e8), (FORMULA, 3e4)] {
                let start = end;
                end += Nanos(random.lognormal(usual * pace, 0.1) as i64);
                let failed = name == SCRIPT && member.0 == 9 && place.step == Some(StepId(2));
                records.push(Record::Action(Action {
                    place,
                    component: Some(member),
                    name: name.into(),
                    operation: false,
                    depth: 0,
                    origin: Origin::Measured,
                    start,
                    end,
                    outcome: if failed { Ending::Error } else { Ending::Ok },
                    message: failed.then(|| SCRIPT.into()),
                    assumed: false,
                    network: Some(Nanos::micros(10)),
                    waiting: None,
                    service: None,
                }));
            }
            ends.push((end, member));
        }
        ends.sort();
        let (end, slowest) = ends[ends.len() - 1];
        let transfers = LAPTOPS.map(|member| Transfer {
            sender: ComponentId(2),
            receiver: ComponentId(member),
            kind: TransferKind::Multicast,
            origin: Origin::Measured,
            start,
            end,
            bytes_asked: Some(100_000),
            bytes_sent: Some(100_000),
            bytes_received: (member != 7).then(|| 100_000 - 1000 * random.below(4)),
            packets_sent: Some(100),
            packets_received: None,
            latency: None,
            outcome: Ending::Ok,
        });
        records.push(Record::Transfers(place, transfers.collect()));
        records.push(Record::Step(Step {
            id: place.step.unwrap(),
            test: place.test,
            file: FORMULA.into(),
            line: place.test.0,
            label: SCRIPT.into(),
            start,
            end,
            members: LAPTOPS.len() as u32,
            completed: LAPTOPS.len() as u32,
            dropped: 0,
            slowest: Some(slowest),
            median: Some(ends[ends.len() / 2].0 - start),
            start_spread: Some(Nanos::millis(2)),
            utilization: None,
        }));
    }
}

/// Each second is a long, quiet interval and a short, busy one. The real access point is silent for a while.
fn samples(test: TestId, second: Nanos, random: &mut Stream) -> Vec<Record> {
    let short = Nanos::millis(1 + random.below(80) as i64);
    let spans = [(second, Nanos::secs(1) - short, 0.2), (second + Nanos::secs(1) - short, short, 0.7)];
    let both =
        [(0, Origin::Measured), (1, Origin::Simulated)].into_iter().flat_map(|link| spans.map(|span| (link, span)));
    let samples = both.map(|((link, origin), (start, interval, usual))| {
        let busy = random.lognormal(usual, 0.2).min(1.0);
        let silent = origin == Origin::Measured && (Nanos::secs(40)..Nanos::secs(55)).contains(&start);
        let airtime = Airtime { data: busy * 0.6, multicast: busy * 0.3, control: busy * 0.1, ..Airtime::default() };
        Record::Sample(Sample {
            test,
            link: ComponentId(link),
            kind: LinkKind::Wifi,
            origin,
            standard: Some(Standard::Ac),
            band: Some(downbeat_core::radio::Band::FiveGhz),
            channel: Some(36 + 4 * link as u16),
            start,
            interval,
            utilization: (!silent).then_some(busy),
            tx_bytes: Some(1000),
            rx_bytes: Some(2000),
            frames: None,
            retries: None,
            collisions: None,
            drops: None,
            stations: Some(10),
            airtime: (origin == Origin::Simulated).then_some(airtime),
        })
    });
    samples.collect()
}
