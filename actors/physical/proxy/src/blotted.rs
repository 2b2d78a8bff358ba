//! Takes the secrets out of collected files on their way to the disk.

use downbeat_protocol::FilePiece;
use downbeat_protocol::files::Pipe;
use downbeat_secret::{Blotter, blot};
use xxhash_rust::xxh3::Xxh3;

/// The name of a file that `pattern` found. A secret may begin in the pattern's folders, which the name leaves out.
/// Not every system allows an asterisk in a name.
pub fn without_secrets(name: &[u8], pattern: &str) -> Vec<u8> {
    let mut kept = name.to_vec();
    for folders in pattern.match_indices('/').map(|(at, _)| &pattern[..=at]).chain([""]) {
        let blotted = blot(&[folders.as_bytes(), name].concat());
        for (at, &byte) in blotted[folders.len()..].iter().enumerate() {
            if byte != name[at] && name[at] != b'/' {
                kept[at] = b'_';
            }
        }
    }
    kept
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
