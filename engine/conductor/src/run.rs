//! What all the tasks of one run share. Each part owns its state and its rules, and the run joins them.

use std::cell::{Cell, OnceCell, RefCell};
use std::rc::Rc;
use std::sync::Arc;

use downbeat_core::record::{Cause, Incident, Level, Mode, Origin, Place, Record, VerdictCause, kinds};
use downbeat_core::{ComponentId, Lab, Name, Nanos};
use downbeat_diagnostic::{Sources, Span};
use downbeat_operations::{Command, Event, Pool};
use downbeat_score::ast::Program;
use downbeat_score::library::{Abilities, Builtin, Hosts};

use crate::assumptions::UncheckedDeadlines;
use crate::background::{Background, Errand};
use crate::config::{Config, Production};
use crate::coordination::Shared;
use crate::effort::Effort;
use crate::loads::Loads;
use crate::members::Roster;
use crate::outgoing::Outgoing;
use crate::processes::Processes;
use crate::prologue::Prologue;
use crate::requests::Requests;
use crate::runtime::{Tasks, Timers, Urgency, until};
use crate::step::Steps;
use crate::testing::{Stop, Tests};
use crate::transfers::Transfers;
use crate::variables::Scope;

pub struct Run<'p> {
    // What it was given, which never changes.
    pub program: &'p Program,
    pub sources: &'p Sources,
    pub lab: &'p Arc<Lab>,
    pub config: Config,
    pub abilities: Abilities,
    pub hosts: OnceCell<Hosts>,
    /// By builtin, so that rows share them.
    pub operation_names: Vec<Name>,

    // What runs the score.
    pub tasks: Rc<Tasks<'p>>,
    pub timers: Timers,
    pub effort: Effort,
    serial: Cell<u64>,

    // Where the score stands.
    pub globals: Rc<Scope>,
    pub prologue: RefCell<Prologue<'p>>,
    pub tests: Tests,
    pub steps: Steps<'p>,
    pub background: Background,
    pub shared: RefCell<Shared>,

    // Where the lab stands.
    pub roster: Roster,
    pub requests: Requests,
    pub processes: Processes,
    pub transfers: Transfers,
    pub loads: Loads,
    pub unchecked_deadlines: UncheckedDeadlines,
    pub outgoing: Outgoing,
}

impl<'p> Run<'p> {
    pub fn new(Production { program, sources, lab, name }: Production<'p>, config: Config) -> Self {
        Self {
            program,
            sources,
            lab,
            abilities: Abilities::new(lab, config.physical),
            hosts: OnceCell::new(),
            operation_names: Builtin::ALL.iter().map(|builtin| builtin.name().into()).collect(),
            tasks: Rc::default(),
            timers: Timers::default(),
            effort: Effort::new(lab.components.len()),
            serial: Cell::default(),
            globals: Scope::new(program.main.frame, None, None),
            prologue: RefCell::default(),
            tests: Tests::new(name),
            steps: Steps::default(),
            background: Background::default(),
            shared: RefCell::default(),
            roster: Roster::new(&config.presence),
            requests: Requests::default(),
            processes: Processes::default(),
            transfers: Transfers::default(),
            loads: Loads::default(),
            unchecked_deadlines: UncheckedDeadlines::default(),
            outgoing: Outgoing::default(),
            config,
        }
    }

    pub fn now(&self) -> Nanos {
        self.timers.now()
    }

    /// A number that the run has not used before.
    pub fn serial(&self) -> u64 {
        self.serial.update(|serial| serial + 1);
        self.serial.get()
    }

    pub fn name(&self, member: Option<ComponentId>) -> &str {
        member.map_or("conductor", |id| &self.lab[id].name)
    }

    /// Whether this member, or with `None` the conductor, only pretends to run commands.
    pub fn is_modelled(&self, member: Option<ComponentId>) -> bool {
        member.map_or(self.config.mode == Mode::Simulated, |id| self.config.presence[id.index()].is_modelled())
    }

    pub fn origin(&self, member: Option<ComponentId>) -> Origin {
        if self.is_modelled(member) { Origin::Simulated } else { Origin::Measured }
    }

    pub fn command(&self, command: Command) {
        self.outgoing.command(command);
    }

    pub fn record(&self, record: Record) {
        self.tests.observe(&record);
        self.summarise(&record);
        self.outgoing.record(record);
    }

    pub fn incident(
        &self,
        place: Place,
        component: Option<ComponentId>,
        kind: &'static str,
        level: Level,
        message: String,
    ) {
        self.record(Record::Incident(Incident {
            time: self.now(),
            place,
            component,
            kind,
            level,
            message,
            cause: None,
        }));
    }

    /// The test under way, outside any step.
    pub fn place(&self) -> Place {
        Place { test: self.tests.current().head.id, step: None }
    }

    pub async fn sleep_until(&self, time: Nanos, urgency: Urgency) {
        self.wait(time, urgency, || false).await;
    }

    /// Waits for a condition, but not past `time`, and says whether it came true.
    pub async fn wait(&self, time: Nanos, urgency: Urgency, mut condition: impl FnMut() -> bool) -> bool {
        let timer = self.timers.set(time, urgency, self.tasks.current());
        let mut met = false;
        until(|| {
            met = condition();
            met || timer.has_fired()
        })
        .await;
        met
    }

    pub fn receive(self: &Rc<Self>, event: Event) {
        match event {
            Event::Finished { id, outcome } => self.requests.finish(id, outcome, &self.tasks),
            Event::Transferred { id, transfers } => self.take_counts(id, transfers),
            Event::Exited { component, handle, output } => self.take_exit(component, handle, &output),
            Event::Sampled(sample) => self.record(Record::Sample(sample)),
            Event::Queued(test, Pool::Of(id), sample) => {
                let origin = if self.lab[id].machine.modelled { Origin::Simulated } else { self.origin(Some(id)) };
                self.record(Record::Queue(test, self.lab[id].name.clone(), origin, sample));
            }
            Event::Queued(test, Pool::Named(name), sample) => {
                self.record(Record::Queue(test, name, Origin::Simulated, sample));
            }
            Event::Airtime { query, busy } => self.take_airtime(query, busy),
            Event::Peeked { query, samples, transfers } => {
                self.requests.take_peek(query, (samples, transfers), &self.tasks)
            }
            Event::Silent { component, since } => self.count_grace(component, since),
            Event::Answering { component } => self.end_grace(component),
            Event::Lost { component, why } => self.lose(component, Cause::Lost, why),
            Event::Panicked { component, why } => {
                self.incident(self.place(), component.in_lab(), kinds::BUG, Level::Error, why.clone());
                self.lose(component, Cause::Bug, format!("a bug in Downbeat: {why}"));
            }
            Event::Noted { component, kind, level, message } => {
                self.incident(self.place(), component.and_then(ComponentId::in_lab), kind, level, message);
            }
            Event::Described { component, host } => self.record(Record::Host(component, host)),
            Event::Asked { component, id, steer } => self.answer_process(component, id, *steer),
            Event::Withdrawn { component, id } => self.background.cancel((component, Errand::Lock(id.0)), &self.tasks),
            Event::Interrupted => self.interrupt(),
            Event::Unwritable(lost) => {
                self.incident(self.place(), None, "unwritable", Level::Error, lost.to_string());
                if !self.tests.was_interrupted.get() {
                    self.interrupt();
                }
            }
        }
    }

    pub fn interrupt(&self) {
        self.steps.release(&self.tasks);
        self.tests.was_interrupted.set(true);
        let stop = Stop::new(VerdictCause::Interrupted, "the run was interrupted".into());
        let file = &self.tests.file;
        if file.closing.get() { file.mark(stop.cause, stop.message) } else { self.stop(file, stop) }
    }

    /// `file:line`.
    pub fn locate(&self, span: Span) -> String {
        format!("{}:{}", self.program.file_name(span), self.sources[span.source].line(span.start))
    }

    fn lose(&self, component: ComponentId, cause: Cause, why: String) {
        if component == ComponentId::CONDUCTOR {
            self.stop(&self.tests.current(), Stop::new(VerdictCause::Failure, why));
        } else {
            self.drop_member(component, cause, why);
        }
    }
}
