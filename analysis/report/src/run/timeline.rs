//! Utilization, steps and members, one above the other on the same time axis.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use downbeat_core::Nanos;
use downbeat_store::Run;
use downbeat_store::tally::Utilization;
use downbeat_store::text::{cut, duration, percent};
use maud::{Markup, html};
use plotters::style::Color;

use super::air::{Shown, shown_links};
use super::labels::Labels;
use super::members;
use crate::page::figure;
use crate::plot::{Axis, BLUE, GREY, INK, Plot, RED, Shape, push_strip, stretches, verdict_colour};

/// More links than this share one heat map.
const MOST_PANELS: usize = 4;
/// The height of a link's plot.
const PANEL: u32 = 84;
const MOST_STEP_ROWS: usize = 24;
const MOST_MARKS: i64 = 400;

pub fn x(time: Nanos) -> f64 {
    time.0 as f64
}

pub fn time_plot(run: &Run, title: impl Into<String>, height: u32, y: Axis) -> Plot {
    let mut plot = Plot::wide(title, height, Axis::time(run.summary.run.duration_ns), y);
    if run.tally.tests.len() <= 40 {
        run.tally.tests.values().for_each(|test| plot.rule(x(test.start_ns), INK.mix(0.25)));
    }
    plot
}

/// Which of [`MOST_MARKS`] stretches of the run a time falls in.
pub fn slot(run: &Run, time: Nanos) -> i64 {
    time.0 / (run.summary.run.duration_ns.0 / MOST_MARKS).max(1)
}

fn mark_drops(run: &Run, plot: &mut Plot) {
    let times: BTreeMap<_, _> =
        run.tally.incidents.losses.iter().map(|loss| (slot(run, loss.time), loss.time)).collect();
    times.values().for_each(|&time| plot.add(Shape::Marker((x(time), plot.y.range.end)), RED));
}

pub fn section(run: &Run) -> Markup {
    let links = shown_links(run);
    let most = links.iter().map(|shown| shown.link.load.peak).fold(0.0, f64::max);
    let mut plots: Vec<_> = match links.len() {
        0..=MOST_PANELS => links.iter().enumerate().map(|(n, shown)| panel(run, shown, most, n == 0)).collect(),
        _ => vec![heat_map(run, &links, most)],
    };
    plots.extend(steps(run).into_iter().chain(members::plot(run)));
    html! { @for plot in &plots { (figure(plot)) } }
}

fn panel(run: &Run, shown: &Shown, most: f64, first: bool) -> Plot {
    let series = &shown.link.over_time;
    let mut plot =
        time_plot(run, format!("Utilization of {}", shown.name), PANEL, Axis::shares(most)).noted(&shown.note);
    let outlines = |value: fn(Utilization) -> Option<f64>| {
        stretches(series.spans().map(|(start, end, load)| (x(start), x(end), value(load))))
    };
    let averaged = series.width > run.summary.run.interval_ns;
    if averaged {
        let peaks = outlines(|load| load.mean.get().map(|_| load.peak));
        peaks.into_iter().for_each(|outline| plot.add(Shape::Area(outline), BLUE.mix(0.25)));
    }
    outlines(|load| load.mean.get()).into_iter().for_each(|outline| plot.add(Shape::Area(outline), BLUE));

    let mut gaps = Vec::new();
    let unknown = series.spans().filter(|(.., load)| load.mean.get().is_none());
    let middle = plot.y.range.end / 2.0;
    unknown.for_each(|(start, end, _)| push_strip(&mut gaps, (x(start), middle), x(end)));
    let last = series.width.0 as f64 * series.buckets.len() as f64;
    if plot.x.range.end - last > plot.x.range.end / 200.0 {
        gaps.push(((last, middle), plot.x.range.end));
    }
    if first && averaged {
        plot.key(&format!("mean over {}", duration(series.width)), BLUE);
        plot.key("busiest sample", BLUE.mix(0.25));
    }
    if !gaps.is_empty() {
        plot.key("not measured", GREY.mix(0.3));
    }
    if first && run.summary.dropped > 0 {
        plot.key("member dropped", RED);
    }
    plot.add(Shape::Strips(gaps, PANEL), GREY.mix(0.3));
    mark_drops(run, &mut plot);
    plot
}

fn heat_map(run: &Run, links: &[Shown], most: f64) -> Plot {
    const SHADES: usize = 5;
    let height = (480 / links.len()).clamp(2, 14);
    let rows = Axis::rows(links.iter().map(|shown| shown.name.clone()), 14usize.div_ceil(height));
    let mut plot = time_plot(run, "Utilization", (height * links.len()) as u32 + 1, rows).noted("white: not measured");
    let top = Axis::shares(most).range.end;
    let mut shades = vec![Vec::new(); SHADES];
    for (row, shown) in links.iter().enumerate() {
        for (start, end, load) in shown.link.over_time.spans() {
            if let Some(busy) = load.mean.get() {
                let shade = ((busy / top * SHADES as f64) as usize).min(SHADES - 1);
                push_strip(&mut shades[shade], (x(start), row as f64), x(end));
            }
        }
    }
    for (shade, strips) in shades.into_iter().enumerate() {
        let colour = BLUE.mix(0.12 + 0.22 * shade as f64);
        plot.key(&format!("up to {}", percent(top * (shade + 1) as f64 / SHADES as f64)), colour);
        plot.add(Shape::Strips(strips, height as u32 - 1), colour);
    }
    mark_drops(run, &mut plot);
    plot
}

/// A row for the tests, then one for each step of the score.
fn steps(run: &Run) -> Option<Plot> {
    let mut sites: Vec<_> = run.tally.steps.sites.iter().collect();
    let all = sites.len();
    sites.sort_by_key(|site| Reverse((site.dropped > 0, site.total)));
    sites.truncate(MOST_STEP_ROWS);
    sites.sort_by_key(|site| site.first_start);
    let short = Labels::new(run);
    let labels = sites.iter().map(|site| format!("{} · {}", short.gist(&site.longest, 21), site.longest.line));
    let labels: Vec<_> = ["tests".to_owned()].into_iter().chain(labels).collect();
    let mut plot = time_plot(run, "Steps", 16 * labels.len() as u32 + 1, Axis::rows(labels.into_iter(), 1));
    plot.note = match sites.len() {
        shown if shown < all => format!("the {shown} of {all} that took longest or dropped members, with their lines"),
        _ => "with their lines in the score".into(),
    };

    let (whole, alone) = (plot.x.range.end, run.tally.tests.len() == 1);
    let mut verdicts = BTreeMap::<_, Vec<_>>::new();
    for test in run.tally.tests.values().filter(|test| test.test_id > 0 || alone) {
        let strips = verdicts.entry(test.verdict).or_default();
        match strips.last_mut() {
            Some(((start, _), end)) if x(test.end_ns) - *start < whole / 500.0 => *end = x(test.end_ns),
            _ => strips.push(((x(test.start_ns), 0.0), x(test.end_ns))),
        }
        let room = (x(test.end_ns - test.start_ns) / whole * 125.0) as usize;
        if room >= 5 {
            plot.add(Shape::Label((x(test.start_ns), 0.0), cut(&run.names[test.test], room - 1)), INK);
        }
    }
    for (verdict, strips) in verdicts {
        plot.add(Shape::Strips(strips, 14), verdict_colour(verdict).mix(0.25));
    }
    for (site, row) in sites.iter().zip(1..) {
        let mut strips = Vec::new();
        let running = site.running.spans().filter(|(.., running)| *running);
        running.for_each(|(start, end, _)| push_strip(&mut strips, (x(start), row.into()), x(end)));
        plot.add(Shape::Strips(strips, 10), if site.dropped > 0 { RED } else { BLUE });
    }
    if sites.iter().any(|site| site.dropped > 0) {
        plot.key("dropped members", RED);
    }
    (all > 0).then_some(plot)
}
