//! A night's folder: beginning or resuming it, running its jobs, and writing what came of them.

use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use downbeat_core::{ExitCode, Nanos, Venue};
use downbeat_run::files::{folder_name, lock_file, read_json, write_json};
use downbeat_run::{Audience, News};
use downbeat_store::summary::Build;
use downbeat_store::{Error, write_whole};
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use crate::attempt::Attempt;
use crate::ledger::Ledger;
use crate::{NightOutcome, NightlyJob, Plan, ReadyJob, junit, page};

const NIGHTS: &str = "nights";
const START: &str = "start.json";
const OUTCOME: &str = "night.json";
/// Held for as long as a process works on the night.
const LOCK: &str = "night.lock";
const INDEX: &str = "index.html";
const JUNIT: &str = "junit.xml";

/// Less than a day, so that the next night starts afresh.
const RESUMED_WITHIN: SignedDuration = SignedDuration::from_hours(20);
/// How many of a plan's nights trends and costs rest on, and how many of all plans' are searched for them.
const HISTORY: usize = 30;
const SEARCHED: usize = 1000;

#[derive(Clone, Copy)]
pub struct Options {
    /// Reuses nothing from other nights.
    pub all: bool,
    pub seed: u64,
}

impl Options {
    /// Unless the plan fixes it, the seed is the date: 20270102 on 2 January 2027.
    pub fn new(plan: &Plan, all: bool, date: Option<jiff::civil::Date>) -> Self {
        let date = date.unwrap_or_else(|| Timestamp::now().to_zoned_datetime(jiff::tz::TimeZone::UTC).date());
        let digits = i64::from(date.year()) * 10_000 + i64::from(date.month()) * 100 + i64::from(date.day());
        Self { all, seed: plan.seed.unwrap_or(digits.unsigned_abs()) }
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Start {
    plan: String,
    pub all: bool,
    started_at: String,
}

pub struct Night<'a> {
    pub(crate) plan: &'a Plan,
    pub(crate) ledger: Ledger,
    /// Its folder, within the results folder.
    pub(crate) name: String,
    pub(crate) start: Start,
    /// The plan's earlier nights, newest first.
    pub(crate) history: Vec<NightOutcome>,
    seed: u64,
    _lock: File,
}

/// The newest first, each within the results folder.
fn nights(results: &Path) -> Vec<String> {
    let entries = fs::read_dir(results.join(NIGHTS)).into_iter().flatten().flatten();
    let mut names: Vec<_> =
        entries.filter_map(|entry| Some(format!("{NIGHTS}/{}", entry.file_name().to_str()?))).collect();
    names.sort();
    names.into_iter().rev().take(SEARCHED).collect()
}

/// `None` for a night that is going, or was killed or interrupted.
fn ended(dir: &Path) -> Option<NightOutcome> {
    read_json(&dir.join(OUTCOME))
        .ok()
        .filter(|outcome: &NightOutcome| outcome.jobs.iter().all(|job| job.exit_code != ExitCode::Interrupted))
}

impl<'a> Night<'a> {
    /// Takes in what dead nightlies left, and goes on with this plan's if it has one.
    pub fn open(plan: &'a Plan, options: Options, audience: &dyn Audience) -> Result<Self, Error> {
        let (ledger, now) = (Ledger::open(&plan.results)?, Timestamp::now());
        let (mut history, mut resumed) = (Vec::new(), None);
        for name in nights(&plan.results) {
            let dir = plan.results.join(&name);
            let Ok(start) = read_json::<Start>(&dir.join(START)) else { continue };
            let is_own = start.plan == plan.name;
            if dir.join(LOCK).exists()
                && let Some(lock) = lock_file(&dir.join(LOCK)).ok().filter(|lock| lock.try_lock().is_ok())
                && ended(&dir).is_none()
            {
                Attempt::recover_all(&dir, &ledger)?;
                let is_recent = start.started_at.parse().is_ok_and(|then| now.duration_since(then) < RESUMED_WITHIN);
                if is_own && is_recent && start.all == options.all && resumed.is_none() && history.is_empty() {
                    audience.tell(News::Resuming(&dir));
                    resumed = Some((name, start, lock));
                }
            } else if is_own && history.len() < HISTORY {
                history.extend(ended(&dir));
            }
        }
        let (name, start, _lock) = resumed.map_or_else(|| begin(plan, options, now), Ok)?;
        Ok(Self { plan, ledger, name, start, history, seed: options.seed, _lock })
    }

    /// A folder for a job's next run, within the results folder.
    pub(crate) fn new_run(&self, job: &NightlyJob) -> String {
        let mut names = (1..).map(|number| format!("{}/{}_{number}", self.name, folder_name(&job.name)));
        names.find(|name| !self.plan.results.join(name).exists()).expect("a folder holds only so many")
    }

    pub fn index(&self) -> PathBuf {
        self.plan.results.join(&self.name).join(INDEX)
    }

    pub fn junit(&self) -> PathBuf {
        self.index().with_file_name(JUNIT)
    }

    /// Runs each job, and writes the night's files. `notes` go to its reader.
    pub fn perform(
        &self,
        tasks: &[ReadyJob],
        mut notes: Vec<String>,
        audience: &dyn Audience,
    ) -> Result<NightOutcome, Error> {
        let Self { plan, history, .. } = self;
        let jobs = tasks.iter().map(|task| task.perform(self, audience)).collect::<Result<Vec<_>, _>>()?;
        let untested = plan.build.names().filter(|part| !tasks.iter().any(|task| task.covers(part)));
        notes.extend(untested.map(|part| format!("no test covers the part `{part}`")));
        let attempts = jobs.iter().filter(|job| job.mode != Venue::Simulated).flat_map(|job| &job.attempts);
        let mut outcome = NightOutcome {
            plan: plan.name.clone(),
            night: self.name.clone(),
            started_at: self.start.started_at.clone(),
            seed: self.seed,
            build: Build::Accepted,
            exit_code: ExitCode::worst(jobs.iter().map(|job| job.exit_code)),
            allow_losses: plan.allow_losses,
            lab_time_ns: attempts.fold(Nanos::ZERO, |sum, attempt| sum + attempt.duration_ns),
            parts: plan.build.reach(plan.build.names()),
            notes,
            jobs,
        };
        if !outcome.exit_code.is_success() {
            let is_rejected = outcome.judge(outcome.tests()) == Build::Rejected;
            outcome.build = if is_rejected { Build::Rejected } else { Build::Undecided };
        }

        let (dir, junit) = (plan.results.join(&self.name), self.junit());
        write_whole(&junit, junit::report(&outcome).to_string().map_err(Error::writing(&junit))?.as_bytes())?;
        let runs = page::past_runs(&outcome, history, &plan.results);
        write_whole(&self.index(), page::render(&outcome, history, &runs, "../../").as_bytes())?;
        write_whole(&plan.results.join(INDEX), page::render(&outcome, history, &runs, "").as_bytes())?;
        write_json(&dir.join(OUTCOME), &outcome)?;
        if outcome.jobs.iter().all(|job| job.exit_code != ExitCode::Interrupted) {
            let _ = fs::remove_file(dir.join(LOCK));
        }
        Ok(outcome)
    }
}

fn begin(plan: &Plan, options: Options, now: Timestamp) -> Result<(String, Start, File), Error> {
    let all = plan.results.join(NIGHTS);
    fs::create_dir_all(&all).map_err(Error::writing(&all))?;
    let first = format!("{NIGHTS}/{}-{}", now.strftime("%Y%m%dT%H%M%S"), folder_name(&plan.name));
    let mut name = first.clone();
    for number in 2.. {
        match fs::create_dir(plan.results.join(&name)) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => name = format!("{first}_{number:02}"),
            made => {
                made.map_err(Error::writing(&all))?;
                break;
            }
        }
    }
    // Others look at the lock only once start.json is there.
    let dir = plan.results.join(&name);
    let lock = lock_file(&dir.join(LOCK))?;
    lock.lock().map_err(Error::writing(&dir))?;
    let start = Start { plan: plan.name.clone(), all: options.all, started_at: format!("{now:.3}") };
    write_json(&dir.join(START), &start)?;
    Ok((name, start, lock))
}
