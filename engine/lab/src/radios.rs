//! Gives access points their channels, and laptops their access points.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use downbeat_core::lab::{Attachment, Station};
use downbeat_core::radio::{Band, Cell, Impossible, Radio, Settings, Standard};
use downbeat_core::{ComponentId, Kind, Lab};
use downbeat_diagnostic::Diagnostic;

use crate::keys::Entry;
use crate::resolve::{Members, wire};

const TWO_GHZ: &[u16] = &[1, 6, 11];
const FIVE_GHZ: &[u16] = &[
    36, 40, 44, 48, 52, 56, 60, 64, 100, 104, 108, 112, 116, 120, 124, 128, 132, 136, 140, 144, 149, 153, 157, 161, 165,
];

/// Those that laptops look at unprompted (802.11ax, 26.17.2.3.3).
const SIX_GHZ: &[u16] = &[5, 21, 37, 53, 69, 85, 101, 117, 133, 149, 165, 181, 197, 213, 229];

/// The channels that access points are spread over.
fn preferred(band: Band) -> &'static [u16] {
    match band {
        Band::TwoGhz => TWO_GHZ,
        Band::FiveGhz => FIVE_GHZ,
        Band::SixGhz => SIX_GHZ,
    }
}

pub fn attach(lab: &mut Lab, tables: &[Members], errors: &mut Vec<Diagnostic>) {
    let old_laptop = |(entry, _): &Members| entry.wireless && entry.stated().standard.is_some_and(|s| s <= Standard::G);
    let band = if tables.iter().any(old_laptop) { Band::TwoGhz } else { Band::FiveGhz };
    // What the file pins down goes first, so that the rest spreads around it.
    let mut access_points: Vec<_> = tables.iter().filter(|(entry, _)| entry.kind == Kind::AccessPoint).collect();
    access_points.sort_by_key(|(entry, _)| entry.cell.channel.is_none());
    let cells = Band::ALL.iter().flat_map(|&band| preferred(band).iter().map(move |&channel| Cell::new(band, channel)));
    let mut crowding: Vec<_> = cells.map(|cell| (cell, 0)).collect();
    let before = errors.len();
    for table in access_points {
        errors.extend(attach_access_points(lab, table, band, &mut crowding).err());
    }
    if errors.len() > before {
        return;
    }
    let mut laptops: Vec<_> = tables.iter().filter(|(entry, members)| entry.wireless && !members.is_empty()).collect();
    laptops.sort_by_key(|(entry, _)| (entry.station.access_point.is_none(), entry.stated().standard.is_none()));
    let mut clients = vec![0; lab.components.len()];
    for table in laptops {
        errors.extend(attach_laptops(lab, table, &mut clients).err());
    }
}

fn blame(entry: &Entry) -> impl Fn(Impossible) -> Diagnostic {
    |Impossible { key, why }| Diagnostic::error(entry.span_of(key), format!("this `{key}` cannot be")).hint(why)
}

fn radio(entry: &Entry, standard: Standard) -> Result<Radio, Diagnostic> {
    let (queue_packets, queue_lifetime) = (entry.radio.queue_packets.0, entry.radio.queue_lifetime);
    Radio { queue_packets, queue_lifetime, ..Radio::new(standard) }.configured(&entry.stated()).map_err(blame(entry))
}

/// `crowding` counts the cells on each 20 MHz channel. `band` is for the standards that have both.
fn attach_access_points(
    lab: &mut Lab,
    (entry, members): &Members,
    band: Band,
    crowding: &mut [(Cell, u32)],
) -> Result<(), Diagnostic> {
    let stated = entry.stated();
    let radio = radio(entry, if stated.band == Some(Band::SixGhz) { Standard::Ax } else { Standard::Ac })?;
    let two_ghz = !radio.standard.is_in(Band::FiveGhz) || (band == Band::TwoGhz && radio.standard.is_in(band));
    let band = stated.band.unwrap_or(if two_ghz { Band::TwoGhz } else { Band::FiveGhz });
    let on =
        |&channel| Cell::new(band, channel).configured(radio.standard, &Settings { channel: Some(channel), ..stated });
    let channels = if stated.channel.is_some() { stated.channel.as_slice() } else { preferred(band) };
    let choices: Vec<_> = channels.iter().filter_map(|channel| on(channel).ok()).collect();
    if choices.is_empty() {
        on(&channels[0]).map_err(blame(entry))?;
    }
    for component in &mut lab.components[members.clone()] {
        let crowd = |cell: &&Cell| crowding.iter().filter(|(other, _)| cell.overlaps(other)).map(|(_, n)| *n).max();
        let cell = *choices.iter().min_by_key(crowd).expect("every band has a channel");
        crowding.iter_mut().filter(|(other, _)| cell.overlaps(other)).for_each(|(_, n)| *n += 1);
        component.attachment = Attachment::AccessPoint { radio, cell, uplink: wire(entry) };
    }
    Ok(())
}

fn attach_laptops(lab: &mut Lab, (entry, members): &Members, clients: &mut [u32]) -> Result<(), Diagnostic> {
    let cell_of = |id: ComponentId| match lab[id].attachment {
        Attachment::AccessPoint { radio, cell, .. } => Some((id, radio.standard, cell)),
        _ => None,
    };
    let all = &lab.groups[Kind::AccessPoint.plural()];
    let wanted = entry.station.access_point.as_deref();
    let offered: Vec<_> = wanted
        .map_or(Some(all), |name| lab.groups.get(name))
        .map_or(Vec::new(), |ids| ids.iter().filter_map(|&id| cell_of(id)).collect());
    if offered.is_empty() {
        let error = |message| Diagnostic::error(entry.span_of("access_point"), message);
        return Err(match wanted {
            Some(name) => {
                error(format!("no access point named `{name}`")).suggest(name, all.iter().map(|&id| &*lab[id].name))
            }
            None => error(format!("`{}` is wireless, but the lab has no access point", entry.name))
                .hint("add an [[access_point]], or `wired = true` here"),
        });
    }
    let stated = entry.stated().standard;
    let (mut choices, mut mistake) = (Vec::new(), None);
    for &(id, standard, cell) in &offered {
        if stated.is_none_or(|own| own.with(standard, cell.band).is_some()) {
            match radio(entry, stated.unwrap_or(standard)) {
                Ok(radio) => choices.push((id, radio, cell.max_clients)),
                Err(error) => mistake = Some(error),
            }
        }
    }
    if choices.is_empty() {
        let (id, standard, cell) = offered[0];
        let message = format!("`{}` can join no access point", entry.name);
        let hint = format!("`{}` is 802.11{standard} at {} GHz, out of this radio's band", lab[id].name, cell.band);
        return Err(mistake.unwrap_or_else(|| Diagnostic::error(entry.span_of("standard"), message).hint(hint)));
    }
    let rank = |at: usize, clients: &[u32]| {
        let (id, _, room) = choices[at];
        Reverse((clients[id.index()] >= room, clients[id.index()], at))
    };
    let mut emptiest: BinaryHeap<_> = (0..choices.len()).map(|at| rank(at, clients)).collect();
    for component in &mut lab.components[members.clone()] {
        let Reverse((.., at)) = emptiest.pop().expect("each one taken is put back");
        let (access_point, radio, _) = choices[at];
        clients[access_point.index()] += 1;
        emptiest.push(rank(at, clients));
        let (signal, power_save) = (entry.station.signal.0, entry.station.power_save);
        let follows_standard = stated.is_none();
        component.attachment =
            Attachment::Wireless(Station { radio, follows_standard, access_point, signal, power_save });
    }
    Ok(())
}
