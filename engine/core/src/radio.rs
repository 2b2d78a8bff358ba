//! Wi-Fi settings, and which combinations of them exist.

use serde::{Deserialize, Serialize};

use crate::{BitRate, Nanos, words};

words! {
    pub enum Standard {
        B = "b",
        G = "g",
        A = "a",
        N = "n",
        Ac = "ac",
        Ax = "ax",
    }
}

words! {
    /// How an access point orders what it sends.
    pub enum Queueing {
        Fifo = "fifo",
        Airtime = "airtime",
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Band {
    TwoGhz,
    FiveGhz,
}

/// How fast a radio sends its data frames.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DataRate {
    Adaptive,
    /// One of [`Standard::rates`].
    Fixed(BitRate),
    Mcs(u8),
}

/// What every radio has, on an access point or a laptop.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Radio {
    pub standard: Standard,
    pub rate: DataRate,
    pub spatial_streams: u8,
    pub rts: bool,
    pub queue_packets: u32,
    pub queue_lifetime: Nanos,
}

/// What only an access point has.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Cell {
    /// The primary 20 MHz channel.
    pub channel: u16,
    /// MHz.
    pub width: u16,
    /// `None` is the lowest basic rate.
    pub multicast_rate: Option<BitRate>,
    pub queue: Queueing,
    pub max_clients: u32,
    /// The share of airtime that neighbours take.
    pub background: f64,
}

/// The settings that a `configure()` call names, or that a lab file states outright.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Settings {
    pub standard: Option<Standard>,
    pub channel: Option<u16>,
    pub width: Option<u16>,
    pub rate: Option<BitRate>,
    pub mcs: Option<u8>,
    pub spatial_streams: Option<u8>,
    pub rts: Option<bool>,
    pub multicast_rate: Option<BitRate>,
    pub queue: Option<Queueing>,
    pub max_clients: Option<u32>,
    pub background: Option<f64>,
}

/// A setting that cannot be, with the key to blame.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Impossible {
    pub key: &'static str,
    pub why: String,
}

const fn kbps(n: u64) -> BitRate {
    BitRate(n * 1000)
}

/// The DSSS and CCK rates (IEEE 802.11-2020, clauses 15 and 16), then the OFDM ones (17.2.2.3).
const LEGACY_RATES: [BitRate; 12] = [
    kbps(1000),
    kbps(2000),
    kbps(5500),
    kbps(11000),
    kbps(6000),
    kbps(9000),
    kbps(12000),
    kbps(18000),
    kbps(24000),
    kbps(36000),
    kbps(48000),
    kbps(54000),
];

impl Band {
    pub fn of(channel: u16) -> Option<Self> {
        match channel {
            1..=13 => Some(Self::TwoGhz),
            36..=64 | 100..=144 if channel.is_multiple_of(4) => Some(Self::FiveGhz),
            149..=177 if channel % 4 == 1 => Some(Self::FiveGhz),
            _ => None,
        }
    }

    pub fn checked(channel: u16) -> Result<Self, Impossible> {
        let known = "1 to 13, or 36 to 64, 100 to 144 or 149 to 177 in steps of 4";
        Self::of(channel)
            .map_or_else(|| impossible("channel", format!("there is no channel {channel}; channels are {known}")), Ok)
    }

    fn name(self) -> &'static str {
        if self == Self::TwoGhz { "2.4 GHz" } else { "5 GHz" }
    }
}

/// The widest channel that has this one as its primary, in MHz. Channels 132 to 144 make only 80 MHz, as the band has
/// a gap above them (IEEE 802.11-2020, table E-4, operating classes 128 and 129, with 802.11ax's channels to 177).
pub fn widest_on(channel: u16) -> u16 {
    match channel {
        ..36 => 40,
        132..=144 => 80,
        _ => 160,
    }
}

impl Settings {
    /// Refuses settings that no radio could take, whatever its standard and channel were before.
    pub fn check(&self) -> Result<(), Impossible> {
        const EACH_BAND: [u16; 2] = [36, 1];
        let tried = Standard::ALL.iter().rev().flat_map(|&standard| {
            EACH_BAND.map(|channel| {
                let radio = Radio::new(standard).configured(self)?;
                Cell::new(channel).configured(radio.standard, self).map(drop)
            })
        });
        tried.reduce(|first, other| if other.is_ok() { other } else { first }).unwrap_or(Ok(()))
    }
}

impl Standard {
    /// The rates of b, g or a. Later standards have an MCS instead.
    pub fn rates(self) -> &'static [BitRate] {
        match self {
            Self::B => &LEGACY_RATES[..4],
            Self::G => &LEGACY_RATES,
            Self::A => &LEGACY_RATES[4..],
            Self::N | Self::Ac | Self::Ax => &[],
        }
    }

    /// The highest MCS of one spatial stream.
    pub fn top_mcs(self) -> Option<u8> {
        match self {
            Self::B | Self::G | Self::A => None,
            Self::N => Some(7),
            Self::Ac => Some(9),
            Self::Ax => Some(11),
        }
    }

    /// MHz.
    pub fn widest(self, band: Band) -> u16 {
        match (self, band) {
            (Self::B | Self::G | Self::A, _) => 20,
            (Self::N, _) | (_, Band::TwoGhz) => 40,
            _ => 160,
        }
    }

    /// Whether an access point can offer this standard in `band`.
    pub fn is_in(self, band: Band) -> bool {
        match self {
            Self::B | Self::G => band == Band::TwoGhz,
            Self::A | Self::Ac => band == Band::FiveGhz,
            Self::N | Self::Ax => true,
        }
    }

    /// What a laptop of this standard speaks with an access point, if it can join it at all.
    pub fn with(self, access_point: Self, band: Band) -> Option<Self> {
        match (self.min(access_point), band) {
            _ if self != Self::Ac && !self.is_in(band) => None,
            (Self::Ac, Band::TwoGhz) => Some(Self::N),
            (shared, _) => Some(shared),
        }
    }

    pub fn default_streams(self) -> u8 {
        if self >= Self::N { 2 } else { 1 }
    }
}

fn impossible<T>(key: &'static str, why: String) -> Result<T, Impossible> {
    Err(Impossible { key, why })
}

fn in_mbps(rates: &[BitRate]) -> String {
    let mut rates = rates.to_vec();
    rates.sort();
    rates.iter().map(|rate| (rate.0 as f64 / 1e6).to_string()).collect::<Vec<_>>().join(", ")
}

impl Radio {
    pub fn new(standard: Standard) -> Self {
        Self {
            standard,
            rate: DataRate::Adaptive,
            spatial_streams: standard.default_streams(),
            rts: false,
            queue_packets: 500,
            queue_lifetime: Nanos::millis(500),
        }
    }

    /// This radio with `settings` applied. A new standard starts from its own rate and streams.
    pub fn configured(mut self, settings: &Settings) -> Result<Self, Impossible> {
        if let Some(standard) = settings.standard.filter(|&standard| standard != self.standard) {
            (self.standard, self.rate) = (standard, DataRate::Adaptive);
            self.spatial_streams = standard.default_streams();
        }
        let standard = self.standard;
        self.rts = settings.rts.unwrap_or(self.rts);
        self.spatial_streams = settings.spatial_streams.unwrap_or(self.spatial_streams);
        let most_streams = if standard >= Standard::N { 4 } else { 1 };
        if !(1..=most_streams).contains(&self.spatial_streams) {
            let allowed = if most_streams == 1 { "one spatial stream" } else { "1 to 4 spatial streams" };
            return impossible("spatial_streams", format!("an 802.11{standard} radio has {allowed}"));
        }
        self.rate = match (settings.rate, settings.mcs, standard.top_mcs()) {
            (None, None, _) => self.rate,
            (Some(rate), None, None) if standard.rates().contains(&rate) => DataRate::Fixed(rate),
            (None, Some(mcs), Some(top)) if mcs <= top => DataRate::Mcs(mcs),
            (Some(_), _, Some(top)) => {
                return impossible("rate", format!("802.11{standard} takes `mcs` (0 to {top}), not `rate`"));
            }
            (None, Some(_), Some(top)) => {
                return impossible("mcs", format!("802.11{standard} has MCS 0 to {top} for each spatial stream"));
            }
            (_, Some(_), None) => return impossible("mcs", format!("802.11{standard} takes `rate`, not `mcs`")),
            (Some(_), None, None) => {
                return impossible("rate", format!("802.11{standard} sends at {} Mbit/s", in_mbps(standard.rates())));
            }
        };
        Ok(self)
    }
}

impl Cell {
    pub fn new(channel: u16) -> Self {
        Self { channel, width: 20, multicast_rate: None, queue: Queueing::Fifo, max_clients: 2007, background: 0.0 }
    }

    pub fn band(&self) -> Band {
        if self.channel < 36 { Band::TwoGhz } else { Band::FiveGhz }
    }

    /// The lowest and highest frequency that the cell occupies, in MHz.
    pub fn span(&self) -> (u16, u16) {
        match self.band() {
            Band::TwoGhz => {
                let low = 2407 + 5 * self.channel - 10;
                // A 40 MHz cell puts its second channel on the side that has room.
                let low = if self.width == 40 && self.channel > 7 { low - 20 } else { low };
                (low, low + self.width)
            }
            Band::FiveGhz => {
                let first = [149, 100, 36].into_iter().find(|&first| self.channel >= first).unwrap_or(36);
                let low = 5000 + 5 * first - 10 + (self.channel - first) * 5 / self.width * self.width;
                (low, low + self.width)
            }
        }
    }

    /// Whether two cells share the air.
    pub fn overlaps(&self, other: &Self) -> bool {
        let (ours, theirs) = (self.span(), other.span());
        ours.0 < theirs.1 && theirs.0 < ours.1
    }

    /// This cell with `settings` applied, for a radio of `standard`.
    pub fn configured(mut self, standard: Standard, settings: &Settings) -> Result<Self, Impossible> {
        self.channel = settings.channel.unwrap_or(self.channel);
        self.multicast_rate = settings.multicast_rate.or(self.multicast_rate);
        self.queue = settings.queue.unwrap_or(self.queue);
        self.max_clients = settings.max_clients.unwrap_or(self.max_clients);
        self.background = settings.background.unwrap_or(self.background);
        let band = Band::checked(self.channel)?;
        if !standard.is_in(band) {
            let (channel, band) = (self.channel, band.name());
            return impossible("channel", format!("channel {channel} is at {band}, where 802.11{standard} is not"));
        }
        let widest = standard.widest(band);
        self.width = settings.width.unwrap_or(self.width.min(widest).min(widest_on(self.channel)));
        if ![20, 40, 80, 160].contains(&self.width) || self.width > widest {
            let widths: Vec<_> = [20, 40, 80, 160].iter().filter(|&&w| w <= widest).map(u16::to_string).collect();
            let (band, widths) = (band.name(), widths.join(" or "));
            return impossible("width", format!("802.11{standard} at {band} is {widths} MHz wide"));
        }
        if self.width > widest_on(self.channel) {
            let (channel, most) = (self.channel, widest_on(self.channel));
            return impossible("width", format!("channel {channel} is part of no channel wider than {most} MHz"));
        }
        let group_rates = standard.min(if band == Band::TwoGhz { Standard::G } else { Standard::A }).rates();
        if self.multicast_rate.is_some_and(|rate| !group_rates.contains(&rate)) {
            return impossible("multicast_rate", format!("this cell can multicast at {} Mbit/s", in_mbps(group_rates)));
        }
        if !(1..=2007).contains(&self.max_clients) {
            return impossible("max_clients", "an access point takes 1 to 2007 clients".into());
        }
        if !(0.0..=1.0).contains(&self.background) {
            return impossible("background", "`background` is a share of the airtime, from 0 to 1".into());
        }
        Ok(self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cells_share_the_air_only_where_their_frequencies_meet() {
        let meet = |a, width, b| Cell { width, ..Cell::new(a) }.overlaps(&Cell::new(b));
        assert!(meet(1, 20, 4) && !meet(1, 20, 6) && meet(1, 40, 6) && !meet(1, 40, 11));
        assert!(!meet(36, 20, 40) && meet(40, 40, 36) && meet(44, 80, 36) && !meet(44, 80, 52));
        assert!(meet(153, 80, 161) && !meet(153, 80, 165));
    }

    /// The centres are those that hostapd and wpa_supplicant list.
    #[test]
    fn the_wide_channels_are_just_those_of_the_standard() {
        let centres: [(u16, &[u16]); 3] = [
            (40, &[38, 46, 54, 62, 102, 110, 118, 126, 134, 142, 151, 159, 167, 175]),
            (80, &[42, 58, 106, 122, 138, 155, 171]),
            (160, &[50, 114, 163]),
        ];
        for (width, centres) in centres {
            for channel in 14..=200u16 {
                let holds =
                    |centre: &&u16| channel.abs_diff(**centre) < width / 10 && channel.abs_diff(**centre) % 4 == 2;
                let span = centres.iter().find(holds).map(|centre| 5000 + 5 * centre - width / 2);
                let settings = Settings { channel: Some(channel), width: Some(width), ..Settings::default() };
                let cell = Cell::new(36).configured(Standard::Ax, &settings).ok();
                assert_eq!(cell.map(|cell| cell.span()), span.map(|low| (low, low + width)), "{channel} at {width}");
                assert_eq!(settings.check().is_ok(), span.is_some());
            }
        }
    }

    #[test]
    fn a_laptop_speaks_the_newest_standard_that_both_sides_have() {
        use Standard::*;
        assert_eq!(B.with(G, Band::TwoGhz), Some(B));
        assert_eq!(Ac.with(G, Band::TwoGhz), Some(G));
        assert_eq!(Ac.with(Ax, Band::TwoGhz), Some(N));
        assert_eq!(N.with(Ac, Band::FiveGhz), Some(N));
        assert_eq!(G.with(Ac, Band::FiveGhz), None);
        assert_eq!(A.with(N, Band::TwoGhz), None);
    }
}
