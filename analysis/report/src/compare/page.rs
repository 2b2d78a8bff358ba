//! A comparison as a page, with both sides on each plot.

use downbeat_core::Nanos;
use downbeat_core::record::Verdict;
use downbeat_store::text::cut;
use maud::html;
use plotters::style::{Color, RGBColor};

use super::change::Change;
use super::gate::Standing;
use super::profile::{ALL_AIR, Key, Profile, Topic};
use super::{Comparison, Judgement};
use crate::page::{Section, badge, figure, figures, number, table};
use crate::plot::{Axis, BLUE, GREY, INK, ORANGE, Plot, Shape, THIRD, WIDE, stretches, verdict_colour};

const SIDES: [(&str, RGBColor); 2] = [("A", BLUE), ("B", ORANGE)];
const MOST_RUNS_DRAWN: usize = 10;
const MOST_ACTIONS: usize = 30;

fn tone(judgement: Judgement) -> Verdict {
    match judgement {
        Judgement::Worse | Judgement::NeverOk => Verdict::Failed,
        Judgement::FailsMore => Verdict::Degraded,
        Judgement::Better => Verdict::Passed,
        _ => Verdict::Skipped,
    }
}

pub fn page(comparison: &Comparison) -> String {
    let sides = comparison.profiles.each_ref().map(Vec::as_slice);
    let worst = comparison.judgement();
    let headline = match tone(worst) {
        Verdict::Failed => "worse",
        Verdict::Degraded => worst.as_str(),
        Verdict::Passed => "better",
        _ if comparison.b.interrupted > 0 || !comparison.compared.cut_short.is_empty() => "cut short",
        _ if comparison.compared.shares_no_test() => "no test in common",
        _ if comparison.missed().next().is_some() => "tests not run",
        _ if worst == Judgement::Assumed => worst.as_str(),
        _ if comparison.unsure().next().is_some() => "too few runs to tell",
        _ => "no clear change",
    };
    let header = html! {
        h1 {
            "B against A "
            (badge(headline, tone(worst)))
            @match comparison.result {
                Some(Standing::Broken) => { " " (badge("over a limit", Verdict::Failed)) }
                Some(Standing::Inconclusive) => { " " (badge("inconclusive", Verdict::Degraded)) }
                Some(Standing::Holds) | None => {}
            }
        }
        p.faint { b { "A " } (comparison.a.to_string()) br; b { "B " } (comparison.b.to_string()) }
        p { b { (comparison.conclusion()) } }
        @for objection in comparison.objections() { p.advice { (objection) } }
    };
    let tests = comparison.tests.iter().map(|test| {
        html! {
            td { (test.name) } @for cell in test.cells() { td.tight { (cell) } }
            td.tight { @if test.judgement != Judgement::Unclear { (badge(test.judgement.as_str(), tone(test.judgement))) } }
            td.text { (cut(test.message.as_deref().unwrap_or_default(), 400)) }
        }
    });
    let settings = comparison.settings.iter().map(|setting| {
        html! { td { code { (setting.name) } } @for cell in setting.cells() { td { (cell) } } }
    });
    let rows = comparison.changes.iter().map(|change| {
        html! {
            td { (change.name) } @for cell in change.cells() { (number(cell)) }
            td {
                @let judgement = change.judgement;
                @if judgement != Judgement::Unclear { (badge(judgement.as_str(), tone(judgement))) }
                @for gate in &change.breaks { " " (badge(&format!("breaks {gate}"), Verdict::Failed)) }
            }
        }
    });
    let changes = html! {
        @for caution in comparison.cautions() { p.advice { (caution) } }
        (table(&["Figure", "#A", "#B", "#Change", "#99% interval", ""], 500, rows))
        p.faint { "Times are means of the calls that ended ok. " "The intervals hold together with a chance of 99%, those of each --fail-on limit by themselves." }
    };
    let mut actions: Vec<_> =
        comparison.changes.iter().filter(|it| it.topic == Topic::Actions && it.change.is_some()).collect();
    actions.sort_by_key(|change| change.judgement);
    actions.truncate(MOST_ACTIONS);
    let air = html! {
        @if let Some(plot) = air_over_time(sides) { (figure(&plot)) }
        @if let Some(plot) = cdfs(sides, &Key::new(Topic::Utilization, ALL_AIR)) { (figure(&plot)) }
    };
    let times = html! {
        @if !actions.is_empty() {
            (figure(&intervals(&actions)))
            p.faint { "Each curve shows the share of calls that took at most that long." }
            (figures(actions.iter().filter_map(|change| cdfs(sides, &change.key))))
        }
    };
    let sections = vec![
        Section("Verdicts", table(&["Test", "A", "B", "", "Why"], 500, tests)),
        Section("Settings that differ", table(&["Param or lab key", "A", "B"], 500, settings)),
        Section("What changed", changes),
        Section("Action times", times),
        Section("Utilization", air),
    ];
    crate::page::page("Comparison", header, sections)
}

fn intervals(actions: &[&Change]) -> Plot {
    let changes = || actions.iter().filter_map(|action| action.change);
    let (low, high) = (changes().fold(-0.1, f64::min) * 1.5, changes().fold(0.1, f64::max) * 1.5);
    let x = Axis::covering(low.max(-1.0), high, 8.0, |by| format!("{:+.0}%", by * 100.0));
    let rows = Axis::rows(actions.iter().map(|action| action.name.clone()), 1);
    let mut plot = Plot::wide("Change in mean time", 20 * actions.len() as u32, x, rows).noted("with 99% intervals");
    plot.rule(0.0, INK.mix(0.6));
    for (row, action) in actions.iter().enumerate() {
        let (row, colour) = (
            row as f64,
            if action.judgement < Judgement::Unclear { verdict_colour(tone(action.judgement)) } else { GREY },
        );
        action.interval.iter().for_each(|ends| plot.add(Shape::Line(ends.map(|end| (end, row)).into(), 2), colour));
        action.change.iter().for_each(|&by| plot.add(Shape::Dot((by, row), 4), colour));
    }
    plot
}

fn air_over_time(sides: [&[Profile]; 2]) -> Option<Plot> {
    let drawn = sides.map(|side| &side[..side.len().min(MOST_RUNS_DRAWN)]);
    let all = || drawn.iter().copied().flatten();
    let most = all().flat_map(|run| &run.air_over_time).filter_map(|span| span.2).reduce(f64::max)?;
    let end = all().map(|run| run.manifest.duration_ns).max().unwrap_or(Nanos::ZERO);
    let mut plot = Plot::new("Utilization over time", (WIDE, 180), Axis::time(end), Axis::shares(most));
    for (runs, (label, colour)) in drawn.into_iter().zip(SIDES) {
        let lines = runs.iter().flat_map(|run| stretches(run.air_over_time.iter().copied()));
        lines.for_each(|line| plot.add(Shape::Line(line, 1), colour.mix(if runs.len() > 2 { 0.5 } else { 1.0 })));
        plot.key(label, colour);
    }
    Some(plot.noted("mean of the access points, one line for each run"))
}

/// Each run of a side weighs the same.
fn cdfs(sides: [&[Profile]; 2], key: &Key) -> Option<Plot> {
    let curves = sides.map(|side| {
        let mut points: Vec<_> = side.iter().filter_map(|run| run.curves.get(key)).flatten().copied().collect();
        points.sort_by(|a, b| a.0.total_cmp(&b.0));
        let total: f64 = points.iter().map(|point| point.1).sum();
        points.into_iter().map(|(value, share)| (value, share / total)).collect::<Vec<_>>()
    });
    // The longest hundredth would squeeze all the rest against the axis.
    let p99 = |curve: &Vec<(f64, f64)>| {
        let mut below = 0.0;
        curve
            .iter()
            .find(|point| {
                below += point.1;
                below >= 0.99
            })
            .map(|point| point.0)
    };
    let most = curves.iter().filter_map(p99).reduce(f64::max)?;
    let mut plot = match key.topic {
        Topic::Actions => Plot::new(key.to_string(), (THIRD, 110), Axis::durations(most * 1.05), Axis::shares(1.0)),
        _ => Plot::new("Cumulative utilization", (WIDE, 180), Axis::shares(most), Axis::shares(1.0))
            .noted("time at or below each level"),
    };
    for (curve, (label, colour)) in curves.into_iter().zip(SIDES) {
        plot.cdf(curve.into_iter(), colour);
        plot.key(label, colour);
    }
    Some(plot)
}
