//! What all the tasks of one run share.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;
use std::sync::Arc;

use downbeat_core::record::{Cause, Incident, Level, Mode, Origin, Place, Record, TestHead, Verdict, kinds};
use downbeat_core::{ComponentId, Lab, Name, Nanos, TestId};
use downbeat_diagnostic::{Sources, Span};
use downbeat_operations::{Command, Event};
use downbeat_score::ast::Program;
use downbeat_score::library::{Abilities, Builtin};

use crate::config::{Config, Production};
use crate::coordination::Shared;
use crate::interpret::Draws;
use crate::members::Member;
use crate::prologue::Prologue;
use crate::requests::Requests;
use crate::runtime::{TaskId, Tasks, Timers, Urgency, until};
use crate::step::{StepNote, StepState};
use crate::testing::{Stop, TestState};
use crate::variables::Scope;

pub struct Run<'p> {
    pub program: &'p Program,
    pub sources: &'p Sources,
    pub lab: &'p Arc<Lab>,
    pub config: Config,
    pub abilities: Abilities,
    /// By builtin, so that rows share them.
    pub operation_names: Vec<Name>,
    pub tasks: Rc<Tasks<'p>>,
    pub timers: Timers,
    pub commands: RefCell<Vec<Command>>,
    pub records: RefCell<Vec<Record>>,
    pub requests: RefCell<Requests>,
    pub draws: RefCell<Draws>,
    pub globals: Rc<Scope>,
    pub prologue: RefCell<Prologue<'p>>,
    /// The lab's components, then the conductor.
    members: Vec<Member>,
    pub file: Rc<TestState>,
    /// The test under way, other than the file's.
    pub test: RefCell<Option<Rc<TestState>>>,
    /// The worst verdict so far of the tests of each name.
    pub verdicts: RefCell<HashMap<Name, Verdict>>,
    /// The test that each folder of collected files belongs to, by its name in lower case.
    pub collected: RefCell<HashMap<String, TestId>>,
    pub steps: RefCell<Vec<Rc<StepState<'p>>>>,
    pub notes: RefCell<Vec<StepNote>>,
    /// The `start` blocks that are running, by member and handle.
    pub background: RefCell<BTreeMap<(ComponentId, u64), (TestId, TaskId)>>,
    pub shared: RefCell<Shared>,
    /// The levels of `log` that are kept.
    pub levels: RefCell<Vec<Level>>,
    /// While the run is held: the tasks that wait to start a step.
    pub held: RefCell<Option<Vec<TaskId>>>,
    pub tests_begun: Cell<u32>,
    pub steps_begun: Cell<u64>,
    serial: Cell<u64>,
    /// How much has been done since time last passed.
    pub effort: Cell<u64>,
    /// Whether any `combine` has had a call to make.
    pub made_call: Cell<bool>,
    pub interrupted: Cell<bool>,
    pub finished: Cell<bool>,
}

impl<'p> Run<'p> {
    pub fn new(Production { program, sources, lab, name }: Production<'p>, config: Config) -> Self {
        let head = TestHead {
            id: TestId(0),
            suite: None,
            usecase: None,
            requirement: None,
            name: name.into(),
            start: Nanos::ZERO,
        };
        Self {
            program,
            sources,
            lab,
            abilities: Abilities::new(lab, config.physical),
            operation_names: Builtin::ALL.iter().map(|builtin| builtin.name().into()).collect(),
            tasks: Rc::default(),
            timers: Timers::default(),
            commands: RefCell::default(),
            records: RefCell::default(),
            requests: RefCell::default(),
            draws: RefCell::default(),
            globals: Scope::new(program.main.frame, None, None),
            prologue: RefCell::default(),
            members: config.presence.iter().map(Member::new).chain([Member::default()]).collect(),
            file: Rc::new(TestState::new(head)),
            test: RefCell::default(),
            verdicts: RefCell::default(),
            collected: RefCell::default(),
            steps: RefCell::default(),
            notes: RefCell::default(),
            background: RefCell::default(),
            shared: RefCell::default(),
            levels: RefCell::new(Level::ALL.to_vec()),
            held: RefCell::default(),
            tests_begun: Cell::default(),
            steps_begun: Cell::default(),
            serial: Cell::default(),
            effort: Cell::default(),
            made_call: Cell::default(),
            interrupted: Cell::default(),
            finished: Cell::default(),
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

    pub fn member(&self, id: ComponentId) -> &Member {
        &self.members[id.index().min(self.lab.components.len())]
    }

    pub fn name(&self, member: Option<ComponentId>) -> &str {
        member.map_or("conductor", |id| &self.lab[id].name)
    }

    pub fn current_test(&self) -> Rc<TestState> {
        self.test.borrow().clone().unwrap_or_else(|| self.file.clone())
    }

    /// Whether this member, or with `None` the conductor, only pretends to run commands.
    pub fn is_modelled(&self, member: Option<ComponentId>) -> bool {
        member.map_or(self.config.mode == Mode::Simulated, |id| self.config.presence[id.index()].is_modelled())
    }

    pub fn origin(&self, member: Option<ComponentId>) -> Origin {
        if self.is_modelled(member) { Origin::Simulated } else { Origin::Measured }
    }

    pub fn command(&self, command: Command) {
        self.commands.borrow_mut().push(command);
    }

    pub fn record(&self, record: Record) {
        self.observe(&record);
        self.records.borrow_mut().push(record);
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
        Place { test: self.current_test().head.id, step: None }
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
            Event::Finished { id, outcome } => self.finish_request(id, outcome),
            Event::Transferred { id, transfers } => self.settle_traffic(id, transfers),
            Event::Exited { .. } => {}
            Event::Sampled(sample) => self.record(Record::Sample(sample)),
            Event::Airtime { query, busy } => self.take_airtime(query, busy),
            Event::Peeked { query, samples, transfers } => self.take_peek(query, samples, transfers),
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
            Event::Withdrawn { component, id } => self.withdraw(component, id),
            Event::Interrupted => self.interrupt(),
        }
    }

    pub fn interrupt(&self) {
        self.release_hold();
        self.interrupted.set(true);
        let stop = Stop { verdict: Verdict::Interrupted, ..Stop::failed("the run was interrupted".into()) };
        if self.file.closing.get() { self.file.mark(stop.verdict, stop.message) } else { self.stop(&self.file, stop) }
    }

    pub fn release_hold(&self) {
        self.held.take().into_iter().flatten().for_each(|task| self.tasks.wake(task));
    }

    /// `file:line`.
    pub fn locate(&self, span: Span) -> String {
        format!("{}:{}", self.program.file_name(span), self.sources[span.source].line(span.start))
    }

    fn lose(&self, component: ComponentId, cause: Cause, why: String) {
        if component == ComponentId::CONDUCTOR {
            self.stop(&self.current_test(), Stop::failed(why));
        } else {
            self.drop_member(component, cause, why);
        }
    }
}
