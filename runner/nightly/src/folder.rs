//! A night's folder: beginning or resuming it, and writing what came of it.

use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use downbeat_run::files::{folder_name, lock_file, read_json, write_json};
use downbeat_run::{Audience, News};
use downbeat_store::{Error, write_whole};
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use crate::attempt::Attempt;
use crate::ledger::Ledger;
use crate::plan::Heading;
use crate::{NightOutcome, NightlyJob, junit, page};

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

#[derive(Serialize, Deserialize)]
pub struct Start {
    plan: String,
    pub all: bool,
    started_at: String,
}

pub struct NightFolder {
    results: PathBuf,
    /// Within the results folder.
    pub name: String,
    pub start: Start,
    /// The plan's earlier nights, newest first.
    pub history: Vec<NightOutcome>,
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
    read_json(&dir.join(OUTCOME)).ok().filter(|outcome: &NightOutcome| !outcome.was_interrupted())
}

fn own_nights(plan: &Heading) -> impl Iterator<Item = PathBuf> {
    let dirs = nights(&plan.results).into_iter().map(|name| plan.results.join(name));
    dirs.filter(|dir| read_json::<Start>(&dir.join(START)).is_ok_and(|start| start.plan == plan.name))
}

fn history(plan: &Heading) -> Vec<NightOutcome> {
    own_nights(plan).filter_map(|dir| ended(&dir)).take(HISTORY).collect()
}

impl NightFolder {
    /// Takes in what dead nightlies left, and goes on with this plan's if it has one.
    pub fn open(plan: &Heading, ledger: &Ledger, all: bool, audience: &dyn Audience) -> Result<Self, Error> {
        let (history, now, mut resumed) = (history(plan), Timestamp::now(), None);
        let last_run = history.iter().find(|night| night.trouble.is_none()).map(|night| &night.night);
        for name in nights(&plan.results) {
            let dir = plan.results.join(&name);
            let Ok(start) = read_json::<Start>(&dir.join(START)) else { continue };
            if dir.join(LOCK).exists()
                && let Some(lock) = lock_file(&dir.join(LOCK)).ok().filter(|lock| lock.try_lock().is_ok())
                && ended(&dir).is_none()
            {
                Attempt::recover_all(&dir, ledger)?;
                let is_recent = start.started_at.parse().is_ok_and(|then| now.duration_since(then) < RESUMED_WITHIN);
                let is_last = resumed.is_none() && last_run.is_none_or(|last| *last < name);
                if start.plan == plan.name && is_recent && start.all == all && is_last {
                    audience.tell(News::Resuming(&dir));
                    resumed = Some((name, start, lock));
                }
            }
        }
        let (name, start, _lock) = resumed.map_or_else(|| begin(plan, all, now), Ok)?;
        Ok(Self { results: plan.results.clone(), name, start, history, _lock })
    }

    /// For a night that was refused. `None` if the plan has had no night there, so that no page speaks for it.
    pub fn for_refusal(plan: &Heading) -> Result<Option<Self>, Error> {
        if own_nights(plan).next().is_none() {
            return Ok(None);
        }
        let (name, start, _lock) = begin(plan, false, Timestamp::now())?;
        Ok(Some(Self { results: plan.results.clone(), name, start, history: history(plan), _lock }))
    }

    /// A folder for a job's next run, within the results folder.
    pub fn new_run(&self, job: &NightlyJob) -> String {
        let mut names = (1..).map(|number| format!("{}/{}_{number}", self.name, folder_name(&job.name)));
        names.find(|name| !self.results.join(name).exists()).expect("a folder holds only so many")
    }

    pub fn index(&self) -> PathBuf {
        self.results.join(&self.name).join(INDEX)
    }

    pub fn junit(&self) -> PathBuf {
        self.index().with_file_name(JUNIT)
    }

    /// This night, with no job run yet.
    pub fn blank(&self, seed: u64) -> NightOutcome {
        let Start { plan, started_at, .. } = &self.start;
        NightOutcome { night: self.name.clone(), started_at: started_at.clone(), ..NightOutcome::blank(plan, seed) }
    }

    /// Writes the pages and junit.xml.
    pub fn show(&self, outcome: &NightOutcome) -> Result<(), Error> {
        junit::write(outcome, &self.junit())?;
        let runs = page::past_runs(outcome, &self.history, &self.results);
        write_whole(&self.index(), page::render(outcome, &self.history, &runs, "../../").as_bytes())?;
        write_whole(&self.results.join(INDEX), page::render(outcome, &self.history, &runs, "").as_bytes())
    }

    /// Shows it, and unless it was interrupted makes it history.
    pub fn close(&self, outcome: &NightOutcome) -> Result<(), Error> {
        let dir = self.results.join(&self.name);
        self.show(outcome)?;
        write_json(&dir.join(OUTCOME), outcome)?;
        if !outcome.was_interrupted() {
            let _ = fs::remove_file(dir.join(LOCK));
        }
        Ok(())
    }
}

fn begin(plan: &Heading, reuses_nothing: bool, now: Timestamp) -> Result<(String, Start, File), Error> {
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
    let start = Start { plan: plan.name.clone(), all: reuses_nothing, started_at: format!("{now:.3}") };
    write_json(&dir.join(START), &start)?;
    Ok((name, start, lock))
}
