//! Figures from run to run, in the order that they started.

use std::collections::BTreeMap;

use downbeat_core::record::{Origin, TransferKind};
use downbeat_store::Summary;
use maud::{Markup, html};
use plotters::style::Color;

use super::groups::whole_among;
use crate::page::{figures, started};
use crate::plot::{Axis, INK, Plot, Shape, THIRD, stretches, verdict_colour};

const MOST_ACTIONS: usize = 12;
const MOST_DOTS: usize = 150;

pub fn section(runs: &[&Summary]) -> Markup {
    let dates =
        runs.first().zip(runs.last()).is_some_and(|(a, b)| a.run.started_at.get(..10) != b.run.started_at.get(..10));
    let labels = runs.iter().zip(1..runs.len() + 1).map(|(run, n)| match dates {
        true => started(&run.run).chars().skip(5).take(5).collect(),
        false => n.to_string(),
    });
    let x = Axis::columns(labels, 5);
    let trend = |title: &str, note: &str, y: fn(f64) -> Axis, figure: &dyn Fn(&Summary) -> Option<f64>| {
        let values: Vec<_> = runs.iter().map(|run| figure(run)).collect();
        let most = values.iter().flatten().copied().reduce(f64::max)?;
        let mut plot = Plot::new(title, (THIRD, 110), x.clone(), y(most)).noted(note);
        for line in stretches(values.iter().enumerate().map(|(n, &value)| (n as f64, n as f64, value))) {
            plot.add(Shape::Line(line, 1), INK.mix(0.45));
        }
        let dots = values
            .iter()
            .zip(runs)
            .enumerate()
            .filter(|(_, (_, run))| runs.len() <= MOST_DOTS || !run.exit_code().is_success());
        for (n, (value, run)) in dots.take(MOST_DOTS) {
            let radius = if runs.len() > 40 { 2 } else { 3 };
            value.iter().for_each(|&y| plot.add(Shape::Dot((n as f64, y), radius), verdict_colour(run.run.verdict)));
        }
        Some(plot)
    };
    let lost = |run: &Summary| {
        let datagrams = run.delivery.iter().filter(|kind| kind.kind != TransferKind::Tcp);
        datagrams.filter_map(|kind| Some(1.0 - kind.share?)).reduce(f64::max)
    };
    let is_whole = whole_among(runs);
    let overall = [
        trend("Lab time", "", Axis::durations, &|run| is_whole(run).then_some(run.run.duration_ns.0 as f64)),
        trend("Air busy", "mean", Axis::shares, &|run| is_whole(run).then_some(run.utilization?.mean)),
        trend("Air busy", "p95", Axis::shares, &|run| is_whole(run).then_some(run.utilization?.p95)),
        trend("Members lost", "", Axis::counts, &|run| Some(run.lost as f64)),
        trend("Failed calls", "", Axis::counts, &|run| {
            Some(run.actions.iter().map(|it| it.errors + it.timeouts).sum::<u64>() as f64)
        }),
        trend("Datagrams lost", "the worse kind", Axis::shares, &lost),
    ];
    let actions = weightiest_actions(runs).into_iter().filter_map(|(name, origin)| {
        trend(name, &format!("median, {origin}"), Axis::durations, &|run| {
            Some(run.actions.iter().find(|action| action.name == name && action.origin == origin)?.duration_ns?.p50)
        })
    });
    html! {
        p.faint {
            "One dot for each run, oldest first: green passed, amber degraded, red failed, grey interrupted. "
            "A run that was cut short, or skipped tests, has no lab time or utilization here."
        }
        (figures(overall.into_iter().flatten().chain(actions)))
    }
}

/// Those that took most time in all, the score's own before built-in operations.
fn weightiest_actions<'a>(runs: &[&'a Summary]) -> Vec<(&'a str, Origin)> {
    let all =
        || runs.iter().flat_map(|run| &run.actions).filter(|action| !(action.operation && action.name == "sleep"));
    let operations = all().all(|action| action.operation);
    let mut totals = BTreeMap::<_, f64>::new();
    for action in all().filter(|action| action.operation == operations) {
        let total = action.duration_ns.map_or(0.0, |ns| ns.mean * action.calls as f64);
        *totals.entry((&*action.name, action.origin)).or_default() += total;
    }
    let mut totals: Vec<_> = totals.into_iter().filter(|(_, total)| *total > 0.0).collect();
    totals.sort_by(|a, b| b.1.total_cmp(&a.1));
    totals.into_iter().take(MOST_ACTIONS).map(|(action, _)| action).collect()
}
