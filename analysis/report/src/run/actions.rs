//! Where the time went: steps, who held them up, and actions.

use std::cmp::Reverse;

use downbeat_core::Nanos;
use downbeat_core::record::Mode;
use downbeat_store::Run;
use downbeat_store::summary::ActionTimes;
use downbeat_store::text::{self, cut, duration, percent, whole};
use maud::{Markup, html};
use plotters::style::Color;

use super::labels::Labels;
use super::share;
use crate::page::{self, figure, fold, number, table, trouble};
use crate::plot::{Axis, BLUE, INK, Plot, Shape};

const FIRST_STEPS: usize = 12;
const MOST_PLOTTED: usize = 30;

pub fn steps(run: &Run) -> Markup {
    let (names, labels) = (&run.names, Labels::new(run));
    let mut sites: Vec<_> = run.tally.steps.sites.iter().collect();
    sites.sort_by_key(|site| Reverse(site.longest.end_ns - site.longest.start_ns));
    let mut rows = sites.iter().map(|site| {
        let step = &site.longest;
        let file = names[step.file].rsplit(['/', '\\']).next().unwrap_or_default();
        html! {
            td title=(names[step.label]) {
                (labels.gist(step, 60)) " " span.faint { (file) ":" (step.line) }
                div.faint { code { (cut(&names[step.label], 60)) } }
            }
            (number(whole(site.count))) (number(whole(step.members.into())))
            (number(duration(step.end_ns - step.start_ns))) (number(step.median_ns.map(duration)))
            td.tight { @if let Some(member) = step.held_up_by() { (names[member]) } }
            (number(site.utilization.get().map(percent))) (trouble(site.dropped))
        }
    });
    let headings = ["Step", "#Times", "#Members", "#Longest", "#Median member", "Held up by", "#Air busy", "#Dropped"];

    let mut holdups: Vec<_> = run.tally.steps.holdups.iter().filter(|(_, holdup)| holdup.waited.0 > 0).collect();
    holdups.sort_by_key(|(_, holdup)| Reverse(holdup.waited));
    let holdups = holdups.into_iter().take(5).map(|(&member, holdup)| {
        let pace = run.summary.pace.get(&names[member]).map(|&pace| format!("{}×", text::number(pace)));
        html! { td { (names[member]) } (number(whole(holdup.steps))) (number(duration(holdup.waited))) (number(pace)) }
    });
    let holdups = table(
        &[
            "Member",
            "#Steps it finished last",
            "#Time past the median",
            "#Its action times, beside the median member's",
        ],
        5,
        holdups,
    );
    html! {
        (table(&headings, FIRST_STEPS, rows.by_ref().take(FIRST_STEPS)))
        (fold("Shorter steps", table(&headings, 500, rows)))
        @if !holdups.0.is_empty() { h3 { "Who kept the others waiting" } (holdups) }
    }
}

pub fn times(run: &Run) -> Markup {
    let mut all: Vec<_> = run.summary.actions.iter().zip(&run.tally.calls.timings).collect();
    all.sort_by_key(|(action, _)| Reverse(action.duration_ns.map(|ns| ns.p50 as i64)));
    let (operations, actions): (Vec<_>, Vec<_>) = all.into_iter().partition(|(action, _)| action.operation);
    let rows = |actions: &[(&ActionTimes, &downbeat_store::tally::Timing)], heading| {
        let rows = actions.iter().map(|(action, timing)| {
            let ns = action.duration_ns.map_or([None; 4], |ns| [ns.p50, ns.p95, ns.p99, ns.max].map(Some));
            html! {
                td {
                    (action.name)
                    @if let Some(why) = &timing.first_error { div.text.faint { "First failure: " (why) } }
                }
                td.tight { (page::origin(action.origin)) @if timing.assumed > 0 { " " span.badge { "assumed" } } }
                (number(whole(action.calls)))
                @for ns in ns { (number(ns.map(|ns| duration(Nanos(ns as i64))))) }
                (share(timing.network.get(), timing.network_calls, "calls"))
                (trouble(action.errors + action.timeouts)) (number(whole(action.cancelled)))
            }
        });
        table(
            &[
                heading,
                "Origin",
                "#Calls",
                "#p50",
                "#p95",
                "#p99",
                "#Longest",
                "#On the network",
                "#Failed",
                "#Cancelled",
            ],
            300,
            rows,
        )
    };
    let plotted = if actions.is_empty() { &operations } else { &actions };
    let plotted: Vec<_> = plotted.iter().filter(|(_, timing)| !timing.idle).map(|(action, _)| *action).collect();
    html! {
        @if let Some(plot) = percentiles(&plotted, run.summary.run.mode) { (figure(&plot)) }
        (rows(&actions, "Action"))
        @if actions.is_empty() { (rows(&operations, "Operation")) }
        @else { (fold("Built-in operations", rows(&operations, "Operation"))) }
    }
}

fn percentiles(actions: &[&ActionTimes], mode: Mode) -> Option<Plot> {
    let timed = actions.iter().filter_map(|action| Some((action, action.duration_ns.filter(|ns| ns.max > 0.0)?)));
    let timed: Vec<_> = timed.take(MOST_PLOTTED).collect();
    let least = timed.iter().map(|(_, ns)| ns.min).reduce(f64::min)?;
    let x = Axis::log_durations(least, timed.iter().map(|(_, ns)| ns.max).fold(0.0, f64::max));
    let labels = timed.iter().map(|(action, _)| match mode {
        Mode::Simulated => action.name.clone(),
        _ => format!("{} ({})", cut(&action.name, 18), action.origin),
    });
    let mut plot = Plot::wide("How long each action took", 20 * timed.len() as u32, x, Axis::rows(labels, 1));
    for (row, (_, ns)) in timed.iter().enumerate() {
        let row = row as f64;
        plot.add(Shape::Line(vec![(ns.min, row), (ns.max, row)], 1), INK.mix(0.45));
        plot.add(Shape::Box((ns.p95, row - 0.25), (ns.p99, row + 0.25)), plotters::style::RGBColor(0xb0, 0xcb, 0xea));
        plot.add(Shape::Box((ns.p50, row - 0.25), (ns.p95, row + 0.25)), BLUE);
        plot.add(Shape::Dot((ns.p50, row), 4), INK);
    }
    plot.key("median", INK);
    plot.key("up to p95", BLUE);
    plot.key("up to p99", BLUE.mix(0.38));
    plot.key("shortest to longest", INK.mix(0.45));
    Some(plot.noted("calls that ended ok, on a logarithmic scale"))
}
