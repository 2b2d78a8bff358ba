//! Reads what `iw` prints. Drivers differ widely, so every field may be missing and no counter is trusted.

use std::collections::BTreeMap;
use std::time::Duration;

use downbeat_core::radio::Standard;

type Fields<'a> = BTreeMap<&'a str, &'a str>;

/// Splits `text` at the lines that start with `heading`, into the word after it and the fields below.
fn blocks<'a>(text: &'a str, heading: &str) -> Vec<(&'a str, Fields<'a>)> {
    let mut blocks = Vec::new();
    for line in text.lines() {
        if let Some(rest) = line.strip_prefix(heading) {
            blocks.push((rest.split_whitespace().next().unwrap_or_default(), Fields::new()));
        } else if let Some(((key, value), (_, fields))) = line.split_once(':').zip(blocks.last_mut()) {
            fields.insert(key.trim(), value.trim());
        }
    }
    blocks
}

fn number(fields: &Fields, key: &str) -> Option<u64> {
    fields.get(key)?.split_whitespace().next()?.split('.').next()?.parse().ok()
}

/// The counters of the channel in use, in milliseconds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Survey {
    frequency: u64,
    active: u64,
    busy: u64,
}

impl Survey {
    /// From `iw dev X survey dump`. Some drivers mark several channels in use, or the wrong one, so the access
    /// point's own `frequency` decides where it is known.
    pub fn parse(text: &str, frequency: Option<u64>) -> Option<Self> {
        let blocks = blocks(text, "Survey data from");
        let mut ours = blocks.iter().map(|(_, fields)| fields).filter(|fields| match frequency {
            Some(_) => number(fields, "frequency") == frequency,
            None => fields.get("frequency").is_some_and(|text| text.contains("[in use]")),
        });
        let (Some(fields), None) = (ours.next(), ours.next()) else { return None };
        let (active, busy) = (number(fields, "channel active time")?, number(fields, "channel busy time")?);
        Some(Self { frequency: number(fields, "frequency")?, active, busy })
    }

    /// The busy share of the time since `earlier`, which was `elapsed` ago. Counters that did not keep up with
    /// the clock were cleared or have wrapped. The margin is a guess.
    pub fn busy_since(self, earlier: Self, elapsed: Duration) -> Option<f64> {
        let (active, busy) = (self.active.checked_sub(earlier.active)?, self.busy.checked_sub(earlier.busy)?);
        let elapsed = elapsed.as_secs_f64() * 1e3;
        let plausible = (active as f64 - elapsed).abs() <= 0.25 * elapsed + 20.0 && active > 0 && busy <= active + 1;
        (plausible && self.frequency == earlier.frequency).then(|| (busy as f64 / active as f64).min(1.0))
    }
}

/// From `iw dev X station dump`: each station's counters, by its address.
#[derive(Clone, Debug, PartialEq)]
pub struct Stations(BTreeMap<String, [Option<u64>; 6]>);

const COUNTERS: [&str; 6] = ["tx bytes", "rx bytes", "tx packets", "rx packets", "tx retries", "tx failed"];
/// What no radio exceeds in a second: guesses, well above 802.11ax.
const MOST: [f64; 6] = [2e9, 2e9, 2e6, 2e6, 2e6, 2e6];

impl Stations {
    pub fn parse(text: &str) -> Self {
        let counters = |(address, fields): (&str, Fields)| (address.into(), COUNTERS.map(|key| number(&fields, key)));
        Self(blocks(text, "Station").into_iter().map(counters).collect())
    }

    pub fn count(&self) -> u32 {
        self.0.len() as u32
    }

    /// How much each of [`COUNTERS`] grew over all stations. A newcomer counts from zero.
    pub fn since(&self, earlier: &Self, elapsed: Duration) -> [Option<u64>; 6] {
        std::array::from_fn(|which| {
            let growth = |(address, counters): (&String, &[Option<u64>; 6])| {
                let before = earlier.0.get(address).map_or(Some(0), |counters| counters[which])?;
                let growth = counters[which]?.checked_sub(before)?;
                (growth as f64 <= MOST[which] * elapsed.as_secs_f64().max(0.1)).then_some(growth)
            };
            self.0.iter().map(growth).sum()
        })
    }
}

/// The standard that a laptop speaks, from the bit rates in `iw dev X link`.
pub fn link_standard(text: &str) -> Option<Standard> {
    let (_, fields) = blocks(text, "Connected to").pop()?;
    let rates = [fields.get("tx bitrate"), fields.get("rx bitrate")];
    let shows = |tag| rates.iter().flatten().any(|rate| rate.contains(tag));
    let tags = [("HE-MCS", Standard::Ax), ("VHT-MCS", Standard::Ac), (" MCS", Standard::N)];
    tags.into_iter().find(|(tag, _)| shows(*tag)).map(|(_, standard)| standard).or_else(|| {
        let fastest = number(&fields, "tx bitrate").max(number(&fields, "rx bitrate"))?;
        let below_5_ghz = number(&fields, "freq")? < 5000;
        Some(match fastest {
            _ if !below_5_ghz => Standard::A,
            1 | 2 | 5 | 11 => Standard::B,
            _ => Standard::G,
        })
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECOND: Duration = Duration::from_secs(1);

    fn survey(active: u64, busy: u64) -> Survey {
        let text = format!(
            "Survey data from w0\n\tfrequency:\t2412 MHz\n\tchannel active time:\t9 ms\n\tchannel busy time:\t8 ms\n\
             Survey data from w0\n  frequency:  2462 MHz [in use]\n  channel active time: {active} ms\n  \
             channel busy time: {busy} ms\n"
        );
        Survey::parse(&text, None).unwrap()
    }

    #[test]
    fn utilization_is_unknown_when_counters_fall_jump_or_clear() {
        assert_eq!(survey(6000, 1400).busy_since(survey(5000, 1000), SECOND), Some(0.4));
        assert_eq!(survey(900, 100).busy_since(survey(5000, 1000), SECOND), None);
        assert_eq!(survey(900_000, 1400).busy_since(survey(5000, 1000), SECOND), None);
        assert_eq!(survey(1004, 402).busy_since(survey(1000, 400), SECOND), None);
    }

    #[test]
    fn station_counters_add_up_unless_one_is_missing_or_absurd() {
        let before = Stations::parse("Station 02:aa (on w0)\n\ttx bytes:\t100\n\trx bytes:\t9\n\ttx retries:\t3\n");
        let after = Stations::parse(
            "Station 02:aa (on w0)\n\ttx bytes:\t150\n\trx bytes:\t19\n\ttx retries:\t4294967000\n\
             Station 02:bb (on w0)\n\ttx bytes:7\n\ttx retries:\t1\n",
        );
        assert_eq!((after.count(), after.since(&before, SECOND)), (2, [Some(57), None, None, None, None, None]));
    }

    #[test]
    fn a_links_standard_shows_in_its_rates() {
        let link =
            |freq, rate| link_standard(&format!("Connected to 02:aa (on w0)\n\tfreq: {freq}\n\ttx bitrate: {rate}"));
        assert_eq!(link("5180.0", "433.3 MBit/s VHT-MCS 9 80MHz VHT-NSS 1"), Some(Standard::Ac));
        assert_eq!(link("2412", "65.0 MBit/s MCS 7"), Some(Standard::N));
        assert_eq!(link("2412", "5.5 MBit/s"), Some(Standard::B));
        assert_eq!(link_standard("Not connected."), None);
    }

    #[test]
    fn output_from_real_gear_is_read_or_unknown() {
        let folder = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../../shared/reference/gear");
        let Ok(entries) = std::fs::read_dir(folder) else { return eprintln!("skipped: no samples of real gear") };
        let mut paths: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
        paths.sort();
        let text = |n: usize| std::fs::read_to_string(&paths[n - 1]).unwrap();
        let busy = |n, frequency| Survey::parse(&text(n), frequency).map(|survey| survey.busy);
        let expected = [Some(7_723_667), Some(945_335_227), None, Some(104_676), None];
        assert_eq!([1, 2, 3, 4, 5].map(|n| busy(n, None)), expected);
        assert_eq!(busy(4, Some(5180)), None);
        assert_eq!([6, 7, 8, 9].map(|n| Stations::parse(&text(n)).count()), [1, 1, 2, 1]);
        let status = |n| crate::network::hostapd::Status::parse(&text(n));
        assert_eq!((status(11).standard(), status(11).channel()), (Some(Standard::G), Some(1)));
        assert_eq!(
            (status(12).standard(), status(12).width(), status(12).stations()),
            (Some(Standard::Ac), 80, Some(3))
        );
    }
}
