//! What runs have to say while they go. The command line prints it.

use std::path::Path;

use downbeat_conductor::Conductor;
use downbeat_core::{Lab, Nanos};
use downbeat_live::Card;

pub enum News<'a> {
    /// The run queues for the lab, for this reason.
    Waiting(&'a str),
    /// The page that `--watch` asked for is up.
    Watchable(&'a Card),
    /// The run goes on without its API, which nobody had asked for.
    NoApi(&'a std::io::Error),
    /// A nightly goes on with the night in this folder.
    Resuming(&'a Path),
    /// A nightly's job waits for any of its labs.
    JobWaiting {
        job: &'a str,
        why: &'a str,
    },
    JobRunning {
        job: &'a str,
        lab: &'a str,
        tests: usize,
    },
}

/// Sees the conductor after each turn of a run's loop.
pub type ProgressLine<'a> = Box<dyn FnMut(&Conductor, Nanos) + 'a>;

/// Whoever started the run.
pub trait Audience {
    fn tell(&self, news: News);
    fn progress_line<'a>(&self, lab: &'a Lab) -> Option<ProgressLine<'a>>;
}

/// Counts dry runs, which are made on many threads.
pub trait Meter: Sync {
    /// Hears how many more runs are to come.
    fn expect(&self, runs: usize);
    fn made_one(&self);
    /// Hears which values are being tried.
    fn trying(&self, values: &str);
}
