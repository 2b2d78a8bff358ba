//! The chance that noise spoils a frame.

use downbeat_core::random::Stream;

use super::phy::Phy;

/// How much better than the standard's minimum real receivers are, in dB: a guess from data sheets.
const RECEIVER_MARGIN: f64 = 7.0;
/// The odds of a loss grow e-fold as the signal falls by this many dB: a guess that allows for some fading.
const SPREAD: f64 = 1.2;
/// From this signal up, in dBm, nothing is lost at any rate.
const PERFECT_SIGNAL: f64 = -40.0;
/// Odds for each byte below which a loss is too rare to be worth drawing.
const NEGLIGIBLE: f64 = 1e-9;

/// The odds of losing a frame, for each of its bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Noise(f32);

impl Noise {
    /// At a receiver's sensitivity, one frame of 1,000 bytes is lost for nine that arrive (17.3.10.2).
    pub fn new(phy: &Phy, signal: f64) -> Self {
        let margin = signal - (f64::from(phy.sensitivity) - RECEIVER_MARGIN);
        let odds = libm::exp(-margin / SPREAD).min(1e12) / 9.0 / 1000.0;
        Self(if signal >= PERFECT_SIGNAL || odds < NEGLIGIBLE { 0.0 } else { odds as f32 })
    }

    #[inline]
    pub fn is_none(self) -> bool {
        self.0 == 0.0
    }

    /// The chance that a frame arrives.
    pub fn spares(self, bytes: u32) -> f64 {
        1.0 / (1.0 + f64::from(self.0) * f64::from(bytes))
    }

    #[inline]
    pub fn spoils(self, bytes: u32, random: &mut Stream) -> bool {
        random.unit() * (1.0 + f64::from(self.0) * f64::from(bytes)) > 1.0
    }
}
