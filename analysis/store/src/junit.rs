//! junit.xml. It holds a failure or an error exactly when the exit code is not 0.

use downbeat_core::record::Verdict;
use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};

use crate::Summary;
use crate::summary::{Suite, TestResult, UseCase};

pub fn report(summary: &Summary) -> Report {
    let run = &summary.run;
    let mut report = Report::new(xml(&run.score));
    report.set_time(run.duration_ns.to_std());
    report.timestamp = run.started_at.parse().ok();
    let timestamp = report.timestamp;
    let start = |name: &str| {
        let mut suite = TestSuite::new(xml(name));
        suite.timestamp = timestamp;
        suite.add_properties([("run_id", &*run.run_id), ("mode", run.mode.as_str()), ("seed", &run.seed.to_string())]);
        for machine in &summary.unreachable {
            suite.add_property(("unreachable", &*xml(&format!("{}: {}", machine.component, machine.why))));
        }
        suite
    };
    for suite in &summary.suites {
        let mut out = start(suite.name.as_ref().unwrap_or(&run.score));
        out.add_property(("build", suite.build.as_str()));
        for usecase in &suite.usecases {
            if let Some(name) = &usecase.name {
                out.add_property((&*xml(&format!("usecase {name}")), usecase.functional.as_str()));
            }
            out.add_test_cases(usecase.tests.iter().map(|test| case(summary, suite, usecase, test)));
        }
        out.set_time(out.test_cases.iter().filter_map(|case| case.time).sum());
        report.add_test_suite(out);
    }

    let mut troubles: Vec<_> = summary.bugs.iter().map(|bug| ("bug", &*bug.message)).collect();
    if run.verdict == Verdict::Interrupted && summary.tests().all(|test| test.verdict != Verdict::Interrupted) {
        troubles.push(("interrupted", "the run was interrupted between tests"));
    }
    if !troubles.is_empty() {
        let mut out = start("Downbeat");
        for (kind, message) in troubles {
            let mut status = TestCaseStatus::non_success(NonSuccessKind::Error);
            status.set_type(kind).set_message(xml(message));
            out.add_test_case(TestCase::new(kind, status));
        }
        report.add_test_suite(out);
    }
    report
}

fn case(summary: &Summary, suite: &Suite, usecase: &UseCase, test: &TestResult) -> TestCase {
    let mut status = match test.verdict {
        Verdict::Skipped => TestCaseStatus::skipped(),
        verdict if crate::summary::acceptable(verdict, summary.run.allow_losses) => TestCaseStatus::success(),
        Verdict::Interrupted => TestCaseStatus::non_success(NonSuccessKind::Error),
        _ => TestCaseStatus::non_success(NonSuccessKind::Failure),
    };
    let dropped: Vec<_> = test.dropped.iter().map(|loss| format!("{} ({})", loss.component, loss.cause)).collect();
    let dropped = (!dropped.is_empty()).then(|| xml(&dropped.join(", ")));
    status.set_type(test.verdict.as_str()).set_message(xml(test.message.as_deref().unwrap_or(test.verdict.as_str())));

    let mut case = TestCase::new(xml(&test.name), status);
    let suite_name = suite.name.as_ref().unwrap_or(&summary.run.score);
    case.set_classname(xml(&usecase.name.as_ref().map_or(suite_name.clone(), |name| format!("{suite_name}.{name}"))));
    case.set_time((test.end_ns - test.start_ns).to_std());
    case.add_properties([("verdict", test.verdict.as_str()), ("test_id", &test.test_id.to_string())]);
    if let Some(requirement) = &usecase.requirement {
        case.add_property(("requirement", &*xml(requirement)));
    }
    if let Some(dropped) = dropped {
        case.add_property(("dropped", &*dropped)).set_system_out(format!("dropped: {dropped}"));
    }
    case
}

/// quick-junit takes out control characters, but not these two, which XML 1.0 (section 2.2) forbids as well.
fn xml(text: &str) -> String {
    text.replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")
}
