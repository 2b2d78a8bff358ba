//! Takes the secrets out of collected files on their way to the disk.

use downbeat_protocol::FilePiece;
use downbeat_protocol::files::Pipe;
use downbeat_secret::{Blotter, blot};
use xxhash_rust::xxh3::Xxh3;

/// A file's name. Not every system allows an asterisk in one.
pub fn without_secrets(name: &[u8]) -> Vec<u8> {
    let plain = |(&blotted, &byte): (&u8, &u8)| if blotted == byte || byte == b'/' { byte } else { b'_' };
    blot(name).iter().zip(name).map(plain).collect()
}

/// Gives the receiver each file as if it had been blotted before it was sent. Its size stays the same.
pub struct Blotted<'a, P> {
    pipe: &'a mut P,
    /// `None` between files, and for a file that began while there was no secret.
    file: Option<Box<Passing>>,
    /// The file's end, while the bytes that were held back go ahead of it.
    end: Option<FilePiece>,
}

#[derive(Default)]
struct Passing {
    blotter: Blotter,
    sent: Xxh3,
    kept: Xxh3,
}

impl<'a, P> Blotted<'a, P> {
    pub fn new(pipe: &'a mut P) -> Self {
        Self { pipe, file: None, end: None }
    }
}

impl Passing {
    fn pass(&mut self, chunk: &[u8], is_last: bool) -> FilePiece {
        let kept = self.blotter.pass(chunk, is_last);
        self.sent.update(chunk);
        self.kept.update(&kept);
        FilePiece::Chunk(kept.into())
    }
}

impl<P: Pipe> Pipe for Blotted<'_, P> {
    fn put(&self, piece: FilePiece) {
        // The sender never sent the last chunk, and must not hear that it was taken.
        if self.end.is_none() {
            self.pipe.put(piece);
        }
    }

    async fn take(&mut self) -> Result<FilePiece, String> {
        if let Some(end) = self.end.take() {
            return Ok(end);
        }
        Ok(match (self.pipe.take().await?, &mut self.file) {
            (offer @ FilePiece::Offer { .. }, file) => {
                *file = downbeat_secret::any().then(Box::default);
                offer
            }
            (FilePiece::Chunk(chunk), Some(file)) => file.pass(&chunk, false),
            (FilePiece::End(sum), Some(file)) if sum == file.sent.digest128() => {
                let last = file.pass(&[], true);
                self.end = Some(FilePiece::End(file.kept.digest128()));
                last
            }
            (FilePiece::End(_), Some(_)) => return Err("a file was damaged on its way".into()),
            (piece, _) => piece,
        })
    }
}
