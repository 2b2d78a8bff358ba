//! Wi-Fi settings, and which combinations of them exist.

mod band;

use serde::{Deserialize, Serialize};

pub use self::band::Band;
use crate::{BitRate, Nanos, words};

words! {
    pub enum Standard {
        B = "b",
        G = "g",
        A = "a",
        N = "n",
        Ac = "ac",
        Ax = "ax",
        Be = "be",
    }
}

words! {
    /// How an access point orders what it sends.
    pub enum Queueing {
        Fifo = "fifo",
        Airtime = "airtime",
    }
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
    pub band: Band,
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
    pub band: Option<Band>,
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

/// As many as there are association IDs (IEEE 802.11-2020, 9.4.1.8).
pub const MOST_CLIENTS: u32 = 2007;
/// MHz.
const WIDTHS: [u16; 5] = [20, 40, 80, 160, 320];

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

impl Settings {
    /// Refuses settings that no radio could take, whatever its standard and channel were before.
    pub fn check(&self) -> Result<(), Impossible> {
        let tried = Standard::ALL.iter().rev().flat_map(|&standard| {
            [Band::FiveGhz, Band::TwoGhz, Band::SixGhz].map(|band| {
                let radio = Radio::new(standard).configured(self)?;
                Cell::new(band, band.usual_channel()).configured(radio.standard, self).map(drop)
            })
        });
        tried.reduce(|first, other| if other.is_ok() { other } else { first }).unwrap_or(Ok(()))
    }

    /// These settings, and then `later` ones. A new standard starts from its own rate and streams, and a channel that is
    /// too wide for a new standard or band becomes as wide as it can be.
    pub fn then(&self, later: &Self) -> Self {
        let same_standard = later.standard.is_none_or(|standard| Some(standard) == self.standard);
        let rates = if same_standard { *self } else { Self::default() };
        // A number that 6 GHz has too leaves the band to whichever the radio was in.
        let told = |channel: u16| Band::of(channel).filter(|_| !Band::SixGhz.has(channel));
        let was_in = self.band.or(self.channel.and_then(told));
        let band = later.band.or(was_in.and_then(|band| later.channel.map_or(Some(band), |it| band.taking(it))));
        let stays =
            |channel: &u16| later.band.is_none_or(|band| band.has(*channel) && was_in.is_none_or(|it| it == band));
        let (standard, channel) = (later.standard.or(self.standard), later.channel.or(self.channel.filter(stays)));
        let likely = band.or(channel.and_then(|channel| Band::FiveGhz.taking(channel))).unwrap_or(Band::SixGhz);
        let widest = standard.unwrap_or(Standard::Be).widest(likely);
        let widest = channel.map_or(widest, |channel| widest.min(likely.widest_on(channel)));
        Self {
            standard,
            band,
            channel,
            width: later.width.or(self.width.map(|width| width.min(widest))),
            rate: later.rate.or(rates.rate),
            mcs: later.mcs.or(rates.mcs),
            spatial_streams: later.spatial_streams.or(rates.spatial_streams),
            rts: later.rts.or(self.rts),
            multicast_rate: later.multicast_rate.or(self.multicast_rate),
            queue: later.queue.or(self.queue),
            max_clients: later.max_clients.or(self.max_clients),
            background: later.background.or(self.background),
        }
    }
}

impl Standard {
    /// The rates of b, g or a. Later standards have an MCS instead.
    pub fn rates(self) -> &'static [BitRate] {
        match self {
            Self::B => &LEGACY_RATES[..4],
            Self::G => &LEGACY_RATES,
            Self::A => &LEGACY_RATES[4..],
            Self::N | Self::Ac | Self::Ax | Self::Be => &[],
        }
    }

    /// The highest MCS of one spatial stream.
    pub fn top_mcs(self) -> Option<u8> {
        match self {
            Self::B | Self::G | Self::A => None,
            Self::N => Some(7),
            Self::Ac => Some(9),
            Self::Ax => Some(11),
            Self::Be => Some(13),
        }
    }

    /// MHz.
    pub fn widest(self, band: Band) -> u16 {
        match (self, band) {
            (Self::B | Self::G | Self::A, _) => 20,
            (Self::N, _) | (_, Band::TwoGhz) => 40,
            (Self::Be, Band::SixGhz) => 320,
            _ => 160,
        }
    }

    /// Whether an access point can offer this standard in `band`.
    pub fn is_in(self, band: Band) -> bool {
        match self {
            Self::B | Self::G => band == Band::TwoGhz,
            Self::A | Self::Ac => band == Band::FiveGhz,
            Self::N => band != Band::SixGhz,
            Self::Ax | Self::Be => true,
        }
    }

    /// What a laptop of this standard speaks with an access point, if it can join it at all.
    pub fn with(self, access_point: Self, band: Band) -> Option<Self> {
        match (self.min(access_point), band) {
            _ if (self, band) != (Self::Ac, Band::TwoGhz) && !self.is_in(band) => None,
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
    pub fn new(band: Band, channel: u16) -> Self {
        let (queue, max_clients) = (Queueing::Fifo, MOST_CLIENTS);
        Self { band, channel, width: 20, multicast_rate: None, queue, max_clients, background: 0.0 }
    }

    /// The lowest and highest frequency that the cell occupies, in MHz.
    pub fn span(&self) -> (u16, u16) {
        self.band.span(self.channel, self.width)
    }

    /// Whether two cells share the air.
    pub fn overlaps(&self, other: &Self) -> bool {
        let (ours, theirs) = (self.span(), other.span());
        ours.0 < theirs.1 && theirs.0 < ours.1
    }

    /// This cell with `settings` applied, for a radio of `standard`.
    pub fn configured(mut self, standard: Standard, settings: &Settings) -> Result<Self, Impossible> {
        (self.band, self.channel) = match (settings.band, settings.channel) {
            (None, None) => (self.band, self.channel),
            (Some(band), None) => (band, if band == self.band { self.channel } else { band.usual_channel() }),
            (Some(band), Some(channel)) if band.has(channel) => (band, channel),
            (None, Some(channel)) if let Some(band) = self.band.taking(channel) => (band, channel),
            (band, Some(channel)) => return impossible("channel", Band::no_such(channel, band)),
        };
        self.multicast_rate = settings.multicast_rate.or(self.multicast_rate);
        self.queue = settings.queue.unwrap_or(self.queue);
        self.max_clients = settings.max_clients.unwrap_or(self.max_clients);
        self.background = settings.background.unwrap_or(self.background);
        let Self { band, channel, .. } = self;
        if !standard.is_in(band) {
            return match settings.band.filter(|_| settings.channel.and_then(Band::of) != Some(band)) {
                Some(_) => impossible("band", format!("802.11{standard} is not at {band} GHz")),
                None => {
                    impossible("channel", format!("channel {channel} is at {band} GHz, where 802.11{standard} is not"))
                }
            };
        }
        let (widest, most) = (standard.widest(band), band.widest_on(channel));
        self.width = settings.width.unwrap_or(self.width.min(widest).min(most));
        if !WIDTHS.contains(&self.width) || self.width > widest {
            let widths: Vec<_> = WIDTHS.iter().filter(|&&w| w <= widest).map(u16::to_string).collect();
            return impossible("width", format!("802.11{standard} at {band} GHz is {} MHz wide", widths.join(" or ")));
        }
        if self.width > most {
            return impossible("width", format!("channel {channel} is part of no channel wider than {most} MHz"));
        }
        let group_rates = standard.min(if band == Band::TwoGhz { Standard::G } else { Standard::A }).rates();
        if self.multicast_rate.is_some_and(|rate| !group_rates.contains(&rate)) {
            return impossible("multicast_rate", format!("this cell can multicast at {} Mbit/s", in_mbps(group_rates)));
        }
        if !(1..=MOST_CLIENTS).contains(&self.max_clients) {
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
        let on = |channel| Cell::new(Band::of(channel).unwrap(), channel);
        let meet = |a, width, b| Cell { width, ..on(a) }.overlaps(&on(b));
        assert!(meet(1, 20, 4) && !meet(1, 20, 6) && meet(1, 40, 6) && !meet(1, 40, 11));
        assert!(!meet(36, 20, 40) && meet(40, 40, 36) && meet(44, 80, 36) && !meet(44, 80, 52));
        assert!(meet(153, 80, 161) && !meet(153, 80, 165));
        assert!(!on(149).overlaps(&Cell::new(Band::SixGhz, 149)) && !on(1).overlaps(&Cell::new(Band::SixGhz, 1)));
    }

    /// The centres are those that hostapd and wpa_supplicant list.
    #[test]
    fn the_wide_channels_are_just_those_of_the_standard() {
        let every = |first: u16, last: u16, step| (first..=last).step_by(step).collect::<Vec<_>>();
        let centres = [
            (Band::FiveGhz, 40, vec![38, 46, 54, 62, 102, 110, 118, 126, 134, 142, 151, 159, 167, 175]),
            (Band::FiveGhz, 80, vec![42, 58, 106, 122, 138, 155, 171]),
            (Band::FiveGhz, 160, vec![50, 114, 163]),
            (Band::FiveGhz, 320, vec![]),
            (Band::SixGhz, 40, every(3, 227, 8)),
            (Band::SixGhz, 80, every(7, 215, 16)),
            (Band::SixGhz, 160, every(15, 207, 32)),
            (Band::SixGhz, 320, vec![31, 95, 159, 191]),
        ];
        for (band, width, centres) in centres {
            for channel in 0..=250u16 {
                let holds =
                    |centre: &&u16| channel.abs_diff(**centre) < width / 10 && channel.abs_diff(**centre) % 4 == 2;
                let start = if band == Band::FiveGhz { 5000 } else { 5950 };
                let span = centres.iter().find(holds).map(|centre| start + 5 * centre - width / 2);
                let settings =
                    Settings { band: Some(band), channel: Some(channel), width: Some(width), ..Settings::default() };
                let cell = Cell::new(Band::FiveGhz, 36).configured(Standard::Be, &settings).ok();
                assert_eq!(cell.map(|cell| cell.span()), span.map(|low| (low, low + width)), "{channel} at {width}");
                assert_eq!(settings.check().is_ok(), span.is_some());
            }
        }
    }

    #[test]
    fn settings_added_up_tune_a_radio_as_they_do_one_after_another() {
        let bands = [None, Some(Band::TwoGhz), Some(Band::FiveGhz), Some(Band::SixGhz)];
        let channels = [None, Some(6), Some(36), Some(37), Some(149), Some(1)];
        let all =
            bands.iter().flat_map(|&band| channels.map(|channel| Settings { band, channel, ..Settings::default() }));
        for found in Band::ALL.iter().map(|&band| Cell::new(band, band.usual_channel())) {
            for (first, second) in all.clone().flat_map(|first| all.clone().map(move |second| (first, second))) {
                let tune = |cell: Cell, settings| cell.configured(Standard::Ax, &settings);
                let Ok(stepwise) = tune(found, first).and_then(|cell| tune(cell, second)) else { continue };
                let at_once = tune(found, first.then(&second)).unwrap();
                assert_eq!(at_once.band, stepwise.band, "{found:?} {first:?} {second:?}");
                assert!(second.channel.is_none() || at_once == stepwise);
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
        assert_eq!((Ac.with(Be, Band::SixGhz), Ax.with(Be, Band::SixGhz)), (None, Some(Ax)));
    }
}
