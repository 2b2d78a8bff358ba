//! The congestion window, in segments (RFC 9438), with Linux's HyStart.

use crate::{MS, NEVER, Ns, SECOND};

/// RFC 6928.
const INITIAL_WINDOW: f64 = 10.0;
/// RFC 9438, 4.6 and 5.1.
const BETA: f64 = 0.7;
const C: f64 = 0.4;
/// HyStart's constants, from Linux's tcp_cubic.c.
const HYSTART_LOW_WINDOW: f64 = 16.0;
const HYSTART_SAMPLES: u32 = 8;
const HYSTART_ACK_GAP: Ns = 2 * MS;

#[derive(Clone)]
pub struct Cubic {
    pub window: f64,
    pub threshold: f64,
    last_peak: f64,
    epoch: Option<Epoch>,
    least_rtt: Ns,
    round: Round,
}

/// A spell of congestion avoidance.
#[derive(Clone)]
struct Epoch {
    start: Ns,
    plateau: f64,
    seconds_to_plateau: f64,
    reno_window: f64,
}

/// One round trip of slow start.
#[derive(Clone, Default)]
struct Round {
    ends_at_segment: u64,
    start: Ns,
    last_ack: Ns,
    least_rtt: Ns,
    samples: u32,
}

impl Cubic {
    pub fn new() -> Self {
        let round = Round::default();
        Self { window: INITIAL_WINDOW, threshold: f64::MAX, last_peak: 0.0, epoch: None, least_rtt: NEVER, round }
    }

    /// Ends slow start once ACKs come in a long train, or the delay has grown.
    pub fn measured(&mut self, now: Ns, rtt: Ns, acknowledged: u64, sent: u64) {
        self.least_rtt = self.least_rtt.min(rtt);
        if self.window >= self.threshold {
            return;
        }
        if acknowledged > self.round.ends_at_segment {
            self.round = Round { ends_at_segment: sent, start: now, last_ack: now, least_rtt: NEVER, samples: 0 };
        }
        if self.window < HYSTART_LOW_WINDOW {
            return;
        }
        let round = &mut self.round;
        if now - round.last_ack <= HYSTART_ACK_GAP {
            round.last_ack = now;
        }
        (round.least_rtt, round.samples) = (round.least_rtt.min(rtt), round.samples + 1);
        let long_train = round.last_ack - round.start > self.least_rtt;
        let allowed = self.least_rtt + (self.least_rtt / 8).clamp(4 * MS, 16 * MS);
        if long_train || round.samples > HYSTART_SAMPLES && round.least_rtt > allowed {
            self.threshold = self.window;
        }
    }

    pub fn grow(&mut self, now: Ns, segments: u64) {
        let (segments, window) = (segments as f64, self.window);
        if window < self.threshold {
            self.window += segments;
            return;
        }
        let epoch = self.epoch.get_or_insert_with(|| {
            let plateau = self.last_peak.max(window);
            Epoch { start: now, plateau, seconds_to_plateau: libm::cbrt((plateau - window) / C), reno_window: window }
        });
        let rtt = if self.least_rtt == NEVER { 0 } else { self.least_rtt };
        let t = (now - epoch.start + rtt) as f64 / SECOND as f64 - epoch.seconds_to_plateau;
        let (target, share) = ((epoch.plateau + C * t * t * t).clamp(window, 1.5 * window), segments / window);
        epoch.reno_window += 3.0 * (1.0 - BETA) / (1.0 + BETA) * share;
        self.window = (window + (target - window) * share).max(epoch.reno_window);
    }

    /// Lowers the threshold after a loss.
    pub fn back_off(&mut self) {
        self.last_peak = if self.window < self.last_peak { self.window * (1.0 + BETA) / 2.0 } else { self.window };
        self.threshold = (self.window * BETA).floor().max(2.0);
        self.epoch = None;
    }

    /// Linux halves the window for each timeout's worth of idleness, down to the first one (tcp_cwnd_restart()).
    pub fn decay(&mut self, timeouts: i64) {
        self.threshold = self.threshold.max(0.75 * self.window);
        self.window = (self.window / f64::from(1 << timeouts.min(8))).floor().max(self.window.min(INITIAL_WINDOW));
        (self.epoch, self.round) = (None, Round::default());
    }

    pub fn restart(&mut self) {
        (self.window, self.last_peak, self.epoch) = (1.0, 0.0, None);
        self.round = Round::default();
    }
}
