//! The loop that joins the conductor, a stage and the recorder.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;

use downbeat_conductor::Conductor;
use downbeat_core::Nanos;
use downbeat_core::record::{Incident, Level, Place, Record, kinds};
use downbeat_live::Live;
use downbeat_operations::{Command, Event, FileOp, Op};
use downbeat_stage::{Stage, panic_message};
use downbeat_store::{Recorder, Run};
use futures_util::FutureExt;

use crate::watch::{Pace, attend};
use crate::{Error, Interrupts, ProgressLine};

/// How often the journal and the progress line are seen to, on the wall clock.
const TICK: Nanos = Nanos::millis(200);

/// What goes on around a run.
#[derive(Default)]
pub struct Around<'a> {
    /// Where `report()` writes.
    pub dir: Option<&'a Path>,
    pub on_wall_clock: bool,
    pub interrupts: Option<Interrupts>,
    pub progress: Option<ProgressLine<'a>>,
    /// Hears of each file before it goes to a machine.
    pub copying: Option<&'a dyn Fn(&Path)>,
    pub live: Option<&'a mut Live>,
    /// For a dry run that is being watched.
    pub pace: Option<Pace>,
}

/// A run whose results have yet to be written.
pub struct Ended {
    pub recorder: Recorder,
    time: Nanos,
    interrupted: bool,
    /// A file that the stage could not write, which stopped the run.
    unwritable: Option<Error>,
}

impl Ended {
    pub fn finish(self) -> Result<Run, Error> {
        let finished = self.recorder.finish(self.time, self.interrupted);
        self.unwritable.map_or(finished.map_err(Error::from), Err)
    }
}

/// Runs the score to its end. A panic outside the actors, as in the conductor or the network model, ends it there,
/// with whole files.
pub async fn drive(
    conductor: &mut Conductor<'_>,
    stage: &mut impl Stage,
    mut recorder: Recorder,
    around: Around<'_>,
) -> Result<Ended, Error> {
    let Around { dir, on_wall_clock, mut interrupts, mut progress, copying, mut live, mut pace } = around;
    let (mut events, mut commands, mut records) = (Vec::new(), Vec::new(), Vec::new());
    let (mut panicked, mut unwritable) = (None, None);
    loop {
        events.extend(interrupts.take_if(|interrupts| interrupts.came()).map(|_| Event::Interrupted));
        let insisted = conductor.was_interrupted() && events.contains(&Event::Interrupted);
        for event in &events {
            if let Event::Unwritable(lost) = event {
                unwritable.get_or_insert_with(|| lost.clone());
            }
        }
        let now = stage.now();
        let mut has_asked = false;
        let advance = AssertUnwindSafe(|| {
            conductor.advance(now, events.drain(..));
            if let Some(live) = &mut live {
                attend(live, conductor, now);
            }
            conductor.take_commands(&mut commands);
            has_asked = !commands.is_empty();
            for command in commands.drain(..) {
                if let (Some(copying), Command::Perform { op: Op::File(FileOp::Copy { from, .. }), .. }) =
                    (copying, &command)
                {
                    copying(from);
                }
                stage.command(command);
            }
        });
        let panic = panicked.take().or_else(|| catch_unwind(advance).err());
        conductor.take_records(&mut records);
        let wants_report = records.iter().any(|record| matches!(record, Record::ReportWanted));
        for record in records.drain(..) {
            if let Some(live) = &live {
                live.note(&record);
            }
            recorder.record(record)?;
        }
        if let Some(dir) = dir.filter(|_| wants_report) {
            downbeat_report::write_run_report(dir, &recorder.so_far(now))?;
        }
        if let Some(panic) = &panic {
            let (place, message) = (Place::default(), format!("a panic ended the run: {}", panic_message(panic)));
            let bug = Incident {
                time: now,
                place,
                component: None,
                kind: kinds::BUG,
                level: Level::Error,
                message,
                cause: None,
            };
            recorder.record(Record::Incident(bug))?;
        }
        if conductor.is_finished() || insisted || panic.is_some() {
            if let Some(live) = live.filter(|_| panic.is_none()) {
                live.conclude(conductor.snapshot());
            }
            stage.last_records().into_iter().try_for_each(|record| recorder.record(record))?;
            let interrupted = conductor.was_interrupted() || !conductor.is_finished();
            return Ok(Ended { recorder, time: now, interrupted, unwritable: unwritable.map(Error::from) });
        }
        // Whoever watches may yet publish the event that the score waits for.
        if !has_asked && live.is_none() && stage.is_idle() {
            conductor.lab_is_idle();
        }
        if let Some(progress) = &mut progress {
            progress(conductor, now);
        }
        let mut until = conductor.next_due();
        if on_wall_clock {
            recorder.tick(now)?;
            until = until.min(now + TICK);
        }
        let wait = async {
            match (&mut pace, &mut live) {
                (Some(pace), _) => {
                    stage.wait(until.min(now + pace.stride()), &mut events).await;
                    pace.keep(stage.now() - now).await;
                }
                (None, Some(live)) => tokio::select! {
                    biased;
                    () = stage.wait(until, &mut events) => {}
                    () = live.asked() => {}
                },
                (None, None) => stage.wait(until, &mut events).await,
            }
        };
        panicked = AssertUnwindSafe(wait).catch_unwind().await.err();
    }
}
