//! Where a statement runs, and the ways in which it can end early.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use downbeat_core::random::Stream;
use downbeat_core::record::{Ending, Level, Place, VerdictCause};
use downbeat_core::{ComponentId, Name, Nanos};
use downbeat_diagnostic::Span;
use downbeat_score::ast::{Block, Frame, Tier};
use downbeat_score::library::Surroundings;
use downbeat_score::{Doubt, Misuse, Value};

use crate::coordination::Held;
use crate::deadline::Patience;
use crate::effort::Stamina;
use crate::interpret::CallTotals;
use crate::robustness::Trial;
use crate::run::Run;
use crate::step::StepState;
use crate::testing::{Stop, TestState};
use crate::variables::Scope;

#[derive(Clone)]
pub struct Context<'p> {
    pub run: Rc<Run<'p>>,
    pub test: Rc<TestState>,
    pub scope: Rc<Scope>,
    /// `None` on the conductor.
    pub member: Option<ComponentId>,
    pub step: Option<Rc<StepState<'p>>>,
    pub strand: Rc<Strand>,
    pub rules: Rc<Rules<'p>>,
    /// The innermost action being called.
    pub call: Option<Rc<CallTotals>>,
    /// How many actions, and how many calls of any kind, this is within.
    pub depth: u16,
    pub calls: u16,
    /// How deep the text of those calls nests.
    pub nesting: u32,
    pub in_model: bool,
}

/// What the blocks around a statement have set.
#[derive(Clone, Default)]
pub struct Rules<'p> {
    pub patience: Patience,
    /// Whether a `timelimit` holds, so that the default limit does not.
    pub limited: bool,
    /// Where the innermost `timelimit` or `factor` is written.
    pub deadline: Option<Span>,
    /// Set when an operation within the innermost `try` is only assumed to end as it does.
    pub outcome_assumed: Option<Rc<Cell<bool>>>,
    pub catches_local: bool,
    pub handler: Option<Rc<Handler<'p>>>,
    pub tier: Option<Tier>,
    pub suite: Option<Name>,
    pub usecase: Option<Name>,
    pub requirement: Option<Name>,
    pub covers: Rc<[String]>,
    /// The robustness call that this is within.
    pub trial: Option<Rc<Trial>>,
    pub in_reset: bool,
    pub in_parallel: bool,
    pub in_background: bool,
}

/// A `catch (component_exception)`.
pub struct Handler<'p> {
    pub body: &'p Block,
    pub context: Context<'p>,
    /// How many drops the run had had when its `try` began. Those are not its to handle.
    pub since: u64,
}

/// What belongs to one task.
#[derive(Default)]
pub struct Strand {
    /// The greatest doubt among the values that the present statement has read.
    pub doubt: Cell<Doubt>,
    /// Whether an `if` has turned on a doubtful value in the present round of a loop.
    pub branched_in_doubt: Cell<bool>,
    /// What the latest `lock` or `acquire` took, for `with`.
    pub last_hold: Cell<Option<Held>>,
    /// A param's or group's own name and stream, while it is worked out before the run.
    pub definition: Option<(Name, RefCell<Stream>)>,
}

pub enum Unwind {
    Break,
    Continue,
    Return(Value),
    Local(Box<Failure>),
    /// The test's own failure.
    Test(Box<Stop>),
}

pub type Flow<T = ()> = Result<T, Unwind>;

/// A local failure.
pub struct Failure {
    pub message: String,
    pub span: Span,
    pub kind: FailureKind,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum FailureKind {
    Error,
    /// The score called `fail()`.
    Declared,
    /// A command failed, with this exit code if it had one.
    Exit(Option<i32>),
    /// Uncaught, it fails the test.
    Expectation,
    Timelimit,
    DefaultLimit,
}

impl FailureKind {
    pub fn at(self, span: Span, message: impl Into<String>) -> Unwind {
        Unwind::Local(Box::new(Failure { message: message.into(), span, kind: self }))
    }
}

impl From<Stop> for Unwind {
    fn from(stop: Stop) -> Self {
        Self::Test(Box::new(stop))
    }
}

impl Unwind {
    /// Of two that happen together only one can go on, so it must not be the milder.
    pub fn or_graver(self, later: Self) -> Self {
        let gravity = |unwind: &Self| match unwind {
            Self::Break | Self::Continue | Self::Return(_) => 0,
            Self::Local(failure) => 1 + u8::from(failure.kind == FailureKind::Expectation),
            Self::Test(_) => 3,
        };
        if gravity(&later) > gravity(&self) { later } else { self }
    }

    /// How the calls that it passes through end.
    pub fn ending(&self) -> (Ending, Option<String>) {
        match self {
            Self::Local(failure) => {
                let timed_out = matches!(failure.kind, FailureKind::Timelimit | FailureKind::DefaultLimit);
                (if timed_out { Ending::Timeout } else { Ending::Error }, Some(failure.message.clone()))
            }
            Self::Test(stop) => (Ending::Error, Some(stop.message.clone())),
            Self::Break | Self::Continue | Self::Return(_) => (Ending::Ok, None),
        }
    }
}

impl<'p> Context<'p> {
    pub fn root(run: &Rc<Run<'p>>) -> Self {
        Self {
            run: run.clone(),
            test: run.tests.file.clone(),
            scope: run.globals.clone(),
            member: None,
            step: None,
            strand: Rc::default(),
            rules: Rc::default(),
            call: None,
            depth: 0,
            calls: 0,
            nesting: 0,
            in_model: false,
        }
    }

    /// The member, or [`ComponentId::CONDUCTOR`].
    pub fn performer(&self) -> ComponentId {
        self.member.unwrap_or(ComponentId::CONDUCTOR)
    }

    pub fn place(&self) -> Place {
        Place { test: self.test.head.id, step: self.step.as_ref().map(|step| step.id) }
    }

    pub fn incident(&self, kind: &'static str, level: Level, message: String) {
        self.run.incident(self.place(), self.member, kind, level, message);
    }

    /// With room for a block's variables, the first of which are `given`.
    pub fn inside(&self, frame: Frame, given: impl IntoIterator<Item = Value>) -> Self {
        let scope = Scope::new(frame, Some(self.scope.clone()), self.member);
        given.into_iter().enumerate().for_each(|(slot, value)| scope.fill(slot, value, self.strand.doubt.get()));
        Self { scope, ..self.clone() }
    }

    pub fn with_rules(&self, change: impl FnOnce(&mut Rules<'p>)) -> Self {
        let mut rules = Rules::clone(&self.rules);
        change(&mut rules);
        Self { rules: Rc::new(rules), ..self.clone() }
    }

    /// For a new task.
    pub fn forked(&self) -> Self {
        Self { strand: Rc::default(), ..self.clone() }
    }

    pub fn doubt(&self, doubt: Doubt) {
        self.strand.doubt.update(|so_far| so_far.max(doubt));
    }

    /// Makes a misuse of a value a local failure.
    pub fn at<T>(&self, span: Span, result: Result<T, Misuse>) -> Flow<T> {
        result.map_err(|misuse| {
            let guessed = self.strand.doubt.get() == Doubt::Guessed;
            let cause =
                if guessed { " (a simulated command prints nothing; say what it would with `assume =`)" } else { "" };
            FailureKind::Error.at(span, format!("{misuse}{cause}"))
        })
    }

    /// `message (file:line)`.
    pub fn located(&self, message: &str, span: Span) -> String {
        format!("{message} ({})", self.run.locate(span))
    }

    /// Counts work that takes no time, and stops the test when there is no end to it.
    pub async fn exert(&self, effort: u64, span: Span) -> Flow {
        match self.run.effort.spend(effort) {
            Stamina::GoOn => {}
            Stamina::Breathe => self.run.tasks.breathe().await,
            Stamina::GiveUp => {
                return self
                    .stop_test(
                        VerdictCause::Limit,
                        "this goes on and on without letting time pass; add a sleep or an end",
                        span,
                    )
                    .await;
            }
        }
        Ok(())
    }

    /// Fails the test for a fault of the score itself, past any handler.
    pub async fn stop_test<T>(&self, cause: VerdictCause, message: &str, span: Span) -> Flow<T> {
        if self.strand.definition.is_some() {
            return Err(FailureKind::Error.at(span, message));
        }
        self.run.stop(&self.test, Stop::new(cause, self.located(message, span)));
        std::future::pending().await
    }
}

impl Surroundings for Context<'_> {
    fn draw<T>(&self, draw: impl FnOnce(&mut Stream) -> T) -> T {
        if let Some((_, stream)) = &self.strand.definition {
            return draw(&mut stream.borrow_mut());
        }
        // A `model` body has a stream apart, so that the rest of the score draws the same in a real run.
        let mut streams = self.run.roster[self.performer()].streams.borrow_mut();
        let new = || {
            Stream::new(self.run.config.seed, self.run.name(self.member), if self.in_model { "model" } else { "score" })
        };
        draw(streams[usize::from(self.in_model)].get_or_insert_with(new))
    }

    fn is_live(&self, id: ComponentId) -> bool {
        self.finds_live(id)
    }

    fn is_lost(&self, id: ComponentId) -> bool {
        self.run.roster[id].is_lost(self.run.place().test)
    }

    fn is_guessing(&self) -> bool {
        self.strand.doubt.get() == Doubt::Guessed
    }

    fn now(&self) -> Nanos {
        self.doubt(self.doubt_of_now());
        self.run.now()
    }

    fn favourite(&self, candidates: &[ComponentId]) -> Option<ComponentId> {
        let (name, _) = self.strand.definition.as_ref()?;
        self.run.prologue.borrow_mut().candidates.entry(name.clone()).or_insert_with(|| candidates.to_vec());
        self.run.config.favoured.as_ref().filter(|(group, _)| group == name).map(|&(_, id)| id)
    }
}
