//! A night's junit.xml. It holds a failure or an error exactly when the exit code is not 0.

use downbeat_core::record::Verdict;
use downbeat_store::summary::acceptable;
use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};

use crate::NightOutcome;
use crate::outcome::TestOutcome;

pub fn report(night: &NightOutcome) -> Report {
    let mut report = Report::new(xml(&night.plan));
    report.timestamp = night.started_at.parse().ok();
    for job in &night.jobs {
        let mut suite = TestSuite::new(xml(&job.name));
        let build = night.judge(&job.tests);
        suite.add_properties([
            ("mode", job.mode.as_str()),
            ("seed", &night.seed.to_string()),
            ("build", build.as_str()),
        ]);
        suite.add_test_cases(job.tests.iter().map(|test| case(night, &job.name, test)));
        if let Some(trouble) = &job.trouble {
            let mut status = TestCaseStatus::non_success(NonSuccessKind::Error);
            status.set_message(xml(trouble));
            let mut case = TestCase::new("Downbeat", status);
            case.set_classname(xml(&job.name));
            suite.add_test_case(case);
        }
        suite.set_time(suite.test_cases.iter().filter_map(|case| case.time).sum());
        report.add_test_suite(suite);
    }
    report
}

fn case(night: &NightOutcome, job: &str, test: &TestOutcome) -> TestCase {
    let mut status = match test.verdict {
        Verdict::Skipped => TestCaseStatus::skipped(),
        verdict if acceptable(verdict, night.allow_losses) => TestCaseStatus::success(),
        Verdict::Interrupted => TestCaseStatus::non_success(NonSuccessKind::Error),
        _ => TestCaseStatus::non_success(NonSuccessKind::Failure),
    };
    status.set_type(test.verdict.as_str()).set_message(xml(test.message.as_deref().unwrap_or(test.word())));
    let mut case = TestCase::new(xml(&test.name), status);
    let class: Vec<_> = [Some(job), test.suite.as_deref(), test.usecase.as_deref()].into_iter().flatten().collect();
    case.set_classname(xml(&class.join("."))).set_time(if test.surrounds {
        Default::default()
    } else {
        test.duration_ns.to_std()
    });
    let (source, dropped) = (test.source.as_ref(), test.dropped.join(", "));
    let properties = [
        ("verdict", Some(test.verdict.as_str())),
        ("requirement", test.requirement.as_deref()),
        ("dropped", Some(&*dropped).filter(|names| !names.is_empty())),
        ("lab", source.map(|source| &*source.lab)),
        (if test.reused { "reused_from" } else { "run" }, source.map(|source| &*source.run)),
        ("fingerprint", source.and_then(|source| source.fingerprint.as_deref())),
    ];
    for (name, value) in properties.into_iter().filter_map(|(name, value)| Some((name, xml(value?)))) {
        case.add_property((name, &*value));
    }
    case
}

/// XML 1.0 (section 2.2) forbids these two, which quick-junit lets through.
fn xml(text: &str) -> String {
    text.replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")
}
