//! Settings in the keys of hostapd.conf: what each key was found to be, and what a score's settings make it.

use std::collections::BTreeMap;

use downbeat_core::radio::{Band, Cell, MOST_CLIENTS, Radio, Settings, Standard};
use serde::{Deserialize, Serialize};

use super::config::Config;
use super::status::Status;

/// The one key that takes effect without a restart.
pub const LIMIT: &str = "max_num_sta";

/// What `ht_capab` calls the fields of the HT capabilities (IEEE 802.11-2020, 9.4.2.55.2), each as its mask and value.
const HT_CAPABILITIES: [(u32, u32, &str); 13] = [
    (0x0001, 0x0001, "[LDPC]"),
    (0x0010, 0x0010, "[GF]"),
    (0x0020, 0x0020, "[SHORT-GI-20]"),
    (0x0040, 0x0040, "[SHORT-GI-40]"),
    (0x0080, 0x0080, "[TX-STBC]"),
    (0x0300, 0x0100, "[RX-STBC1]"),
    (0x0300, 0x0200, "[RX-STBC12]"),
    (0x0300, 0x0300, "[RX-STBC123]"),
    (0x0400, 0x0400, "[DELAYED-BA]"),
    (0x0800, 0x0800, "[MAX-AMSDU-7935]"),
    (0x1000, 0x1000, "[DSSS_CCK-40]"),
    (0x4000, 0x4000, "[40-INTOLERANT]"),
    (0x8000, 0x8000, "[LSIG-TXOP-PROT]"),
];
/// The Supported Channel Width Set of the VHT capabilities (9.4.2.157.2).
const VHT_160: u32 = 0xc;

/// The interface of the network that it belongs to, unless it is the whole radio's, and its name.
pub type Key = (Option<String>, String);
pub type Keys = BTreeMap<Key, String>;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Found {
    pub status: Status,
    pub config: Option<Config>,
    pub key_management: String,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Tuning {
    pub standard: Standard,
    pub cell: Cell,
}

impl Tuning {
    pub fn of(status: &Status) -> Option<Self> {
        let cell = Cell { width: status.width(), ..Cell::new(status.band()?, status.channel()?) };
        Some(Self { standard: status.standard().unwrap_or(Standard::G), cell })
    }

    pub fn with(self, settings: &Settings) -> Result<Self, String> {
        let standard = Radio::new(self.standard).configured(settings).map_err(|impossible| impossible.why)?.standard;
        Ok(Self { standard, cell: self.cell.configured(standard, settings).map_err(|impossible| impossible.why)? })
    }

    pub fn is_like(&self, other: &Self) -> bool {
        let identity = |it: &Self| (it.standard, it.cell.band, it.cell.channel, it.cell.width);
        identity(self) == identity(other)
    }

    /// The standard that has all of its legacy rates.
    fn mode(&self) -> Standard {
        if self.cell.band == Band::TwoGhz { self.standard.min(Standard::G) } else { Standard::A }
    }

    /// Those that hostapd takes when it is told none (`hostapd_prepare_rates`).
    fn basic_rates(&self) -> &'static str {
        match self.mode() {
            Standard::B => "10 20",
            Standard::G => "10 20 55 110",
            _ => "60 120 240",
        }
    }

    fn all_rates(&self) -> String {
        list(self.mode().rates().iter().map(|rate| rate.0 / 100_000))
    }
}

impl std::fmt::Display for Tuning {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let (standard, Cell { band, channel, width, .. }) = (self.standard, self.cell);
        write!(f, "802.11{standard} on channel {channel} at {band} GHz, {width} MHz wide")
    }
}

fn list(rates: impl IntoIterator<Item = impl ToString>) -> String {
    rates.into_iter().map(|rate| rate.to_string()).collect::<Vec<_>>().join(" ")
}

/// IEEE 802.11-2020, table E-4, as 802.11ax and be extend it.
fn six_ghz_class(width: u16) -> u16 {
    if width == 320 { 137 } else { 131 + (width / 20).ilog2() as u16 }
}

impl Found {
    pub fn tuning(&self) -> Result<Tuning, String> {
        Tuning::of(&self.status).ok_or("hostapd is on no channel that is known".into())
    }

    /// What hostapd reports, or else what its file says, or else what it does when its file is silent.
    pub fn value(&self, (network, key): &Key) -> Option<String> {
        let (status, tuning) = (&self.status, self.tuning().ok()?);
        let filed =
            |unsaid: &str| Some(self.config.as_ref()?.get(network.as_deref(), key).unwrap_or(unsaid).to_owned());
        match &**key {
            "hw_mode" => Some(tuning.mode().to_string()),
            "ht_capab" => match status.bits("ht_caps_info") {
                Some(bits) => {
                    let named = HT_CAPABILITIES.iter().filter(|(mask, value, _)| bits & mask == *value).map(|it| it.2);
                    let second = [("1", "[HT40+]"), ("-1", "[HT40-]")];
                    let second = second.into_iter().find(|(side, _)| status.get("secondary_channel") == Some(side));
                    Some(named.chain(second.map(|(_, name)| name)).collect())
                }
                None => Some(filed("").unwrap_or_default()),
            },
            "supported_rates" => status.supported_rates().map(list).or_else(|| filed(&tuning.all_rates())),
            "basic_rates" => filed(tuning.basic_rates()),
            "wmm_enabled" => filed(if tuning.standard >= Standard::N { "1" } else { "0" }),
            "op_class" if tuning.cell.band == Band::SixGhz => Some(six_ghz_class(tuning.cell.width).to_string()),
            "op_class" | "ieee80211d" | "ieee80211h" | "require_ht" | "require_vht" | "require_he" => filed("0"),
            LIMIT => filed(&MOST_CLIENTS.to_string()),
            // A standard that is off leaves its keys out, and they then have no effect.
            _ => Some(status.get(key).unwrap_or("0").to_owned()),
        }
    }

    fn radio(&self, key: &str) -> Option<String> {
        self.value(&(None, key.into()))
    }

    /// The keys that bring it to `new`. Those that hostapd may change by itself as it starts are there even if they
    /// stay the same, so that they are put back too.
    pub fn keys(&self, new: &Tuning, settings: &Settings, radar: bool) -> Result<Keys, String> {
        let old = self.tuning()?;
        let mut radio = if old.is_like(new) { Vec::new() } else { self.tune(&old, new, radar)? };
        let mut supported = self.radio("supported_rates");
        if old.mode() != new.mode() {
            supported = Some(new.all_rates());
            radio.extend([
                ("supported_rates".into(), new.all_rates()),
                ("basic_rates".into(), new.basic_rates().into()),
            ]);
        }
        // Group frames go at the lowest basic rate.
        if let Some(rate) = settings.multicast_rate.map(|rate| (rate.0 / 100_000).to_string()) {
            let lacking = supported.filter(|supported| !supported.split(' ').any(|it| it == rate));
            radio.extend(lacking.map(|others| ("supported_rates".into(), format!("{others} {rate}"))));
            radio.push(("basic_rates".into(), rate));
        }
        let mut keys: Keys = radio.into_iter().map(|(key, value)| ((None, key), value)).collect();
        for network in self.status.interfaces() {
            let of_network = |key: &str| (Some(network.clone()), key.to_owned());
            keys.extend(settings.max_clients.map(|limit| (of_network(LIMIT), limit.to_string())));
            // Laptops use none of the newer standards without it.
            keys.extend(
                (old.standard < Standard::N && new.standard >= Standard::N)
                    .then(|| (of_network("wmm_enabled"), "1".into())),
            );
        }
        match keys.keys().find(|key| self.value(key).is_none()) {
            Some((_, key)) => Err(format!(
                "that changes hostapd's `{key}`, which could not be put back: hostapd does not report it, and the agent \
                 found no configuration file on hostapd's command line that it can read"
            )),
            None => Ok(keys),
        }
    }

    fn tune(&self, old: &Tuning, new: &Tuning, radar: bool) -> Result<Vec<(String, String)>, String> {
        let (Tuning { standard, cell }, mut keys) = (*new, Vec::new());
        let Cell { band, channel, width, .. } = cell;
        let mut set = |key: &str, value: &dyn ToString| keys.push((key.to_owned(), value.to_string()));
        let is_set = |key: &str| self.radio(key).is_some_and(|value| value != "0");
        if band == Band::SixGhz
            && old.cell.band != band
            && !["SAE", "OWE", "EAP-SHA256", "SUITE-B"].iter().any(|it| self.key_management.contains(it))
        {
            return Err("6 GHz allows only WPA3, and its hostapd does not offer that".into());
        }
        let lacks_160 = self.status.bits("vht_caps_info").is_none_or(|bits| bits & VHT_160 == 0);
        if band == Band::FiveGhz && width == 160 && lacks_160 {
            return Err("160 MHz needs [VHT160] in the `vht_capab` of hostapd's configuration file".into());
        }
        set("hw_mode", &new.mode());
        set("channel", &channel);
        if band == Band::SixGhz || is_set("op_class") {
            set("op_class", &if band == Band::SixGhz { six_ghz_class(width) } else { 0 });
        }
        if radar {
            if self.config.as_ref().is_some_and(|config| config.get(None, "country_code").is_none()) {
                return Err(format!(
                    "channel {channel} is shared with radar, for which hostapd needs a `country_code`"
                ));
            }
            ["ieee80211d", "ieee80211h"].into_iter().filter(|key| !is_set(key)).for_each(|key| set(key, &1));
        }
        let found = self.radio("ht_capab").unwrap_or_default();
        let is_lower = (band.frequency(channel) - cell.span().0) % 40 < 20;
        let second = if width == 20 {
            ""
        } else if is_lower {
            "[HT40+]"
        } else {
            "[HT40-]"
        };
        // At 2.4 GHz the second channel may be on either side.
        let stays = (old.cell.channel, old.cell.width) == (channel, width) && old.cell.band == band;
        set("ht_capab", &if stays { found } else { found.replace("[HT40+]", "").replace("[HT40-]", "") + second });
        for (it, prefix) in [(Standard::N, "ht"), (Standard::Ac, "vht"), (Standard::Ax, "he"), (Standard::Be, "eht")] {
            let flag = format!("ieee80211{it}");
            // 6 GHz has neither n nor ac, and hostapd ignores their flags there.
            let on = if band == Band::SixGhz && it < Standard::Ax {
                is_set(&flag)
            } else {
                it <= standard && it.is_in(band)
            };
            if on != is_set(&flag) {
                set(&flag, &u8::from(on));
            }
            if !on && is_set(&format!("require_{prefix}")) {
                set(&format!("require_{prefix}"), &0);
            }
            if on && it > Standard::N {
                let width = if it == Standard::Be { width } else { width.min(160) };
                let (low, high) = band.span(channel, width);
                let centre = if band == Band::TwoGhz { 0 } else { band.number((low + high) / 2) };
                set(&format!("{prefix}_oper_chwidth"), &if width == 320 { 9 } else { width / 80 });
                set(&format!("{prefix}_oper_centr_freq_seg0_idx"), &centre);
            } else if it > Standard::N && is_set(&flag) {
                // hostapd still checks these against a standard that is off.
                set(&format!("{prefix}_oper_chwidth"), &0);
                set(&format!("{prefix}_oper_centr_freq_seg0_idx"), &0);
            }
        }
        // hostapd works it out from the centre, and then holds the next centre to it.
        if width == 320 || old.cell.width == 320 {
            set("eht_bw320_offset", &0);
        }
        Ok(keys)
    }
}

#[cfg(test)]
mod tests {
    use downbeat_core::BitRate;

    use super::*;

    fn found(status: &str, config: Option<&str>) -> Found {
        let status = Status::parse(&format!("state=ENABLED bss[0]=w0 {status}").replace(' ', "\n"));
        Found { status, config: config.map(Config::parse), key_management: "SAE".into() }
    }

    /// Each key, with what it is set to and what it is put back to.
    fn changes(found: &Found, settings: Settings) -> Result<Vec<String>, String> {
        let keys = found.keys(&found.tuning()?.with(&settings)?, &settings, false)?;
        let changed = keys.iter().map(|(key, new)| (&key.1, new, found.value(key).unwrap())).filter(|it| *it.1 != it.2);
        Ok(changed.map(|(key, new, old)| format!("{key}: {old} -> {new}")).collect())
    }

    #[test]
    fn a_six_ghz_radio_is_not_taken_for_2_4_ghz() {
        let status = "freq=5955 channel=1 secondary_channel=1 ieee80211n=0 ieee80211ac=0 ieee80211ax=1 ieee80211be=1 \
            eht_oper_chwidth=2 eht_oper_centr_freq_seg0_idx=15 he_oper_chwidth=2 he_oper_centr_freq_seg0_idx=15";
        let found = found(status, Some("interface=w0\nht_capab=[HT40+]"));
        let with = |settings| changes(&found, settings).unwrap();
        assert_eq!(with(Settings { max_clients: Some(50), ..Settings::default() }), ["max_num_sta: 2007 -> 50"]);
        let multicast_rate = Some(BitRate(12_000_000));
        assert_eq!(with(Settings { multicast_rate, ..Settings::default() }), ["basic_rates: 60 120 240 -> 120"]);
        let narrower = [
            "eht_oper_centr_freq_seg0_idx: 15 -> 7",
            "eht_oper_chwidth: 2 -> 1",
            "he_oper_centr_freq_seg0_idx: 15 -> 7",
            "he_oper_chwidth: 2 -> 1",
            "op_class: 134 -> 133",
        ];
        assert_eq!(with(Settings { width: Some(80), ..Settings::default() }), narrower);
        let wider = ["eht_oper_centr_freq_seg0_idx: 15 -> 31", "eht_oper_chwidth: 2 -> 9", "op_class: 134 -> 137"];
        assert_eq!(with(Settings { width: Some(320), ..Settings::default() }), wider);
    }

    #[test]
    fn what_could_not_be_put_back_is_not_changed() {
        let found = found("freq=2437 channel=6 ieee80211n=1 ht_caps_info=102c", None);
        let refused = changes(&found, Settings { max_clients: Some(5), ..Settings::default() });
        assert!(refused.unwrap_err().contains("`max_num_sta`"));
        assert_eq!(
            changes(&found, Settings { channel: Some(11), ..Settings::default() }).unwrap(),
            ["channel: 6 -> 11"]
        );
    }

    #[test]
    fn a_newer_standard_gets_what_it_needs_and_an_older_one_is_not_held_to_it() {
        let legacy = found("freq=5180 channel=36 ieee80211n=0", Some("interface=w0"));
        let to = |standard| Settings { standard: Some(standard), ..Settings::default() };
        assert_eq!(changes(&legacy, to(Standard::N)).unwrap(), ["ieee80211n: 0 -> 1", "wmm_enabled: 0 -> 1"]);
        let strict = found("freq=5180 channel=36 ieee80211n=1 ht_caps_info=000c", Some("interface=w0\nrequire_ht=1"));
        assert_eq!(changes(&strict, to(Standard::A)).unwrap(), ["ieee80211n: 1 -> 0", "require_ht: 1 -> 0"]);
    }
}
