//! How a radio sends: its RTS threshold, and the rates that it may use.

use std::io::ErrorKind;
use std::time::Instant;

use downbeat_core::BitRate;
use downbeat_core::radio::{Band, Settings, Standard};
use serde::{Deserialize, Serialize};

use super::counters::Peers;
use super::netlink::{Attributes, Command, ask};
use super::wiphy::{Abilities, RTS_OFF, Role, Wiphy, band_number};

const ATTR_TX_RATES: u16 = 90;
const TXRATE_LEGACY: u16 = 1;
const TXRATE_HT: u16 = 2;
const TXRATE_VHT: u16 = 3;
const TXRATE_HE: u16 = 5;

/// After this many frames, the last one's rate shows whether the driver keeps to a mask.
const TELLING: u64 = 50;

#[derive(Clone, Serialize, Deserialize)]
pub struct Sending {
    /// Those of one radio.
    interfaces: Vec<String>,
    found_rts: u32,
    /// Whether the run may have limited its rates. Linux cannot say which were allowed before.
    masked: bool,
    #[serde(skip)]
    watch: Option<Watch>,
}

/// A fixed MCS, and how things stood when it was set.
#[derive(Clone)]
struct Watch {
    mcs: u8,
    since: Instant,
    peers: Peers,
}

#[derive(Default)]
pub struct Plan {
    rts: Option<bool>,
    /// The first of these that the kernel takes.
    masks: Vec<Attributes>,
    mcs: Option<u8>,
}

impl Sending {
    pub fn new(interfaces: Vec<String>, wiphy: &Wiphy) -> Self {
        Self { interfaces, found_rts: wiphy.rts_threshold, masked: false, watch: None }
    }

    /// For a radio that speaks `standard` in `band`.
    pub fn plan(&mut self, wiphy: &Wiphy, standard: Standard, band: Band, settings: &Settings) -> Result<Plan, String> {
        let Settings { rate, mcs, spatial_streams: streams, rts, .. } = *settings;
        let most = wiphy.bands.get(&band).map_or(1, |band| band.streams.max(1));
        let masks = match rate {
            _ if streams > Some(most) => return Err(format!("its radio has no more than {most} spatial streams")),
            Some(rate) => legacy_masks(rate, band),
            None if standard < Standard::N || (mcs, streams) == (None, None) => Vec::new(),
            None if standard == Standard::Be => return Err("Linux cannot fix the rate of an 802.11be link".into()),
            None => {
                let streams = streams.unwrap_or(standard.default_streams());
                let add = |mask: Attributes, (&band, abilities)| {
                    mask.with_nested(band_number(band), &mcs_mask(abilities, mcs, streams))
                };
                vec![wiphy.bands.iter().fold(Attributes::default(), add)]
            }
        };
        self.masked |= !masks.is_empty();
        Ok(Plan { rts, masks, mcs })
    }

    /// Fails if the driver has been sending faster than it was told, so that no test passes on such a rate.
    pub async fn check(&mut self) -> Result<(), String> {
        let Some(Watch { mcs, since, peers }) = self.watch.take() else { return Ok(()) };
        let now = Peers::of(&self.interfaces).await.unwrap_or_default();
        let busy = now.growth(&peers, since.elapsed()).filter(|(_, [_, _, sent, ..])| *sent >= Some(TELLING));
        match busy.filter_map(|(peer, _)| peer.mcs).max() {
            Some(used) if used > mcs => Err(format!("its driver ignored `mcs = {mcs}`, and sent at MCS {used}")),
            _ => Ok(()),
        }
    }

    /// Rates can be set only while the interfaces are `up`.
    pub async fn carry_out(&mut self, plan: &Plan, role: Role, up: bool) -> Result<(), String> {
        let (first, threshold) =
            (&self.interfaces[0], plan.rts.map_or(self.found_rts, |on| if on { 0 } else { RTS_OFF }));
        if Wiphy::of(first, role).await?.rts_threshold != threshold {
            Wiphy::set_rts_threshold(first, threshold).await?;
        }
        if !self.masked || !up {
            return Ok(());
        }
        for interface in &self.interfaces {
            set_rates(interface, &plan.masks).await.map_err(|why| format!("its radio refused the rate: {why}"))?;
        }
        self.masked = !plan.masks.is_empty();
        if let Some(mcs) = plan.mcs {
            let peers = Peers::of(&self.interfaces).await;
            self.watch = peers.map(|peers| Watch { mcs, since: Instant::now(), peers });
        }
        Ok(())
    }
}

/// With no mask, every rate is allowed again.
async fn set_rates(interface: &str, masks: &[Attributes]) -> std::io::Result<()> {
    let set = async |request| ask(interface, Command::SetTxBitrateMask, request).await.map(drop);
    let Some((last, earlier)) = masks.split_last() else { return set(Attributes::default()).await };
    for mask in earlier {
        match set(Attributes::default().with_nested(ATTR_TX_RATES, mask)).await {
            Err(why) if why.kind() == ErrorKind::InvalidInput => {}
            result => return result,
        }
    }
    set(Attributes::default().with_nested(ATTR_TX_RATES, last)).await
}

/// Linux refuses a mask that has none of the cell's basic rates. So the rate is tried alone, and then with each slower one.
fn legacy_masks(rate: BitRate, band: Band) -> Vec<Attributes> {
    let mut rates = if band == Band::TwoGhz { Standard::G } else { Standard::A }.rates().to_vec();
    rates.sort();
    let mask = |&slower: &BitRate| {
        let halves = [rate, slower].map(|rate| (rate.0 / 500_000) as u8);
        Attributes::default().with_nested(band_number(band), &Attributes::default().with(TXRATE_LEGACY, halves))
    };
    rates.iter().rev().filter(|&&slower| slower <= rate).map(mask).collect()
}

/// It covers every standard of the band, since the other end decides which is spoken, and may have fewer streams.
fn mcs_mask(abilities: &Abilities, mcs: Option<u8>, streams: u8) -> Attributes {
    let streams = streams.min(abilities.streams);
    let kinds = [(Standard::N, TXRATE_HT), (Standard::Ac, TXRATE_VHT), (Standard::Ax, TXRATE_HE)];
    kinds.into_iter().filter(|(it, _)| abilities.standards.contains(it)).fold(
        Attributes::default(),
        |mask, (it, kind)| {
            let top = it.top_mcs().unwrap_or_default();
            let allowed = mcs.map_or(0..=top, |mcs| mcs.min(top)..=mcs.min(top));
            let value: Vec<u8> = if it == Standard::N {
                (0..streams).flat_map(|stream| allowed.clone().map(move |mcs| 8 * stream + mcs)).collect()
            } else {
                let bits: u16 = allowed.map(|mcs| 1 << mcs).sum();
                (0..8).flat_map(|stream| if stream < streams { bits } else { 0 }.to_ne_bytes()).collect()
            };
            mask.with(kind, value)
        },
    )
}
