//! Why the run did not pass, and what limits the worth of a pass.

use downbeat_core::Nanos;
use downbeat_core::record::{Cause, Verdict, VerdictCause};
use downbeat_store::summary::{Drops, Finding, TestResult};
use downbeat_store::text::{clock, cut, some_of, whole};
use downbeat_store::{Run, Summary};
use maud::{Markup, html};

use crate::page::{badge, fold, table};

/// Of one kind, before the rest are folded away.
const MOST_CAUSES: usize = 6;

fn cause(tone: Verdict, what: &str, time: Option<Nanos>, body: Markup) -> Markup {
    let time = time.map(clock).unwrap_or_default();
    html! { td.tight { (badge(what, tone)) } td.tight.faint { (time) } td.text { (body) } }
}

fn findings<'a>(tone: Verdict, what: &'a str, findings: &'a [Finding]) -> impl Iterator<Item = Markup> + 'a {
    findings.iter().map(move |finding| {
        let body = html! {
            b { (finding.component) } @if let Some(test) = &finding.test { " in “" (test) "”" }
            ": " (finding.message)
            @if finding.count > 1 { span.faint { " (and " (whole(finding.count - 1)) " more like it)" } }
        };
        cause(tone, what, Some(finding.time_ns), body)
    })
}

fn dropped(drops: &Drops) -> Markup {
    let body = html! {
        b { (some_of(&drops.members, 5)) }
        @if let (Some(label), Some(place)) = (&drops.label, &drops.place) {
            " in " code { (cut(label, 80)) } " " span.faint { (place) }
        }
        br; @if drops.messages_differ { "The first: " } (drops.message)
    };
    let what = format!("{} dropped: {}", whole(drops.members.len() as u64), drops.cause);
    cause(Verdict::Degraded, &what, Some(drops.time_ns), body)
}

pub fn causes(run: &Run) -> Markup {
    let summary = &run.summary;
    let ended_badly = |test: &&TestResult| match test.verdict {
        Verdict::Interrupted => !run.in_progress,
        // Its drops, or what it could not undo, are listed below.
        Verdict::Degraded => !matches!(test.cause, None | Some(VerdictCause::LostMember | VerdictCause::UndoFailed)),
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
    let kinds: [Vec<Markup>; 6] = [
        findings(Verdict::Failed, "bug in Downbeat", &summary.bugs).collect(),
        tests.collect(),
        findings(Verdict::Failed, "expect failed", &summary.failed_expects).collect(),
        findings(Verdict::Degraded, "not undone", &summary.failed_undos).collect(),
        down.collect(),
        drops.map(dropped).collect(),
    ];
    html! {
        (listed(kinds))
        @if let Some(advice) = summary.factor_advice() {
            p.advice {
                @for (n, part) in advice.split('`').enumerate() { @if n % 2 == 1 { code { (part) } } @else { (part) } }
            }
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
        (fold(&format!("{} more", rest.len()), table(&headings, 500, rest)))
    }
}

pub fn caveats(summary: &Summary) -> Markup {
    let assumed = summary.actions.iter().filter(|action| action.assumed > 0).map(|action| action.name.clone());
    let assumed: Vec<_> = assumed.collect();
    let assumed = (!assumed.is_empty()).then(|| {
        let body =
            html! { b { (some_of(&assumed, 20)) } ": neither modelled nor measured, so the lab may take longer" };
        cause(Verdict::Skipped, "time assumed", None, body)
    });
    let rows = listed([
        findings(Verdict::Skipped, "expect not checked", &summary.unchecked_expects).collect(),
        findings(Verdict::Degraded, "beyond the fit", &summary.beyond_fit).collect(),
        findings(Verdict::Skipped, "few samples", &summary.sparse_summaries).collect(),
        assumed.into_iter().collect(),
        summary.lag.iter().map(|lag| cause(Verdict::Skipped, "wall clock", None, html! { (lag) })).collect(),
        findings(Verdict::Skipped, "retried", &summary.retries).collect(),
        findings(Verdict::Skipped, "overrun", &summary.overruns).collect(),
        summary.drops.iter().filter(|drops| drops.cause == Cause::Crash).map(dropped).collect(),
    ]);
    html! { @if !rows.0.is_empty() { h3 { "Keep in mind" } (rows) } }
}
