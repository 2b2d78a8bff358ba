//! Files over a job, the same in both directions: streamed, checksummed, and skipped when already there.
//!
//! The sender offers a file, and the receiver says what it has. Unless that is the same, chunks follow, a few
//! at a time so that other messages are not held up, and then the checksum of what was read.

mod checksum;
mod list;
mod pipe;
mod receive;
mod send;

pub use list::{Entry, Listing, within};
pub use pipe::Pipe;
pub use receive::{Clash, ReceiveError, receive};
pub use send::{send, send_bytes};

#[cfg(test)]
mod tests {
    use std::cell::Cell;
    use std::fs;
    use std::path::Path;

    use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

    use super::pipe::CHUNK;
    use super::*;
    use crate::FilePiece;

    struct End {
        to: UnboundedSender<FilePiece>,
        from: UnboundedReceiver<FilePiece>,
        chunks: Cell<usize>,
        damages: bool,
    }

    impl Pipe for End {
        fn put(&self, mut piece: FilePiece) {
            if let FilePiece::Chunk(chunk) = &mut piece {
                self.chunks.set(self.chunks.get() + 1);
                chunk.truncate(chunk.len() - usize::from(self.damages));
            }
            let _ = self.to.send(piece);
        }

        async fn take(&mut self) -> Result<FilePiece, String> {
            self.from.recv().await.ok_or("closed".into())
        }
    }

    /// Gives the number of chunks that it took.
    async fn transfer(file: &Path, name: &str, into: &Path, damages: bool) -> Result<usize, String> {
        let ((to_far, at_far), (to_near, at_near)) = (unbounded_channel(), unbounded_channel());
        let mut near = End { to: to_far, from: at_near, chunks: Cell::new(0), damages };
        let mut far = End { to: to_near, from: at_far, chunks: Cell::new(0), damages };
        let entries = vec![Entry { name: name.into(), path: file.to_owned(), is_folder: false }];
        let receiving = receive(&mut far, |name| within(into, name), |mode| mode, Clash::KeepBoth);
        let receiving = async { receiving.await.map_err(|why| why.to_string()) };
        tokio::try_join!(send(&mut near, Listing { entries, refused: Vec::new() }), receiving)?;
        Ok(near.chunks.get())
    }

    #[tokio::test]
    async fn a_file_is_skipped_when_it_is_there_and_kept_beside_a_different_one() {
        let folder = tempfile::tempdir().unwrap();
        let (file, into) = (folder.path().join("source"), folder.path().join("into"));
        fs::write(&file, vec![1; 9 * CHUNK]).unwrap();
        assert_eq!(transfer(&file, "a/app.log", &into, false).await.map(|chunks| chunks > 1), Ok(true));
        assert_eq!(transfer(&file, "a/app.log", &into, false).await, Ok(0));
        fs::write(&file, vec![2; 9 * CHUNK]).unwrap();
        assert_eq!(transfer(&file, "a/app.log", &into, false).await.map(|chunks| chunks > 1), Ok(true));
        assert_eq!(transfer(&file, "a/app.log", &into, false).await, Ok(0));
        assert_eq!(fs::read(into.join("a/app.log")).unwrap(), vec![1; 9 * CHUNK]);
        assert_eq!(fs::read(into.join("a/app.2.log")).unwrap(), vec![2; 9 * CHUNK]);
    }

    #[tokio::test]
    async fn a_damaged_file_or_a_name_that_leads_out_leaves_nothing() {
        let folder = tempfile::tempdir().unwrap();
        let (file, into) = (folder.path().join("source"), folder.path().join("into"));
        fs::write(&file, "text").unwrap();
        assert!(transfer(&file, "a", &into, true).await.unwrap_err().contains("damaged"));
        let absolute = folder.path().join("out").display().to_string();
        for name in ["../out", "a/../../out", &absolute, "", ".", "a//b"] {
            assert!(transfer(&file, name, &into, false).await.unwrap_err().contains("lead out"), "{name}");
        }
        assert_eq!([folder.path(), &into].map(|folder| folder.read_dir().unwrap().count()), [2, 0]);
    }
}
