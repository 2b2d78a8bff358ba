//! The file that a running hostapd was started with, for the settings that it does not report.

use std::collections::BTreeMap;
use std::io::Read;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::status::Status;

/// Only these are kept, so that no key or passphrase reaches the journal.
const KEPT: [&str; 9] = [
    "basic_rates",
    "country_code",
    "ht_capab",
    "ieee80211",
    "max_num_sta",
    "op_class",
    "require_",
    "supported_rates",
    "wmm_enabled",
];
const LARGEST: u64 = 1 << 20;

/// The keys of each network, by its interface.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Config(Vec<(String, BTreeMap<String, String>)>);

impl Config {
    /// Looks through the files on the command line of `process`, and where OpenWrt writes them.
    pub fn of(process: i32, status: &Status) -> Option<Self> {
        let process = PathBuf::from(format!("/proc/{process}"));
        let words = |name| std::fs::read(process.join(name)).map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        let (arguments, environment) = (words("cmdline").ok()?, words("environ").unwrap_or_default());
        let inside = |path: &Path| process.join("root").join(path.strip_prefix("/").unwrap_or(path));
        // A daemon has left the folder that it was started in.
        let started_in = environment.split('\0').find_map(|variable| variable.strip_prefix("PWD=")).unwrap_or("/");
        let places = |name: &str| {
            let here = Path::new(name).is_relative().then(|| process.join("cwd").join(name));
            here.into_iter().chain([inside(&Path::new(started_in).join(name))])
        };
        let openwrt = format!("/var/run/hostapd-{}.conf", status.get("phy").unwrap_or_default());
        let first = status.interfaces().into_iter().next()?;
        arguments.split('\0').skip(1).chain([&*openwrt]).flat_map(places).find_map(|path| {
            let mut bytes = Vec::new();
            path.is_file().then(|| std::fs::File::open(&path))?.ok()?.take(LARGEST).read_to_end(&mut bytes).ok()?;
            Some(Self::parse(&String::from_utf8_lossy(&bytes))).filter(|config| config.0[0].0 == first)
        })
    }

    pub fn parse(text: &str) -> Self {
        let mut networks = vec![(String::new(), BTreeMap::new())];
        for (key, value) in text.lines().filter_map(|line| line.split_once('=')) {
            let (interface, keys) = networks.last_mut().expect("it starts with one");
            match key {
                "interface" => *interface = value.into(),
                "bss" => networks.push((value.into(), BTreeMap::new())),
                _ if KEPT.iter().any(|kept| key.starts_with(kept)) => drop(keys.insert(key.into(), value.into())),
                _ => {}
            }
        }
        Self(networks)
    }

    /// A key of one network, or with `None` of the radio. Those may stand anywhere in the file, and the last one holds.
    pub fn get(&self, network: Option<&str>, key: &str) -> Option<&str> {
        let mut networks =
            self.0.iter().rev().filter(|(interface, _)| network.is_none_or(|wanted| wanted == interface));
        networks.find_map(|(_, keys)| keys.get(key)).map(String::as_str)
    }
}
