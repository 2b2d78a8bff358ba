//! Takes a run's records as they come.

use std::path::Path;
use std::sync::Arc;

use downbeat_core::record::{Host, Mode, Record};
use downbeat_core::{Lab, Nanos};
use downbeat_operations::Presence;

use crate::convert::Converter;
use crate::folder::Claim;
use crate::journal::Journal;
use crate::results::{Tables, conclude};
use crate::rows::Row;
use crate::{Error, Manifest, Run, RunInfo, Tally};

/// After an error it carries on with whichever of the tables and the journal can still be written. If the tables
/// could not, [`Self::finish`] fails and leaves the journal for [`Run::open`] to recover.
pub struct Recorder {
    manifest: Manifest,
    convert: Converter,
    tally: Tally,
    claim: Option<Claim>,
    tables: Option<Tables>,
    journal: Option<Journal>,
}

impl Recorder {
    /// Claims `dir`, which must be empty or missing. After an error it is as it was.
    pub fn create(dir: &Path, mut info: RunInfo, lab: Arc<Lab>, presence: &[Presence]) -> Result<Self, Error> {
        let copies = std::mem::take(&mut info.files);
        let mut recorder = Self::in_memory(info, lab, presence);
        let claim = Claim::new(dir)?;
        let start = || {
            let (manifest, names) = (&recorder.manifest, &recorder.convert.names);
            copies.iter().try_for_each(|(path, text)| claim.copy_in(path, text))?;
            let mut journal = (manifest.mode != Mode::Simulated).then(|| Journal::create(dir, manifest)).transpose()?;
            let mut tables = Tables::create(dir, &manifest.run_id)?;
            if let Some(journal) = &mut journal {
                tables.work_in_background();
                let mut components = recorder.tally.components.values();
                components.try_for_each(|row| journal.push(Row::Component(Box::new(row.clone())), names))?;
                journal.flush(names)?;
            }
            Ok((tables, journal))
        };
        match start() {
            Ok((tables, journal)) => {
                (recorder.claim, recorder.tables, recorder.journal) = (Some(claim), Some(tables), journal);
                Ok(recorder)
            }
            Err(error) => {
                claim.undo();
                Err(error)
            }
        }
    }

    /// Writes no file, and so never fails.
    pub fn in_memory(info: RunInfo, lab: Arc<Lab>, presence: &[Presence]) -> Self {
        let (ids, convert, mut tally) = (lab.ids(), Converter::new(lab, presence), Tally::default());
        for id in ids {
            tally.add(&Row::Component(Box::new(convert.component(id, Host::default()))), &convert.names);
        }
        Self { manifest: Manifest::starting(info), convert, tally, claim: None, tables: None, journal: None }
    }

    pub fn run_id(&self) -> &str {
        &self.manifest.run_id
    }

    /// Whether a robustness call has failed, so that the summary will have a command that replays it.
    pub fn has_call_to_replay(&self) -> bool {
        self.tally.trials.trials.values().any(|trial| trial.failures > 0)
    }

    /// Makes the run's commands take the files for `copy` from this folder.
    pub fn move_files(&mut self, folder: String) {
        self.manifest.move_files(folder);
    }

    pub fn record(&mut self, record: Record) -> Result<(), Error> {
        let convert = &mut self.convert;
        let row = match record {
            Record::TestStarted(head) => Row::TestStarted(convert.test_started(head)),
            Record::Test(test) => Row::Test(convert.test(test)),
            Record::Step(step) => Row::Step(convert.step(step)),
            Record::Action(action) => Row::Action(convert.action(action)),
            Record::Sample(sample) => Row::Network(Box::new(convert.sample(sample))),
            Record::Request(request) => Row::Request(Box::new(convert.request(*request))),
            Record::Queue(test, server, origin, sample) => Row::Queue(convert.queue(test, &server, origin, sample)),
            Record::Incident(incident) => Row::Event(convert.incident(incident)),
            Record::Metric(metric) => Row::Metric(convert.metric(metric)),
            Record::Host(id, host) => Row::Component(Box::new(convert.component(id, *host))),
            Record::Transfers(place, transfers) => {
                let mut transfers = transfers.into_iter();
                return transfers.try_for_each(|each| self.add(Row::Transfer(self.convert.transfer(place, each))));
            }
            Record::Call(call) => Row::Call(Box::new(convert.call(*call))),
            Record::ReportWanted => return Ok(()),
        };
        self.add(row)
    }

    #[inline]
    fn add(&mut self, row: Row) -> Result<(), Error> {
        let names = &self.convert.names;
        self.tally.add(&row, names);
        let written = attempt(&mut self.tables, |tables| tables.push(&row, names));
        attempt(&mut self.journal, |journal| journal.push(row, names)).and(written)
    }

    /// Lets the journal catch up. A real run calls it several times a second.
    pub fn tick(&mut self, now: Nanos) -> Result<(), Error> {
        attempt(&mut self.journal, |journal| journal.tick(now, &self.convert.names))
    }

    /// The run as it stands, for a report while it goes on.
    pub fn so_far(&self, now: Nanos) -> Run {
        conclude(self.manifest.clone(), self.tally.clone(), self.convert.names.clone(), now, true).still_going()
    }

    pub fn finish(mut self, duration: Nanos, interrupted: bool) -> Result<Run, Error> {
        if let Some(mut journal) = self.journal.take() {
            // If this fails the tables may still fit, and if they do not, that error says so.
            let _ = journal.tick(duration, &self.convert.names).and_then(|()| journal.flush(&self.convert.names));
        }
        let run = conclude(self.manifest, self.tally, self.convert.names, duration, interrupted);
        if let Some(claim) = self.claim {
            let tables = self.tables.ok_or("an earlier write failed").map_err(Error::writing(&claim.dir))?;
            tables.finish(claim, &run, run.summary.run.mode != Mode::Simulated)?;
        }
        Ok(run)
    }
}

/// A file that failed once has a hole in it, and is given up.
#[inline]
fn attempt<T>(file: &mut Option<T>, write: impl FnOnce(&mut T) -> Result<(), Error>) -> Result<(), Error> {
    file.as_mut().map_or(Ok(()), write).inspect_err(|_| *file = None)
}
