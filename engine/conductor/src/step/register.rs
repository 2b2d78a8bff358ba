//! The steps under way, and the gate that holds back new ones.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use downbeat_core::ComponentId;
use downbeat_core::record::{Cause, Ending, StepId};

use super::rows::StepRows;
use super::{StepNote, StepState};
use crate::StepProgress;
use crate::runtime::{Tasks, Waiters, until};

#[derive(Default)]
pub struct Steps<'p> {
    /// Oldest first.
    underway: RefCell<Vec<Rc<StepState<'p>>>>,
    begun: Cell<u64>,
    pub(super) rows: StepRows,
    notes: RefCell<Vec<StepNote>>,
    is_held: Cell<bool>,
    at_gate: Waiters,
}

impl<'p> Steps<'p> {
    pub(super) fn next_id(&self) -> StepId {
        self.begun.update(|count| count + 1);
        StepId(self.begun.get())
    }

    pub(super) fn enter(&self, step: Rc<StepState<'p>>) {
        self.underway.borrow_mut().push(step);
    }

    pub(super) fn leave(&self, id: StepId) {
        self.underway.borrow_mut().retain(|step| step.id != id);
    }

    /// Takes a member out of every step that it is running in, and gives the oldest of those.
    pub fn lose(&self, member: ComponentId, cause: Cause, tasks: &Tasks) -> Option<StepId> {
        let is_late = matches!(cause, Cause::Factor | Cause::Timelimit);
        let ending = if is_late { Ending::Timeout } else { Ending::Cancelled };
        let steps = self.underway.borrow().clone();
        steps.iter().filter(|step| step.lose(member, cause, ending, tasks)).map(|step| step.id).min()
    }

    pub fn oldest(&self) -> Option<StepProgress> {
        self.underway.borrow().first().map(|step| step.progress())
    }

    pub fn progress(&self) -> Vec<StepProgress> {
        self.underway.borrow().iter().map(|step| step.progress()).collect()
    }

    pub(super) fn keep_note(&self, note: StepNote) {
        self.notes.borrow_mut().push(note);
    }

    pub fn take_notes(&self) -> Vec<StepNote> {
        self.notes.take()
    }

    pub fn is_held(&self) -> bool {
        self.is_held.get()
    }

    pub fn hold(&self) {
        self.is_held.set(true);
    }

    pub fn release(&self, tasks: &Tasks) {
        self.is_held.set(false);
        self.at_gate.wake(tasks);
    }

    /// Waits while the run is held.
    pub(super) async fn pass_gate(&self, tasks: &Tasks<'_>) {
        until(|| self.at_gate.unless(!self.is_held(), tasks)).await;
    }
}
