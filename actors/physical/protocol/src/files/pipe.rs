//! What the two ends of a transfer share.

use std::io;

use crate::FilePiece;

/// The size of the first chunk.
pub const CHUNK: usize = 128 << 10;
/// Files such as those in /proc claim to be empty, and are read up to this size.
pub const UNSIZED_LIMIT: u64 = 16 << 20;

/// One end of a job.
pub trait Pipe {
    fn put(&self, piece: FilePiece);
    fn take(&mut self) -> impl Future<Output = Result<FilePiece, String>>;
}

pub fn out_of_turn<T>() -> Result<T, String> {
    Err("the other side broke the rules of a file transfer".into())
}

/// Does `work` for a file of this size on another thread, unless the file is so small that that would cost more.
pub async fn on_disk<T: Send + 'static>(
    size: u64,
    work: impl FnOnce() -> io::Result<T> + Send + 'static,
) -> io::Result<T> {
    if (1..=CHUNK as u64).contains(&size) { work() } else { tokio::task::spawn_blocking(work).await? }
}
