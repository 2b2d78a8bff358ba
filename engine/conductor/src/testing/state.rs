//! What one test has been through, and the verdict that follows from it.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet};

use downbeat_core::record::{self, Cause, Ending, TestHead, VerdictCause};
use downbeat_core::{ComponentId, Lab, Nanos};

use crate::runtime::TaskId;
use crate::summaries::Samples;

/// Why a block is cut short.
#[derive(Clone)]
pub struct Stop {
    pub cause: VerdictCause,
    pub message: String,
    /// How the calls under way end.
    pub ending: Ending,
}

impl Stop {
    pub fn new(cause: VerdictCause, message: String) -> Self {
        Self { cause, message, ending: Ending::Cancelled }
    }
}

pub struct TestState {
    pub head: TestHead,
    pub task: Cell<TaskId>,
    /// A wish that it stop, which it has not seen yet.
    pub stop: RefCell<Option<Stop>>,
    /// Whether its body is over, and only cleaning up is left.
    pub closing: Cell<bool>,
    pub cut_short: Cell<bool>,
    /// Whether an operation of its has taken a nominal time.
    pub time_assumed: Cell<bool>,
    /// The members that changed the network, and those that ran commands.
    pub changers: RefCell<BTreeSet<ComponentId>>,
    pub runners: RefCell<BTreeSet<ComponentId>>,
    pub samples: RefCell<Samples>,
    /// The first cause of the worst verdict so far.
    worst: RefCell<Option<(VerdictCause, String)>>,
    losses: RefCell<Vec<Loss>>,
    absent: RefCell<BTreeSet<ComponentId>>,
    /// The first transfer that each peer missed.
    misses: RefCell<BTreeMap<ComponentId, Miss>>,
}

struct Loss {
    member: ComponentId,
    /// Its place among the run's drops, from 1.
    number: u64,
    time: Nanos,
    cause: Cause,
    why: String,
    handled: bool,
}

/// A transfer that failed for one peer.
#[derive(Clone, Copy)]
pub struct Miss {
    pub peer: ComponentId,
    pub performer: ComponentId,
    pub start: Nanos,
}

impl TestState {
    pub fn new(head: TestHead) -> Self {
        Self {
            head,
            task: Cell::default(),
            stop: RefCell::default(),
            closing: Cell::default(),
            cut_short: Cell::default(),
            time_assumed: Cell::default(),
            changers: RefCell::default(),
            runners: RefCell::default(),
            samples: RefCell::default(),
            worst: RefCell::default(),
            losses: RefCell::default(),
            absent: RefCell::default(),
            misses: RefCell::default(),
        }
    }

    /// Makes the verdict no better than this cause's.
    pub fn mark(&self, cause: VerdictCause, message: String) {
        let mut worst = self.worst.borrow_mut();
        if worst.as_ref().is_none_or(|(so_far, _)| so_far.verdict() < cause.verdict()) {
            *worst = Some((cause, message));
        }
    }

    /// A wish that it stop counts, even if it came too late to stop anything.
    pub fn heed_late_stop(&self) {
        self.stop.take().into_iter().for_each(|stop| self.mark(stop.cause, stop.message));
    }

    pub fn note_loss(&self, member: ComponentId, number: u64, time: Nanos, cause: Cause, why: &str) {
        self.losses.borrow_mut().push(Loss { member, number, time, cause, why: why.to_owned(), handled: false });
    }

    pub fn note_absence(&self, member: ComponentId) {
        self.absent.borrow_mut().insert(member);
    }

    pub fn note_miss(&self, miss: Miss) {
        self.misses.borrow_mut().entry(miss.peer).or_insert(miss);
    }

    /// Hands a handler the losses that no other has taken.
    pub fn take_losses(&self, since: u64, is_its_own: impl Fn(ComponentId) -> bool) -> Vec<(ComponentId, String)> {
        let mut losses = self.losses.borrow_mut();
        let open = losses.iter_mut().filter(|loss| !loss.handled && loss.number > since && is_its_own(loss.member));
        open.map(|loss| {
            loss.handled = true;
            (loss.member, loss.why.clone())
        })
        .collect()
    }

    pub fn last_loss(&self, among: impl Fn(ComponentId) -> bool) -> Option<(ComponentId, String)> {
        self.losses.borrow().iter().rfind(|loss| among(loss.member)).map(|loss| (loss.member, loss.why.clone()))
    }

    /// Its row, were it to end now.
    pub fn row(&self, end: Nanos, lab: &Lab) -> record::Test {
        self.heed_late_stop();
        let losses = self.losses.borrow();
        let unanswered = losses.iter().filter(|loss| loss.cause != Cause::Crash && !loss.handled);
        let lost: Vec<_> = unanswered.map(|loss| loss.member).collect();
        if !lost.is_empty() {
            self.mark(VerdictCause::LostMember, format!("lost {}", lab.some_names(&lost)));
        }

        // A machine that has died is live until its grace is over. What it missed meanwhile is part of that loss.
        let deaths = losses.iter().filter(|loss| loss.cause == Cause::Lost);
        let deaths: BTreeMap<_, _> = deaths.map(|loss| (loss.member, loss.time)).collect();
        let is_alive = |miss: &Miss| deaths.get(&miss.peer).is_none_or(|&death| death < miss.start);
        let misses: Vec<_> = self.misses.borrow().values().copied().filter(is_alive).collect();
        if let Some(first) = misses.iter().min_by_key(|miss| miss.start) {
            let peers = lab.some_names(&misses.iter().map(|miss| miss.peer).collect::<Vec<_>>());
            let which = if misses.len() == 1 { " with" } else { ", the first with" };
            let message = format!("{peers} missed a transfer{which} {} at {}", lab[first.performer].name, first.start);
            self.mark(VerdictCause::MissedTransfer, message);
        }

        let absent: Vec<_> = self.absent.borrow().iter().copied().collect();
        let shortage =
            (!absent.is_empty()).then(|| format!("ran without {}, lost before it began", lab.some_names(&absent)));
        let (cause, message) = match (self.worst.borrow().clone(), shortage) {
            (Some((cause, message)), Some(shortage)) => Some((cause, format!("{message}; it {shortage}"))),
            (worst, shortage) => worst.or(shortage.map(|shortage| (VerdictCause::AbsentMember, shortage))),
        }
        .unzip();
        record::Test { head: self.head.clone(), end, cause, message, cut_short: self.cut_short.get(), absent }
    }
}
