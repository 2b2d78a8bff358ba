//! The report on many runs, made from their summaries. Runs of different scores, labs or modes are never pooled.

mod groups;
mod machines;
mod sweep;
pub mod trends;

use std::collections::BTreeMap;

use downbeat_core::record::Verdict;
use downbeat_store::Summary;
use downbeat_store::summary::NotChecked;
use downbeat_store::text::{counted, cut, duration, percent, whole};
use maud::{Markup, html};

pub use groups::{Chance, Group, groups, varied};

use crate::page::{self, Section, number, page, table, tile, trouble};

/// Of one score, lab and mode. The newest have plots; the list of runs has them all.
const MOST_SERIES: usize = 10;

/// `left_out` says why some runs are missing.
pub fn report(runs: &[Summary], left_out: &[String]) -> String {
    page_of(runs, left_out, &expectations)
}

/// The runs of a sweep are grouped by what it varied, and not by a param that only follows the seed.
pub fn sweep_report(runs: &[Summary], varied: &[&str]) -> String {
    page_of(runs, &[], &|runs| sweep::section(varied, &groups(runs, varied)))
}

fn page_of(runs: &[Summary], left_out: &[String], expectations: &dyn Fn(&[&Summary]) -> Markup) -> String {
    let mut runs: Vec<_> = runs.iter().collect();
    runs.sort_by(|a, b| a.run.started_at.cmp(&b.run.started_at));
    let mut series = BTreeMap::<_, Vec<_>>::new();
    for &run in &runs {
        series.entry((&run.run.score, &run.run.lab, run.run.mode)).or_default().push(run);
    }
    let mut series: Vec<_> = series.into_values().collect();
    series.sort_by_key(|runs| std::cmp::Reverse(runs.last().map(|run| &run.run.started_at)));
    let each = |part: &dyn Fn(&[&Summary]) -> Markup| {
        html! {
            @for runs in series.iter().take(MOST_SERIES) {
                @let (body, first) = (part(runs), &runs[0].run);
                @if series.len() > 1 && !body.0.is_empty() {
                    h3.series { (first.score) " on " (first.lab) " " (page::mode(first.mode)) }
                }
                (body)
            }
        }
    };
    let sections = vec![
        Section("What to expect", each(expectations)),
        Section(
            "Trends",
            each(&|runs| {
                if is_history(runs) {
                    trends::section(runs)
                } else {
                    html! {}
                }
            }),
        ),
        Section("Machines", each(&machines::section)),
        Section("Runs", run_list(&runs)),
    ];
    let title = match &series[..] {
        [runs] => format!("{}: {}", runs[0].run.score, counted(runs.len() as u64, "run")),
        _ => counted(runs.len() as u64, "run"),
    };
    let count = |verdict| runs.iter().filter(|run| run.run.verdict == verdict).count() as u64;
    let header = html! {
        h1 { (title) }
        p.faint {
            @if let [runs] = &series[..] { (page::mode(runs[0].run.mode)) " " (runs[0].run.lab) " · " }
            @if let Some((first, last)) = runs.first().zip(runs.last()) {
                @let (first, last) = (page::started(&first.run), page::started(&last.run));
                (first) @if last != first { " to " (last) } " UTC"
            }
            @if series.len() > MOST_SERIES {
                " · plots for the latest " (MOST_SERIES) " of " (series.len()) " scores, labs and modes"
            }
        }
        @for why in left_out.iter().take(20) { p.advice { "Left out: " (why) } }
        @for what in NotChecked::among(runs.iter().copied()).iter().take(20) { p.advice { (what) } }
        div.tiles {
            @for verdict in [Verdict::Passed, Verdict::Degraded, Verdict::Failed, Verdict::Interrupted] {
                @let share = count(verdict) as f64 / runs.len().max(1) as f64;
                (tile(&format!("Runs {verdict}"), &whole(count(verdict)), &percent(share)))
            }
        }
    };
    page(&title, header, sections)
}

/// Dry runs over varied values have no order worth plotting.
fn is_history(runs: &[&Summary]) -> bool {
    let dry = runs[0].run.mode == downbeat_core::record::Mode::Simulated;
    let one_day = runs.iter().all(|run| run.run.started_at.get(..10) == runs[0].run.started_at.get(..10));
    runs.len() > 1 && !(dry && one_day && !varied(runs).is_empty())
}

fn expectations(runs: &[&Summary]) -> Markup {
    let mut varied = varied(runs);
    // A build number that is new each night is history, and splits the runs into groups that say nothing.
    if is_history(runs) {
        varied.retain(|name| groups(runs, &[name]).len() * 2 <= runs.len());
    }
    sweep::section(&varied, &groups(runs, &varied))
}

fn run_list(runs: &[&Summary]) -> Markup {
    let varied = varied(runs);
    let mut newest: Vec<_> = runs.iter().rev().collect();
    if runs.len() > 500 {
        newest.sort_by_key(|run| run.exit_code().is_success());
    }
    let rows = newest.into_iter().map(|summary| {
        let run = &summary.run;
        let values = varied.iter().filter_map(|&name| Some(format!("{name} = {}", run.parameters.get(name)?)));
        let worst = summary.tests().filter(|test| test.verdict > Verdict::Passed).max_by_key(|test| test.verdict);
        html! {
            td.tight { (page::started(run)) }
            td {
                (run.score) " " span.faint { (cut(&values.collect::<Vec<_>>().join(", "), 120)) }
                div.faint { code { (run.run_id) } }
            }
            (number(run.seed.to_string())) td { (page::verdict(run.verdict)) }
            (number(duration(run.duration_ns))) (number(summary.utilization.map(|air| percent(air.mean))))
            (trouble(summary.lost))
            td.text.faint {
                @if let Some(test) = worst {
                    (cut(&test.name, 60)) ": " (cut(test.message.as_deref().unwrap_or(test.verdict.as_str()), 100))
                }
            }
        }
    });
    html! {
        @if runs.len() > 15 { input type="search" placeholder="Show only runs with…" aria-label="Filter the runs"; }
        (table(&["Started", "Run", "#Seed", "Verdict", "#Lab time", "#Air busy", "#Lost", "Worst test"], 500, rows))
    }
}
