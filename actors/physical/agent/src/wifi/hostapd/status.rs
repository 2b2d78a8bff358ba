//! The answer to `STATUS`.

use std::collections::BTreeMap;

use downbeat_core::radio::{Band, Standard};
use downbeat_protocol::Mac;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Status(BTreeMap<String, String>);

impl Status {
    pub fn parse(text: &str) -> Self {
        Self(text.lines().filter_map(|line| line.split_once('=')).map(|(k, v)| (k.into(), v.trim().into())).collect())
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.0.get(key).map(String::as_str)
    }

    pub fn number(&self, key: &str) -> Option<u64> {
        self.get(key)?.parse().ok()
    }

    pub fn bits(&self, key: &str) -> Option<u32> {
        u32::from_str_radix(self.get(key)?, 16).ok()
    }

    /// The values of a key that each network has.
    fn each<'a>(&'a self, key: &'a str) -> impl Iterator<Item = &'a str> {
        (0..).map_while(move |network| self.get(&format!("{key}[{network}]")))
    }

    pub fn is_on(&self) -> bool {
        self.get("state") == Some("ENABLED")
    }

    /// One for each network.
    pub fn interfaces(&self) -> Vec<String> {
        self.each("bss").map(str::to_owned).collect()
    }

    pub fn bssids(&self) -> Vec<Mac> {
        self.each("bssid").filter_map(Mac::parse).collect()
    }

    pub fn stations(&self) -> Option<u32> {
        self.get("num_sta[0]").and(self.each("num_sta").map(|count| count.parse::<u32>().ok()).sum())
    }

    /// MHz.
    pub fn frequency(&self) -> Option<u32> {
        self.number("freq").filter(|&frequency| frequency > 0).map(|frequency| frequency as u32)
    }

    pub fn channel(&self) -> Option<u16> {
        self.number("channel").filter(|&channel| channel > 0).map(|channel| channel as u16)
    }

    /// A radio that has never been on has no frequency.
    pub fn band(&self) -> Option<Band> {
        let last = self.frequency().and_then(Band::at).map_or(Band::TwoGhz, |(band, _)| band);
        last.taking(self.channel()?)
    }

    /// In units of 100 kbit/s, as its configuration has them.
    pub fn supported_rates(&self) -> Option<Vec<u32>> {
        let halves = self.get("supported_rates")?.split(' ');
        halves.map(|halves| u32::from_str_radix(halves, 16).ok().map(|halves| 5 * halves)).collect()
    }

    /// b and g differ only in their rates, which a driver may not list.
    pub fn standard(&self) -> Option<Standard> {
        let (band, newest_first) = (self.band()?, [Standard::Be, Standard::Ax, Standard::Ac, Standard::N]);
        let is_on =
            |standard: &Standard| self.get(&format!("ieee80211{standard}")) == Some("1") && standard.is_in(band);
        Some(match newest_first.into_iter().find(is_on) {
            Some(standard) => standard,
            None if band != Band::TwoGhz => Standard::A,
            None if self.supported_rates()?.iter().all(|rate| [10, 20, 55, 110].contains(rate)) => Standard::B,
            None => Standard::G,
        })
    }

    /// MHz. The codes are those of hostapd's `enum oper_chan_width`.
    pub fn width(&self) -> u16 {
        let code = ["eht", "he", "vht"].iter().find_map(|prefix| self.get(&format!("{prefix}_oper_chwidth")));
        let centre = self.number("he_oper_centr_freq_seg0_idx").filter(|_| self.band() == Some(Band::SixGhz));
        match (code.filter(|_| self.band() != Some(Band::TwoGhz)), self.get("secondary_channel")) {
            (Some("1"), _) => 80,
            (Some("2" | "3"), _) => 160,
            (Some("9"), _) => 320,
            (_, Some("1" | "-1")) if self.standard() >= Some(Standard::N) => 40,
            _ if centre.zip(self.number("channel")).is_some_and(|(centre, own)| centre.abs_diff(own) == 2) => 40,
            _ => 20,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn output_from_real_gear_is_read() {
        let folder = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../../shared/reference/gear");
        let read = |name| std::fs::read_to_string(folder.join(name)).map(|text| Status::parse(&text));
        let (Ok(g), Ok(ac)) = (read("11-hostapd-status-bg-banner.txt"), read("12-hostapd-status-vht-tail.txt")) else {
            return eprintln!("skipped: no samples of real gear");
        };
        assert_eq!((g.standard(), g.channel(), g.stations()), (Some(Standard::G), Some(1), None));
        assert_eq!((ac.standard(), ac.width(), ac.stations()), (Some(Standard::Ac), 80, Some(3)));
    }
}
