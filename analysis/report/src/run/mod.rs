//! The report on one run.

mod actions;
mod air;
mod causes;
mod details;
mod header;
mod hierarchy;
mod labels;
mod members;
mod robustness;
mod timeline;

use downbeat_store::Run;

use crate::page::{Section, page};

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
        Section("Delivery", details::delivery(run)),
        Section("Metrics", details::metrics(run)),
        Section("Log", details::log(run)),
        Section("Setup", details::setup(run)),
    ];
    page(&run.summary.run.score, header::header(run), sections)
}
