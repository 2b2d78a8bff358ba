//! Runs a night's jobs, and judges the build by them.

use downbeat_core::{ExitCode, Nanos, Venue};
use downbeat_run::Audience;
use downbeat_store::Error;
use downbeat_store::summary::Build;

use crate::folder::NightFolder;
use crate::ledger::Ledger;
use crate::{NightOutcome, Plan, ReadyJob};

pub struct Night<'a> {
    pub plan: &'a Plan,
    pub ledger: &'a Ledger,
    pub folder: &'a NightFolder,
}

impl Night<'_> {
    /// `notes` go to the night's reader.
    pub fn perform(
        &self,
        ready: &[ReadyJob],
        seed: u64,
        mut notes: Vec<String>,
        audience: &dyn Audience,
    ) -> Result<NightOutcome, Error> {
        let plan = self.plan;
        let jobs = ready.iter().map(|job| job.perform(self, audience)).collect::<Result<Vec<_>, _>>()?;
        let untested = plan.build.names().filter(|part| !ready.iter().any(|job| job.covers(part)));
        notes.extend(untested.map(|part| format!("no test covers the part `{part}`")));
        let attempts = jobs.iter().filter(|job| job.mode != Venue::Simulated).flat_map(|job| &job.attempts);
        let mut outcome = NightOutcome {
            exit_code: ExitCode::worst(jobs.iter().map(|job| job.exit_code)),
            trouble: None,
            allow_losses: plan.allow_losses,
            lab_time_ns: attempts.fold(Nanos::ZERO, |sum, attempt| sum + attempt.duration_ns),
            parts: plan.build.reach(plan.build.names()),
            notes,
            jobs,
            ..self.folder.blank(seed)
        };
        outcome.build = match outcome.judge(outcome.tests()) {
            _ if outcome.exit_code.is_success() => Build::Accepted,
            Build::Rejected => Build::Rejected,
            Build::Accepted | Build::Undecided => Build::Undecided,
        };
        Ok(outcome)
    }
}
