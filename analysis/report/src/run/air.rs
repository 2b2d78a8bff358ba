//! How busy the air was, and why.

use downbeat_core::radio::Band;
use downbeat_core::record::{LinkKind, Origin};
use downbeat_store::Run;
use downbeat_store::tally::{Distribution, LinkSamples};
use downbeat_store::text::{percent, size, whole};
use maud::{Markup, html};
use plotters::style::RGBColor;

use super::{labels, share};
use crate::page::{self, figure, figures, fold, number, table};
use crate::plot::{Axis, BLUE, GREY, HALF, ORANGE, PALETTE, Plot, Shape, THIRD, colour, stretches};

const BINS: usize = 25;
const FIRST_HISTOGRAMS: usize = 6;
const MOST_HISTOGRAMS: usize = 60;
const MOST_WIRES: usize = 12;
/// In the order of `AIRTIME_CAUSES`.
const CAUSES: [(&str, RGBColor); 5] = [
    ("data", BLUE),
    ("multicast", PALETTE[2]),
    ("retries and collisions", ORANGE),
    ("control and management", PALETTE[3]),
    ("neighbours", GREY),
];

pub struct Shown<'a> {
    pub name: String,
    /// Its settings, and whether it was simulated.
    pub note: String,
    pub link: &'a LinkSamples,
}

fn settings(kind: LinkKind, link: &LinkSamples) -> String {
    let settings = link.settings.iter().take(3).map(|(standard, band, channel)| {
        // Only at 6 GHz does a channel's number not tell its band.
        let band = band.filter(|&band| band == Band::SixGhz).map(|it| format!("at {it} GHz"));
        let parts = [standard.map(|it| format!("802.11{it}")), channel.map(|it| format!("channel {it}")), band];
        parts.into_iter().flatten().collect::<Vec<_>>().join(" ")
    });
    let settings: Vec<_> = settings.filter(|text| !text.is_empty()).collect();
    if settings.is_empty() { kind.to_string() } else { settings.join(", then ") }
}

/// Access points first, then other links from the busiest.
fn ranked(run: &Run) -> Vec<(&str, LinkKind, Origin, &LinkSamples)> {
    let links = run.tally.air.links.iter().map(|(&(kind, name, origin), link)| (&run.names[name], kind, origin, link));
    let mut links: Vec<_> = links.collect();
    let rank =
        |kind, link: &LinkSamples| if kind == LinkKind::Wifi { 2.0 } else { link.load.mean.get().unwrap_or(-1.0) };
    links.sort_by(|a, b| rank(b.1, b.3).total_cmp(&rank(a.1, a.3)));
    links
}

/// The links that get plots: every access point, or where none was measured, the busiest wires.
pub fn shown_links(run: &Run) -> Vec<Shown<'_>> {
    let mut links = ranked(run);
    links.retain(|(.., link)| link.load.mean.get().is_some());
    let access_points = links.iter().filter(|link| link.1 == LinkKind::Wifi).count();
    links.truncate(if access_points > 0 { access_points.min(240) } else { MOST_WIRES });
    let shown = links.into_iter().map(|(name, kind, origin, link)| Shown {
        name: name.into(),
        note: format!("{} · {origin}", settings(kind, link)),
        link,
    });
    shown.collect()
}

/// Side by side on the same axes, so that they can be compared.
fn histograms(series: &[(&str, &Distribution)], x: &Axis) -> Vec<Plot> {
    let width = x.range.end / BINS as f64;
    let binned = series.iter().take(MOST_HISTOGRAMS).map(|(_, distribution)| {
        let mut bins = [0.0; BINS];
        distribution.shares().for_each(|(busy, share)| bins[((busy / width) as usize).min(BINS - 1)] += share);
        bins
    });
    let binned: Vec<_> = binned.collect();
    let y = Axis::root_shares(binned.iter().flatten().copied().fold(0.0, f64::max));
    let plots = series.iter().zip(binned).map(|((name, distribution), bins)| {
        let size = (if series.len() < 3 { HALF } else { THIRD }, 124);
        let mut plot = Plot::new(*name, size, x.clone(), y.clone());
        if let Some(all) = distribution.percentiles() {
            plot.note = format!("p50 {} · p95 {}", percent(all.p50), percent(all.p95));
        }
        for (bin, share) in bins.into_iter().enumerate().filter(|(_, share)| *share > 0.0) {
            // A rare but busy spell must not vanish.
            let top = share.max(y.range.end / 10_000.0);
            plot.add(Shape::Box(((bin as f64 + 0.06) * width, top), ((bin as f64 + 0.94) * width, 0.0)), BLUE);
        }
        plot
    });
    plots.collect()
}

fn folded(mut plots: Vec<Plot>) -> Markup {
    let rest = plots.split_off(plots.len().min(FIRST_HISTOGRAMS));
    html! { (figures(plots)) (fold(&format!("{} more", rest.len()), figures(rest))) }
}

fn cdfs(title: &str, series: &[(&str, &Distribution)], x: &Axis) -> Option<Plot> {
    let mut plot = Plot::new(title, (HALF, 180), x.clone(), Axis::shares(1.0)).noted("time at or below each level");
    for (n, (_, distribution)) in series.iter().enumerate().take(MOST_HISTOGRAMS).rev() {
        plot.cdf(distribution.shares(), colour(n));
    }
    series.iter().take(PALETTE.len()).enumerate().for_each(|(n, (name, _))| plot.key(name, colour(n)));
    if series.len() > PALETTE.len() {
        plot.key("others", GREY);
    }
    (!series.is_empty()).then_some(plot)
}

pub fn utilization(run: &Run) -> Markup {
    let (air, shown) = (&run.tally.air, shown_links(run));
    let x = Axis::shares(shown.iter().map(|shown| shown.link.load.peak).fold(0.0, f64::max));
    let links = shown.iter().filter_map(|shown| Some((&*shown.name, shown.link.distribution.as_ref()?)));
    let links: Vec<_> = links.collect();
    let tests: Vec<_> = air.tests.iter().map(|(name, distribution)| (labels::test(run, *name), distribution)).collect();
    let each = if air.wifi().any(|link| link.load.mean.get().is_some()) { "access point" } else { "link" };
    let curves = [cdfs(&format!("Cumulative, by {each}"), &links, &x), cdfs("Cumulative, by test", &tests, &x)];
    html! {
        @if !links.is_empty() {
            p.faint {
                "Utilization is the share of a sampling interval in which the channel was busy. "
                "Each bar shows how much of the time was spent at that level, on a square-root scale."
            }
            h3 { "Each " (each) }
            (folded(histograms(&links, &x)))
            @if !tests.is_empty() {
                h3 { "Each test, over all access points" @if air.more_tests { " (the first " (tests.len()) ")" } }
                (folded(histograms(&tests, &x)))
            }
            (figures(curves.into_iter().flatten()))
        }
        (link_table(run))
    }
}

fn link_table(run: &Run) -> Markup {
    let length = run.summary.run.duration_ns.0.max(1) as f64;
    let rows = ranked(run).into_iter().map(|(name, kind, origin, link)| {
        let (all, mean) = (link.distribution.as_ref().and_then(Distribution::percentiles), link.load.mean);
        let shares = [all.map(|all| all.p50), all.map(|all| all.p95), all.map(|all| all.p99)];
        html! {
            td { (name) " " span.faint { (settings(kind, link)) } } td { (page::origin(origin)) }
            (share(mean.get(), link.samples, "samples"))
            @for share in shares { (number(share.map(percent))) }
            (number(mean.get().map(|_| percent(link.load.peak))))
            (number(percent(((mean.weight / length).min(1.0) * 1e3).round() / 1e3)))
            (number(link.bytes.map(|bytes| size(bytes as f64))))
            @for count in [link.frames, link.retries, link.drops, link.stations.map(u64::from)] {
                (number(count.map(whole)))
            }
        }
    });
    let headings = [
        "Link",
        "Origin",
        "#Mean",
        "#p50",
        "#p95",
        "#p99",
        "#Peak",
        "#Sampled",
        "#Traffic",
        "#Frames",
        "#Retries",
        "#Drops",
        "#Stations",
    ];
    table(&headings, (run.tally.air.wifi().count() + MOST_WIRES).min(300), rows)
}

pub fn airtime(run: &Run) -> Markup {
    let mut links = shown_links(run);
    links.retain(|shown| shown.link.airtime[0].get().is_some());
    links.truncate(MOST_HISTOGRAMS);
    html! { @if !links.is_empty() { (figure(&airtime_shares(&links))) (figure(&airtime_over_time(run))) } }
}

fn airtime_shares(links: &[Shown]) -> Plot {
    let rows = Axis::rows(links.iter().map(|shown| shown.name.clone()), 1);
    let height = if links.len() > 10 { 18 } else { 26 } * links.len() as u32;
    let mut plot =
        Plot::wide("Where the airtime went", height, Axis::shares(1.0), rows).noted("share of the busy time");
    CAUSES.iter().for_each(|&(label, colour)| plot.key(label, colour));
    for (row, shown) in links.iter().enumerate() {
        let (row, mut left) = (row as f64, 0.0);
        let busy: f64 = shown.link.airtime.iter().map(|cause| cause.sum).sum();
        for (cause, (_, colour)) in shown.link.airtime.iter().zip(CAUSES).filter(|(cause, _)| cause.sum > 0.0) {
            let share = cause.sum / busy;
            plot.add(Shape::Box((left, row - 0.4), (left + share, row + 0.4)), colour);
            if share > 0.05 {
                plot.add(Shape::Label((left, row), format!("{:.0}%", share * 100.0)), plotters::style::WHITE);
            }
            left += share;
        }
    }
    plot
}

fn airtime_over_time(run: &Run) -> Plot {
    let series = &run.tally.air.airtime;
    let stacked = |causes: usize| {
        stretches(series.spans().map(|(start, end, shares)| {
            (start.0 as f64, end.0 as f64, shares[..causes].iter().map(|share| share.get()).sum())
        }))
    };
    let most = stacked(CAUSES.len()).iter().flatten().map(|point| point.1).fold(0.0, f64::max);
    let mut plot = Plot::wide("Airtime over time", 150, Axis::time(run.summary.run.duration_ns), Axis::shares(most));
    for (at, &(_, colour)) in CAUSES.iter().enumerate().rev() {
        stacked(at + 1).into_iter().for_each(|outline| plot.add(Shape::Area(outline), colour));
    }
    CAUSES.iter().for_each(|&(label, colour)| plot.key(label, colour));
    plot.noted("mean of the access points")
}
