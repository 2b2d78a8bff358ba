//! Unattended runs of a plan, which spend lab time only on what has not passed already.
//!
//! Nothing is ever marked as changed. Each test has a fingerprint of all that could change its result, and it runs
//! unless the newest result with that fingerprint is a pass.
//!
//! A [`Request`] reads the `plan`, has it checked by `prepare`, and opens the night's `folder`. Each `job` reuses what
//! the `ledger` allows and plays the rest as an `attempt`. The `outcome` goes to `page`, `junit` and `notify`.

mod attempt;
mod build;
mod cost;
mod coverage;
mod display;
mod error;
mod fingerprint;
mod folder;
mod foresight;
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
mod request;

pub use error::Error;
pub use keys::json_schema;
pub use outcome::NightOutcome;
pub use request::{PastNight, Request};

use job::ReadyJob;
use night::Night;
use plan::{NightlyJob, Plan, PlannedLab};
