//! Who is still running in one step, and the row that it leaves.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;

use downbeat_core::record::{self, Cause, Ending, StepId, VerdictCause};
use downbeat_core::{ComponentId, Name, Nanos};
use downbeat_diagnostic::Span;
use downbeat_score::Group;
use downbeat_score::ast::Step;

use super::{GroupNote, StepNote};
use crate::StepProgress;
use crate::context::Context;
use crate::deadline::{Pace, Patience};
use crate::robustness::Batch;
use crate::run::Run;
use crate::runtime::{TaskId, Tasks};

pub struct StepState<'p> {
    pub id: StepId,
    pub start: Nanos,
    pub span: Span,
    step: &'p Step,
    file: Name,
    /// The work of each `combine` in it, by its place and round.
    pub batches: RefCell<BTreeMap<(Span, usize), Rc<Batch>>>,
    /// The task that waits for the step.
    waiter: TaskId,
    patience: Patience,
    /// The time over which its members start, evenly and in order.
    ramp: Nanos,
    /// Whether the factor drops anyone.
    enforced: bool,
    /// In the lab's order.
    parts: Vec<Part>,
    /// One for each of the step's groups.
    paces: RefCell<Vec<Pace>>,
    /// The deadline that the waiter has set its timer for.
    watched: Cell<Nanos>,
    /// How long each completion took.
    durations: RefCell<Vec<Nanos>>,
    dropped: Cell<u32>,
    had_crash: Cell<bool>,
    last: Cell<Option<ComponentId>>,
    began: Cell<Option<Beginnings>>,
}

/// The first and last time at which a member's machine began.
#[derive(Clone, Copy)]
struct Beginnings {
    first: Nanos,
    last: Nanos,
    /// Set while they are all one member's.
    only: Option<ComponentId>,
}

struct Part {
    member: ComponentId,
    /// The first of the step's groups that it is in.
    group: usize,
    /// Its place among the members of the step's groups, those that are out included.
    index: usize,
    /// `None` once it has finished or been dropped.
    task: Cell<Option<TaskId>>,
}

impl<'p> StepState<'p> {
    pub fn members(&self) -> impl Iterator<Item = ComponentId> {
        self.parts.iter().map(|part| part.member)
    }

    fn place_of(&self, member: ComponentId) -> Option<usize> {
        self.parts.binary_search_by_key(&member, |part| part.member).ok()
    }

    pub fn index_of(&self, member: ComponentId) -> Option<usize> {
        self.place_of(member).map(|at| self.parts[at].index)
    }

    pub fn label(&self) -> &str {
        &self.step.label
    }

    pub fn assign(&self, part: usize, task: TaskId) {
        self.parts[part].task.set(Some(task));
    }

    pub fn running(&self) -> usize {
        self.paces.borrow().iter().map(|pace| pace.running).sum()
    }

    pub fn had_crash(&self) -> bool {
        self.had_crash.get()
    }

    /// How long after the step's start the member at this place starts.
    pub fn delay(&self, part: usize) -> Nanos {
        Nanos((i128::from(self.ramp.0) * part as i128 / self.parts.len() as i128) as i64)
    }

    /// The earliest of its members' deadlines, from its start.
    pub fn deadline(&self) -> Nanos {
        let paces = self.paces.borrow();
        paces
            .iter()
            .filter(|_| self.enforced)
            .filter_map(|pace| Some(pace.deadline(&self.patience)? + self.delay(pace.eldest)))
            .min()
            .unwrap_or(Nanos::NEVER)
    }

    pub fn watch(&self, deadline: Nanos) {
        self.watched.set(deadline);
    }

    fn still_running(&self) -> impl Iterator<Item = &Part> {
        self.parts.iter().filter(|part| part.task.get().is_some())
    }

    /// The members whose deadline is no later than `elapsed`, each with the arithmetic.
    pub fn late(&self, elapsed: Nanos) -> Vec<(ComponentId, String)> {
        if self.deadline() > elapsed {
            return Vec::new();
        }
        let paces = self.paces.borrow();
        let allowed: Vec<_> = paces.iter().map(|pace| pace.deadline(&self.patience)).collect();
        let soonest = allowed.iter().flatten().min().copied().unwrap_or_default();
        let running = paces.iter().filter(|pace| pace.running > 0);
        let begun = (running.map(|pace| pace.eldest).min().unwrap_or_default()..self.parts.len())
            .take_while(|&at| self.delay(at) + soonest <= elapsed);
        let is_late = |&at: &usize| {
            let Part { group, task, .. } = &self.parts[at];
            task.get().is_some() && allowed[*group].is_some_and(|allowed| self.delay(at) + allowed <= elapsed)
        };
        begun
            .filter(is_late)
            .map(|at| (self.parts[at].member, paces[self.parts[at].group].explain(&self.patience)))
            .collect()
    }

    /// Takes a member out of the running, if it was in it, and gives its task. `count` gets its group and its place.
    fn retire(&self, member: ComponentId, tasks: &Tasks, count: impl FnOnce(&mut Pace, usize)) -> Option<TaskId> {
        let at = self.place_of(member)?;
        let (task, group) = (self.parts[at].task.take()?, self.parts[at].group);
        let mut paces = self.paces.borrow_mut();
        let pace = &mut paces[group];
        count(pace, at);
        let is_running = |part: &Part| part.group == group && part.task.get().is_some();
        pace.eldest += self.parts[pace.eldest..].iter().position(is_running).unwrap_or_default();
        drop(paces);
        self.last.set(Some(member));
        if self.running() == 0 || self.deadline() < self.watched.get() {
            tasks.wake(self.waiter);
        }
        Some(task)
    }

    /// One that `skipped` its work sets no pace for the others. Each is timed from its own start.
    pub fn complete(&self, member: ComponentId, skipped: bool, run: &Run) {
        let since = |part| run.now() - self.start - self.delay(part);
        self.retire(member, &run.tasks, |pace, at| {
            self.durations.borrow_mut().push(since(at));
            if skipped { pace.running -= 1 } else { pace.complete(since(at), since(pace.eldest), &self.patience) }
        });
    }

    /// Says whether the member was still running here.
    pub fn lose(&self, member: ComponentId, cause: Cause, ending: Ending, tasks: &Tasks) -> bool {
        let Some(task) = self.retire(member, tasks, |pace, _| pace.running -= 1) else { return false };
        self.dropped.update(|dropped| dropped + 1);
        self.had_crash.update(|had| had || cause == Cause::Crash);
        tasks.cancel(task, ending);
        true
    }

    /// Notes when a member's machine began an op that was asked for at `asked`.
    pub fn note_beginning(&self, member: ComponentId, asked: Nanos, began: Nanos) {
        if asked == self.start {
            let Beginnings { first, last, only } =
                self.began.get().unwrap_or(Beginnings { first: began, last: began, only: Some(member) });
            let only = only.filter(|&only| only == member);
            self.began.set(Some(Beginnings { first: first.min(began), last: last.max(began), only }));
        }
    }

    pub fn progress(&self) -> StepProgress {
        let (Step { line, label, .. }, file, start) = (self.step, self.file.clone(), self.start);
        let waiting_for = self.still_running().map(|part| part.member).collect();
        StepProgress { file, start, line: *line, label: label.clone(), members: self.parts.len(), waiting_for }
    }
}

/// A step from its start to its end, however that comes.
pub struct Underway<'a, 'p> {
    context: &'a Context<'p>,
    groups: &'a [Arc<Group>],
    pub state: Rc<StepState<'p>>,
}

impl<'a, 'p> Underway<'a, 'p> {
    pub fn begin(context: &'a Context<'p>, step: &'p Step, span: Span, groups: &'a [Arc<Group>], ramp: Nanos) -> Self {
        let run = &context.run;
        let mut seen = rustc_hash::FxHashSet::default();
        let all = groups.iter().enumerate().flat_map(|(at, group)| group.members.iter().map(move |&id| (at, id)));
        let distinct = all.filter(|&(_, id)| groups.len() == 1 || seen.insert(id)).enumerate();
        let mut parts: Vec<_> = distinct
            .filter(|&(_, (_, id))| context.finds_live(id))
            .map(|(index, (group, member))| Part { member, group, index, task: Cell::new(None) })
            .collect();
        parts.sort_by_key(|part| part.member);
        let mut paces = vec![Pace::default(); groups.len()];
        for (at, part) in parts.iter().enumerate().rev() {
            paces[part.group].running += 1;
            paces[part.group].eldest = at;
        }
        let mut patience = context.rules.patience.clone();
        for (_, least) in run.config.least_factors.iter().filter(|(own, _)| *own == span) {
            patience.factor = patience.factor.map(|factor| factor.max(*least));
        }
        let state = Rc::new(StepState {
            id: run.steps.next_id(),
            start: run.now(),
            span,
            step,
            file: run.program.file_name(span),
            batches: RefCell::default(),
            waiter: run.tasks.current(),
            patience,
            ramp,
            enforced: !run.config.take_notes,
            durations: RefCell::new(Vec::with_capacity(parts.len())),
            parts,
            paces: RefCell::new(paces),
            watched: Cell::new(Nanos::NEVER),
            dropped: Cell::default(),
            had_crash: Cell::default(),
            last: Cell::default(),
            began: Cell::default(),
        });
        run.steps.enter(state.clone());
        run.begin_step_row(state.id);
        Self { context, groups, state }
    }

    fn note(&self) -> StepNote {
        let (state, paces) = (&self.state, self.state.paces.borrow());
        let groups = self.groups.iter().enumerate().map(|(at, group)| GroupNote {
            name: group.name.as_deref().unwrap_or(self.context.run.sources.text(state.step.groups[at].span)).to_owned(),
            example: state.parts.iter().find(|part| part.group == at).map(|part| part.member),
            needed_factor: paces[at].needed,
        });
        let (test, label) = (self.context.test.head.name.clone(), state.step.label.clone());
        StepNote {
            id: state.id,
            test,
            span: state.span,
            label,
            groups: groups.collect(),
            factor: state.patience.factor,
        }
    }
}

impl Drop for Underway<'_, '_> {
    fn drop(&mut self) {
        let (state, run) = (&self.state, &self.context.run);
        let slowest = state.still_running().next().map(|part| part.member).or(state.last.get());
        run.steps.leave(state.id);
        state
            .parts
            .iter()
            .filter_map(|part| part.task.take())
            .for_each(|task| run.tasks.cancel(task, run.tasks.ending()));
        for why in state.batches.take().values().filter_map(|batch| batch.complaint()) {
            self.context.test.mark(VerdictCause::Robustness, self.context.located(&why, state.span));
        }
        if run.config.take_notes {
            run.steps.keep_note(self.note());
        }
        let mut durations = state.durations.take();
        durations.sort_unstable();
        // One member's beginning says nothing of how far apart several began.
        let began = state.began.get().filter(|began| began.only.is_none() || state.parts.len() == 1);
        run.end_step_row(record::Step {
            id: state.id,
            test: self.context.test.head.id,
            file: state.file.clone(),
            line: state.step.line,
            label: state.step.label.clone(),
            start: state.start,
            end: run.now(),
            members: state.parts.len() as u32,
            completed: durations.len() as u32,
            dropped: state.dropped.get(),
            slowest,
            median: durations.get(durations.len() / 2).copied(),
            start_spread: began.map(|began| began.last - began.first),
            utilization: None,
        });
    }
}
