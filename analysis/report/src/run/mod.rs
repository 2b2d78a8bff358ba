//! The report on one run.

mod actions;
mod air;
mod causes;
mod details;
mod header;
mod hierarchy;
mod labels;
mod members;
mod requests;
mod robustness;
mod timeline;

use downbeat_core::Coverage;
use downbeat_store::Run;
use downbeat_store::text::percent;
use maud::{Markup, html};

use crate::page::{Section, number, page};

pub fn render(run: &Run) -> String {
    let sections = vec![
        Section("What went wrong", causes::causes(run)),
        Section("Robustness", robustness::section(run)),
        Section("Tests", hierarchy::tests(run)),
        Section("Timeline", timeline::section(run)),
        Section("Utilization", air::utilization(run)),
        Section("Airtime", air::airtime(run)),
        Section("Steps", actions::steps(run)),
        Section("Actions", actions::times(run)),
        Section("Requests", requests::section(run)),
        Section("Delivery", details::delivery(run)),
        Section("Metrics", details::metrics(run)),
        Section("Log", details::log(run)),
        Section("Setup", details::setup(run)),
    ];
    page(&run.summary.run.score, header::header(run), sections)
}

/// A table's cell, which says so if few of the `samples` behind the share were measured.
fn share(share: Option<f64>, coverage: Coverage, samples: &str) -> Markup {
    match share.zip(coverage.caveat(samples)) {
        Some((share, few)) => html! { td.n { (percent(share)) div.faint { (few) } } },
        None => number(share.map(percent)),
    }
}
