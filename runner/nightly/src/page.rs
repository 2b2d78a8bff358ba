//! The index page: tonight's verdict, its causes, and the nights before.

use std::collections::BTreeMap;
use std::path::Path;

use downbeat_core::record::Verdict;
use downbeat_core::{ExitCode, Venue};
use downbeat_report::page::{Section, badge, figures, number, page, table, tile};
use downbeat_report::plot::{Axis, BLUE, HALF, Plot, Shape, verdict_colour};
use downbeat_report::{REPORT, many};
use downbeat_store::summary::Build;
use downbeat_store::text::{cut, duration, whole};
use downbeat_store::{Summary, read_summary};
use maud::{Markup, html};

use crate::NightOutcome;
use crate::outcome::{JobOutcome, TestOutcome};

const MOST_ROWS: usize = 2000;
/// Of a job on a lab.
const MOST_SERIES: usize = 10;

#[derive(Default)]
pub struct PastRuns {
    /// By job and lab, oldest first.
    series: BTreeMap<(String, String), Vec<Summary>>,
    /// Why each run whose folder is still there could not be read.
    left_out: Vec<String>,
}

pub fn past_runs(night: &NightOutcome, history: &[NightOutcome], results: &Path) -> PastRuns {
    let mut runs = PastRuns::default();
    let jobs = history.iter().rev().chain([night]).flat_map(|each| &each.jobs);
    for job in jobs.filter(|job| night.jobs.iter().any(|own| (&own.name, own.mode) == (&job.name, job.mode))) {
        for attempt in &job.attempts {
            let Some(dir) = attempt.run.as_ref().map(|run| results.join(run)).filter(|dir| dir.exists()) else {
                continue;
            };
            match read_summary(&dir) {
                Ok(summary) => runs.series.entry((job.name.clone(), attempt.lab.clone())).or_default().push(summary),
                Err(why) => runs.left_out.push(why.to_string()),
            }
        }
    }
    runs
}

fn build(build: Build) -> Markup {
    let tone = match build {
        Build::Accepted => Verdict::Passed,
        Build::Rejected => Verdict::Failed,
        Build::Undecided => Verdict::Interrupted,
    };
    badge(build.as_str(), tone)
}

/// `2027-01-02 16:40`.
fn minute(time: &str) -> String {
    time.chars().take(16).collect::<String>().replace('T', " ")
}

/// Links start with `./` or `../`, so that no stored name can make one lead elsewhere than to a file.
fn link(root: &str, folder: &str, file: &str, text: &str) -> Markup {
    html! { a href={ "./" (root) (folder) "/" (file) } { (text) } }
}

/// `root` leads from the page to the results folder. `history` has the newest first.
pub fn render(night: &NightOutcome, history: &[NightOutcome], runs: &PastRuns, root: &str) -> String {
    let count = |wanted: fn(&TestOutcome) -> bool| whole(night.tests().filter(|test| wanted(test)).count() as u64);
    let saved = night.jobs.iter().filter(|job| job.mode != Venue::Simulated).flat_map(|job| &job.tests);
    let saved = saved
        .filter(|test| test.reused)
        .fold(Default::default(), |sum: downbeat_core::Nanos, test| sum + test.duration_ns);
    let header = html! {
        h1 { (night.plan) " " (build(night.build)) }
        p.faint { (minute(&night.started_at)) " UTC · seed " (night.seed)
            @if night.trouble.is_none() || night.exit_code != ExitCode::Interrupted { " · exit code " (night.exit_code) }
            " · " (link(root, &night.night, "junit.xml", "junit.xml")) }
        @if night.tests().any(|test| !test.not_checked.is_empty()) { p.advice { "Tests: " (night.counts()) "." } }
        @for note in &night.notes { p.advice { (note) } }
        @if let Some(trouble) = &night.trouble { pre.advice style="white-space:pre-wrap" { (trouble) } }
        @else { div.tiles {
            (tile("Did not pass", &count(|test| test.verdict != Verdict::Passed), "or did not run"))
            (tile("Passed", &count(|test| test.verdict == Verdict::Passed && !test.reused), "tonight"))
            (tile("Reused", &count(|test| test.reused), "passes with the same fingerprint"))
            (tile("Lab time", &duration(night.lab_time_ns), &format!("{} saved by reuse", duration(saved))))
        } }
    };
    let nights: Vec<_> = history.iter().rev().chain([night]).collect();
    let played: Vec<_> = nights.iter().copied().filter(|night| night.trouble.is_none()).collect();
    let sections = vec![
        Section("What broke", broken(night, history, root)),
        Section("Build", parts(night, history.iter().find(|before| before.trouble.is_none()))),
        Section("Tests", html! { @for job in &night.jobs { (tests(night, job, &nights, root)) } }),
        Section("Trends", trends(&played, runs)),
        Section("Nights", night_list(&nights, root)),
    ];
    page(&format!("{}: build {}", night.plan, night.build), header, sections)
}

fn find<'a>(night: &'a NightOutcome, job: &str, test: &TestOutcome) -> Option<&'a TestOutcome> {
    let tests = night.jobs.iter().filter(|other| other.name == job).flat_map(|other| &other.tests);
    let namesakes = tests.filter(|it| (&it.name, &it.usecase, &it.suite) == (&test.name, &test.usecase, &test.suite));
    namesakes.max_by_key(|other| other.verdict)
}

fn changed_parts<'a>(night: &'a NightOutcome, before: &NightOutcome) -> Vec<&'a str> {
    let changed = night.parts.iter().filter(|(name, version)| before.parts.get(*name) != Some(version));
    changed.map(|(name, _)| name.as_str()).collect()
}

fn broken(night: &NightOutcome, history: &[NightOutcome], root: &str) -> Markup {
    let tests = night.jobs.iter().flat_map(|job| job.tests.iter().map(move |test| (job, test)));
    let rows = tests.filter(|(_, test)| test.verdict > Verdict::Passed).map(|(job, test)| {
        let passed = |before: &&NightOutcome| find(before, &job.name, test).is_some_and(|it| it.verdict == Verdict::Passed);
        html! {
            td.tight { (badge(test.word(), test.verdict)) }
            td {
                @if let Some(source) = &test.source { (link(root, &source.run, REPORT, &test.title())) }
                div.faint { (job.name) }
            }
            td.text { (cut(test.message.as_deref().unwrap_or_default(), 400)) }
            td { @if let Some(before) = history.iter().find(passed) {
                @let changed = changed_parts(night, before);
                (minute(&before.started_at))
                div.faint { @if changed.is_empty() { "with the same build" } @else { "changed since: " (changed.join(", ")) } }
            } }
        }
    });
    html! {
        @for job in &night.jobs { @if let Some(trouble) = &job.trouble { p.advice { b { (job.name) } ": " (trouble) } } }
        (table(&["", "Test", "Why", "Last passed"], 200, rows))
    }
}

fn parts(night: &NightOutcome, before: Option<&NightOutcome>) -> Markup {
    let rows = night.parts.iter().map(|(name, version)| {
        let earlier = before.and_then(|before| before.parts.get(name));
        html! {
            td { b { (name) } } td { code { (version) } }
            @match earlier {
                Some(earlier) if earlier != version => td { "changed from " code { (earlier) } },
                Some(_) => td.faint { "the same" },
                None => td.faint { "new" },
            }
        }
    });
    table(&["Part", "Version", "Since the night before"], MOST_ROWS, rows)
}

fn tests(night: &NightOutcome, job: &JobOutcome, nights: &[&NightOutcome], root: &str) -> Markup {
    let mark = |past: &NightOutcome, test| {
        let (word, verdict) =
            find(past, &job.name, test).map_or(("not run", Verdict::Skipped), |it| (it.word(), it.verdict));
        let colour = verdict_colour(verdict);
        let style = format!("color:rgb({},{},{})", colour.0, colour.1, colour.2);
        html! { span style=(style) title={ (minute(&past.started_at)) ": " (word) } { @if word == "reused" { "□" } @else { "■" } } }
    };
    let suites = job.tests.chunk_by(|a, b| a.suite == b.suite).flat_map(|tests| {
        let heading = tests[0]
            .suite
            .as_ref()
            .map(|name| html! { td colspan="5" { b { (name) } " " (build(night.judge(tests))) } });
        heading.into_iter().chain(tests.iter().map(|test| {
            html! {
                td.in1[test.suite.is_some()] {
                    @if let Some(usecase) = &test.usecase { span.faint { (usecase) " / " } }
                @if test.surrounds { span.faint { (test.title()) } } @else { (test.name) }
                    @if let Some(requirement) = &test.requirement { " " span.faint { "(" (requirement) ")" } }
                    @for what in &test.not_checked { div.faint { "Not checked: " (what) } }
                }
                td.tight { (badge(test.word(), test.verdict)) }
                (number(test.source.as_ref().map(|_| duration(test.duration_ns))))
                td.tight { @if let Some(source) = &test.source {
                    (link(root, &source.run, REPORT, &format!("{}, {}", source.lab, minute(&source.started_at))))
                } }
                td.tight { @for past in nights { (mark(past, test)) } }
            }
        }))
    });
    html! {
        h3.series { (job.name) " " span.origin.measured[job.mode != Venue::Simulated] { (job.mode) } }
        @for attempt in &job.attempts { @if let Some(why) = &attempt.failure {
            p.advice { (attempt.lab) " could not finish: " (why) @if let Some(run) = &attempt.run { " (" (link(root, run, REPORT, "report")) ")" } }
        } }
        (table(&["Test", "Verdict", "#Time", "Source", "By night (□ reused)"], MOST_ROWS, suites))
    }
}

fn trends(nights: &[&NightOutcome], runs: &PastRuns) -> Markup {
    let dates = nights.iter().map(|night| night.started_at.chars().skip(5).take(5).collect());
    let x = Axis::columns(dates, 7);
    let bars = |title: &str, y: fn(f64) -> Axis, colour, figure: fn(&NightOutcome) -> f64| {
        let most = nights.iter().map(|night| figure(night)).fold(0.0, f64::max);
        let mut plot = Plot::new(title, (HALF, 130), x.clone(), y(most));
        for (at, night) in nights.iter().enumerate().filter(|(_, night)| figure(night) > 0.0) {
            plot.add(Shape::Box((at as f64 - 0.35, 0.0), (at as f64 + 0.35, figure(night))), colour);
        }
        plot
    };
    let failures = |night: &NightOutcome| night.tests().filter(|test| test.verdict > Verdict::Passed).count() as f64;
    html! { @if nights.len() > 1 {
        (figures([
            bars("Lab time", Axis::durations, BLUE, |night| night.lab_time_ns.0 as f64),
            bars("Tests that did not pass", Axis::counts, verdict_colour(Verdict::Failed), failures),
        ]))
        @for why in &runs.left_out { p.advice { "Left out: " (why) "." } }
        @for ((job, lab), runs) in runs.series.iter().filter(|(_, runs)| runs.len() > 1).take(MOST_SERIES) {
            details { summary { (job) " on " (lab) } (many::trends::section(&runs.iter().collect::<Vec<_>>())) }
        }
    } }
}

fn night_list(nights: &[&NightOutcome], root: &str) -> Markup {
    let rows = nights.iter().enumerate().rev().map(|(at, night)| {
        let before = nights[..at].iter().rfind(|before| before.trouble.is_none());
        let changed = before.map(|before| changed_parts(night, before).join(", "));
        let trouble = night.trouble.as_ref().and_then(|why| why.lines().next());
        html! {
            td.tight { (link(root, &night.night, "index.html", &minute(&night.started_at))) }
            td { (build(night.build)) } td { (trouble.map_or_else(|| night.counts(), |why| cut(why, 120))) }
            (number(duration(night.lab_time_ns))) td { (changed.unwrap_or_default()) }
        }
    });
    table(&["Started, UTC", "Build", "Tests", "#Lab time", "Parts that changed"], MOST_ROWS, rows)
}
