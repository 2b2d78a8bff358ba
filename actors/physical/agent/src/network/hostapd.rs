//! An access point's hostapd, driven through `hostapd_cli`.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use downbeat_core::radio::{Band, Cell, Radio, Settings, Standard};
use downbeat_protocol::Claim;

use super::radio;
use super::step::Step;
use crate::tool::{self, Tool, words};

/// On a radar channel hostapd listens for 60 s before it sends (ETSI EN 301 893, table D.1).
const SETTLE: Duration = Duration::from_secs(90);

pub struct Hostapd {
    cli: Tool,
}

/// The answer to `STATUS`.
pub struct Status(BTreeMap<String, String>);

impl Status {
    pub fn parse(text: &str) -> Self {
        Self(text.lines().filter_map(|line| line.split_once('=')).map(|(k, v)| (k.into(), v.trim().into())).collect())
    }

    fn get(&self, key: &str) -> Option<&str> {
        self.0.get(key).map(String::as_str)
    }

    fn is_on(&self) -> bool {
        self.get("state") != Some("DISABLED")
    }

    pub fn interface(&self) -> Option<&str> {
        self.get("bss[0]")
    }

    pub fn bssid(&self) -> Option<&str> {
        self.get("bssid[0]")
    }

    pub fn stations(&self) -> Option<u32> {
        self.0
            .iter()
            .filter(|(key, _)| key.starts_with("num_sta["))
            .map(|(_, n)| n.parse().ok())
            .reduce(|a, b| a.zip(b).map(|(a, b): (u32, u32)| a + b))?
    }

    /// MHz.
    pub fn frequency(&self) -> Option<u64> {
        self.get("freq")?.parse().ok().filter(|&frequency| frequency > 0)
    }

    pub fn channel(&self) -> Option<u16> {
        self.get("channel")?.parse().ok().filter(|&channel| channel > 0)
    }

    /// b and g differ only in their rates, which a driver may not list.
    pub fn standard(&self) -> Option<Standard> {
        let flags = [("ieee80211ax", Standard::Ax), ("ieee80211ac", Standard::Ac), ("ieee80211n", Standard::N)];
        let band = Band::of(self.channel()?)?;
        let flagged = flags.into_iter().find(|(flag, standard)| self.get(flag) == Some("1") && standard.is_in(band));
        Some(match flagged {
            Some((_, standard)) => standard,
            None if band == Band::FiveGhz => Standard::A,
            // In units of 500 kbit/s: 1, 2, 5.5 and 11.
            None if self.get("supported_rates")?.split(' ').all(|r| ["02", "04", "0b", "16"].contains(&r)) => {
                Standard::B
            }
            None => Standard::G,
        })
    }

    /// MHz.
    pub fn width(&self) -> u16 {
        match (self.get("he_oper_chwidth").or(self.get("vht_oper_chwidth")), self.get("secondary_channel")) {
            (Some("1"), _) => 80,
            (Some("2" | "3"), _) => 160,
            (_, Some("1" | "-1")) => 40,
            _ => 20,
        }
    }
}

impl Hostapd {
    /// The lab file names its control socket, or else the interface whose socket is in the usual place.
    pub fn of(claim: &Claim) -> Result<Self, String> {
        let cli = match (claim.hostapd.as_deref().map(Path::new), &claim.interface) {
            (Some(socket), _) => {
                let text = |part: Option<&std::ffi::OsStr>| part.unwrap_or_default().to_string_lossy().into_owned();
                let (folder, name) = (text(socket.parent().map(Path::as_os_str)), text(socket.file_name()));
                words("hostapd_cli -p {} -i {}", &[&folder, &name])
            }
            (None, Some(interface)) => words("hostapd_cli -i {}", &[interface]),
            (None, None) if claim.gear => return Err("it has no `hostapd` in the lab file".into()),
            (None, None) => words("hostapd_cli", &[]),
        };
        Ok(Self { cli })
    }

    fn command(&self, words: &[&str]) -> Tool {
        self.cli.iter().cloned().chain(words.iter().map(|&word| word.to_owned())).collect()
    }

    pub async fn status(&self) -> Result<Status, String> {
        let text = tool::run(&self.command(&["status"])).await;
        Ok(Status::parse(&text.map_err(|why| format!("cannot reach its hostapd: {why}"))?))
    }

    /// hostapd refuses to enable a radio that is on, or to disable one that is off.
    pub(super) async fn switch(&self, on: Option<bool>) -> Result<Vec<Step>, String> {
        let Some(on) = on else { return Ok(Vec::new()) };
        let set = |on| self.command(&[if on { "enable" } else { "disable" }]);
        Ok(if self.status().await?.is_on() == on { Vec::new() } else { vec![(set(on), set(!on)).into()] })
    }

    /// The steps from how it is now to `settings`. What hostapd does not report is undone to its default.
    pub(super) async fn configure(&self, settings: &Settings) -> Result<Vec<Step>, String> {
        if *settings == Settings::default() {
            return Ok(Vec::new());
        }
        if settings.queue.is_some() || settings.background.is_some_and(|share| share > 0.0) {
            let key = if settings.queue.is_some() { "queue" } else { "background" };
            return Err(format!("`{key}` can be simulated, but not set on a real access point"));
        }
        let status = self.status().await?;
        let channel = status.channel().filter(|&channel| Band::of(channel).is_some());
        let old = Cell { width: status.width(), ..Cell::new(channel.ok_or("hostapd is on no channel that is known")?) };
        let was = status.standard().unwrap_or(Standard::G);
        let standard = Radio::new(was).configured(settings).map_err(|impossible| impossible.why)?.standard;
        let new = old.configured(standard, settings).map_err(|impossible| impossible.why)?;
        let (before, after) = (keys(was, &old, false), keys(standard, &new, settings.rts == Some(true)));
        // A value such as -1 must not be taken for an option.
        let set = |(key, value): &(&str, String)| self.command(&["--", "set", key, value]);
        let changed = before.iter().zip(&after).filter(|(before, after)| before != after);
        let mut steps: Vec<Step> = changed.map(|(before, after)| (set(after), set(before)).into()).collect();
        if !steps.is_empty() && status.is_on() {
            let (enable, disable) = (self.command(&["enable"]), self.command(&["disable"]));
            steps.insert(0, (disable.clone(), enable.clone()).into());
            steps.push((enable, disable).into());
        }
        let interface = status.interface().unwrap_or_default();
        steps.extend(radio::rates(interface, standard, new.band() == Band::FiveGhz, settings));
        Ok(steps)
    }

    /// Waits until the radio is up again, and checks that it is where it was told to be.
    pub(super) async fn settle(&self, settings: &Settings) -> Result<(), String> {
        let waiting = async {
            loop {
                let status = self.status().await?;
                if matches!(status.get("state"), Some("ENABLED" | "DISABLED")) {
                    return Ok::<_, String>(status);
                }
                tokio::time::sleep(Duration::from_millis(100)).await;
            }
        };
        let status = tokio::time::timeout(SETTLE, waiting).await.map_err(|_| "its radio did not come back up")??;
        match (settings.channel.zip(status.channel()), settings.standard.zip(status.standard())) {
            (Some((wanted, is)), _) if wanted != is => Err(format!("hostapd chose channel {is}, not {wanted}")),
            (_, Some((wanted, is))) if wanted != is => Err(format!("hostapd fell back to 802.11{is}, not {wanted}")),
            _ => Ok(()),
        }
    }
}

/// A cell in the keys of hostapd.conf.
fn keys(standard: Standard, cell: &Cell, rts: bool) -> Vec<(&'static str, String)> {
    let (five_ghz, (low, high)) = (cell.band() == Band::FiveGhz, cell.span());
    let primary = 5 * cell.channel + if five_ghz { 5000 } else { 2407 };
    let second = if cell.width == 20 {
        "[HT20]"
    } else if (primary - low) % 40 < 20 {
        "[HT40+]"
    } else {
        "[HT40-]"
    };
    let mode = if five_ghz {
        "a"
    } else if standard == Standard::B {
        "b"
    } else {
        "g"
    };
    let width = (cell.width / 80).to_string();
    let centre = if five_ghz && cell.width > 20 { ((low + high) / 2 - 5000) / 5 } else { 0 };
    // Group frames go at the lowest basic rate, which is in units of 100 kbit/s.
    let usual = match mode {
        "a" => "60 120 240",
        "b" => "10 20",
        _ => "10 20 55 110",
    };
    let basic = cell.multicast_rate.map_or(usual.to_owned(), |rate| (rate.0 / 100_000).to_string());
    let flag = |on: bool| u8::from(on).to_string();
    let mut keys = vec![
        ("hw_mode", mode.to_owned()),
        ("channel", cell.channel.to_string()),
        ("ieee80211n", flag(standard >= Standard::N)),
        ("ieee80211ac", flag(standard >= Standard::Ac && five_ghz)),
        ("ieee80211ax", flag(standard == Standard::Ax)),
        ("ht_capab", second.to_owned()),
        ("basic_rates", basic),
        ("max_num_sta", cell.max_clients.to_string()),
        ("rts_threshold", if rts { "0" } else { "-1" }.to_owned()),
    ];
    for (applies, width_key, centre_key) in [
        (standard >= Standard::Ac, "vht_oper_chwidth", "vht_oper_centr_freq_seg0_idx"),
        (standard == Standard::Ax, "he_oper_chwidth", "he_oper_centr_freq_seg0_idx"),
    ] {
        keys.push((width_key, if applies { width.clone() } else { "0".into() }));
        keys.push((centre_key, if applies { centre } else { 0 }.to_string()));
    }
    keys
}
