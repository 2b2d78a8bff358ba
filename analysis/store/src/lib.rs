//! Writes and reads a run's folder.
//!
//! The [`Recorder`] turns each record into [`rows`]. A row goes to its Parquet table, to the journal in a real run,
//! and into the [`Tally`], whose size does not grow with the length of the run. The [`Summary`] and the report are
//! made from the tally alone, so they are the same whether its rows came from the conductor, the tables or the journal.

mod checksums;
mod convert;
mod error;
mod folder;
mod invocation;
mod journal;
pub mod junit;
mod manifest;
mod names;
mod recorder;
mod results;
pub mod rows;
mod run;
pub mod summary;
pub mod table;
pub mod tally;
pub mod text;

pub use checksums::{CHECKSUMS, Checksum};
pub use error::Error;
pub use folder::{check_free, is_finished, is_run, write_whole};
pub use invocation::{FIT_COPY, Invocation, LAB_COPY};
pub use manifest::{FORMAT, Manifest, RunInfo};
pub use names::{Names, Sym};
pub use recorder::Recorder;
pub use run::{Run, read_summary};
pub use summary::Summary;
pub use tally::Tally;
