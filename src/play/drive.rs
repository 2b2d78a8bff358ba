//! The loop that joins the conductor, a stage and the recorder.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use downbeat_conductor::Conductor;
use downbeat_core::Nanos;
use downbeat_core::record::{Incident, Level, Place, Record, kinds};
use downbeat_live::Live;
use downbeat_operations::Event;
use downbeat_stage::Stage;
use downbeat_store::{Recorder, Run};
use signal_hook::consts::{SIGINT, SIGTERM};

use super::Progress;
use super::watch::{Pace, attend};
use crate::Failure;

/// How often the journal and the progress line are seen to, on the wall clock.
const TICK: Nanos = Nanos::millis(200);

/// Ctrl-C and SIGTERM, for simulations, whose stage does not report them. The second one ends the process.
#[derive(Clone, Copy)]
pub struct Interrupts(&'static AtomicBool);

impl Interrupts {
    pub fn listen() -> Self {
        static CAME: OnceLock<Arc<AtomicBool>> = OnceLock::new();
        Self(CAME.get_or_init(|| {
            let came = Arc::default();
            for signal in [SIGINT, SIGTERM] {
                let second = signal_hook::flag::register_conditional_shutdown(signal, 130, Arc::clone(&came));
                second
                    .and(signal_hook::flag::register(signal, Arc::clone(&came)))
                    .expect("these signals can be caught");
            }
            came
        }))
    }

    pub fn came(self) -> bool {
        self.0.load(Ordering::Relaxed)
    }
}

/// What goes on around a run.
#[derive(Default)]
pub struct Around<'a> {
    /// Where `report()` writes.
    pub dir: Option<&'a Path>,
    pub on_wall_clock: bool,
    pub interrupts: Option<Interrupts>,
    pub progress: Option<Progress<'a>>,
    pub live: Option<&'a mut Live>,
    /// For a dry run that is being watched.
    pub pace: Option<Pace>,
}

/// Runs the score to its end.
pub async fn drive(
    conductor: &mut Conductor<'_>,
    stage: &mut impl Stage,
    mut recorder: Recorder,
    around: Around<'_>,
) -> Result<Run, Failure> {
    let Around { dir, on_wall_clock, mut interrupts, mut progress, mut live, mut pace } = around;
    let (mut events, mut commands, mut records) = (Vec::new(), Vec::new(), Vec::new());
    loop {
        events.extend(interrupts.take_if(|interrupts| interrupts.came()).map(|_| Event::Interrupted));
        let insisted = conductor.was_interrupted() && events.contains(&Event::Interrupted);
        let now = stage.now();
        let advanced = catch_unwind(AssertUnwindSafe(|| {
            conductor.advance(now, events.drain(..));
            if let Some(live) = &mut live {
                attend(live, conductor, now);
            }
        }));
        conductor.take_commands(&mut commands);
        let has_asked = !commands.is_empty();
        commands.drain(..).for_each(|command| stage.command(command));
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
        if advanced.is_err() {
            let (place, message) = (Place::default(), "the conductor panicked".into());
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
        if conductor.is_finished() || insisted || advanced.is_err() {
            if let Some(live) = live.filter(|_| advanced.is_ok()) {
                live.conclude(conductor.snapshot());
            }
            stage.last_records().into_iter().try_for_each(|record| recorder.record(record))?;
            return Ok(recorder.finish(now, conductor.was_interrupted() || !conductor.is_finished())?);
        }
        // Whoever watches may yet publish the event that the score waits for.
        if !has_asked && live.is_none() && stage.is_idle() {
            conductor.lab_is_idle();
        }
        if let Some(progress) = &mut progress {
            progress.show(conductor, now);
        }
        let mut until = conductor.next_due();
        if on_wall_clock {
            recorder.tick(now)?;
            until = until.min(now + TICK);
        }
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
    }
}
