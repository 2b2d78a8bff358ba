//! The threads that simulate, and their progress bar.

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::{Failure, STACK_BYTES};

#[derive(clap::Args, Default)]
pub struct Workers {
    /// How many runs to simulate at once [default: one for each core].
    #[arg(long, short = 'j', alias = "jobs", value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    threads: Option<u16>,
}

impl Workers {
    pub fn install<T: Send>(&self, work: impl FnOnce() -> Result<T, Failure> + Send) -> Result<T, Failure> {
        let pool =
            rayon::ThreadPoolBuilder::new().num_threads(self.threads.unwrap_or(0).into()).stack_size(STACK_BYTES);
        pool.build().map_err(|error| Failure::Lab(format!("cannot start a thread: {error}")))?.install(work)
    }
}

/// It counts runs, and shows only on a terminal.
pub fn progress_bar() -> ProgressBar {
    let style = ProgressStyle::with_template("{bar:30} {pos}/{len} runs, {eta} left  {wide_msg}");
    ProgressBar::new(0).with_style(style.expect("a valid template")).with_finish(ProgressFinish::AndClear)
}
