//! One run's results in memory, and reading them back from its folder.

use std::fs;
use std::io::Read;
use std::path::Path;

use crate::folder::{self, Claim};
use crate::journal::Replay;
use crate::manifest::parse_versioned;
use crate::results::{Tables, conclude};
use crate::rows::{QueueRow, RequestRow, Row, RunRow};
use crate::table::{Table, read};
use crate::{Error, Manifest, Names, Summary, Tally, checksums};

#[derive(Clone, Debug)]
pub struct Run {
    pub summary: Summary,
    pub tally: Tally,
    pub names: Names,
    /// The run has not ended, so its verdict is not yet known.
    pub in_progress: bool,
}

impl Run {
    pub(crate) fn new(manifest: Manifest, tally: Tally, names: Names) -> Self {
        Self { summary: Summary::new(manifest, &tally, &names), tally, names, in_progress: false }
    }

    pub(crate) fn still_going(self) -> Self {
        Self { in_progress: true, ..self }
    }

    /// Reads a run's folder. A real run that was killed is first made whole from its journal, and marked
    /// interrupted. One that is still going is read as it stands, and left alone.
    pub fn open(dir: &Path) -> Result<Self, Error> {
        match Self::from_journal(dir)? {
            Some(run) => Ok(run),
            None => Self::from_tables(dir),
        }
    }

    /// Makes sure that `dir` has all its tables, and gives its run.json.
    pub fn settle(dir: &Path) -> Result<Manifest, Error> {
        match Self::from_journal(dir)? {
            Some(run) if run.in_progress => Err(Error::StillRunning(dir.into())),
            _ => read_json(&dir.join(folder::MANIFEST)),
        }
    }

    /// `None` if the run is finished.
    fn from_journal(dir: &Path) -> Result<Option<Self>, Error> {
        if folder::is_finished(dir) {
            return Ok(None);
        }
        if !folder::is_run(dir) {
            fs::metadata(dir).map_err(Error::reading(dir))?;
            return Err(Error::NotARun(dir.into()));
        }
        let claim = Claim::inherit(dir)?;
        let Some(replay) = Replay::open(dir)? else {
            return match claim {
                Some(_) => Err(Error::NothingKept(dir.into())),
                None if folder::is_finished(dir) => Ok(None),
                None => Err(Error::StillRunning(dir.into())),
            };
        };
        let (manifest, mut tally, mut names) = (replay.manifest.clone(), Tally::default(), Names::default());
        let mut tables = claim.as_ref().map(|_| Tables::create(dir, &manifest.run_id)).transpose()?;
        let last_tick = replay.rows(&mut names, |row, names| {
            tally.add(row, names);
            tables.as_mut().map_or(Ok(()), |tables| tables.push(row, names))
        })?;
        let duration = last_tick.max(tally.latest);
        let run = conclude(manifest, tally, names, duration, true);
        match claim.zip(tables) {
            Some((claim, tables)) => tables.finish(claim, &run, true).map(|()| Some(run)),
            None => Ok(Some(run.still_going())),
        }
    }

    fn from_tables(dir: &Path) -> Result<Self, Error> {
        let manifest = read_json(&dir.join(folder::MANIFEST))?;
        let (mut tally, mut names) = (Tally::default(), Names::default());
        // run.json says all that this table does, but a damaged folder should not pass for a whole one.
        read(dir, &[], &mut Names::default(), |_: RunRow, _| {})?;
        // The components' names must be the first that are met.
        let unused = ["access_point"];
        read(dir, &unused, &mut names, |row, names| tally.add(&Row::Component(Box::new(row)), names))?;
        read(dir, &[], &mut names, |row, names| tally.add(&Row::Test(row), names))?;
        read(dir, &[], &mut names, |row, names| tally.add(&Row::Event(row), names))?;
        read(dir, &[], &mut names, |row, names| tally.add(&Row::Step(row), names))?;
        read(dir, &[], &mut names, |row, names| tally.add(&Row::Metric(row), names))?;
        read(dir, &[], &mut names, |row, _| tally.trials.add(&row))?;
        read(dir, &["test", "step", "method", "path"], &mut names, |row, _| {
            tally.requests.add(&row, &tally.components)
        })?;
        read(dir, &["test"], &mut names, |row, _| tally.requests.add_queue(&row))?;
        // The tally of transfers keeps no names but the components', so a copy of those lets it be made alongside.
        let (delivery, mut components) = (&mut tally.delivery, names.clone());
        std::thread::scope(|scope| {
            let unused = ["test", "step", "latency_p95_ns", "latency_p99_ns"];
            let transfers = scope.spawn(move || read(dir, &unused, &mut components, |row, _| delivery.add(&row)));
            read(dir, &[], &mut names, |row, _| tally.air.add(&row))?;
            read(dir, &["test", "step"], &mut names, |row, names| tally.calls.add(&row, names))?;
            transfers.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        })?;
        Ok(Self::new(manifest, tally, names))
    }
}

/// A run's summary, from summary.json. Where that is missing, damaged or lacks a field, the tables give it.
pub fn read_summary(dir: &Path) -> Result<Summary, Error> {
    Run::settle(dir)?;
    read_json(&dir.join(folder::SUMMARY)).or_else(|_| Ok(Run::open(dir)?.summary))
}

/// Whether a finished run is of a format from before that table.
pub(crate) fn is_older_than(dir: &Path, table: &str) -> bool {
    [RequestRow::NAME, QueueRow::NAME].contains(&table)
        && read_json::<Manifest>(&dir.join(folder::MANIFEST)).is_ok_and(|manifest| manifest.format < 3)
}

fn read_json<T: serde::de::DeserializeOwned>(path: &Path) -> Result<T, Error> {
    let mut json = Vec::new();
    checksums::open(path)?.read_to_end(&mut json).map_err(Error::reading(path))?;
    parse_versioned(&json, path)
}
