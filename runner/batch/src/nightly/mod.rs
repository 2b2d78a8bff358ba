//! Unattended runs of a plan, which spend lab time only on what has not passed already.
//!
//! Nothing is ever marked as changed. Each test has a fingerprint of all that could change its result, and it runs
//! unless the newest result with that fingerprint is a pass.

mod attempt;
mod build;
mod cost;
mod coverage;
mod display;
mod fingerprint;
mod job;
mod junit;
mod keys;
mod ledger;
mod night;
mod notify;
mod outcome;
mod page;
mod plan;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use downbeat_conductor::{Candidate, Selection};
use downbeat_core::record::Host;
use downbeat_store::Summary;

pub use job::{Task, Watcher};
pub use keys::{LabMode, json_schema};
pub use night::{Night, Options};
pub use notify::notify;
pub use outcome::Outcome;
pub use plan::{Job, Lab, Plan};

/// A job on one of its labs, checked and dry-run.
pub struct Prospect<'a> {
    pub lab: &'a Lab,
    /// The digest of the score, its imports and the resolved lab.
    pub inputs: String,
    pub tests: Vec<Candidate>,
    /// What the `from` of a `copy` is relative to.
    pub folder: PathBuf,
    pub venue: Box<dyn Venue + Send + 'a>,
}

/// The way to one lab.
pub trait Venue {
    /// Asks the machines how they are, without taking them.
    fn survey(&self) -> Result<Survey, String>;
    /// Makes one run into `dir`. `copying` hears of each file before it goes to a machine.
    fn play(&self, selection: Selection, dir: &Path, copying: &dyn Fn(&Path)) -> Result<Summary, Setback>;
}

#[derive(Default)]
pub struct Survey {
    /// By component, or else why it does not answer.
    pub machines: BTreeMap<String, Result<Host, String>>,
    /// The run that holds the lab, in words.
    pub holder: Option<String>,
}

pub enum Setback {
    /// Another run took the lab first.
    Busy(String),
    Failed(String),
}
