//! The keys of a lab file's tables.

use downbeat_config::{FromToml, Json, Share, Speed, Table, Value, Whole, json, keys, object_schema, quantity};
use downbeat_core::lab::{Capacity, Control, Signal};
use downbeat_core::radio::{Band, Queueing, Settings, Standard};
use downbeat_core::units::Dimension;
use downbeat_core::{BitRate, Kind, Nanos};
use downbeat_diagnostic::{Diagnostic, Span, composed, suggestion};

keys! {
    pub struct Common {
        /// What scores and results call it. With `count`, the members are NAME-001 and so on.
        name: String,
        /// How many of these there are.
        count: Whole<0, 100_000>,
        /// The groups that it is in.
        groups: Vec<String>,
        /// Where its agent listens, as host:port. {n} is its number, and {n:03} pads it.
        agent: String,
        /// For gear without an agent: the component whose agent carries out its actions.
        via: String,
        /// The destination that `lab deploy` gives to ssh, if not the agent's host.
        ssh: String,
        /// Where test traffic reaches it, if not at the agent's host.
        address: String,
        /// The network interface under test.
        interface: String,
        /// Whether commands have a wire of their own or share the Wi-Fi under test.
        control: Word<Control> = "wired",
        /// How long it may be silent before it is dropped.
        grace: Nanos = "15s",
        /// Values that a score reads on it, as vars.NAME. In their texts, {n} is its number.
        vars: serde_json::Map<String, Json>,
        /// How fast its model and its workers work: at 2, work takes half the time.
        speed: Speed = 1,
        /// The chance that one piece of its model's work fails.
        failure_rate: Share = 0,
    }
}

keys! {
    pub struct RadioKeys {
        /// "ac" on an access point, or "ax" at 6 GHz. A laptop takes its access point's.
        standard: Word<Standard>,
        /// The fixed rate at which a b, g or a radio sends, in Mbit/s.
        rate: Mbps,
        /// The fixed MCS at which an n, ac, ax or be radio sends.
        mcs: Whole<0, 255>,
        /// 2 from 802.11n on.
        spatial_streams: Whole<0, 255>,
        /// RTS/CTS before each data frame.
        rts: bool,
        /// The length of its send queue.
        queue_packets: Whole<1, 1_000_000> = 500,
        /// How long a packet may wait in that queue.
        queue_lifetime: Nanos = "500ms",
    }
}

keys! {
    pub struct CellKeys {
        /// In GHz. Without it the channel and the standard choose between 2.4 and 5.
        band: Ghz,
        /// Access points are spread over free channels unless this is given.
        channel: Whole<0, 999>,
        /// The channel's width in MHz.
        width: Whole<0, 999>,
        /// In Mbit/s. The lowest basic rate unless given.
        multicast_rate: Mbps,
        /// "airtime" gives each laptop the same share of the air.
        queue: Word<Queueing>,
        /// The most laptops that may join.
        max_clients: Whole<1, 2007>,
        /// The share of the airtime that neighbours take.
        background: Share,
        /// The path of hostapd's control socket.
        hostapd: String,
    }
}

keys! {
    pub struct StationKeys {
        /// The access point that it starts on. Laptops are spread evenly unless this is given.
        access_point: String,
        /// dBm at the access point, or { mean, sd }.
        signal: Dbm = -55,
        /// Whether it dozes between beacons.
        power_save: bool = false,
    }
}

keys! {
    pub struct LaptopKeys {
        /// Whether it is on a wire instead of the air.
        wired: bool = false,
    }
}

keys! {
    pub struct HostKeys {
        /// Whether `run --mixed` runs its real commands in a network namespace, on the simulated network.
        emulated: bool,
        /// How many requests it serves at once. There is no limit unless this is given.
        workers: Whole<1, 1_000_000>,
        /// How many requests may wait for a worker. One more is refused. 100,000 unless given.
        queue_limit: Whole<0, 1_000_000>,
        /// How long a request that states no `work` holds a worker.
        work: Nanos = "0s",
    }
}

keys! {
    pub struct WireKeys {
        /// The rate of its wire.
        link_rate: BitRate = "1Gbps",
        /// The one-way delay of its wire.
        link_delay: Nanos = "50us",
    }
}

/// Every key that a table of this kind may have, with its JSON Schema.
pub fn properties(kind: Kind) -> Vec<(&'static str, Json)> {
    let own = match kind {
        Kind::AccessPoint => [RadioKeys::properties(), CellKeys::properties()].concat(),
        Kind::Laptop => {
            [RadioKeys::properties(), StationKeys::properties(), LaptopKeys::properties(), HostKeys::properties()]
                .concat()
        }
        Kind::Server => HostKeys::properties(),
        Kind::Switch => return Common::properties(),
    };
    [Common::properties(), own, WireKeys::properties()].concat()
}

/// One table of the file.
pub struct Entry {
    pub kind: Kind,
    pub name: String,
    pub table: Table,
    pub common: Common,
    pub radio: RadioKeys,
    pub cell: CellKeys,
    pub station: StationKeys,
    pub wire: WireKeys,
    pub host: HostKeys,
    pub wireless: bool,
    pub emulated: bool,
}

impl Entry {
    pub fn read((kind, table): (Kind, Table), errors: &mut Vec<Diagnostic>) -> Option<Self> {
        let wireless = kind == Kind::Laptop && !LaptopKeys::read(&table, errors).wired;
        let mut known = Self::keys(kind, wireless);
        if kind == Kind::Laptop {
            let (others, problem, hint) = match wireless {
                true => (WireKeys::KEYS.to_vec(), "a wireless laptop", "add `wired = true`, or remove this key"),
                false => ([RadioKeys::KEYS, StationKeys::KEYS].concat(), "a wired laptop", "remove it, or `wired`"),
            };
            for (key, field) in table.fields.iter().filter(|(key, _)| others.contains(&key.as_str())) {
                errors.push(Diagnostic::error(field.key_span, format!("{problem} has no `{key}`")).hint(hint));
            }
            known.extend(others);
        }
        // `unused` has more to say of these than that they are unknown.
        known.extend(WireKeys::KEYS.iter().filter(|_| kind == Kind::Switch));
        table.refuse_others(&format!("[[{kind}]]"), &known, errors);
        let mut common = Common::read(&table, errors);
        let (radio, cell) = (RadioKeys::read(&table, errors), CellKeys::read(&table, errors));
        let (mut station, wire) = (StationKeys::read(&table, errors), WireKeys::read(&table, errors));
        let names = [&mut common.name, &mut common.via, &mut station.access_point].into_iter().flatten();
        names.chain(common.groups.iter_mut().flatten()).for_each(|name| *name = composed(name));
        if !table.fields.keys().any(|key| key.eq_ignore_ascii_case("name")) {
            errors.push(Diagnostic::error(table.span, format!("this {kind} has no name")).hint("add name = \"...\""));
        }
        let host = HostKeys::read(&table, errors);
        let emulated = host.emulated == Some(true);
        let is_host = matches!(kind, Kind::Laptop | Kind::Server);
        if let Some(key) = ["agent", "via"].iter().find(|key| emulated && is_host && table.fields.contains_key(**key)) {
            let error = Diagnostic::error(table.span_of("emulated"), format!("an emulated {kind} has no `{key}`"));
            errors.push(error.hint(format!("it runs on the conductor's machine; remove `emulated` or `{key}`")));
        }
        let name = common.name.clone()?;
        Some(Self { kind, name, table, common, radio, cell, station, wire, host, wireless, emulated })
    }

    /// The keys that have a meaning for this kind of component.
    pub fn keys(kind: Kind, wireless: bool) -> Vec<&'static str> {
        let own: &[&[&str]] = match kind {
            Kind::AccessPoint => &[RadioKeys::KEYS, CellKeys::KEYS, WireKeys::KEYS],
            Kind::Laptop if wireless => &[HostKeys::KEYS, LaptopKeys::KEYS, RadioKeys::KEYS, StationKeys::KEYS],
            Kind::Laptop => &[HostKeys::KEYS, LaptopKeys::KEYS, WireKeys::KEYS],
            Kind::Server => &[HostKeys::KEYS, WireKeys::KEYS],
            Kind::Switch => &[],
        };
        [Common::KEYS, &own.concat()].concat()
    }

    pub fn count(&self) -> usize {
        self.common.count.map_or(1, |count| count.0 as usize)
    }

    pub fn span_of(&self, key: &str) -> Span {
        self.table.span_of(key)
    }

    pub fn capacity(&self) -> Capacity {
        let queue_limit = self.host.queue_limit.map_or(Capacity::default().queue_limit, |limit| limit.0);
        Capacity { workers: self.host.workers.map(|workers| workers.0), queue_limit }
    }

    pub fn stated(&self) -> Settings {
        let (radio, cell) = (&self.radio, &self.cell);
        Settings {
            standard: radio.standard.map(|word| word.0),
            band: cell.band.map(|band| band.0),
            channel: cell.channel.map(|n| n.0 as u16),
            width: cell.width.map(|n| n.0 as u16),
            rate: radio.rate.map(|rate| rate.0),
            mcs: radio.mcs.map(|n| n.0 as u8),
            spatial_streams: radio.spatial_streams.map(|n| n.0 as u8),
            rts: radio.rts,
            multicast_rate: cell.multicast_rate.map(|rate| rate.0),
            queue: cell.queue.map(|word| word.0),
            max_clients: cell.max_clients.map(|n| n.0),
            background: cell.background.map(|share| share.0),
        }
    }
}

/// One of an enum's words.
#[derive(Clone, Copy)]
pub struct Word<T>(pub T);

macro_rules! from_word {
    ($($type:ty),*) => {$(
        impl FromToml for Word<$type> {
            fn from_toml(value: &Value) -> Result<Self, String> {
                let word = String::from_toml(value)?;
                let word = word.trim_start_matches("802.11");
                <$type>::parse(word).map(Self).ok_or_else(|| suggestion(word, <$type>::WORDS.iter().copied()).unwrap_or_default())
            }

            fn schema() -> Json {
                json!({ "enum": <$type>::WORDS })
            }
        }
    )*};
}

from_word!(Control, Standard, Queueing);

#[derive(Clone, Copy)]
pub struct Ghz(pub Band);

impl FromToml for Ghz {
    fn from_toml(value: &Value) -> Result<Self, String> {
        let written =
            value.as_str().map(|text| text.to_lowercase().trim_end_matches("ghz").trim().parse().unwrap_or(0.0));
        let ghz = written.or(value.as_float()).or(value.as_integer().map(|whole| whole as f64));
        Ok(Self(Band::in_ghz(ghz.unwrap_or(0.0))?))
    }

    fn schema() -> Json {
        json!({ "enum": [2.4, 5, 6] })
    }
}

/// A radio's rate, where a bare number counts Mbit/s.
#[derive(Clone, Copy)]
pub struct Mbps(pub BitRate);

impl FromToml for Mbps {
    fn from_toml(value: &Value) -> Result<Self, String> {
        quantity(value)?.as_radio_rate().map(Self).ok_or_else(|| "write a rate in Mbit/s, such as 54".into())
    }

    fn schema() -> Json {
        json!({ "type": ["number", "string"] })
    }
}

#[derive(Clone, Copy)]
pub struct Dbm(pub Signal);

impl FromToml for Dbm {
    fn from_toml(value: &Value) -> Result<Self, String> {
        let number = |value| quantity(value).ok()?.as_dimension(Dimension::Number);
        let (mean, sd) = match value.as_table() {
            Some(table) if table.keys().any(|key| key != "mean" && key != "sd") => (None, None),
            Some(table) => (table.get("mean").and_then(number), table.get("sd").map_or(Some(0.0), number)),
            None => (number(value), Some(0.0)),
        };
        match (mean, sd) {
            (Some(mean @ -120.0..=0.0), Some(sd @ 0.0..=50.0)) => Ok(Self(Signal { mean, sd })),
            _ => Err("write dBm from -120 to 0, such as -55 or { mean = -58, sd = 6 }".into()),
        }
    }

    fn schema() -> Json {
        let dbm = json!({ "type": "number", "minimum": -120, "maximum": 0 });
        let sd = json!({ "type": "number", "minimum": 0, "maximum": 50 });
        json!({ "anyOf": [dbm, object_schema(vec![("mean", dbm.clone()), ("sd", sd)], &["mean"])] })
    }
}
