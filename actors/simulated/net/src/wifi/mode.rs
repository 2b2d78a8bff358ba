//! How one radio sends to another: the rate, chosen from the signal, and the frames that go around the data.

use downbeat_core::BitRate;
use downbeat_core::radio::{Band, DataRate, Standard};

use super::contention::RETRY_LIMIT;
use super::medium::{CONTROL, DATA, MULTICAST};
use super::noise::Noise;
use super::phy::{Phy, lowest_basic_rate, sifs};
use crate::packet::MTU;
use crate::{Ns, US};

/// LLC/SNAP, the MAC header and the FCS around an IP packet (9.3.2.1). QoS adds two bytes.
pub const FRAMING: u32 = 8 + 24 + 4;
/// Control frame sizes (9.3.1).
const ACK: u32 = 14;
const CTS: u32 = 14;
const RTS: u32 = 20;
const BLOCK_ACK_REQUEST: u32 = 24;
const BLOCK_ACK_WITHOUT_BITMAP: u32 = 24;
/// An ADDBA request or response (9.6.4).
const ADDBA: u32 = 37;
/// aPPDUMaxTime (Tables 21-28 and 27-54).
const LONGEST_FRAME: Ns = 5_484 * US;
/// The longest A-MPDU of 802.11n (9.7.1), kept for later standards too.
const LONGEST_AGGREGATE: u32 = 65_535;

/// The standard bounds retries under a block acknowledgement agreement only by lifetime. This is ath9k's bound.
const AGGREGATE_RETRY_LIMIT: u8 = 30;

/// What a sender and its receiver have in common.
#[derive(Clone, Copy)]
pub struct Terms {
    pub standard: Standard,
    pub band: Band,
    pub width: u16,
    pub streams: u8,
    pub signal: f64,
    /// Whether the cell has 802.11b clients, which cannot hear OFDM.
    pub protected: bool,
    pub rts: bool,
}

/// Durations are nanoseconds.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Mode {
    pub phy: Phy,
    pub noise: Noise,
    /// Zero for a frame that nobody acknowledges.
    pub ack: u32,
    /// From the end of a frame until its answer would have been noticed, less one slot (10.3.2.11).
    pub timeout: u32,
    /// Zero without RTS/CTS.
    pub rts: u32,
    /// The answer to `rts`, or else a CTS-to-self, or else zero.
    pub cts: u32,
    pub framing: u8,
    /// What its airtime is booked to.
    pub cause: u8,
    /// Whether a lone frame has an A-MPDU delimiter too (10.12.7).
    pub always_delimited: bool,
    /// The most frames in one aggregate; 1 without aggregation.
    pub window: u16,
    pub longest_aggregate: u32,
    pub block_ack: u32,
    pub block_ack_request: u32,
    /// One ADDBA frame and its ACK.
    pub agreement: u32,
}

impl Mode {
    /// For group-addressed frames.
    pub fn unacknowledged(rate: BitRate, band: Band) -> Self {
        Self {
            phy: Phy::legacy(rate, band),
            framing: FRAMING as u8,
            cause: MULTICAST as u8,
            window: 1,
            ..Self::default()
        }
    }

    /// For management frames.
    pub fn basic(terms: &Terms) -> Self {
        let phy = Phy::legacy(lowest_basic_rate(terms.band), terms.band);
        Self { cause: CONTROL as u8, ..Self::new(phy, None, &Terms { standard: Standard::B, rts: false, ..*terms }) }
    }

    /// The mode to send in, and the one for the next attempt after noise has spoilt a whole frame.
    ///
    /// An adaptive radio is taken to have settled on the rate that moves the most data.
    pub fn choose(rate: DataRate, terms: &Terms) -> [Self; 2] {
        let legacy = |rate| Self::new(Phy::legacy(rate, terms.band), None, terms);
        let modern = |mcs, streams| {
            Some(Self::new(Phy::mcs(terms.standard, mcs, terms.width, streams, terms.band)?, Some(mcs), terms))
        };
        let (rates, top) = (terms.standard.rates().iter().copied(), terms.standard.top_mcs());
        let fixed = match (rate, top) {
            (DataRate::Fixed(wanted), None) => rates.clone().filter(|&rate| rate <= wanted).max().map(legacy),
            (DataRate::Mcs(wanted), Some(top)) => (0..=wanted.min(top)).rev().find_map(|m| modern(m, terms.streams)),
            _ => None,
        };
        if let Some(mode) = fixed {
            return [mode; 2];
        }
        let mut modes: Vec<Self> = rates.map(legacy).collect();
        if let Some(top) = top {
            modes.extend((1..=terms.streams).flat_map(|n| (0..=top).filter_map(move |mcs| modern(mcs, n))));
            modes.push(Self { cause: DATA as u8, ..Self::basic(terms) });
        }
        let best_of = |most_sensitivity: f32| {
            let sturdy = modes.iter().filter(|mode| mode.phy.sensitivity <= most_sensitivity);
            sturdy.map(|mode| (mode.goodput(), *mode)).max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, mode)| mode)
        };
        let best = best_of(f32::MAX).expect("every standard has a rate");
        [best, best_of(best.phy.sensitivity - 2.0).unwrap_or(best)]
    }

    fn new(phy: Phy, mcs: Option<u8>, terms: &Terms) -> Self {
        let basic = Phy::legacy(lowest_basic_rate(terms.band), terms.band);
        let control = phy.control(terms.band, mcs);
        let needs_protection = terms.protected && !phy.is_dsss();
        let time = |phy: Phy, bytes| phy.time_for(bytes) as u32;
        let window: u16 = match terms.standard {
            Standard::Ax | Standard::Be => 256,
            Standard::N | Standard::Ac => 64,
            _ => 1,
        };
        // Protection frames go at a rate that 802.11b can hear (10.27.2).
        let guard = if needs_protection { basic } else { control };
        Self {
            phy,
            noise: Noise::new(&phy, terms.signal),
            ack: time(control, ACK),
            timeout: (sifs(terms.band) + control.preamble()) as u32,
            rts: if terms.rts { time(guard, RTS) } else { 0 },
            cts: if terms.rts || needs_protection { time(guard, CTS) } else { 0 },
            framing: FRAMING as u8 + if window > 1 { 2 } else { 0 },
            cause: DATA as u8,
            always_delimited: terms.standard >= Standard::Ac,
            window,
            longest_aggregate: phy.bytes_in(LONGEST_FRAME).min(LONGEST_AGGREGATE),
            block_ack: time(control, BLOCK_ACK_WITHOUT_BITMAP + u32::from(window) / 8),
            block_ack_request: time(control, BLOCK_ACK_REQUEST),
            agreement: time(basic, ADDBA) + time(basic, ACK),
        }
    }

    /// A packet is dropped after this many attempts.
    #[inline]
    pub fn most_tries(&self) -> u8 {
        match self.window {
            _ if self.ack == 0 => 1,
            1 => RETRY_LIMIT,
            _ => AGGREGATE_RETRY_LIMIT,
        }
    }

    /// Full-size packets a nanosecond, alone on the channel.
    fn goodput(&self) -> f64 {
        /// Roughly the gaps and the backoff around one exchange.
        const ACCESS: Ns = 120 * US;
        let frame = MTU + u32::from(self.framing);
        let frames = (self.longest_aggregate / frame).clamp(1, self.window.into());
        let time = self.phy.time_for(frames * frame) + Ns::from(self.rts + self.cts + self.ack) + ACCESS;
        f64::from(frames) * self.noise.spares(frame) / time as f64
    }
}
