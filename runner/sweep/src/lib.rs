//! Dry runs over seeds and values.
//!
//! A [`Request`] names the combinations. `runs` makes those that the `folder` lacks, and an [`Estimate`] says what
//! the seeds of one combination predict. `find_max` chooses its combinations as it goes, by `search`.

mod axis;
mod error;
mod estimate;
mod find_max;
mod folder;
mod request;
mod runs;
mod search;

use std::str::FromStr;

pub use axis::{Axis, Point, points};
pub use error::Error;
pub use estimate::{Estimate, Estimates};
pub use find_max::Edge;
pub use request::{Conclusion, Request, Swept, Unfinished};

/// The most runs in one sweep. Their summaries are all held for the report.
pub const MOST_RUNS: u64 = 100_000;

/// One of several processes that split a sweep.
#[derive(Clone, Copy, Debug)]
pub struct Shard {
    number: usize,
    of: usize,
}

impl Shard {
    pub const WHOLE: Self = Self { number: 1, of: 1 };

    /// Runs are dealt out in turn, so that each shard gets its share of the large ones.
    pub fn has(self, run: usize) -> bool {
        run % self.of == self.number - 1
    }
}

impl FromStr for Shard {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parse = |(number, of): (&str, &str)| Some(Self { number: number.parse().ok()?, of: of.parse().ok()? });
        let shard = text.trim().split_once('/').and_then(parse).filter(|shard| (1..=shard.of).contains(&shard.number));
        shard.ok_or("write I/N with I from 1 to N, such as 1/4")
    }
}
