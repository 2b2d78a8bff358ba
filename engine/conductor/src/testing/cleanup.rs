//! Leaving the lab as a test found it. What cannot be taken back degrades the test, and is tried again.

use std::rc::Rc;

use downbeat_core::record::{Level, VerdictCause, kinds};
use downbeat_core::{ComponentId, TestId};
use downbeat_operations::{Lifecycle, Presence};

use super::TestState;
use crate::run::Run;

impl Run<'_> {
    /// Before a test: takes in the members that have come back, and has another try at what is left in force.
    pub(super) async fn prepare_lab(self: &Rc<Self>, test: &TestState) {
        self.revive(false).await;
        let is_due = |id: &ComponentId| self.roster[*id].has_leftovers.get() && self.roster.is_live(*id);
        self.clean(self.lab.ids().filter(is_due).collect(), test, Lifecycle::Undo).await;
    }

    pub(super) fn end_background(&self, test: &TestState) {
        self.background.cancel_test(test.head.id, &self.tasks);
        self.release_test(test.head.id);
    }

    /// Gets the lab ready for a test's `reset`.
    pub(super) async fn restore(self: &Rc<Self>, test: &TestState) {
        // The way to a dropped member may lead through an access point that the test turned off.
        let changers = test.changers.borrow().iter().copied().collect();
        self.clean(changers, test, Lifecycle::Undo).await;
        self.revive(test.head.id == TestId(0)).await;
    }

    pub(super) async fn end_test(self: &Rc<Self>, test: &TestState) {
        let id = test.head.id;
        self.let_processes_settle(id).await;
        let touched = test.runners.take().union(&test.changers.take()).copied().collect::<Vec<_>>();
        let (live, out): (Vec<_>, Vec<_>) = touched.into_iter().partition(|&member| self.roster.is_live(member));
        for member in out {
            self.tell(member, id, Lifecycle::EndTest.into());
            self.roster[member].has_leftovers.set(true);
        }
        self.clean(live, test, Lifecycle::EndTest).await;
        self.processes.forget_test(id);
        if id == TestId(0) {
            let is_real =
                |id: &ComponentId| matches!(self.config.presence[id.index()], Presence::Real | Presence::Emulated);
            let answering = self.lab.ids().filter(is_real).filter(|&id| !self.roster[id].has_vanished());
            self.clean(answering.collect(), test, Lifecycle::EndRun).await;
        } else {
            self.revive(false).await;
        }
        self.traffic_settled().await;
    }

    async fn clean(&self, members: Vec<ComponentId>, test: &TestState, op: Lifecycle) {
        for (id, result) in self.ask_each(members, test.head.id, op.into()).await {
            self.roster[id].has_leftovers.set(!matches!(result, Some(Ok(_))));
            let why = match result {
                Some(Err(why)) => why.to_string(),
                None if self.roster.is_live(id) => "it did not say that it had cleaned up".into(),
                // The silence of a member that is out is part of its loss.
                None | Some(Ok(_)) => continue,
            };
            test.mark(VerdictCause::UndoFailed, format!("{}: {why}", self.name(id.in_lab())));
            self.incident(self.place(), id.in_lab(), kinds::UNDO_FAILED, Level::Error, why);
        }
    }
}
