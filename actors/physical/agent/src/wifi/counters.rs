//! A radio's counters. Drivers differ widely, so every one may be missing and none is trusted.

use std::collections::BTreeMap;
use std::time::Duration;

use super::netlink::{Attributes, Command, ask};

const ATTR_MAC: u16 = 6;
const ATTR_STA_INFO: u16 = 21;
const ATTR_SURVEY_INFO: u16 = 84;
const SURVEY_INFO_FREQUENCY: u16 = 1;
const SURVEY_INFO_TIME: u16 = 4;
const SURVEY_INFO_TIME_BUSY: u16 = 5;
const STA_INFO_TX_BITRATE: u16 = 8;
const STA_INFO_CONNECTED_TIME: u16 = 16;
/// Bytes sent and received, frames sent and received, retries and failures. Bytes come in 64 bits, or else in 32.
const STA_INFO_COUNTERS: [&[u16]; 6] = [&[24, 3], &[23, 2], &[10], &[9], &[11], &[12]];
const RATE_INFO_MCS: u16 = 2;
const RATE_INFO_VHT_MCS: u16 = 6;
const RATE_INFO_HE_MCS: u16 = 13;

/// What no radio's counters exceed in a second: guesses, well above 802.11be.
const MOST: [f64; 6] = [4e9, 4e9, 4e6, 4e6, 4e6, 4e6];

/// The counters of one channel, in milliseconds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Survey {
    frequency: u32,
    active: u64,
    busy: u64,
}

impl Survey {
    /// Some drivers mark several channels as in use, or the wrong one, so the access point says which it is on.
    pub async fn of(interface: &str, frequency: u32) -> Option<Self> {
        let channels = ask(interface, Command::GetSurvey, Attributes::default()).await.ok()?;
        let mut channels = channels.iter().map(|channel| channel.nested(ATTR_SURVEY_INFO));
        let ours = channels.find(|channel| channel.number(SURVEY_INFO_FREQUENCY) == Some(frequency.into()))?;
        Some(Self { frequency, active: ours.number(SURVEY_INFO_TIME)?, busy: ours.number(SURVEY_INFO_TIME_BUSY)? })
    }

    /// The busy share of the time since `earlier`, which was `elapsed` ago. Counters that did not keep up with
    /// the clock were cleared or have wrapped.
    pub fn busy_since(self, earlier: Self, elapsed: Duration) -> Option<f64> {
        let (active, busy) = (self.active.checked_sub(earlier.active)?, self.busy.checked_sub(earlier.busy)?);
        let plausible = is_about(active, elapsed) && active > 0 && busy <= active + 1;
        (plausible && self.frequency == earlier.frequency).then(|| (busy as f64 / active as f64).min(1.0))
    }
}

/// The margin is a guess.
fn is_about(millis: u64, elapsed: Duration) -> bool {
    let elapsed = elapsed.as_secs_f64() * 1e3;
    (millis as f64 - elapsed).abs() <= 0.25 * elapsed + 20.0
}

/// Makes counters that only grow out of a driver's, which it may clear each time that they are read.
#[derive(Default)]
pub struct Surveys {
    /// As read, and as added up.
    last: Option<(Survey, Survey)>,
    clears: bool,
}

impl Surveys {
    /// `elapsed` is the time since the last one was read.
    pub fn add(&mut self, read: Survey, elapsed: Duration) -> Survey {
        let total = match self.last.filter(|(last, _)| last.frequency == read.frequency) {
            None => read,
            Some((last, total)) => {
                let grown = read.active.checked_sub(last.active).zip(read.busy.checked_sub(last.busy));
                let error = |active: u64| active.abs_diff(elapsed.as_millis() as u64);
                // Counters that stand still say nothing of which kind they are.
                if read != last {
                    let fits_better = grown.is_none_or(|(active, _)| error(read.active) < error(active));
                    self.clears = is_about(read.active, elapsed) && fits_better;
                }
                let (active, busy) = if self.clears { (read.active, read.busy) } else { grown.unwrap_or_default() };
                Survey { active: total.active.saturating_add(active), busy: total.busy.saturating_add(busy), ..read }
            }
        };
        self.last = Some((read, total));
        total
    }
}

/// The other end of one association.
#[derive(Clone, Debug, PartialEq)]
pub struct Peer {
    counters: [Option<u64>; 6],
    /// In whole seconds.
    connected: Option<Duration>,
    /// That of the last frame sent to it, for one stream.
    pub mcs: Option<u8>,
}

/// Each by its interface and address.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Peers(BTreeMap<(String, Vec<u8>), Peer>);

impl Peers {
    pub async fn of(interfaces: &[impl AsRef<str>]) -> Option<Self> {
        let mut peers = Self::default();
        for interface in interfaces.iter().map(AsRef::as_ref) {
            let stations = ask(interface, Command::GetStation, Attributes::default()).await.ok()?;
            stations.iter().for_each(|station| peers.add(interface, station));
        }
        Some(peers)
    }

    /// These are a multi-link station's totals. Its links' own counters are nested elsewhere.
    fn add(&mut self, interface: &str, station: &Attributes) {
        let info = station.nested(ATTR_STA_INFO);
        let rate = info.nested(STA_INFO_TX_BITRATE);
        // 802.11n numbers its MCS across streams (IEEE 802.11-2020, 19.5).
        let ht = rate.number(RATE_INFO_MCS).map(|mcs| mcs % 8);
        let peer = Peer {
            counters: STA_INFO_COUNTERS.map(|kinds| kinds.iter().find_map(|&kind| info.number(kind))),
            connected: info.number(STA_INFO_CONNECTED_TIME).map(Duration::from_secs),
            mcs: ht.or(rate.number(RATE_INFO_VHT_MCS)).or(rate.number(RATE_INFO_HE_MCS)).map(|mcs| mcs as u8),
        };
        self.0.insert((interface.into(), station.bytes(ATTR_MAC).unwrap_or_default().into()), peer);
    }

    /// Each one, with how much its counters grew. One that has joined since, or joined again, counts from zero.
    pub fn growth(&self, earlier: &Self, elapsed: Duration) -> impl Iterator<Item = (&Peer, [Option<u64>; 6])> {
        self.0.iter().map(move |(key, peer)| {
            let stayed = |_: &&Peer| peer.connected.is_none_or(|time| time + Duration::from_secs(1) >= elapsed);
            let went_on = |before: &&Peer| peer.connected >= before.connected;
            let before =
                earlier.0.get(key).filter(stayed).filter(went_on).map_or([Some(0); 6], |before| before.counters);
            let grown = std::array::from_fn(|which| {
                let growth = peer.counters[which]?.checked_sub(before[which]?)?;
                (growth as f64 <= MOST[which] * elapsed.as_secs_f64().max(0.1)).then_some(growth)
            });
            (peer, grown)
        })
    }

    /// Bytes sent and received, frames sent and received, retries and failures, over all of them.
    pub fn since(&self, earlier: &Self, elapsed: Duration) -> [Option<u64>; 6] {
        std::array::from_fn(|which| self.growth(earlier, elapsed).map(|(_, grown)| grown[which]).sum())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECOND: Duration = Duration::from_secs(1);

    /// The busy share from the first reading to the last. Each is the milliseconds since the one before, and its counters.
    fn busy(readings: &[(u64, u64, u64)]) -> Option<f64> {
        let mut surveys = Surveys::default();
        let mut add = |&(after, active, busy): &(u64, u64, u64)| {
            surveys.add(Survey { frequency: 2412, active, busy }, Duration::from_millis(after))
        };
        let totals: Vec<_> = readings.iter().map(&mut add).collect();
        let elapsed = Duration::from_millis(readings[1..].iter().map(|reading| reading.0).sum());
        totals.last()?.busy_since(totals[0], elapsed)
    }

    #[test]
    fn utilization_is_unknown_when_counters_fall_jump_or_stand_still() {
        assert_eq!(busy(&[(0, 5000, 1000), (1000, 6000, 1400)]), Some(0.4));
        assert_eq!(busy(&[(0, 5000, 1000), (1000, 300, 100)]), None);
        assert_eq!(busy(&[(0, 5000, 1000), (1000, 900_000, 1400)]), None);
        assert_eq!(busy(&[(0, 1000, 400), (1000, 1000, 400), (1000, 1000, 400)]), None);
    }

    #[test]
    fn a_survey_that_is_cleared_on_each_read_adds_up_whoever_reads_it() {
        assert_eq!(busy(&[(0, 777, 5), (1000, 1004, 502)]), Some(0.5));
        assert_eq!(busy(&[(0, 777, 5), (1000, 1000, 100), (1000, 1000, 100)]), Some(0.1));
        assert_eq!(busy(&[(0, 777, 5), (200, 200, 0), (1000, 1000, 600), (5, 5, 0), (795, 795, 0)]), Some(0.3));
    }

    fn station(address: u8, counters: &[(u16, u32)]) -> Attributes {
        let info = counters.iter().fold(Attributes::default(), |info, (kind, n)| info.with(*kind, n.to_ne_bytes()));
        Attributes::default().with(ATTR_MAC, [2, 0, 0, 0, 0, address]).with_nested(ATTR_STA_INFO, &info)
    }

    fn peers(stations: &[(&str, Attributes)]) -> Peers {
        let mut peers = Peers::default();
        stations.iter().for_each(|(interface, station)| peers.add(interface, station));
        peers
    }

    #[test]
    fn station_counters_add_up_over_networks_unless_one_is_missing_or_absurd() {
        let before = peers(&[("w0", station(1, &[(3, 100), (2, 9), (11, 3)]))]);
        let own = station(1, &[(3, 150), (2, 19), (11, 4_294_967_000)]);
        let after = peers(&[("w0", own), ("w0-guest", station(2, &[(3, 7), (11, 1)]))]);
        assert_eq!(after.since(&before, SECOND), [Some(57), None, None, None, None, None]);
    }

    #[test]
    fn a_station_that_joined_again_counts_from_zero() {
        let at = |bytes, connected| peers(&[("w0", station(1, &[(3, bytes), (STA_INFO_CONNECTED_TIME, connected)]))]);
        assert_eq!(at(900, 0).since(&at(500, 40), SECOND)[0], Some(900));
        assert_eq!(at(900, 41).since(&at(500, 40), SECOND)[0], Some(400));
    }

    #[test]
    fn a_multi_link_station_counts_by_its_totals() {
        const ATTR_MLO_LINKS: u16 = 312;
        let at = |total: u32| {
            let link = |bytes| station(9, &[(3, bytes)]);
            let links = Attributes::default().with_nested(0, &link(total / 10 * 9)).with_nested(1, &link(total / 10));
            peers(&[("w0", station(1, &[(3, total)]).with_nested(ATTR_MLO_LINKS, &links))])
        };
        assert_eq!(at(2_000_000).since(&at(0), 2 * SECOND)[0], Some(2_000_000));
    }
}
