//! Robustness tests: how their calls ended, and the values behind the failures.

use downbeat_core::record::Verdict;
use downbeat_store::Run;
use downbeat_store::text::whole;
use maud::{Markup, html};

use crate::page::{self, badge, number, table, trouble};

pub fn section(run: &Run) -> Markup {
    let trials = &run.summary.robustness;
    let faults = trials.iter().flat_map(|trial| trial.faults.iter().map(move |fault| (trial, fault)));
    let faults = faults.map(|(trial, fault)| {
        html! {
            td.tight { (badge(&fault.symptom.to_string(), Verdict::Failed)) }
            td.text {
                b { (trial.action) } " " (fault.condition())
                @if let Some(message) = &fault.message { div.faint { (message) } }
                div { code { (fault.replay.as_ref().unwrap_or(&fault.call)) } }
            }
            (number(fault.frequency()))
        }
    });
    let counts = trials.iter().map(|trial| {
        let refused = trial.calls() - trial.ok - trial.failures;
        html! {
            td { (trial.action) " " span.faint { (trial.test.as_deref().unwrap_or_default()) } }
            td.tight { (page::origin(trial.origin)) @if trial.assumed > 0 { " " span.badge { "assumed: not run" } } }
            @for count in [trial.calls(), trial.ok, refused] { (number(whole(count))) }
            @for count in [trial.errors - refused, trial.crashes, trial.timeouts, trial.untested] { (trouble(count)) }
        }
    });
    let headings = [
        "Action",
        "Origin",
        "#Calls",
        "#Ok",
        "#Rightly refused",
        "#Wrongly refused",
        "#Crashes",
        "#Timeouts",
        "#Untested",
    ];
    html! {
        (table(&["Failure", "Values in common, and the command that replays one from this folder", "#Seen in"], 200, faults))
        (table(&headings, 200, counts))
    }
}
