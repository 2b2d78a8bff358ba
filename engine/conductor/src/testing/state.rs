//! What one test has been through, and the verdict that follows from it.

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;

use downbeat_core::record::{Cause, Ending, TestHead, Verdict};
use downbeat_core::{ComponentId, Lab, Nanos};

use crate::runtime::TaskId;
use crate::summaries::Samples;

/// Why a block is cut short.
#[derive(Clone)]
pub struct Stop {
    pub verdict: Verdict,
    pub message: String,
    /// How the calls under way end.
    pub ending: Ending,
}

impl Stop {
    pub fn failed(message: String) -> Self {
        Self { verdict: Verdict::Failed, message, ending: Ending::Cancelled }
    }
}

pub struct TestState {
    pub head: TestHead,
    pub task: Cell<TaskId>,
    /// A wish that it stop, which it has not seen yet.
    pub stop: RefCell<Option<Stop>>,
    /// Whether its body is over, and only cleaning up is left.
    pub closing: Cell<bool>,
    /// The members that changed the network, and those that ran commands.
    pub changers: RefCell<BTreeSet<ComponentId>>,
    pub runners: RefCell<BTreeSet<ComponentId>>,
    pub samples: RefCell<Samples>,
    /// The worst so far, and the first reason for it.
    worst: RefCell<Option<(Verdict, String)>>,
    losses: RefCell<Vec<Loss>>,
}

struct Loss {
    member: ComponentId,
    time: Nanos,
    why: String,
    planned: bool,
    handled: bool,
}

impl TestState {
    pub fn new(head: TestHead) -> Self {
        Self {
            head,
            task: Cell::default(),
            stop: RefCell::default(),
            closing: Cell::default(),
            changers: RefCell::default(),
            runners: RefCell::default(),
            samples: RefCell::default(),
            worst: RefCell::default(),
            losses: RefCell::default(),
        }
    }

    /// Makes the verdict no better than this.
    pub fn mark(&self, verdict: Verdict, message: String) {
        let mut worst = self.worst.borrow_mut();
        if worst.as_ref().is_none_or(|(so_far, _)| *so_far < verdict) {
            *worst = Some((verdict, message));
        }
    }

    pub fn note_loss(&self, member: ComponentId, time: Nanos, cause: Cause, why: &str) {
        self.losses.borrow_mut().push(Loss {
            member,
            time,
            why: why.to_owned(),
            planned: cause == Cause::Crash,
            handled: false,
        });
    }

    /// Hands a handler the losses that no other has taken.
    pub fn take_losses(&self, since: Nanos, is_its_own: impl Fn(ComponentId) -> bool) -> Vec<(ComponentId, String)> {
        let mut losses = self.losses.borrow_mut();
        let open = losses.iter_mut().filter(|loss| !loss.handled && loss.time >= since && is_its_own(loss.member));
        open.map(|loss| {
            loss.handled = true;
            (loss.member, loss.why.clone())
        })
        .collect()
    }

    pub fn last_loss(&self, among: impl Fn(ComponentId) -> bool) -> Option<(ComponentId, String)> {
        self.losses.borrow().iter().rfind(|loss| among(loss.member)).map(|loss| (loss.member, loss.why.clone()))
    }

    /// Each member that it has lost, in order.
    pub fn lost(&self) -> Vec<ComponentId> {
        self.losses.borrow().iter().map(|loss| loss.member).collect()
    }

    pub fn verdict(&self, lab: &Lab) -> (Verdict, Option<String>) {
        let lost: Vec<_> =
            self.losses.borrow().iter().filter(|loss| !loss.planned && !loss.handled).map(|loss| loss.member).collect();
        if !lost.is_empty() {
            self.mark(Verdict::Degraded, format!("lost {}", lab.some_names(&lost)));
        }
        self.worst.borrow().clone().map_or((Verdict::Passed, None), |(verdict, message)| (verdict, Some(message)))
    }
}
