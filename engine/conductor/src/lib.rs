//! The conductor: it interprets a score, and holds the rules for steps, deadlines and failures.
//!
//! It is a state machine with no clock or socket of its own. Whoever drives it hands in the time and the lab's
//! events, and takes out commands and records. So it cannot tell a simulated run from a real one.

mod assumptions;
mod background;
mod config;
mod context;
mod coordination;
mod deadline;
mod distribution;
mod effort;
mod interpret;
mod loads;
mod masking;
mod members;
mod outgoing;
mod processes;
mod prologue;
mod requests;
mod robustness;
mod run;
mod runtime;
mod setting;
mod steering;
mod step;
mod summaries;
mod testing;
mod transfers;
mod variables;

use std::rc::Rc;

use downbeat_core::record::{Record, VerdictCause};
use downbeat_core::steer::{Reply, Snapshot, Steer};
use downbeat_core::{ComponentId, Name, Nanos};
use downbeat_diagnostic::Diagnostic;
use downbeat_operations::{Command, Event};

pub use config::{Candidate, Config, Fault, FaultKind, Production, Selection};
pub use prologue::Settled;
use run::Run;
use runtime::Urgency;
pub use step::{GroupNote, StepNote};
use testing::Stop;

pub struct Conductor<'p> {
    run: Rc<Run<'p>>,
    settled: Settled,
}

/// Where a run is.
pub struct Progress {
    pub test: Name,
    /// The step that has been going longest.
    pub step: Option<StepProgress>,
}

pub struct StepProgress {
    pub file: Name,
    pub line: u32,
    pub label: Name,
    pub start: Nanos,
    pub members: usize,
    pub waiting_for: Vec<ComponentId>,
}

impl<'p> Conductor<'p> {
    /// Works out the score's params and groups. Nothing else runs before the first [`Self::advance`].
    pub fn new(production: Production<'p>, config: Config) -> Result<Self, Diagnostic> {
        let mut conductor = Self { run: Rc::new(Run::new(production, config)), settled: Settled::default() };
        let context = context::Context::root(&conductor.run);
        conductor.settled = prologue::settle(&context)?;
        conductor.run.tasks.spawn(async move { context.file_test().await });
        conductor.run.replay();
        Ok(conductor)
    }

    pub fn settled(&self) -> &Settled {
        &self.settled
    }

    /// Takes in what has happened by `now`, and runs the score as far as it can go.
    pub fn advance(&mut self, now: Nanos, events: impl IntoIterator<Item = Event>) {
        let Run { timers, tasks, .. } = &*self.run;
        if now > timers.now() {
            self.run.effort.rest();
        }
        timers.move_to(now);
        events.into_iter().for_each(|event| self.run.receive(event));
        loop {
            while timers.fire(Urgency::Prompt, now, tasks) {}
            let at_rest = tasks.run();
            if at_rest && timers.next(Urgency::Prompt) <= now {
                continue;
            }
            // A command may still end at this very time, which a deadline must see first.
            let latest = if at_rest && !self.run.outgoing.has_commands() { now } else { now - Nanos(1) };
            let fired = timers.fire(Urgency::Deadline, latest, tasks) || timers.fire(Urgency::Backstop, latest, tasks);
            if !fired || !at_rest {
                return;
            }
        }
    }

    pub fn take_commands(&mut self, commands: &mut Vec<Command>) {
        self.run.outgoing.take_commands(commands);
    }

    pub fn take_records(&mut self, records: &mut Vec<Record>) {
        self.run.outgoing.take_records(records);
    }

    /// When [`Self::advance`] is next due, if the lab reports nothing sooner.
    pub fn next_due(&self) -> Nanos {
        self.next_own().min(self.run.timers.next(Urgency::Backstop))
    }

    fn next_own(&self) -> Nanos {
        let Run { timers, tasks, .. } = &*self.run;
        if tasks.has_ready() { timers.now() } else { timers.next(Urgency::Prompt).min(timers.next(Urgency::Deadline)) }
    }

    /// Says that nothing will happen in the lab. If the score waits for nothing else either, its test stops.
    pub fn lab_is_idle(&mut self) {
        if self.next_own() == Nanos::NEVER && !self.is_finished() && !self.run.steps.is_held() {
            let stop =
                Stop::new(VerdictCause::Stuck, format!("nothing can ever happen again: {}", self.run.describe_waits()));
            self.run.stop(&self.run.tests.current(), stop);
        }
    }

    pub fn is_finished(&self) -> bool {
        self.run.tests.are_over.get()
    }

    pub fn was_interrupted(&self) -> bool {
        self.run.tests.was_interrupted.get()
    }

    pub fn progress(&self) -> Progress {
        Progress { test: self.run.tests.current().head.name.clone(), step: self.run.steps.oldest() }
    }

    /// Takes a request from the run's owner. Call it straight after [`Self::advance`], and then advance again.
    pub fn steer(&mut self, steer: Steer) -> Reply {
        self.run.steer(&steer)
    }

    pub fn snapshot(&self) -> Snapshot {
        self.run.snapshot()
    }

    /// What [`Config::take_notes`] asked for.
    pub fn take_notes(&mut self) -> Vec<StepNote> {
        self.run.steps.take_notes()
    }
}

impl Drop for Conductor<'_> {
    /// Tasks hold the run, and the run holds its tasks.
    fn drop(&mut self) {
        self.run.tasks.clear();
    }
}
