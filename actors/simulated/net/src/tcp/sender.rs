//! The sending half: what is outstanding, what is lost (RFC 6675), and what may go next.

use super::cubic::Cubic;
use super::linux::Linux;
use super::{WINDOW, low_bits};
use crate::{MS, NEVER, Ns, SECOND};

/// Linux's bounds on the retransmission timeout, and RFC 6298's first value.
const LEAST_TIMEOUT: Ns = 200 * MS;
pub const MOST_TIMEOUT: Ns = 120 * SECOND;
pub const FIRST_TIMEOUT: Ns = SECOND;
/// RFC 6675's DupThresh.
const REORDERING: u32 = 3;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    Open,
    /// Proportional rate reduction (RFC 6937).
    Recovery {
        flight: u64,
        delivered: u64,
        sent: u64,
    },
    AfterTimeout,
}

/// Counts are in segments. Bit 0 of each set is the first unacknowledged segment.
pub struct Sender {
    total: u64,
    pub acknowledged: u64,
    pub sent: u64,
    sacked: u128,
    lost: u128,
    /// Sent again since the last timeout.
    resent: u128,
    /// Sent again or timed out, so that their ACKs say nothing of the round trip (RFC 6298, 3).
    ambiguous: u128,
    phase: Phase,
    /// Recovery ends when this many are acknowledged.
    recover: u64,
    cubic: Cubic,
    /// The smoothed round trip and its variation.
    rtt: Option<(Ns, Ns)>,
    /// Timeouts in a row.
    pub timeouts: u32,
    pub deadline: Ns,
    /// When the first of them was, and the window before it.
    before_timeout: Option<Box<(Ns, Cubic)>>,
    /// Set once it follows Linux's rules.
    linux: Option<Box<Linux>>,
    /// Whether `deadline` is that of a tail loss probe, and not a timeout.
    awaits_probe: bool,
    /// When it last sent a segment.
    active: Ns,
}

impl Sender {
    pub fn new(total: u64) -> Self {
        Self {
            total,
            acknowledged: 0,
            sent: 0,
            sacked: 0,
            lost: 0,
            resent: 0,
            ambiguous: 0,
            phase: Phase::Open,
            recover: 0,
            cubic: Cubic::new(),
            rtt: None,
            timeouts: 0,
            deadline: NEVER,
            before_timeout: None,
            linux: None,
            awaits_probe: false,
            active: NEVER,
        }
    }

    /// Takes more segments to send, and gives how many it has had in all.
    pub fn append(&mut self, segments: u64, now: Ns) -> u64 {
        let timeouts = (now - self.active) / self.timeout();
        if self.is_done() && timeouts > 0 {
            self.cubic.decay(timeouts);
        }
        self.total += segments;
        self.total
    }

    pub fn follow_linux(&mut self) {
        if self.linux.is_none() {
            self.linux = Some(Box::default());
            self.rtt.into_iter().for_each(|(mean, _)| self.measured(mean));
        }
    }

    pub fn follows_linux(&self) -> bool {
        self.linux.is_some()
    }

    /// RFC 6298, 2.2 and 2.3.
    pub fn measured(&mut self, sample: Ns) {
        if let Some(linux) = &mut self.linux {
            return linux.measured(sample, self.acknowledged, self.sent);
        }
        self.rtt = Some(match self.rtt {
            None => (sample, sample / 2),
            Some((mean, spread)) => (mean + (sample - mean) / 8, spread + ((sample - mean).abs() - spread) / 4),
        });
    }

    pub fn is_done(&self) -> bool {
        self.acknowledged == self.total
    }

    pub fn timeout(&self) -> Ns {
        let base = match &self.linux {
            Some(linux) => linux.timeout(),
            None => self.rtt.map(|(mean, spread)| mean + 4 * spread),
        };
        (base.unwrap_or(FIRST_TIMEOUT).clamp(LEAST_TIMEOUT, MOST_TIMEOUT) << self.timeouts).min(MOST_TIMEOUT)
    }

    /// Sets the deadline to a probe, if one may be sent and comes sooner than the timeout.
    fn schedule_probe(&mut self, now: Ns) {
        let is_calm = self.phase == Phase::Open && self.sacked == 0 && self.deadline != NEVER;
        let linux = self.linux.as_ref().filter(|_| is_calm);
        let wait = linux.and_then(|linux| linux.probe_after(self.sent - self.acknowledged));
        match wait {
            Some(wait) => self.deadline = now + wait.min(self.timeout()),
            None if self.awaits_probe && self.deadline != NEVER => self.deadline = now + self.timeout(),
            None => {}
        }
        self.awaits_probe = wait.is_some();
    }

    /// The segment to send at the deadline, if that was a probe's: a new one, or else the last again.
    pub fn probe(&mut self, now: Ns) -> Option<u64> {
        let linux = self.linux.as_mut().filter(|_| std::mem::take(&mut self.awaits_probe))?;
        if self.sent < self.total.min(self.acknowledged + WINDOW) {
            self.sent += 1;
        } else {
            self.ambiguous |= 1 << (self.sent - 1 - self.acknowledged);
        }
        linux.probed_at = Some(self.sent);
        self.deadline = now + self.timeout();
        Some(self.sent - 1)
    }

    /// Segments thought to be in the network.
    #[inline]
    fn pipe(&self) -> u64 {
        let gone = self.sacked | self.lost & !self.resent;
        self.sent - self.acknowledged - if gone == 0 { 0 } else { u64::from(gone.count_ones()) }
    }

    /// The segment to send now, if the windows allow one.
    #[inline]
    pub fn next_segment(&mut self, now: Ns) -> Option<u64> {
        if self.pipe() >= self.cubic.window as u64 {
            return None;
        }
        // With SACK blocks to go by, only the holes between them are filled (RFC 6675, NextSeg).
        let holes =
            self.sacked.checked_ilog2().filter(|_| self.linux.is_none()).map_or(u128::MAX, |top| low_bits(top.into()));
        let waiting = self.lost & !self.resent & holes;
        let segment = if waiting != 0 {
            self.resent |= 1 << waiting.trailing_zeros();
            self.ambiguous |= self.resent;
            let segment = self.acknowledged + u64::from(waiting.trailing_zeros());
            self.linux.iter_mut().for_each(|linux| linux.resent(segment, self.sent));
            segment
        } else if self.sent < self.total.min(self.acknowledged + WINDOW) {
            self.sent += 1;
            self.sent - 1
        } else {
            return None;
        };
        self.active = now;
        if let Phase::Recovery { sent, .. } = &mut self.phase {
            *sent += 1;
        }
        if self.deadline == NEVER || segment == self.acknowledged {
            self.deadline = now + self.timeout();
        }
        if self.linux.is_some() {
            self.schedule_probe(now);
        }
        Some(segment)
    }

    /// An ACK says that `upto` segments have arrived, and after them those in `sacks`.
    pub fn acknowledge(&mut self, now: Ns, upto: u64, sacks: u128, echo: Ns) {
        let (advance, outstanding) = (upto - self.acknowledged, self.sent - self.acknowledged);
        let fills_window = 2.0 * outstanding as f64 > self.cubic.window;
        let sacked_before = self.sacked;
        let delivered = (low_bits(advance) | sacks << advance) & !self.sacked;
        let overtaken = self.linux.as_mut().map(|linux| linux.overtaken(self.acknowledged, delivered) >> advance);
        self.acknowledged = upto;
        self.sacked = self.sacked >> advance | sacks;
        self.lost = self.lost >> advance & !self.sacked;
        self.resent >>= advance;
        if advance > 0 {
            // An echo from before the timeout shows that only ACKs were late or lost (RFC 3522), so it is undone.
            if let Some(before) = self.before_timeout.take().filter(|before| echo < before.0) {
                (self.cubic, self.phase, self.lost, self.resent) = (before.1, Phase::Open, 0, 0);
                self.linux.iter_mut().for_each(|linux| linux.forget_resends());
            }
            if let Some(linux) = &mut self.linux {
                linux.probed_at.take_if(|sent| upto >= *sent);
            }
            // Linux trusts the echo even then. Where only an ACK was lost, that takes a timeout for a round trip.
            if !self.ambiguous & low_bits(advance) != 0 || self.linux.is_some() {
                self.measured(now - echo);
                self.cubic.measured(now, now - echo, upto, self.sent);
            }
            self.ambiguous >>= advance;
            self.timeouts = 0;
            self.deadline = if upto == self.sent { NEVER } else { now + self.timeout() };
        }
        let (mut earned, lost_before) = (advance, self.lost);
        if self.phase != Phase::Open && upto >= self.recover {
            earned = upto - self.recover;
            if self.phase != Phase::AfterTimeout {
                self.cubic.window = self.cubic.threshold;
            }
            self.phase = Phase::Open;
        }
        if let Some(overtaken) = overtaken {
            self.resent &= !overtaken;
            self.mark_lost(overtaken);
            if advance > 0 || self.phase != Phase::Open {
                self.schedule_probe(now);
            }
        } else if self.sacked != 0 {
            self.find_losses();
        }
        let pipe = self.pipe();
        if let Phase::Recovery { flight, delivered, sent } = &mut self.phase {
            let newly = advance + u64::from(self.sacked.count_ones()) - u64::from(sacked_before.count_ones());
            let threshold = self.cubic.threshold as u64;
            *delivered += newly;
            // Linux speeds up only on an ACK that moves the window and shows no new loss (tcp_cwnd_reduction()).
            let is_safe = overtaken.is_none_or(|_| advance > 0 && self.lost & !lost_before == 0);
            let allowed = match threshold.checked_sub(pipe) {
                None => (*delivered * threshold).div_ceil(*flight).saturating_sub(*sent),
                Some(room) => room.min(delivered.saturating_sub(*sent).max(newly) + u64::from(is_safe)),
            };
            self.cubic.window = (pipe + allowed.max(u64::from(*sent == 0))) as f64;
        } else if earned > 0 && fills_window {
            self.cubic.grow(now, earned);
            self.cubic.window = self.cubic.window.min(2.0 * WINDOW as f64);
        }
    }

    /// A segment is lost once three later ones have arrived.
    fn find_losses(&mut self) {
        let mut rest = self.sacked;
        for _ in 1..REORDERING {
            rest &= !rest.checked_ilog2().map_or(0, |top| 1 << top);
        }
        self.mark_lost(rest.checked_ilog2().map_or(0, |top| low_bits(top.into())));
    }

    fn mark_lost(&mut self, segments: u128) {
        self.lost |= segments & !self.sacked;
        if self.lost != 0 && self.phase == Phase::Open {
            self.cubic.back_off();
            self.recover = self.sent;
            self.phase = Phase::Recovery { flight: self.sent - self.acknowledged, delivered: 0, sent: 0 };
        }
    }

    pub fn time_out(&mut self, now: Ns) {
        if self.phase == Phase::Open {
            self.before_timeout = Some(Box::new((now, self.cubic.clone())));
        }
        // Linux lowers the threshold once for each spell of loss.
        if self.linux.is_none() || self.phase == Phase::Open || self.phase == Phase::AfterTimeout && self.timeouts == 0
        {
            self.cubic.back_off();
        }
        if let Some(linux) = &mut self.linux {
            linux.forget_resends();
            linux.probed_at = None;
        }
        self.cubic.restart();
        self.ambiguous = low_bits(self.sent - self.acknowledged);
        (self.lost, self.resent) = (self.ambiguous & !self.sacked, 0);
        (self.phase, self.recover, self.deadline) = (Phase::AfterTimeout, self.sent, NEVER);
        self.timeouts += 1;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How many segments may go after a timeout, once an ACK for the whole first window echoes this time.
    fn window_after_timeout(echo: Ns) -> usize {
        let mut sender = Sender::new(1000);
        let first = std::iter::from_fn(|| sender.next_segment(0)).count();
        sender.time_out(SECOND);
        assert_eq!((sender.next_segment(SECOND), sender.next_segment(SECOND)), (Some(0), None));
        sender.acknowledge(2 * SECOND, first as u64, 0, echo);
        std::iter::from_fn(|| sender.next_segment(2 * SECOND)).count()
    }

    #[test]
    fn a_timeout_is_undone_only_if_the_first_copy_had_arrived() {
        assert_eq!(window_after_timeout(0), 20);
        assert_eq!(window_after_timeout(SECOND), 1);
    }
}
