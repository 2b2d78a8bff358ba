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
use crate::network::interface_at;
use crate::reporter::Reporter;
use crate::traffic::{Requests, Transfers};
use crate::wifi::counters::{Peers, Survey, Surveys};
use crate::wifi::hostapd::{Hostapd, Status};

/// Past this many unanswered questions, the next request waits.
const QUESTIONS: usize = 1024;

pub enum Question {
    Cut { test: TestId, at: Nanos },
    Peek(Responder),
    Airtime(Responder),
}

/// All counters, each with when it was read.
struct Reading {
    interface: Option<Interface>,
    radio: Option<Radio>,
}

struct Interface {
    at: Nanos,
    sent: u64,
    received: u64,
    frames: Option<u64>,
    /// Bits a second.
    capacity: Option<u64>,
}

struct Radio {
    at: Nanos,
    status: Status,
    survey: Option<Survey>,
    stations: Option<Peers>,
}

struct Interval {
    test: TestId,
    /// When it was meant to start, so that lateness does not add up.
    due: Nanos,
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
            let (networks, surveys) = (Networks::new().ok(), Default::default());
            sample(
                Counters { claim, traffic, requests, clock: clock.clone(), networks, surveys },
                clock,
                reporter,
                questions,
            )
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
                let at = open.due + counters.claim.interval.max(Nanos::millis(1));
                timeout_at(clock.instant(at), questions.recv())
                    .await
                    .unwrap_or(Some(Question::Cut { test: open.test, at }))
            }
        };
        match question {
            None => return,
            Some(Question::Cut { test, at }) if let Some(open) = open.as_mut().filter(|open| open.due >= at) => {
                open.test = test
            }
            Some(Question::Cut { test, at }) => {
                if let Some((sample, open)) = counters.requests.sample_queue().zip(open.as_ref()) {
                    reporter.send(Report::Queued(open.test, sample));
                }
                let reading = counters.read().await;
                for usage in open.iter().flat_map(|open| open.usage(&reading)) {
                    reporter.send(Report::Sampled(usage));
                }
                let is_behind = clock.now() - at > counters.claim.interval.scaled(0.5);
                open = Some(Interval { test, due: if is_behind { clock.now() } else { at }, first: reading });
            }
            Some(Question::Peek(job)) => {
                let reading = counters.read().await;
                job.give(Piece::Open(open.iter().flat_map(|open| open.usage(&reading)).collect()));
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
    clock: RunClock,
    networks: Option<Networks>,
    /// With when the last one was read.
    surveys: (Surveys, Nanos),
}

impl Counters {
    async fn read(&mut self) -> Reading {
        Reading { interface: self.interface(), radio: self.radio().await }
    }

    fn interface(&mut self) -> Option<Interface> {
        let (claim, address) = (&self.claim, self.traffic.adapter.address());
        let at = self.clock.now();
        if claim.interface.is_none() && claim.gear {
            return None;
        }
        if claim.interface.is_none() && address.is_loopback() {
            // Loopback's own counters would mix in every other member on this machine.
            let [sent, received] = [Role::Source, Role::Sink].map(|role| self.traffic.carried(role));
            return Some(Interface { at, sent, received, frames: None, capacity: None });
        }
        let networks = self.networks.as_mut()?;
        networks.refresh(true);
        let name = claim
            .interface
            .as_deref()
            .or(self.traffic.adapter.radio.as_deref())
            .or_else(|| interface_at(networks, address))?;
        let data = networks.get(OsStr::new(name))?;
        let negotiated = data.transmit_link_speed().filter(|&speed| speed > 0).unwrap_or(u64::MAX);
        Some(Interface {
            at,
            sent: data.total_transmitted(),
            received: data.total_received(),
            frames: Some(data.total_packets_transmitted() + data.total_packets_received()),
            capacity: claim.link_rate.map(|rate| rate.0.min(negotiated)),
        })
    }

    async fn radio(&mut self) -> Option<Radio> {
        let claim = &self.claim;
        if claim.kind != Kind::AccessPoint {
            return None;
        }
        let status = Hostapd::of(claim).ok()?.status().await.ok()?;
        let (interfaces, at) = (status.interfaces(), self.clock.now());
        let survey = async { Survey::of(interfaces.first()?, status.frequency()?).await }.await;
        let (surveys, last) = &mut self.surveys;
        let survey = survey.map(|survey| surveys.add(survey, (at - std::mem::replace(last, at)).to_std()));
        Some(Radio { at, survey, stations: Peers::of(&interfaces).await, status })
    }
}

impl Interval {
    fn usage(&self, last: &Reading) -> impl Iterator<Item = Usage> + use<> {
        let blank = |start, end| Usage { test: self.test, start, interval: end - start, ..Usage::default() };
        let interface = self.first.interface.as_ref().zip(last.interface.as_ref()).map(|(first, last)| {
            let (blank, elapsed) = (blank(first.at, last.at), (last.at - first.at).to_std());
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
            let (blank, elapsed) = (blank(first.at, last.at), (last.at - first.at).to_std());
            let grown = last.stations.as_ref().zip(first.stations.as_ref());
            let [tx_bytes, rx_bytes, sent, received, retries, drops] =
                grown.map_or([None; 6], |(last, first)| last.since(first, elapsed));
            Usage {
                wifi: true,
                standard: last.status.standard(),
                band: last.status.band(),
                channel: last.status.channel(),
                utilization: last.survey.zip(first.survey).and_then(|(last, first)| last.busy_since(first, elapsed)),
                frames: sent.zip(received).map(|(sent, received)| sent + received),
                stations: last.status.stations(),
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
