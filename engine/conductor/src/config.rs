//! What a conductor is given.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use downbeat_core::record::{Mode, StepId, TestHead};
use downbeat_core::steer::Steer;
use downbeat_core::{ComponentId, Lab, Name, Nanos};
use downbeat_diagnostic::{Sources, Span};
use downbeat_fit::Fit;
use downbeat_operations::Presence;
use downbeat_score::ast::Program;

/// A checked score and its lab.
#[derive(Clone, Copy)]
pub struct Production<'p> {
    pub program: &'p Program,
    pub sources: &'p Sources,
    pub lab: &'p Arc<Lab>,
    /// Names the test that holds the statements outside any other.
    pub name: &'p str,
}

/// A test that is about to run.
#[derive(Clone, Debug)]
pub struct Candidate {
    pub head: TestHead,
    /// The parts of the build that it, its use case and its suite say that they cover.
    pub covers: Vec<String>,
    /// The tests that it needs.
    pub needs: Vec<String>,
    /// Its `test` statement or its function. The tests of a loop have the same.
    pub written: Span,
}

pub type Selection = Arc<dyn Fn(&Candidate) -> bool + Send + Sync>;

#[derive(Clone)]
pub struct Config {
    pub seed: u64,
    pub mode: Mode,
    /// For each component. It decides which body of an action runs, and what a row's `origin` says.
    pub presence: Vec<Presence>,
    /// Whether the components are the machines that the lab file names.
    pub physical: bool,
    /// What the `from` of a `copy` is relative to.
    pub folder: PathBuf,
    /// Whether a file is there to be copied.
    pub exists: fn(&Path) -> bool,
    /// The run fails if it is still going at this time.
    pub limit: Nanos,
    /// Which tests run.
    pub selection: Option<Selection>,
    /// A group, and the member that its `pick` must choose.
    pub favoured: Option<(Name, ComponentId)>,
    /// The only call that `combine` makes: an action, and the index of each of its values.
    pub only_call: Option<(String, Vec<usize>)>,
    /// Changes to make, in the order of their times.
    pub replay: Vec<(Nanos, Steer)>,
    pub fault: Option<Fault>,
    /// The step at each span, if it has a factor, uses at least this one.
    pub least_factors: Vec<(Span, f64)>,
    /// Keeps a [`StepNote`](crate::StepNote) for each step, and lets no factor drop anyone.
    pub take_notes: bool,
    /// The times and failure rates that simulated members draw from.
    pub fit: Option<Arc<Fit>>,
}

impl Config {
    pub fn simulated(lab: &Lab, seed: u64) -> Self {
        Self {
            seed,
            mode: Mode::Simulated,
            presence: vec![Presence::Simulated; lab.components.len()],
            physical: false,
            folder: PathBuf::new(),
            exists: |_| true,
            limit: Nanos::NEVER,
            selection: None,
            favoured: None,
            only_call: None,
            replay: Vec::new(),
            fault: None,
            least_factors: Vec::new(),
            take_notes: false,
            fit: None,
        }
    }
}

/// A mishap to rehearse, at the start of one step.
#[derive(Clone, Copy, Debug)]
pub struct Fault {
    pub step: StepId,
    pub member: ComponentId,
    pub kind: FaultKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum FaultKind {
    /// It fails at once.
    Crash,
    /// It answers, but never finishes.
    Stall,
    /// It vanishes from the network.
    Disconnect,
}
