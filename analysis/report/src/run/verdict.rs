//! The top of the page: the verdict, and its causes.

use downbeat_core::record::{Cause, Mode, Origin, TransferKind, Verdict};
use downbeat_store::summary::{Build, Drops, Finding, Functional, TestResult};
use downbeat_store::tally::Mean;
use downbeat_store::text::{clock, counted, cut, duration, percent, some_of, whole};
use downbeat_store::{Run, Summary};
use maud::{Markup, html};

use super::labels::Labels;
use crate::page::{self, badge, number, table, tile, trouble};

/// Of one kind, before the rest are folded away.
const MOST_CAUSES: usize = 6;
/// Beyond this many tests, those that passed are only counted.
const MOST_TESTS: usize = 300;

pub fn header(run: &Run) -> Markup {
    let (summary, manifest) = (&run.summary, &run.summary.run);
    let measured = run.tally.components.values().filter(|row| row.origin == Origin::Measured).count() as u64;
    let allowed = manifest.verdict == Verdict::Degraded && manifest.allow_losses;
    let lab_time = match manifest.mode {
        _ if run.in_progress => "so far",
        Mode::Simulated => "it would take in the lab",
        _ => "on the wall clock",
    };
    html! {
        h1 {
            (manifest.score) " "
            @if run.in_progress { (badge("in progress", Verdict::Interrupted)) }
            @else if allowed { (badge("degraded, losses allowed", Verdict::Degraded)) }
            @else { (page::verdict(manifest.verdict)) }
            @if !summary.bugs.is_empty() { (badge("bug in Downbeat", Verdict::Failed)) }
        }
        p.faint {
            (page::mode(manifest.mode)) " "
            @if measured > 0 && measured < summary.components { (whole(measured)) " real of " }
            (counted(summary.components, "component")) " in " (manifest.lab) " · seed " (manifest.seed) " · "
            (page::started(manifest)) " UTC"
        }
        div.tiles { (tests_tile(run)) (tile("Lab time", &duration(manifest.duration_ns), lab_time)) (other_tiles(run)) }
        (busiest(run))
    }
}

fn tests_tile(run: &Run) -> Markup {
    let count = |wanted: fn(Verdict) -> bool| run.summary.tests().filter(|test| wanted(test.verdict)).count();
    let value = format!("{} of {}", count(|v| v == Verdict::Passed), count(|v| v != Verdict::Skipped));
    let counts = run.summary.verdict_counts();
    let others: Vec<_> = counts.split(", ").filter(|count| !count.ends_with("passed")).collect();
    let counts = if others.is_empty() { "none failed".into() } else { others.join(", ") };
    tile("Tests passed", &value, &if run.in_progress { counts.replace("interrupted", "running") } else { counts })
}

fn other_tiles(run: &Run) -> Markup {
    let summary = &run.summary;
    let datagrams = run.tally.delivery.kinds.iter().filter(|((kind, _), _)| *kind != TransferKind::Tcp);
    let delivered = datagrams.map(|(_, traffic)| traffic.delivered.total()).sum::<Mean>().get();
    let planned = match summary.dropped - summary.lost {
        0 => format!("in {}", counted(summary.steps, "step")),
        planned => format!("{} of them planned", whole(planned)),
    };
    html! {
        (tile("Members dropped", &whole(summary.dropped), &planned))
        @match summary.utilization {
            Some(air) => (tile("Air busy", &percent(air.mean), &format!("p95 {}, peak {}", percent(air.p95), percent(air.max)))),
            None => (tile("Air busy", "–", "not measured")),
        }
        @if let Some(share) = delivered { (tile("Datagrams delivered", &percent(share), "UDP and multicast, by bytes")) }
    }
}

/// The step in which the air was busiest, among those long enough to matter.
fn busiest(run: &Run) -> Markup {
    let sites = run.tally.steps.sites.iter().filter(|site| site.total >= run.summary.run.duration_ns.scaled(0.005));
    let busiest = sites.filter_map(|site| Some((site, site.utilization.get()?))).max_by(|a, b| a.1.total_cmp(&b.1));
    html! {
        @if let Some((site, busy)) = busiest {
            p.lead {
                "The air was busiest during " b { (Labels::new(run).gist(&site.longest, 60)) } " (line " (site.longest.line) "): "
                b { (percent(busy)) } " for " (duration(site.total)) "."
            }
        }
    }
}

fn cause(tone: Verdict, what: &str, time: Option<downbeat_core::Nanos>, body: Markup) -> Markup {
    html! { td.tight { (badge(what, tone)) } td.tight.faint { (time.map(clock).unwrap_or_default()) } td.text { (body) } }
}

fn findings<'a>(tone: Verdict, what: &'a str, findings: &'a [Finding]) -> impl Iterator<Item = Markup> + 'a {
    findings.iter().map(move |finding| {
        let body = html! {
            b { (finding.component) } @if let Some(test) = &finding.test { " in “" (test) "”" } ": " (finding.message)
            @if finding.count > 1 { span.faint { " (and " (whole(finding.count - 1)) " more like it)" } }
        };
        cause(tone, what, Some(finding.time_ns), body)
    })
}

fn dropped(drops: &Drops) -> Markup {
    let body = html! {
        b { (some_of(&drops.members, 5)) }
        @if let (Some(label), Some(place)) = (&drops.label, &drops.place) { " in " code { (cut(label, 80)) } " " span.faint { (place) } }
        br; @if drops.messages_differ { "The first: " } (drops.message)
    };
    let what = format!("{} dropped: {}", whole(drops.members.len() as u64), drops.cause);
    cause(Verdict::Degraded, &what, Some(drops.time_ns), body)
}

pub fn causes(run: &Run) -> Markup {
    let summary = &run.summary;
    let ended_badly = |test: &&TestResult| match test.verdict {
        Verdict::Interrupted => !run.in_progress,
        verdict => verdict > Verdict::Degraded,
    };
    let tests = summary.tests().filter(ended_badly).map(|test| {
        let told_below = |why: &&String| summary.failed_expects.iter().take(MOST_CAUSES).any(|it| it.message == **why);
        let why = test.message.as_ref().filter(|why| !told_below(why));
        let body = html! { b { (test.name) } @if let Some(why) = why { ": " (cut(why, 1000)) } };
        cause(test.verdict, &format!("test {}", test.verdict), Some(test.end_ns), body)
    });
    let down = summary.unreachable.iter().map(|machine| {
        cause(Verdict::Degraded, "down at the start", None, html! { b { (machine.component) } ": " (machine.why) })
    });
    let drops = summary.drops.iter().filter(|drops| !matches!(drops.cause, Cause::Crash | Cause::Unreachable));
    let kinds: [Vec<Markup>; 5] = [
        findings(Verdict::Failed, "bug in Downbeat", &summary.bugs).collect(),
        tests.collect(),
        findings(Verdict::Failed, "expect failed", &summary.failed_expects).collect(),
        down.collect(),
        drops.map(dropped).collect(),
    ];
    html! {
        (listed(kinds))
        @if let Some(advice) = summary.factor_advice() {
            p.advice { @for (n, part) in advice.split('`').enumerate() { @if n % 2 == 1 { code { (part) } } @else { (part) } } }
        }
    }
}

/// The first few of each kind, and the rest folded away.
fn listed(kinds: impl IntoIterator<Item = Vec<Markup>>) -> Markup {
    let (mut first, mut rest) = (Vec::new(), Vec::new());
    for mut rows in kinds {
        rest.extend(rows.split_off(rows.len().min(MOST_CAUSES)));
        first.extend(rows);
    }
    let headings = ["What", "When", "Who and why"];
    html! {
        (table(&headings, usize::MAX, first))
        @if !rest.is_empty() { details { summary { (whole(rest.len() as u64)) " more" } (table(&headings, 500, rest)) } }
    }
}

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
        @if !few { p.faint { "Tests: " (summary.verdict_counts()) ". Those that passed or were skipped are not listed." } }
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
        (number(clock(test.start_ns))) (number(duration(test.end_ns - test.start_ns))) (trouble(test.dropped.len() as u64))
        td.text.faint { (cut(test.message.as_deref().unwrap_or_default(), 160)) }
    }
}

/// What limits the worth of a pass.
fn caveats(summary: &Summary) -> Markup {
    let assumed = summary.actions.iter().filter(|action| action.assumed > 0).map(|action| action.name.clone());
    let assumed: Vec<_> = assumed.collect();
    let assumed = (!assumed.is_empty()).then(|| {
        let body =
            html! { b { (some_of(&assumed, 20)) } ": neither modelled nor measured, so the lab may take longer" };
        cause(Verdict::Skipped, "time assumed", None, body)
    });
    let rows = listed([
        findings(Verdict::Skipped, "expect not checked", &summary.unchecked_expects).collect(),
        assumed.into_iter().collect(),
        findings(Verdict::Skipped, "overrun", &summary.overruns).collect(),
        summary.drops.iter().filter(|drops| drops.cause == Cause::Crash).map(dropped).collect(),
    ]);
    html! { @if !rows.0.is_empty() { h3 { "Keep in mind" } (rows) } }
}
