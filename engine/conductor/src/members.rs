//! Who is in the run: dropping a member, waiting out its silence, and bringing it back.

use std::cell::{Cell, OnceCell, RefCell};
use std::rc::Rc;

use downbeat_core::lab::Control;
use downbeat_core::random::Stream;
use downbeat_core::record::{Cause, Ending, Incident, Level, Place, Record, StepId, kinds};
use downbeat_core::steer::MemberState;
use downbeat_core::{ComponentId, Kind, Name, Nanos, TestId};
use downbeat_diagnostic::Span;
use downbeat_operations::{Command, Lifecycle, Presence};
use downbeat_score::Value;

use crate::context::Context;
use crate::interpret::Draws;
use crate::run::Run;
use crate::runtime::{TaskId, Urgency};

pub struct Roster {
    /// The lab's components, then the conductor.
    members: Vec<Member>,
    drops: Cell<u64>,
}

impl Roster {
    pub fn new(presence: &[Presence]) -> Self {
        Self { members: presence.iter().map(Member::new).chain([Member::default()]).collect(), drops: Cell::new(0) }
    }

    /// How many times a member has been dropped so far.
    pub fn drops(&self) -> u64 {
        self.drops.get()
    }

    pub fn is_live(&self, id: ComponentId) -> bool {
        self[id].out.get().is_none()
    }
}

impl std::ops::Index<ComponentId> for Roster {
    type Output = Member;

    fn index(&self, id: ComponentId) -> &Member {
        &self.members[id.index().min(self.members.len() - 1)]
    }
}

#[derive(Default)]
pub struct Member {
    out: Cell<Option<Out>>,
    /// Which of the run's drops that was, and when.
    last_dropped: Cell<Option<(u64, Nanos)>>,
    /// Whether a change to its network may still be in force, although its test is over.
    pub has_leftovers: Cell<bool>,
    /// The task that counts its grace, while it is silent.
    countdown: Cell<Option<TaskId>>,
    /// The score itself has cut it off until then.
    excused_until: Cell<Nanos>,
    /// For the score, and for `model` bodies.
    pub streams: RefCell<[Option<Stream>; 2]>,
    pub draws: RefCell<Draws>,
    pub vars: OnceCell<Value>,
    pub status: RefCell<Option<Name>>,
    /// Each `combine` that it has come to in its latest step.
    combined: RefCell<Vec<(StepId, Span)>>,
}

/// Why a member is out.
#[derive(Clone, Copy)]
struct Out {
    test: TestId,
    cause: Cause,
    /// It was waited for in vain, and is being called while the run goes on.
    is_being_called: bool,
}

impl Member {
    /// When it was last dropped, if that was after the first `drops` of the run.
    pub fn dropped_since(&self, drops: u64) -> Option<Nanos> {
        self.last_dropped.get().filter(|&(number, _)| number > drops).map(|(_, time)| time)
    }

    /// Whether it is out, and no answer can be expected of it.
    pub fn has_vanished(&self) -> bool {
        let is_gone =
            |out: Out| out.is_being_called || matches!(out.cause, Cause::Lost | Cause::Unreachable | Cause::Bug);
        self.out.get().is_some_and(is_gone)
    }

    /// Whether it is out, other than by a `crash()` in this test or outside any.
    pub fn is_lost(&self, test: TestId) -> bool {
        self.out.get().is_some_and(|out| out.cause != Cause::Crash || ![TestId(0), test].contains(&out.test))
    }

    pub fn absence(&self) -> Option<MemberState> {
        self.out.get().map(|_| MemberState::Dropped).or(self.countdown.get().map(|_| MemberState::Silent))
    }

    /// How often it has come to this `combine` before in this step, as it does in a loop.
    pub fn next_batch(&self, step: StepId, span: Span) -> usize {
        let mut combined = self.combined.borrow_mut();
        combined.retain(|(own, _)| *own == step);
        combined.push((step, span));
        combined.iter().filter(|(_, own)| *own == span).count() - 1
    }

    fn new(presence: &Presence) -> Self {
        let out = Out { test: TestId(0), cause: Cause::Unreachable, is_being_called: false };
        Self { out: Cell::new(matches!(presence, Presence::Unreachable(_)).then_some(out)), ..Self::default() }
    }
}

impl<'p> Run<'p> {
    /// Takes a member out of the test under way, and silences it.
    pub fn drop_member(&self, id: ComponentId, cause: Cause, why: String) {
        if !self.roster.is_live(id) {
            return;
        }
        let test = self.tests.current().head.id;
        self.roster[id].out.set(Some(Out { test, cause, is_being_called: false }));
        self.processes.forget_member(id);
        self.end_grace(id);
        let step = self.steps.lose(id, cause, &self.tasks);
        self.background.cancel_member(id, &self.tasks);
        self.release_member(id);
        self.tell(id, test, Lifecycle::Silence.into());
        self.record_loss(id, Place { test, step }, cause, why);
    }

    fn record_loss(&self, id: ComponentId, place: Place, cause: Cause, message: String) {
        self.roster.drops.update(|drops| drops + 1);
        self.roster[id].last_dropped.set(Some((self.roster.drops(), self.now())));
        self.tests.current().note_loss(id, self.roster.drops(), self.now(), cause, &message);
        self.roster[id].status.replace(Some(message.as_str().into()));
        let level = if cause == Cause::Crash { Level::Info } else { Level::Warning };
        let (time, component, cause) = (self.now(), Some(id), Some(cause));
        self.record(Record::Incident(Incident { time, place, component, kind: kinds::DROPPED, level, message, cause }));
    }

    pub fn record_unreachable(&self) {
        for (id, presence) in self.lab.ids().zip(&self.config.presence) {
            if let Presence::Unreachable(why) = presence {
                self.record_loss(id, self.place(), Cause::Unreachable, why.clone());
            }
        }
    }

    /// Brings back each member that is out and answers. One that was dropped outside any test comes back only for
    /// the score's own `reset`, with `outsiders`. Each is waited for once. After that it is called while the run goes
    /// on, and is not waited for again until it has answered.
    pub async fn revive(self: &Rc<Self>, outsiders: bool) {
        let is_due =
            |out: Out| !out.is_being_called && out.cause != Cause::Unreachable && (outsiders || out.test != TestId(0));
        let due = self.lab.ids().filter(|&id| self.roster[id].out.get().is_some_and(is_due));
        for (id, answer) in self.ask_each(due.collect(), self.place().test, Lifecycle::Revive.into()).await {
            if let Some(Ok(_)) = answer {
                self.roster[id].out.set(None);
                self.roster[id].status.take();
                self.incident(self.place(), Some(id), kinds::RETURNED, Level::Info, "answers again".into());
            } else {
                self.keep_calling(id);
            }
        }
    }

    fn keep_calling(self: &Rc<Self>, id: ComponentId) {
        let set = move |run: &Self, is_being_called| {
            run.roster[id].out.update(|out| out.map(|out| Out { is_being_called, ..out }))
        };
        set(self, true);
        let run = self.clone();
        self.tasks.spawn(async move {
            run.ask(id, run.place(), Lifecycle::Revive.into()).outcome(Nanos::NEVER, Urgency::Backstop).await;
            set(&run, false);
        });
    }

    /// Drops a silent member once its grace is over.
    pub fn count_grace(self: &Rc<Self>, id: ComponentId, since: Nanos) {
        if id == ComponentId::CONDUCTOR || !self.roster.is_live(id) || self.roster[id].countdown.get().is_some() {
            return;
        }
        let run = self.clone();
        let countdown = self.tasks.spawn(async move {
            let grace = run.lab[id].grace;
            let due = || since.max(run.roster[id].excused_until.get()) + grace;
            while run.now() < due() {
                run.sleep_until(due(), Urgency::Deadline).await;
            }
            run.drop_member(id, Cause::Lost, format!("silent for longer than its grace of {grace}"));
        });
        self.roster[id].countdown.set(Some(countdown));
    }

    pub fn end_grace(&self, id: ComponentId) {
        if let Some(countdown) = self.roster[id].countdown.take() {
            self.tasks.cancel(countdown, Ending::Cancelled);
        }
    }

    /// Expects silence until `until` from this member, and from the laptops whose commands may pass through it.
    pub fn excuse(&self, id: ComponentId, until: Nanos) {
        let through_it =
            |other: &ComponentId| self.lab[*other].control == Control::InBand && self.lab[*other].station().is_some();
        let others = (self.lab[id].kind == Kind::AccessPoint).then(|| self.lab.ids().filter(through_it));
        for component in others.into_iter().flatten().chain([id]).filter(|&component| self.roster.is_live(component)) {
            let excused = &self.roster[component].excused_until;
            excused.set(excused.get().max(until));
            self.command(Command::ExpectSilence { component, until: excused.get() });
        }
    }

    /// A member that has rebooted sooner than it might have is expected to answer again.
    pub fn end_excuse(&self, component: ComponentId) {
        self.roster[component].excused_until.set(self.now());
        self.command(Command::ExpectSilence { component, until: self.now() });
    }
}

impl Context<'_> {
    /// Whether a member that the score would use is live. If it was lost in an earlier test, or outside any, this
    /// test has run short of it. A `crash()` outside any test is how a score asks for that.
    #[inline]
    pub fn finds_live(&self, id: ComponentId) -> bool {
        let Some(out) = self.run.roster[id].out.get() else { return true };
        let is_planned = out.cause == Cause::Crash && out.test == TestId(0);
        if !is_planned && out.test != self.test.head.id && out.test != self.run.place().test {
            self.test.note_absence(id);
        }
        false
    }
}
