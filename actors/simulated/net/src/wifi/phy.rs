//! How long a frame is on the air at each rate, and the signal that the rate needs.

use downbeat_core::BitRate;
use downbeat_core::radio::{Band, Standard};

use crate::{Ns, US};

/// One way to modulate a frame.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Phy {
    /// Everything but the data symbols, in nanoseconds.
    fixed: u32,
    symbol: u32,
    /// In half bits, so that 5.5 Mbit/s is a whole number.
    half_bits_per_symbol: u32,
    /// The SERVICE field and the tail, in half bits.
    padding: u32,
    /// The weakest signal, in dBm, at which the standard requires nine in ten frames to arrive.
    pub sensitivity: f32,
}

/// The long PHY preamble and header of DSSS and CCK (16.2.2.2).
const DSSS_PREAMBLE: u32 = 192_000;
/// The OFDM preamble and SIGNAL field (Table 17-5).
const OFDM_PREAMBLE: u32 = 20_000;
/// The quiet time that ends an OFDM frame at 2.4 GHz (18.3.2.4).
const SIGNAL_EXTENSION: u32 = 6_000;
/// 16 SERVICE bits and 6 tail bits (17.3.5.2, 17.3.5.3).
const OFDM_PADDING: u32 = 2 * 22;

/// For each MCS, data bits on one subcarrier in twelfths (Table 27-79), and sensitivity at 20 MHz (Table 27-51). The
/// last two are 802.11be's (36.5 and 36.3.21.2).
const MCS: [(u32, f32); 14] = [
    (6, -82.0),
    (12, -79.0),
    (18, -77.0),
    (24, -74.0),
    (36, -70.0),
    (48, -66.0),
    (54, -65.0),
    (60, -64.0),
    (72, -59.0),
    (80, -57.0),
    (90, -54.0),
    (100, -52.0),
    (108, -49.0),
    (120, -46.0),
];

fn extension(band: Band) -> u32 {
    if band == Band::TwoGhz { SIGNAL_EXTENSION } else { 0 }
}

/// Tables 16-4, 17-21 and 18-5.
pub fn sifs(band: Band) -> Ns {
    if band == Band::TwoGhz { 10 * US } else { 16 * US }
}

/// The rate that every radio in the band can receive.
pub fn lowest_basic_rate(band: Band) -> BitRate {
    BitRate(if band == Band::TwoGhz { 1_000_000 } else { 6_000_000 })
}

impl Phy {
    /// One of the rates of 802.11b, g or a.
    pub fn legacy(rate: BitRate, band: Band) -> Self {
        let half_mbps = (rate.0 / 500_000) as u32;
        // OFDM from Table 17-18, and 11 Mbit/s from 16.3.8.2. The slower DSSS rates are guesses from data sheets.
        let sensitivity = match half_mbps {
            2 => -86.0,
            4 => -84.0,
            11 | 12 => -82.0,
            18 => -81.0,
            24 => -79.0,
            36 => -77.0,
            22 => -76.0,
            48 => -74.0,
            72 => -70.0,
            96 => -66.0,
            _ => -65.0,
        };
        if Standard::B.rates().contains(&rate) {
            Self { fixed: DSSS_PREAMBLE, symbol: 1_000, half_bits_per_symbol: half_mbps, padding: 0, sensitivity }
        } else {
            let fixed = OFDM_PREAMBLE + extension(band);
            Self { fixed, symbol: 4_000, half_bits_per_symbol: 4 * half_mbps, padding: OFDM_PADDING, sensitivity }
        }
    }

    /// An MCS of 802.11n, ac, ax or be with an 800 ns guard interval, unless the standard leaves that combination out.
    pub fn mcs(standard: Standard, mcs: u8, width: u16, streams: u8, band: Band) -> Option<Self> {
        let (twelfths, sensitivity) = MCS[usize::from(mcs)];
        let (doublings, streams) = ((width / 20).ilog2(), u32::from(streams));
        let training_fields = if streams == 3 { 4 } else { streams };
        // Signal and training fields, and data subcarriers: 19.4.3, 21.4.3, 27.4.3 and 36.4.3.
        let (preamble, symbol, subcarriers): (_, _, &[u32]) = match standard {
            Standard::Be => (20_000 + 7_200 * training_fields, 13_600, &[234, 468, 980, 1960, 3920]),
            Standard::Ax => (16_000 + 7_200 * training_fields, 13_600, &[234, 468, 980, 1960]),
            Standard::Ac => (16_000 + 4_000 * training_fields, 4_000, &[52, 108, 234, 468]),
            _ => (12_000 + 4_000 * training_fields, 4_000, &[52, 108, 234, 468]),
        };
        // 21.5 marks these as not valid.
        let left_out = matches!((mcs, width, streams), (9, 20, 1 | 2 | 4) | (6, 80, 3) | (9, 160, 3));
        (standard != Standard::Ac || !left_out).then(|| Self {
            fixed: OFDM_PREAMBLE + preamble + extension(band),
            symbol,
            half_bits_per_symbol: subcarriers[doublings as usize] * twelfths * streams / 12 * 2,
            padding: OFDM_PADDING,
            // Twice the width has twice the noise, and streams share the power.
            sensitivity: sensitivity + 3.0 * doublings as f32 + [0.0, 3.0, 4.8, 6.0][streams as usize - 1],
        })
    }

    #[inline]
    pub fn time_for(&self, bytes: u32) -> Ns {
        let symbols = (16 * bytes + self.padding).div_ceil(self.half_bits_per_symbol);
        Ns::from(self.fixed) + Ns::from(symbols) * Ns::from(self.symbol)
    }

    /// The most bytes that can be sent in `time`.
    pub fn bytes_in(&self, time: Ns) -> u32 {
        ((time as u32 - self.fixed) / self.symbol * self.half_bits_per_symbol - self.padding) / 16
    }

    pub fn is_dsss(&self) -> bool {
        self.padding == 0
    }

    /// How long a receiver needs to know that a frame has begun.
    pub fn preamble(&self) -> Ns {
        Ns::from(if self.is_dsss() { DSSS_PREAMBLE } else { OFDM_PREAMBLE })
    }

    /// The highest basic rate, of 1, 2, 6, 12 and 24 Mbit/s, that is no harder to receive (10.6.6.5.2).
    pub fn control(&self, band: Band, mcs: Option<u8>) -> Self {
        let mbps = match (mcs, self.half_bits_per_symbol) {
            (None, 2) => 1,
            (None, ..=22) => 2,
            (Some(0), _) | (None, ..96) => 6,
            (Some(1 | 2), _) | (None, ..192) => 12,
            _ => 24,
        };
        Self::legacy(BitRate(mbps * 1_000_000), band)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn frames_last_as_long_as_the_standard_says() {
        let legacy = |kbps: u64, band, bytes| Phy::legacy(BitRate(kbps * 1000), band).time_for(bytes) / US;
        assert_eq!(legacy(11_000, Band::TwoGhz, 1536), 1310);
        assert_eq!(legacy(5_500, Band::TwoGhz, 1536), 2427);
        assert_eq!(legacy(2_000, Band::TwoGhz, 14), 248);
        assert_eq!(legacy(54_000, Band::TwoGhz, 1536), 254);
        assert_eq!(legacy(24_000, Band::FiveGhz, 14), 28);
        assert_eq!(Phy::mcs(Standard::N, 7, 20, 1, Band::FiveGhz).unwrap().time_for(1538), 228 * US);
    }

    #[test]
    fn each_mcs_has_its_published_rate() {
        let mbps = |standard, mcs, width, streams| {
            let phy = Phy::mcs(standard, mcs, width, streams, Band::FiveGhz)?;
            Some(phy.half_bits_per_symbol * 500 / phy.symbol)
        };
        assert_eq!(mbps(Standard::N, 7, 40, 2), Some(270));
        assert_eq!(mbps(Standard::Ac, 9, 80, 2), Some(780));
        assert_eq!(mbps(Standard::Ac, 9, 20, 1), None);
        assert_eq!(mbps(Standard::Ax, 7, 20, 1), Some(86));
        assert_eq!(mbps(Standard::Ax, 11, 160, 2), Some(2401));
        assert_eq!(mbps(Standard::Be, 13, 320, 2), Some(5764));
    }
}
