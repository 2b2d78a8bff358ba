//! Samples a member's interface, and an access point's radio, by the agent's own clock.

use std::ffi::OsStr;
use std::rc::Rc;

use downbeat_core::{Kind, Nanos, TestId};
use downbeat_protocol::{Claim, Piece, Report, Role, Usage};
use sysinfo::Networks;
use tokio::sync::mpsc::{self, Receiver, Sender};
use tokio::time::{Instant, timeout_at};
use tokio_util::sync::CancellationToken;

use crate::clock::RunClock;
use crate::job::Responder;
use crate::network::hostapd::{Hostapd, Status};
use crate::network::interface_at;
use crate::network::iw::{Stations, Survey};
use crate::reporter::Reporter;
use crate::tool;
use crate::traffic::{Requests, Transfers};

/// An interval ends when it was meant to, unless the reading came later than this.
const PROMPT: Nanos = Nanos::millis(100);

/// Past this many unanswered questions, the next request waits.
const QUESTIONS: usize = 1024;

pub enum Question {
    Cut { test: TestId, at: Nanos },
    Peek(Responder),
    Airtime(Responder),
}

/// All counters at one moment.
struct Reading {
    at: Instant,
    interface: Option<Interface>,
    radio: Option<Radio>,
}

struct Interface {
    sent: u64,
    received: u64,
    frames: Option<u64>,
    /// Bits a second.
    capacity: Option<u64>,
}

struct Radio {
    status: Status,
    survey: Option<Survey>,
    stations: Option<Stations>,
}

struct Interval {
    test: TestId,
    start: Nanos,
    first: Reading,
}

/// It works beside the member's jobs, since a radio is slow to read.
pub struct Meter(Sender<Question>);

impl Meter {
    pub fn start(
        claim: Claim,
        traffic: Rc<Transfers>,
        requests: Rc<Requests>,
        clock: RunClock,
        reporter: Reporter,
        ending: CancellationToken,
    ) -> Self {
        let (sender, questions) = mpsc::channel(QUESTIONS);
        let sampling = async move {
            sample(Counters { claim, traffic, requests, networks: Networks::new().ok() }, clock, reporter, questions)
                .await;
        };
        tokio::task::spawn_local(ending.run_until_cancelled_owned(sampling));
        Self(sender)
    }

    pub async fn ask(&self, question: Question) {
        let _ = self.0.send(question).await;
    }
}

async fn sample(mut counters: Counters, clock: RunClock, reporter: Reporter, mut questions: Receiver<Question>) {
    let (mut open, mut airtime) = (None::<Interval>, Airtime::default());
    loop {
        let question = match &open {
            None => questions.recv().await,
            Some(open) => {
                let at = open.start + counters.claim.interval.max(Nanos::millis(1));
                timeout_at(clock.instant(at), questions.recv())
                    .await
                    .unwrap_or(Some(Question::Cut { test: open.test, at }))
            }
        };
        match question {
            None => return,
            Some(Question::Cut { test, at }) => {
                let now = clock.now();
                let end = if now - at < PROMPT { at } else { now };
                if let Some((sample, open)) = counters.requests.sample_queue().zip(open.as_ref()) {
                    reporter.send(Report::Queued(open.test, sample));
                }
                let reading = counters.read().await;
                for usage in open.iter().flat_map(|open| open.usage(end, &reading)) {
                    reporter.send(Report::Sampled(usage));
                }
                open = Some(Interval { test, start: open.map_or(end, |open| open.start.max(end)), first: reading });
            }
            Some(Question::Peek(job)) => {
                let (now, reading) = (clock.now(), counters.read().await);
                job.give(Piece::Open(open.iter().flat_map(|open| open.usage(now, &reading)).collect()));
                job.done(Ok(()));
            }
            Some(Question::Airtime(job)) => {
                if let Some(busy) = airtime.advance(counters.radio().await.and_then(|radio| radio.survey)) {
                    job.give(Piece::Busy(busy));
                }
                job.done(Ok(()));
            }
        }
    }
}

/// Where readings come from.
struct Counters {
    claim: Claim,
    traffic: Rc<Transfers>,
    requests: Rc<Requests>,
    networks: Option<Networks>,
}

impl Counters {
    async fn read(&mut self) -> Reading {
        Reading { at: Instant::now(), interface: self.interface(), radio: self.radio().await }
    }

    fn interface(&mut self) -> Option<Interface> {
        let (claim, address) = (&self.claim, self.traffic.address);
        if claim.interface.is_none() && claim.gear {
            return None;
        }
        if claim.interface.is_none() && address.is_loopback() {
            // Loopback's own counters would mix in every other member on this machine.
            let [sent, received] = [Role::Source, Role::Sink].map(|role| self.traffic.carried(role));
            return Some(Interface { sent, received, frames: None, capacity: None });
        }
        let networks = self.networks.as_mut()?;
        networks.refresh(true);
        let name = claim.interface.as_deref().or_else(|| interface_at(networks, address))?;
        let data = networks.get(OsStr::new(name))?;
        let negotiated = data.transmit_link_speed().filter(|&speed| speed > 0).unwrap_or(u64::MAX);
        Some(Interface {
            sent: data.total_transmitted(),
            received: data.total_received(),
            frames: Some(data.total_packets_transmitted() + data.total_packets_received()),
            capacity: claim.link_rate.map(|rate| rate.0.min(negotiated)),
        })
    }

    async fn radio(&self) -> Option<Radio> {
        let claim = &self.claim;
        if claim.kind != Kind::AccessPoint {
            return None;
        }
        let status = Hostapd::of(claim).ok()?.status().await.ok()?;
        let dump = async |what| tool::run(&tool::words("iw dev {} {} dump", &[status.interface()?, what])).await.ok();
        let survey = dump("survey").await.and_then(|text| Survey::parse(&text, status.frequency()));
        let stations = dump("station").await.map(|text| Stations::parse(&text));
        Some(Radio { status, survey, stations })
    }
}

impl Interval {
    fn usage(&self, end: Nanos, last: &Reading) -> impl Iterator<Item = Usage> + use<> {
        let blank = Usage { test: self.test, start: self.start, interval: end - self.start, ..Usage::default() };
        let elapsed = last.at - self.first.at;
        let interface = self.first.interface.as_ref().zip(last.interface.as_ref()).map(|(first, last)| {
            let (tx_bytes, rx_bytes) = (last.sent.checked_sub(first.sent), last.received.checked_sub(first.received));
            let share = tx_bytes.zip(rx_bytes).zip(last.capacity).map(|((sent, received), capacity)| {
                sent.max(received) as f64 * 8.0 / elapsed.as_secs_f64() / capacity as f64
            });
            // A little over is a burst. Far over, the link is faster than the lab file says.
            let utilization = share.filter(|&share| share <= 1.5).map(|share| share.min(1.0));
            let frames = last.frames.zip(first.frames).and_then(|(last, first)| last.checked_sub(first));
            Usage { tx_bytes, rx_bytes, frames, utilization, ..blank }
        });
        let radio = self.first.radio.as_ref().zip(last.radio.as_ref()).map(|(first, last)| {
            let grown = last.stations.as_ref().zip(first.stations.as_ref());
            let [tx_bytes, rx_bytes, sent, received, retries, drops] =
                grown.map_or([None; 6], |(last, first)| last.since(first, elapsed));
            Usage {
                wifi: true,
                standard: last.status.standard(),
                channel: last.status.channel(),
                utilization: last.survey.zip(first.survey).and_then(|(last, first)| last.busy_since(first, elapsed)),
                frames: sent.zip(received).map(|(sent, received)| sent + received),
                stations: last.status.stations().or(last.stations.as_ref().map(Stations::count)),
                tx_bytes,
                rx_bytes,
                retries,
                drops,
                ..blank
            }
        });
        [interface, radio].into_iter().flatten().filter(|usage| usage.interval > Nanos::ZERO)
    }
}

/// The channel's busy time, added up from one question to the next.
#[derive(Default)]
struct Airtime {
    busy: Nanos,
    last: Option<(Survey, Instant)>,
}

impl Airtime {
    /// Gives nothing when the time since the last question is unaccounted for.
    fn advance(&mut self, survey: Option<Survey>) -> Option<Nanos> {
        let now = Instant::now();
        let last = std::mem::replace(&mut self.last, survey.map(|survey| (survey, now)));
        match (survey?, last) {
            (survey, Some((earlier, then))) if survey != earlier || (now - then).as_millis() > 20 => {
                self.busy += Nanos::from_std(now - then).scaled(survey.busy_since(earlier, now - then)?);
            }
            _ => {}
        }
        Some(self.busy)
    }
}
