//! Unattended runs of a plan, which spend lab time only on what has not passed already.
//!
//! Nothing is ever marked as changed. Each test has a fingerprint of all that could change its result, and it runs
//! unless the newest result with that fingerprint is a pass.

mod attempt;
mod build;
mod cost;
mod coverage;
mod display;
mod error;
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
mod prepare;
mod prospect;

pub use error::Error;
pub use job::ReadyJob;
pub use keys::json_schema;
pub use night::{Night, Options};
pub use notify::notify;
pub use outcome::NightOutcome;
pub use plan::{NightlyJob, Plan, PlannedLab};
pub use prepare::prepare;
