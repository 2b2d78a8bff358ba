//! The capacity of the links that held transfers back.
//!
//! A link's throughput while it is busy is only a lower bound on its capacity. It is taken for the capacity where the
//! link was as busy as it has ever been seen, and the other end was not: that is a bottleneck. Other links keep the lab
//! file's rate, so that a larger lab is not held to what a smaller one happened to need.

use std::collections::{BTreeMap, BTreeSet};

use downbeat_core::lab::Attachment;
use downbeat_core::{BitRate, Kind};
use downbeat_store::text;
use statrs::statistics::{Data, OrderStatistics};

use crate::throughput::{End, Rates, Throughput};
use crate::{Evidence, Findings, median};

/// How many stretches of traffic must reach a rate for it to count.
const FEWEST_STRETCHES: usize = 3;
/// A link is full from the first share of its peak, and clearly has room below the second. Guesses.
const FULL: f64 = 0.8;
const ROOMY: f64 = 0.65;

type Peaks<'a> = BTreeMap<&'a str, f64>;

/// The typical rate of each name's fullest stretches, where it has enough of them.
fn peaks<'a>(rates: &Rates<'a>) -> Peaks<'a> {
    let peak = |rates: &[f64]| {
        let mut rates = rates.to_vec();
        rates.sort_by(|a, b| b.total_cmp(a));
        let reached = *rates.get(FEWEST_STRETCHES - 1)?;
        median(rates.into_iter().take_while(|&rate| rate >= FULL * reached))
    };
    rates.iter().filter_map(|(&name, rates)| Some((name, peak(rates)?))).collect()
}

/// What the model's cells carry beside the neighbours that have been fitted.
fn modelled_air<'a>(dry: &Throughput<'a>, found: &Findings) -> Rates<'a> {
    let cells = dry.links.iter().filter_map(|(&name, end)| {
        let Attachment::AccessPoint { cell, .. } = end.link.attachment else { return None };
        let background = found.machines.get(name).and_then(|it| it.background).unwrap_or(cell.background);
        let left = (1.0 - background) / (1.0 - cell.background);
        Some((name, dry.of_links[name].iter().map(|rate| rate * left).collect()))
    });
    cells.collect()
}

/// The links that were the limit.
#[derive(Default)]
struct Bottlenecks<'a> {
    /// These two count the transfers that show it.
    classes: BTreeMap<&'a str, usize>,
    links: BTreeMap<&'a str, usize>,
    /// For a class that is only taken to be a bottleneck, the one that it might as well have been.
    rivals: BTreeMap<&'a str, &'a str>,
}

impl<'a> Bottlenecks<'a> {
    fn find(real: &Throughput<'a>, of_classes: &Peaks, of_links: &Peaks, air: &Rates) -> Self {
        // A cell carries less for many laptops, or for distant ones, and is no less full for that.
        let crowded: Peaks =
            air.iter().map(|(&name, rates)| (name, Data::new(rates.clone()).lower_quartile())).collect();
        let share = |peaks: &Peaks, name: &str, end: &End| peaks.get(name).map_or(0.0, |peak| end.rate / peak);
        let fullness = |end: &End| share(of_classes, end.class, end).max(share(&crowded, &end.link.name, end));
        // The likelier limit is the air, unless a wire is close to its stated rate.
        let suspicion = |end: &End| if end.link.kind == Kind::AccessPoint { FULL } else { end.rate / end.stated() };
        let (mut found, mut ties) = (Self::default(), BTreeSet::new());
        for ends in &real.transfers {
            let mut ends: Vec<_> = ends.iter().flatten().collect();
            ends.sort_by(|a, b| suspicion(b).total_cmp(&suspicion(a)));
            let is_any_full = ends.iter().any(|end| fullness(end) >= FULL);
            match ends.iter().filter(|end| is_any_full && fullness(end) >= ROOMY).collect::<Vec<_>>()[..] {
                [a, b] if a.class != b.class => drop(ties.insert((a.class, b.class))),
                [only, ..] => *found.classes.entry(only.class).or_default() += 1,
                // A machine that is slower than its like was held back by its own link.
                [] => {
                    let slow = ends.iter().filter(|end| share(of_links, &end.link.name, end) >= FULL);
                    slow.take(1).for_each(|end| *found.links.entry(&end.link.name).or_default() += 1);
                }
            }
        }
        found.classes.retain(|_, count| *count >= FEWEST_STRETCHES);
        found.links.retain(|name, count| *count >= FEWEST_STRETCHES.max(real.of_links[name].len() / 2));
        for (first, second) in ties {
            if !found.classes.contains_key(first) && !found.classes.contains_key(second) {
                found.classes.insert(first, 0);
                found.rivals.insert(first, second);
            }
        }
        found
    }
}

pub fn fit<E>(runs: &[&Evidence<E>], found: &mut Findings) {
    let (mut real, mut dry) = (Throughput::default(), Throughput::default());
    for run in runs.iter().filter(|run| run.used_links) {
        real.add(&run.lab, &run.real);
        dry.add(&run.lab, &run.dry);
    }
    if runs.iter().all(|run| !run.used_links) && runs.iter().any(|run| !run.real.transfers.is_empty()) {
        found.not_fitted.push("links: under --local or --mixed, traffic does not cross the lab's own".into());
    }
    let (of_classes, of_links, air) = (peaks(&real.of_classes), peaks(&real.of_links), modelled_air(&dry, found));
    let (mut limits, air) = (Bottlenecks::find(&real, &of_classes, &of_links, &air), peaks(&air));
    for (&name, end) in &real.links {
        let of_class = of_classes.get(end.class).filter(|_| limits.classes.contains_key(end.class));
        let own = of_links.get(name).filter(|&&peak| limits.links.contains_key(name) || peak * FULL > end.stated());
        let own = own.filter(|&&own| of_class.is_none_or(|&all| own < FULL * all));
        let Some((owner, &rate)) = own.map(|rate| (name, rate)).or(of_class.map(|rate| (end.class, rate))) else {
            continue;
        };
        // The model works out what the air carries. An uplink's rate only stands in where the real cell carried less.
        match air.get(name).map(|&model| (model, of_links.get(name).copied().unwrap_or(rate))) {
            Some((model, real)) if model < FULL * real => found.not_fitted.push(format!(
                "the air at {name}: it carried {} and the model {}; check its standard, width and signals",
                text::rate(real),
                text::rate(model),
            )),
            Some((model, _)) if 0.9 * model < rate => {}
            _ => {
                found.machine(owner).link_rate = Some(BitRate(rate.clamp(1e3, 1e12) as u64));
                found.not_fitted.extend(limits.rivals.remove(owner).map(|rival| {
                    format!(
                        "the link of {rival}: it was only ever full together with that of {owner}, which is taken to \
                         be the limit; a step in which one member transfers alone may tell them apart"
                    )
                }));
            }
        }
    }
}
