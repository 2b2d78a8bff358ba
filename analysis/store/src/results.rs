//! Takes rows, from the conductor or from a journal, and ends with a whole folder.

use std::path::Path;

use downbeat_core::record::Verdict;
use downbeat_core::{ExitCode, Nanos};
use serde::Serialize;

use crate::folder::{self, Claim};
use crate::rows::{
    ActionRow, CallRow, EventRow, MetricRow, NetworkRow, QueueRow, RequestRow, Row, StepRow, TransferRow,
};
use crate::table::{Table, Writer};
use crate::{Checksum, Error, Manifest, Names, Run, Tally, checksums, junit};

/// The tables that grow with the run. The others are written at its end.
pub struct Tables {
    steps: Writer<StepRow>,
    actions: Writer<ActionRow>,
    transfers: Writer<TransferRow>,
    network: Writer<NetworkRow>,
    events: Writer<EventRow>,
    metrics: Writer<MetricRow>,
    calls: Writer<CallRow>,
    requests: Writer<RequestRow>,
    queues: Writer<QueueRow>,
}

impl Tables {
    pub fn create(dir: &Path, run_id: &str) -> Result<Self, Error> {
        Ok(Self {
            steps: Writer::create(dir, run_id)?,
            actions: Writer::create(dir, run_id)?,
            transfers: Writer::create(dir, run_id)?,
            network: Writer::create(dir, run_id)?,
            events: Writer::create(dir, run_id)?,
            metrics: Writer::create(dir, run_id)?,
            calls: Writer::create(dir, run_id)?,
            requests: Writer::create(dir, run_id)?,
            queues: Writer::create(dir, run_id)?,
        })
    }

    /// For a run on the wall clock.
    pub fn work_in_background(&mut self) {
        let Self { steps, actions, transfers, network, events, metrics, calls, requests, queues } = self;
        steps.work_in_background();
        actions.work_in_background();
        transfers.work_in_background();
        network.work_in_background();
        events.work_in_background();
        metrics.work_in_background();
        calls.work_in_background();
        requests.work_in_background();
        queues.work_in_background();
    }

    #[inline]
    pub fn push(&mut self, row: &Row, names: &Names) -> Result<(), Error> {
        match row {
            Row::Component(_) | Row::TestStarted(_) | Row::Test(_) => Ok(()),
            Row::Step(row) => self.steps.push(row, names),
            Row::Action(row) => self.actions.push(row, names),
            Row::Transfer(row) => self.transfers.push(row, names),
            Row::Network(row) => self.network.push(row, names),
            Row::Event(row) => self.events.push(row, names),
            Row::Metric(row) => self.metrics.push(row, names),
            Row::Call(row) => self.calls.push(row, names),
            Row::Request(row) => self.requests.push(row, names),
            Row::Queue(row) => self.queues.push(row, names),
        }
    }

    /// With `durable`, everything is on the disk itself before the journal goes.
    pub fn finish(self, claim: Claim, run: &Run, durable: bool) -> Result<(), Error> {
        let (dir, names, manifest) = (&claim.dir, &run.names, &run.summary.run);
        let xml = junit::report(&run.summary).to_string().map_err(Error::writing(&dir.join(folder::JUNIT)))?;
        let (manifest_path, summary_path) = (dir.join(folder::MANIFEST), dir.join(folder::SUMMARY));
        let manifest_json = json(&manifest_path, manifest)?;
        let sums = [
            self.steps.finish(names, durable)?,
            self.actions.finish(names, durable)?,
            self.transfers.finish(names, durable)?,
            self.network.finish(names, durable)?,
            self.events.finish(names, durable)?,
            self.metrics.finish(names, durable)?,
            self.calls.finish(names, durable)?,
            self.requests.finish(names, durable)?,
            self.queues.finish(names, durable)?,
            write_table(dir, run, run.tally.components.values(), durable)?,
            write_table(dir, run, run.tally.tests.values(), durable)?,
            write_table(dir, run, [&manifest.row()], durable)?,
            write_text(&dir.join(folder::JUNIT), &xml, durable)?,
            write_text(&summary_path, &json(&summary_path, &run.summary)?, durable)?,
            Checksum::of(&manifest_path, manifest_json.as_bytes()),
        ];
        checksums::write(dir, &sums, durable)?;
        write_text(&manifest_path, &manifest_json, durable)?;
        claim.release();
        Ok(())
    }
}

fn write_table<'a, T: Table + 'a>(
    dir: &Path,
    run: &Run,
    rows: impl IntoIterator<Item = &'a T>,
    durable: bool,
) -> Result<Checksum, Error> {
    let mut writer = Writer::create(dir, &run.summary.run.run_id)?;
    rows.into_iter().try_for_each(|row| writer.push(row, &run.names))?;
    writer.finish(&run.names, durable)
}

fn json(path: &Path, value: &impl Serialize) -> Result<String, Error> {
    Ok(serde_json::to_string_pretty(value).map_err(Error::writing(path))? + "\n")
}

fn write_text(path: &Path, text: &str, durable: bool) -> Result<Checksum, Error> {
    folder::replace(path, text.as_bytes(), durable).map(|()| Checksum::of(path, text.as_bytes()))
}

/// Ends the tests that are still open, and gives the run its verdict and exit code.
pub fn conclude(mut manifest: Manifest, mut tally: Tally, names: Names, duration: Nanos, interrupted: bool) -> Run {
    tally.end_open_tests(duration, interrupted);
    let worst = tally.tests.values().map(|test| test.verdict).max();
    let (verdict, code) = match worst.unwrap_or(Verdict::Passed) {
        worst if interrupted || worst == Verdict::Interrupted => (Verdict::Interrupted, ExitCode::Interrupted),
        Verdict::Skipped | Verdict::Passed => (Verdict::Passed, ExitCode::Success),
        Verdict::Degraded => {
            (Verdict::Degraded, if manifest.allow_losses { ExitCode::Success } else { ExitCode::Degraded })
        }
        _ => (Verdict::Failed, ExitCode::Failed),
    };
    (manifest.duration_ns, manifest.verdict) = (duration, verdict);
    manifest.exit_code = if tally.incidents.bugs.is_empty() { code } else { ExitCode::Bug };
    Run::new(manifest, tally, names)
}
