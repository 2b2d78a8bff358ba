//! A run on its way into the ledger. Its note lies beside it until then, so that another nightly can finish the job.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::PathBuf;

use downbeat_core::ExitCode;
use downbeat_core::record::{Cause, Verdict, VerdictCause};
use downbeat_run::files::{read_json, write_json};
use downbeat_store::summary::{TestResult, acceptable};
use downbeat_store::{Error, Summary, read_summary};
use serde::{Deserialize, Serialize};

use crate::fingerprint::Path;
use crate::ledger::{Copied, Entry, Ledger};
use crate::outcome::{Source, TestOutcome};

const NOTE: &str = ".pending";

#[derive(Serialize, Deserialize)]
pub struct Attempt {
    pub night: String,
    /// Within the results folder.
    pub run: String,
    pub lab: String,
    /// For each test that the dry run met, its fingerprint and how many times it runs.
    pub foreseen: BTreeMap<Path, (String, usize)>,
    pub chosen: BTreeSet<Path>,
    pub copied: Copied,
}

impl Attempt {
    fn note(&self, ledger: &Ledger) -> PathBuf {
        ledger.results.join(format!("{}{NOTE}", self.run))
    }

    pub fn save(&self, ledger: &Ledger) -> Result<(), Error> {
        write_json(&self.note(ledger), self)
    }

    pub fn forget(&self, ledger: &Ledger) {
        let _ = fs::remove_file(self.note(ledger));
    }

    /// Keeps what the runs of a dead nightly had found.
    pub fn recover_all(night: &std::path::Path, ledger: &Ledger) -> Result<(), Error> {
        let files = fs::read_dir(night).map_err(Error::reading(night))?.flatten().map(|entry| entry.path());
        let notes = files.filter(|path| path.to_string_lossy().ends_with(NOTE));
        for attempt in notes.filter_map(|note| read_json::<Self>(&note).ok()) {
            match read_summary(&ledger.results.join(&attempt.run)) {
                Ok(summary) => drop(attempt.conclude(&summary, ledger)?),
                Err(_) => attempt.forget(ledger),
            }
        }
        Ok(())
    }

    /// Enters the run's results in the ledger, and gives them.
    pub fn conclude(&self, summary: &Summary, ledger: &Ledger) -> Result<Vec<(Path, TestOutcome)>, Error> {
        let started_at = &summary.run.started_at;
        let mut tests = TestOutcome::of_run(summary, |path| Source {
            lab: self.lab.clone(),
            run: self.run.clone(),
            started_at: started_at.clone(),
            fingerprint: self.foreseen.get(path).map(|(fingerprint, _)| fingerprint.clone()),
        });
        let is_excused = self.excuses_emptiness(summary);
        tests.retain(|(path, _)| !(is_excused && path.is_empty()));
        // A test that no dry run meets would never run again once all the others were reused.
        let is_foreseen = tests.iter().all(|(path, _)| path.is_empty() || self.foreseen.contains_key(path));
        let is_sound = is_foreseen && is_sound(summary, is_excused);
        let mut by_path = BTreeMap::<_, Vec<_>>::new();
        tests.iter().for_each(|(path, test)| by_path.entry(path).or_default().push(test.clone()));
        // A test that the run never came to loses its pass too.
        if summary.run.verdict != Verdict::Interrupted {
            self.chosen.iter().for_each(|path| _ = by_path.entry(path).or_default());
        }

        let mut entries = Vec::new();
        for (path, tests) in by_path {
            let Some((fingerprint, count)) = self.foreseen.get(path) else { continue };
            let passed = tests.len() == *count
                && tests.iter().all(|test| test.verdict == Verdict::Passed && test.absent.is_empty());
            let (night, run, started_at) = (self.night.clone(), self.run.clone(), started_at.clone());
            let is_against = |test: &TestOutcome| {
                test.verdict != Verdict::Interrupted && !acceptable(test.verdict, summary.run.allow_losses)
            };
            let failed_at = tests.iter().any(is_against).then(|| started_at.clone());
            let entry = Entry {
                night,
                run,
                started_at,
                failed_at,
                reusable: passed && is_sound,
                copied: self.copied.clone(),
                tests,
            };
            entries.push((&**fingerprint, entry));
        }
        // What follows the last test has not been seen to work, so one test is left to bring the score back.
        let is_whole = entries.iter().filter(|(_, entry)| entry.reusable).count() >= self.chosen.len();
        if let Some((_, last)) = entries.last_mut().filter(|_| is_whole && summary.run.verdict == Verdict::Interrupted)
        {
            last.reusable = false;
        }
        // If this is cut short, the passes must not be there without the rest.
        entries.sort_by_key(|(_, entry)| entry.reusable);
        ledger.put(entries)?;
        self.forget(ledger);
        Ok(tests)
    }

    /// Whether the run failed for having done nothing, when that came of tests that were reused or never reached.
    fn excuses_emptiness(&self, summary: &Summary) -> bool {
        let is_empty = |test: &TestResult| test.cause == Some(VerdictCause::Empty);
        let has_lost_all = summary.tests().count() == 1 && !self.foreseen.contains_key("");
        (self.chosen.len() < self.foreseen.len() || has_lost_all)
            && summary.bugs.is_empty()
            && summary.tests().any(is_empty)
    }

    pub fn exit_code(&self, summary: &Summary) -> ExitCode {
        if summary.exit_code() != ExitCode::Failed || !self.excuses_emptiness(summary) {
            return summary.exit_code();
        }
        // No test of an empty run is worse than degraded.
        let is_degraded =
            |test: &TestResult| test.verdict == Verdict::Degraded || test.test_id == 0 && has_losses(test);
        if !summary.run.allow_losses && summary.tests().any(is_degraded) {
            ExitCode::Degraded
        } else {
            ExitCode::Success
        }
    }
}

fn has_losses(test: &TestResult) -> bool {
    test.dropped.iter().any(|loss| loss.cause != Cause::Crash)
}

/// Whether the tests had the whole lab, and nothing went wrong around them.
fn is_sound(summary: &Summary, may_be_empty: bool) -> bool {
    let mut outside = summary.tests().filter(|test| test.test_id == 0);
    summary.bugs.is_empty()
        && summary.unreachable.is_empty()
        && outside.all(|test| match test.verdict {
            Verdict::Interrupted => !has_losses(test),
            Verdict::Failed => may_be_empty && !has_losses(test),
            verdict => verdict == Verdict::Passed,
        })
}

/// Why the lab is to blame, if every test that failed had lost touch with a machine, or began without one.
pub fn lab_failure(summary: &Summary) -> Option<String> {
    let lost_to = |failed: &TestResult| {
        let losses = summary.tests().flat_map(|test| test.dropped.iter().map(|loss| (test.test_id, loss)));
        let mut losses = losses.filter(|(_, loss)| matches!(loss.cause, Cause::Lost | Cause::Unreachable));
        losses.find(|(id, loss)| [0, failed.test_id].contains(id) || failed.absent.contains(&loss.component))
    };
    let failed = summary.tests().filter(|test| test.verdict == Verdict::Failed);
    let losses: Vec<_> = failed.map(lost_to).collect::<Option<_>>()?;
    losses.first().map(|(_, loss)| format!("{} was {}", loss.component, loss.cause))
}
