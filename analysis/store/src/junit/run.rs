//! What goes into a run's junit.xml.

use downbeat_core::record::{Verdict, VerdictCause};

use super::{Case, Junit};
use crate::Summary;

pub fn report(summary: &Summary) -> Junit {
    let run = &summary.run;
    let mut junit = Junit::new(&run.score, &run.started_at, run.allow_losses);
    junit.report.set_time(run.duration_ns.to_std());
    let common = [("run_id", run.run_id.clone()), ("mode", run.mode.to_string()), ("seed", run.seed.to_string())];
    let down = summary.unreachable.iter().map(|down| ("unreachable", format!("{}: {}", down.component, down.why)));
    let common: Vec<_> = common.into_iter().chain(down).map(|(name, value)| (name.to_owned(), value)).collect();

    for suite in &summary.suites {
        let name = suite.name.as_deref().unwrap_or(&run.score);
        let usecases = suite.usecases.iter();
        let verdicts =
            usecases.filter_map(|it| Some((format!("usecase {}", it.name.as_ref()?), it.functional.to_string())));
        junit.suite(name, common.iter().cloned().chain([("build".into(), suite.build.to_string())]).chain(verdicts));
        for usecase in &suite.usecases {
            let class: Vec<_> = [name].into_iter().chain(usecase.name.as_deref()).collect();
            for test in &usecase.tests {
                junit.case(&Case {
                    class: &class,
                    name: &test.name,
                    verdict: test.verdict,
                    message: test.message.as_deref(),
                    details: &summary.details_of(test),
                    time: test.end_ns - test.start_ns,
                    dropped: &test.dropped.iter().map(ToString::to_string).collect::<Vec<_>>(),
                    properties: &[
                        ("test_id", Some(&test.test_id.to_string())),
                        ("cause", test.cause.map(VerdictCause::as_str)),
                        ("requirement", usecase.requirement.as_deref()),
                    ],
                });
            }
        }
    }

    let mut troubles: Vec<_> = summary.bugs.iter().map(|bug| ("bug", &*bug.message)).collect();
    if run.verdict == Verdict::Interrupted && summary.tests().all(|test| test.verdict != Verdict::Interrupted) {
        troubles.push(("interrupted", "the run was interrupted between tests"));
    }
    if !troubles.is_empty() {
        junit.suite("Downbeat", common);
        troubles.into_iter().for_each(|(name, message)| junit.error(&["Downbeat"], name, message));
    }
    junit
}
