//! Suites, use cases and tests, each with its verdict.

use downbeat_core::record::Verdict;
use downbeat_store::Run;
use downbeat_store::summary::{Build, Functional, TestResult};
use downbeat_store::text::{clock, cut, duration};
use maud::{Markup, html};

use super::causes::caveats;
use crate::page::{self, badge, number, table, trouble};

/// Beyond this many tests, those that passed are only counted.
const MOST_TESTS: usize = 300;

pub fn tests(run: &Run) -> Markup {
    let summary = &run.summary;
    let few = summary.tests().count() <= MOST_TESTS;
    let mut rows = Vec::new();
    for suite in &summary.suites {
        if let Some(name) = &suite.name {
            let tone = match suite.build {
                Build::Accepted => Verdict::Passed,
                Build::Rejected => Verdict::Failed,
                Build::Undecided => Verdict::Skipped,
            };
            rows.push(
                html! { td { b { (name) } } td colspan="5" { (badge(&format!("build {}", suite.build), tone)) } },
            );
        }
        for usecase in &suite.usecases {
            let mut depth = usize::from(suite.name.is_some());
            if let Some(name) = &usecase.name {
                let tone = match usecase.functional {
                    Functional::Fully => Verdict::Passed,
                    Functional::Partly => Verdict::Degraded,
                    Functional::Not => Verdict::Failed,
                    Functional::Undecided => Verdict::Skipped,
                };
                rows.push(html! {
                    td class={ "in" (depth) } { b { (name) } }
                    td colspan="4" { (badge(usecase.functional.as_str(), tone)) }
                    td.text.faint { @if let Some(requirement) = &usecase.requirement { "Requirement " (requirement) } }
                });
                depth += 1;
            }
            let shown = usecase.tests.iter().filter(|test| few || test.verdict > Verdict::Passed);
            rows.extend(shown.map(|test| test_row(test, depth, run)));
        }
    }
    html! {
        @if !few { p.faint { "Tests: " (summary.verdict_counts()) ". Only those with trouble are listed." } }
        (table(&["Test", "Verdict", "#Start", "#Took", "#Dropped", "Note"], 2 * MOST_TESTS, rows))
        (caveats(summary))
    }
}

fn test_row(test: &TestResult, depth: usize, run: &Run) -> Markup {
    html! {
        td class={ "in" (depth) } {
            (cut(&test.name, 200))
            @if test.test_id == 0 && run.tally.tests.len() > 1 { span.faint { " (outside any test)" } }
        }
        td {
            @if run.in_progress && test.verdict == Verdict::Interrupted { (badge("running", test.verdict)) }
            @else { (page::verdict(test.verdict)) }
        }
        (number(clock(test.start_ns))) (number(duration(test.end_ns - test.start_ns)))
        (trouble(test.dropped.len() as u64))
        td.text.faint { (cut(test.message.as_deref().unwrap_or_default(), 160)) }
    }
}
