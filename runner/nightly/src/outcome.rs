//! What came of a night: night.json. Stored folders hold these, so a field added later needs `#[serde(default)]`.

use std::collections::BTreeMap;

use downbeat_core::record::Verdict;
use downbeat_core::{ExitCode, Nanos, Venue};
use downbeat_store::Summary;
use downbeat_store::summary::{Build, acceptable};
use serde::{Deserialize, Serialize};

use crate::fingerprint::{Path, path};

#[derive(Clone, Serialize, Deserialize)]
pub struct NightOutcome {
    pub plan: String,
    /// Its folder, within the results folder.
    pub night: String,
    pub started_at: String,
    pub seed: u64,
    pub build: Build,
    pub exit_code: ExitCode,
    /// Why it has no jobs: it was refused, could not go on, or has not ended.
    #[serde(default)]
    pub trouble: Option<String>,
    pub allow_losses: bool,
    /// Leaves out simulated runs.
    pub lab_time_ns: Nanos,
    pub parts: BTreeMap<String, String>,
    pub notes: Vec<String>,
    pub jobs: Vec<JobOutcome>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct JobOutcome {
    pub name: String,
    pub mode: Venue,
    pub exit_code: ExitCode,
    /// What went wrong that is no test's verdict.
    pub trouble: Option<String>,
    pub attempts: Vec<LabAttempt>,
    pub tests: Vec<TestOutcome>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct LabAttempt {
    pub lab: String,
    /// Within the results folder.
    pub run: Option<String>,
    pub duration_ns: Nanos,
    /// Why the lab could not finish it.
    pub failure: Option<String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct TestOutcome {
    pub suite: Option<String>,
    pub usecase: Option<String>,
    pub requirement: Option<String>,
    pub name: String,
    /// Whether it stands for the statements around the score's tests, and so lasts the whole run.
    pub surrounds: bool,
    pub verdict: Verdict,
    pub message: Option<String>,
    pub duration_ns: Nanos,
    pub dropped: Vec<String>,
    /// The machines that it ran short of.
    #[serde(default)]
    pub absent: Vec<String>,
    /// More on why it did not pass.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub details: Vec<String>,
    /// What its run could not check, such as an `expect` on an assumed time.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub not_checked: Vec<String>,
    /// Whether it is a pass from another night.
    pub reused: bool,
    /// `None` if it did not run.
    pub source: Option<Source>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Source {
    pub lab: String,
    /// Within the results folder.
    pub run: String,
    pub started_at: String,
    pub fingerprint: Option<String>,
}

impl TestOutcome {
    /// Each test of a run that was not skipped.
    pub fn of_run(summary: &Summary, source: impl Fn(&Path) -> Source) -> Vec<(Path, Self)> {
        let usecases = summary.suites.iter().flat_map(|suite| suite.usecases.iter().map(move |it| (suite, it)));
        let tests = usecases.flat_map(|(suite, usecase)| usecase.tests.iter().map(move |test| (suite, usecase, test)));
        let each = tests.filter(|(.., test)| test.verdict != Verdict::Skipped).map(|(suite, usecase, test)| {
            let own = path(suite.name.as_deref(), usecase.name.as_deref(), &test.name);
            let path = if test.test_id == 0 { Path::new() } else { own };
            let outcome = Self {
                suite: suite.name.clone(),
                usecase: usecase.name.clone(),
                requirement: usecase.requirement.clone(),
                name: test.name.clone(),
                surrounds: test.test_id == 0 && summary.tests().count() > 1,
                verdict: test.verdict,
                message: test.message.clone(),
                duration_ns: test.end_ns - test.start_ns,
                dropped: test.dropped.iter().map(|loss| format!("{} ({})", loss.component, loss.cause)).collect(),
                absent: test.absent.clone(),
                details: summary.details_of(test),
                not_checked: summary.not_checked_in(test),
                reused: false,
                source: Some(source(&path)),
            };
            (path, outcome)
        });
        each.collect()
    }

    /// `suite / use case / test`.
    pub fn title(&self) -> String {
        if self.surrounds {
            return "statements outside tests".into();
        }
        let names = [&self.suite, &self.usecase].into_iter().flatten().chain([&self.name]);
        names.map(String::as_str).collect::<Vec<_>>().join(" / ")
    }

    pub fn word(&self) -> &'static str {
        match self.verdict {
            _ if self.reused => "reused",
            Verdict::Skipped => "not run",
            verdict => verdict.as_str(),
        }
    }
}

impl NightOutcome {
    /// A night of this plan in which nothing has run.
    pub(crate) fn blank(plan: &str, seed: u64) -> Self {
        Self {
            plan: plan.into(),
            night: String::new(),
            started_at: format!("{:.3}", jiff::Timestamp::now()),
            seed,
            build: Build::Undecided,
            exit_code: ExitCode::Interrupted,
            trouble: Some("The night has not ended. It is still going, or it was killed.".into()),
            allow_losses: false,
            lab_time_ns: Nanos::ZERO,
            parts: BTreeMap::new(),
            notes: Vec::new(),
            jobs: Vec::new(),
        }
    }

    pub(crate) fn was_interrupted(&self) -> bool {
        self.jobs.iter().any(|job| job.exit_code == ExitCode::Interrupted)
    }

    pub fn tests(&self) -> impl Iterator<Item = &TestOutcome> {
        self.jobs.iter().flat_map(|job| &job.tests)
    }

    /// What these tests make of the build.
    pub fn judge<'a>(&self, tests: impl IntoIterator<Item = &'a TestOutcome>) -> Build {
        let judge = |test: &TestOutcome| match test.verdict {
            Verdict::Skipped | Verdict::Interrupted => Build::Undecided,
            // What it would have found with them is not known, and their being out is not the build's doing.
            Verdict::Passed | Verdict::Degraded
                if !test.absent.is_empty() && (self.allow_losses || test.dropped.is_empty()) =>
            {
                Build::Undecided
            }
            verdict if acceptable(verdict, self.allow_losses) => Build::Accepted,
            _ => Build::Rejected,
        };
        let each: Vec<_> = tests.into_iter().map(judge).collect();
        [Build::Rejected, Build::Undecided].into_iter().find(|worst| each.contains(worst)).unwrap_or(Build::Accepted)
    }

    /// Such as `2 passed, 5 reused`.
    pub fn counts(&self) -> String {
        let words = ["failed", "blocked", "degraded", "interrupted", "not run", "passed", "reused"];
        let counts = words.map(|word| (self.tests().filter(|test| test.word() == word).count(), word));
        let counts = counts.iter().filter(|(count, _)| *count > 0).map(|(count, word)| format!("{count} {word}"));
        let counts = counts.collect::<Vec<_>>().join(", ");
        match self.tests().filter(|test| !test.not_checked.is_empty()).count() {
            0 => counts,
            tests => format!("{counts}; {tests} with expects not checked"),
        }
    }
}
