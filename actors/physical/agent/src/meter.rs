//! Samples a member's interface, and an access point's radio, by the agent's own clock.

use std::ffi::OsStr;
use std::net::IpAddr;
use std::rc::Rc;

use downbeat_core::{Kind, Nanos, TestId};
use downbeat_protocol::{Piece, Report, Usage};
use sysinfo::Networks;
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::time::{Instant, timeout_at};

use crate::iw::{Stations, Survey};
use crate::job::Job;
use crate::member::Member;
use crate::network::hostapd::{Hostapd, Status};
use crate::tool;

/// An interval ends when it was meant to, unless the reading came later than this.
const PROMPT: Nanos = Nanos::millis(100);

pub enum Question {
    Cut { test: TestId, at: Nanos },
    Peek(Job),
    Airtime(Job),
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

pub async fn run(member: Rc<Member>, mut questions: UnboundedReceiver<Question>) {
    let mut meter = Meter { member: &member, networks: Networks::new().ok() };
    let (mut open, mut airtime) = (None::<Interval>, Airtime::default());
    loop {
        let question = match &open {
            None => questions.recv().await,
            Some(open) => {
                let at = open.start + member.claim.interval.max(Nanos::millis(1));
                timeout_at(member.instant(at), questions.recv())
                    .await
                    .unwrap_or(Some(Question::Cut { test: open.test, at }))
            }
        };
        match question {
            None => return,
            Some(Question::Cut { test, at }) => {
                let now = member.now();
                let end = if now - at < PROMPT { at } else { now };
                let reading = meter.read().await;
                for usage in open.iter().flat_map(|open| open.usage(end, &reading)) {
                    member.link.send(&Report::Sampled(usage));
                }
                open = Some(Interval { test, start: open.map_or(end, |open| open.start.max(end)), first: reading });
            }
            Some(Question::Peek(job)) => {
                let (now, reading) = (member.now(), meter.read().await);
                job.give(Piece::Open(open.iter().flat_map(|open| open.usage(now, &reading)).collect()));
                job.done(Ok(()));
            }
            Some(Question::Airtime(job)) => {
                if let Some(busy) = airtime.advance(meter.radio().await.and_then(|radio| radio.survey)) {
                    job.give(Piece::Busy(busy));
                }
                job.done(Ok(()));
            }
        }
    }
}

/// The name of the interface that has `address`.
pub fn interface_at(networks: &Networks, address: IpAddr) -> Option<&str> {
    networks.iter().find(|(_, data)| data.ip_networks().iter().any(|net| net.addr == address))?.0.to_str()
}

struct Meter<'a> {
    member: &'a Member,
    networks: Option<Networks>,
}

impl Meter<'_> {
    async fn read(&mut self) -> Reading {
        Reading { at: Instant::now(), interface: self.interface(), radio: self.radio().await }
    }

    fn interface(&mut self) -> Option<Interface> {
        let Member { claim, address, carried: [sent, received], .. } = self.member;
        if claim.interface.is_none() && claim.gear {
            return None;
        }
        if claim.interface.is_none() && address.is_loopback() {
            // Loopback's own counters would mix in every other member on this machine.
            return Some(Interface { sent: sent.get(), received: received.get(), frames: None, capacity: None });
        }
        let networks = self.networks.as_mut()?;
        networks.refresh(true);
        let name = claim.interface.as_deref().or_else(|| interface_at(networks, *address))?;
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
        let claim = &self.member.claim;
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
