//! What a radio can do, and where the regulatory domain lets it.

use std::collections::BTreeMap;

use downbeat_core::radio::{Band, Cell, Standard};

use super::netlink::{Attributes, Command, ask};

const ATTR_WIPHY_BANDS: u16 = 22;
const ATTR_WIPHY_RTS_THRESHOLD: u16 = 64;
const ATTR_SPLIT_WIPHY_DUMP: u16 = 174;
const BAND_ATTR_FREQS: u16 = 1;
const BAND_ATTR_HT_MCS_SET: u16 = 3;
const BAND_ATTR_HT_CAPA: u16 = 4;
const BAND_ATTR_VHT_CAPA: u16 = 8;
const BAND_ATTR_IFTYPE_DATA: u16 = 9;
const BAND_IFTYPE_ATTR_IFTYPES: u16 = 1;
const BAND_IFTYPE_ATTR_HE_CAP_MCS_SET: u16 = 4;
const BAND_IFTYPE_ATTR_EHT_CAP_PHY: u16 = 9;
const FREQUENCY_ATTR_FREQ: u16 = 1;
const FREQUENCY_ATTR_DISABLED: u16 = 2;
const FREQUENCY_ATTR_NO_IR: u16 = 3;
const FREQUENCY_ATTR_RADAR: u16 = 5;
const FREQUENCY_ATTR_NO_HT40_MINUS: u16 = 9;
const FREQUENCY_ATTR_NO_HT40_PLUS: u16 = 10;
const FREQUENCY_ATTR_NO_80MHZ: u16 = 11;
const FREQUENCY_ATTR_NO_160MHZ: u16 = 12;
const FREQUENCY_ATTR_NO_320MHZ: u16 = 26;

/// The threshold that means no RTS.
pub const RTS_OFF: u32 = u32::MAX;

/// As `enum nl80211_iftype`.
#[derive(Clone, Copy)]
pub enum Role {
    Station = 2,
    AccessPoint = 3,
}

#[derive(Default)]
pub struct Wiphy {
    pub rts_threshold: u32,
    pub bands: BTreeMap<Band, Abilities>,
}

/// In one band.
#[derive(Default)]
pub struct Abilities {
    /// Of those from 802.11n on.
    pub standards: Vec<Standard>,
    /// Spatial streams.
    pub streams: u8,
    /// Each one's flags, by its frequency.
    channels: BTreeMap<u16, Attributes>,
}

/// As `enum nl80211_band`.
pub fn band_number(band: Band) -> u16 {
    [0, 1, 3][band as usize]
}

impl Wiphy {
    pub async fn of(interface: &str, role: Role) -> Result<Self, String> {
        let parts = ask(interface, Command::GetWiphy, Attributes::default().with(ATTR_SPLIT_WIPHY_DUMP, [])).await;
        let mut wiphy = Self { rts_threshold: RTS_OFF, ..Self::default() };
        for part in parts.map_err(|why| format!("cannot ask the radio of `{interface}` what it can do: {why}"))? {
            wiphy.rts_threshold = part.number(ATTR_WIPHY_RTS_THRESHOLD).map_or(wiphy.rts_threshold, |rts| rts as u32);
            for (number, details) in part.list(ATTR_WIPHY_BANDS) {
                if let Some(&band) = Band::ALL.iter().find(|&&band| band_number(band) == number) {
                    wiphy.bands.entry(band).or_default().add(&details, role);
                }
            }
        }
        Ok(wiphy)
    }

    pub async fn set_rts_threshold(interface: &str, threshold: u32) -> Result<(), String> {
        let request = Attributes::default().with(ATTR_WIPHY_RTS_THRESHOLD, threshold.to_ne_bytes());
        ask(interface, Command::SetWiphy, request)
            .await
            .map(drop)
            .map_err(|why| format!("its radio refused `rts`: {why}"))
    }

    /// Whether it can listen at that frequency.
    pub fn hears(&self, frequency: u32) -> bool {
        let channel =
            |band: &Abilities| band.channels.get(&(frequency as u16)).map(|it| it.has(FREQUENCY_ATTR_DISABLED));
        self.bands.values().any(|band| channel(band) == Some(false))
    }

    /// Refuses a cell that this radio cannot offer, and else says whether it must watch for radar there.
    pub fn admit(&self, standard: Standard, cell: &Cell) -> Result<bool, String> {
        let Cell { band, channel, width, .. } = *cell;
        let abilities = self.bands.get(&band).ok_or(format!("its radio has no {band} GHz band"))?;
        if standard >= Standard::N && !abilities.standards.contains(&standard) {
            return Err(format!("its radio has no 802.11{standard} at {band} GHz"));
        }
        let ((low, high), primary) = (cell.span(), band.frequency(channel));
        let mut radar = false;
        for frequency in std::iter::once(primary).chain((low + 10..high).step_by(20)) {
            let what = match frequency == primary {
                true => format!("channel {channel}"),
                false => format!("channel {}, which {width} MHz takes in,", band.number(frequency)),
            };
            let flags = abilities.channels.get(&frequency).ok_or(format!("{what} is not one that its radio has"))?;
            if flags.has(FREQUENCY_ATTR_DISABLED) || flags.has(FREQUENCY_ATTR_NO_IR) && !flags.has(FREQUENCY_ATTR_RADAR)
            {
                return Err(format!("{what} is closed to access points in its regulatory domain (see `iw reg get`)"));
            }
            radar |= flags.has(FREQUENCY_ATTR_RADAR);
        }
        let is_lower = (primary - low) % 40 < 20;
        let bans = [
            (40, if is_lower { FREQUENCY_ATTR_NO_HT40_PLUS } else { FREQUENCY_ATTR_NO_HT40_MINUS }),
            (80, FREQUENCY_ATTR_NO_80MHZ),
            (160, FREQUENCY_ATTR_NO_160MHZ),
            (320, FREQUENCY_ATTR_NO_320MHZ),
        ];
        // The kernel works the 40 MHz flags out only for bands that have 802.11n.
        let applies = |&(from, _): &(u16, u16)| width >= from && (from > 40 || band != Band::SixGhz);
        if bans.into_iter().filter(applies).any(|(_, ban)| abilities.channels[&primary].has(ban)) {
            return Err(format!("its radio or its regulatory domain does not allow {width} MHz on channel {channel}"));
        }
        Ok(radar)
    }
}

impl Abilities {
    /// The kernel describes a band in many parts.
    fn add(&mut self, details: &Attributes, role: Role) {
        for (_, channel) in details.list(BAND_ATTR_FREQS) {
            self.channels.extend(channel.number(FREQUENCY_ATTR_FREQ).map(|frequency| (frequency as u16, channel)));
        }
        self.standards.extend(details.has(BAND_ATTR_HT_CAPA).then_some(Standard::N));
        self.standards.extend(details.has(BAND_ATTR_VHT_CAPA).then_some(Standard::Ac));
        if let Some(set) = details.bytes(BAND_ATTR_HT_MCS_SET) {
            // A byte for each stream (IEEE 802.11-2020, 9.4.2.55.4).
            self.streams = self.streams.max(set.iter().take(4).filter(|&&byte| byte != 0).count() as u8);
        }
        for (_, data) in details.list(BAND_ATTR_IFTYPE_DATA) {
            if let Some(&[low, high, ..]) = data.bytes(BAND_IFTYPE_ATTR_HE_CAP_MCS_SET)
                && data.nested(BAND_IFTYPE_ATTR_IFTYPES).has(role as u16)
            {
                // Two bits for each stream, both set if it is missing (802.11ax, 9.4.2.248.4).
                let map = u16::from_le_bytes([low, high]);
                self.streams = self.streams.max((0..8).filter(|stream| map >> (2 * stream) & 3 != 3).count() as u8);
                self.standards.push(Standard::Ax);
                self.standards.extend(data.has(BAND_IFTYPE_ATTR_EHT_CAP_PHY).then_some(Standard::Be));
            }
        }
    }
}
