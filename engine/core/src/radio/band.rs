//! The bands, and where their channels lie (IEEE 802.11-2020, annex E, with what 802.11ax and be add to it).

use crate::words;

words! {
    /// In GHz.
    pub enum Band {
        TwoGhz = "2.4",
        FiveGhz = "5",
        SixGhz = "6",
    }
}

impl Band {
    pub fn in_ghz(ghz: f64) -> Result<Self, &'static str> {
        Self::parse(&ghz.to_string()).ok_or("a band is 2.4, 5 or 6, in GHz")
    }

    pub fn has(self, channel: u16) -> bool {
        match (self, channel) {
            (Self::TwoGhz, 1..=13) => true,
            (Self::FiveGhz, 36..=64 | 100..=144) => channel.is_multiple_of(4),
            (Self::FiveGhz, 149..=177) | (Self::SixGhz, 1..=233) => channel % 4 == 1,
            _ => false,
        }
    }

    /// The band that a channel's number alone names. That is never 6 GHz, which uses the others' numbers again.
    pub fn of(channel: u16) -> Option<Self> {
        [Self::TwoGhz, Self::FiveGhz].into_iter().find(|band| band.has(channel))
    }

    /// The band that a radio in this one is in once it has taken `channel`.
    pub fn taking(self, channel: u16) -> Option<Self> {
        if self.has(channel) { Some(self) } else { Self::of(channel) }
    }

    /// Why `channel` is not in the band that was stated, or in one that its number could name.
    pub(super) fn no_such(channel: u16, stated: Option<Self>) -> String {
        const TWO: &str = "1 to 13";
        const FIVE: &str = "36 to 64, 100 to 144 or 149 to 177 in steps of 4";
        match stated {
            None if Self::SixGhz.has(channel) => format!("channel {channel} is only at 6 GHz; add band = 6"),
            None => format!("there is no channel {channel}; channels are {TWO}, or {FIVE}"),
            Some(band) => {
                let known = [TWO, FIVE, "1 to 233 in steps of 4"][band as usize];
                format!("there is no channel {channel} at {band} GHz; its channels are {known}")
            }
        }
    }

    /// The channel for a radio that is told only the band. At 6 GHz it is the first that laptops look at unprompted
    /// (802.11ax, 26.17.2.3.3).
    pub fn usual_channel(self) -> u16 {
        [1, 36, 5][self as usize]
    }

    /// The middle of a channel, in MHz.
    pub fn frequency(self, channel: u16) -> u16 {
        [2407, 5000, 5950][self as usize] + 5 * channel
    }

    /// The number of the channel, however wide, whose middle is `frequency`.
    pub fn number(self, frequency: u16) -> u16 {
        (frequency - self.frequency(0)) / 5
    }

    /// The band and the 20 MHz channel whose middle is `frequency`.
    pub fn at(frequency: u32) -> Option<(Self, u16)> {
        Self::ALL.iter().find_map(|&band| {
            let above = u16::try_from(frequency).ok()?.checked_sub(band.frequency(0))?;
            (above % 5 == 0 && band.has(above / 5)).then_some((band, above / 5))
        })
    }

    /// The widest channel that has this one as its primary, in MHz. Those below a gap in the band, or at its top, are
    /// part of narrower ones only (table E-4, operating classes 128 to 137).
    pub fn widest_on(self, channel: u16) -> u16 {
        match (self, channel) {
            (Self::TwoGhz, _) | (Self::SixGhz, 225..=229) => 40,
            (Self::FiveGhz, 132..=144) => 80,
            (Self::FiveGhz, _) => 160,
            (Self::SixGhz, 233..) => 20,
            (Self::SixGhz, _) => 320,
        }
    }

    /// The lowest and highest frequency of the channel of that width which has `channel` as its primary, in MHz.
    pub fn span(self, channel: u16, width: u16) -> (u16, u16) {
        let first = match (self, channel) {
            // A 40 MHz cell puts its second channel on the side that has room.
            (Self::TwoGhz, 8..) if width == 40 => channel - 4,
            (Self::TwoGhz, _) => channel,
            (Self::FiveGhz, 149..) => 149,
            (Self::FiveGhz, 100..) => 100,
            (Self::FiveGhz, _) => 36,
            // Channels of 320 MHz come in two overlapping sets, and only the second reaches this far.
            (Self::SixGhz, 193..) if width == 320 => 161,
            (Self::SixGhz, _) => 1,
        };
        let low = self.frequency(first) - 10 + (channel - first) * 5 / width * width;
        (low, low + width)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_frequency_names_its_band_and_channel() {
        let named = [2412, 5180, 5885, 5955, 7115, 2484, 0].map(Band::at);
        let (two, five, six) = (Band::TwoGhz, Band::FiveGhz, Band::SixGhz);
        assert_eq!(
            named,
            [Some((two, 1)), Some((five, 36)), Some((five, 177)), Some((six, 1)), Some((six, 233)), None, None]
        );
    }
}
