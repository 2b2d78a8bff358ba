//! The threads that simulate.

use crate::Error;

/// Room for the deepest calls that a score may make. Only the part in use takes memory.
pub const STACK_BYTES: usize = 64 << 20;

/// Does `work` in a pool of this many threads, or of one for each core.
pub fn on_workers<T: Send>(threads: Option<u16>, work: impl FnOnce() -> T + Send) -> Result<T, Error> {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads.unwrap_or(0).into()).stack_size(STACK_BYTES);
    Ok(pool.build()?.install(work))
}
