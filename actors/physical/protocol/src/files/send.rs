//! The side that has the files.

use std::collections::{HashSet, VecDeque};
use std::fs;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use xxhash_rust::xxh3::Xxh3;

use super::checksum::remembered_checksum;
use super::list::{Entry, Listing};
use super::pipe::{CHUNK, Pipe, UNSIZED_LIMIT, on_disk, out_of_turn};
use crate::FilePiece;

/// How many chunks may be on their way.
const WINDOW: usize = 4;
const QUICK: Duration = Duration::from_millis(50);

/// Sends all that can be carried, and then fails if something could not.
pub async fn send(pipe: &mut impl Pipe, mut listing: Listing) -> Result<(), String> {
    let mut window = Window { sent: VecDeque::new(), chunk: CHUNK };
    // Only an empty folder is sent by itself. The name of another may be part of a secret that shows whole further in.
    let parent = |entry: &Entry| Some(entry.name[..entry.name.iter().rposition(|&byte| byte == b'/')?].to_vec());
    let filled: HashSet<_> = listing.entries.iter().filter_map(parent).collect();
    for Entry { name, path, is_folder } in std::mem::take(&mut listing.entries) {
        if is_folder {
            if !filled.contains(&name) {
                window.put(FilePiece::Folder(name), pipe).await?;
            }
            continue;
        }
        match fs::File::open(&path) {
            Ok(file) => send_one(pipe, &mut window, file, &path, name).await?,
            Err(why) => listing.refuse(&path, why),
        }
    }
    window.shrink_to(0, pipe).await?;
    pipe.put(FilePiece::NoMore);
    listing.check()
}

/// Sends one file that has no name, and is on no disk.
pub async fn send_bytes(pipe: &mut impl Pipe, mut bytes: &[u8]) -> Result<(), String> {
    let (mut window, sum) = (Window { sent: VecDeque::new(), chunk: CHUNK }, xxhash_rust::xxh3::xxh3_128(bytes));
    pipe.put(FilePiece::Offer { name: Vec::new(), size: bytes.len() as u64, mode: None });
    let FilePiece::Have(_) = pipe.take().await? else { return out_of_turn() };
    while !bytes.is_empty() {
        let (chunk, rest) = bytes.split_at(bytes.len().min(window.chunk));
        window.put(FilePiece::Chunk(chunk.to_vec().into()), pipe).await?;
        bytes = rest;
    }
    pipe.put(FilePiece::End(sum));
    window.shrink_to(0, pipe).await?;
    pipe.put(FilePiece::NoMore);
    Ok(())
}

/// The chunks that are on their way. They grow on a quick link, and shrink on one where they hold others up.
struct Window {
    sent: VecDeque<Instant>,
    chunk: usize,
}

impl Window {
    async fn put(&mut self, piece: FilePiece, pipe: &mut impl Pipe) -> Result<(), String> {
        self.shrink_to(WINDOW - 1, pipe).await?;
        self.sent.push_back(Instant::now());
        pipe.put(piece);
        Ok(())
    }

    async fn shrink_to(&mut self, chunks: usize, pipe: &mut impl Pipe) -> Result<(), String> {
        while self.sent.len() > chunks {
            let FilePiece::Took = pipe.take().await? else { return out_of_turn() };
            match self.sent.pop_front().map(|sent| sent.elapsed()) {
                Some(took) if took < QUICK => self.chunk = (self.chunk * 2).min(CHUNK * 8),
                Some(took) if took > QUICK * 4 => self.chunk = (self.chunk / 2).max(CHUNK / 8),
                _ => {}
            }
        }
        Ok(())
    }
}

async fn send_one(
    pipe: &mut impl Pipe,
    window: &mut Window,
    file: fs::File,
    path: &Path,
    name: Vec<u8>,
) -> Result<(), String> {
    let unreadable = |why| format!("cannot read {}: {why}", path.display());
    let metadata = file.metadata().map_err(unreadable)?;
    let size = metadata.len();
    pipe.put(FilePiece::Offer { name, size, mode: downbeat_platform::file_mode(&metadata) });
    window.shrink_to(0, pipe).await?;
    let FilePiece::Have(theirs) = pipe.take().await? else { return out_of_turn() };
    if theirs.is_some() && theirs == remembered_checksum(path, size, metadata.modified().ok()).await {
        pipe.put(FilePiece::Same);
        return Ok(());
    }
    // A log that is still growing is sent as far as it had got.
    let mut left = if size == 0 { UNSIZED_LIMIT } else { size };
    let (file, mut sum) = (Arc::new(file), Box::new(Xxh3::new()));
    while left > 0 {
        let (file, most) = (file.clone(), left.min(window.chunk as u64));
        let read = move || {
            let mut chunk = Vec::with_capacity(most as usize);
            (&*file).take(most).read_to_end(&mut chunk).map(|_| chunk)
        };
        let chunk = on_disk(size, read).await.map_err(unreadable)?;
        if chunk.is_empty() {
            break;
        }
        left -= chunk.len() as u64;
        sum.update(&chunk);
        window.put(FilePiece::Chunk(chunk.into()), pipe).await?;
    }
    if size == 0 && left == 0 {
        return Err(format!("{} claims to be empty, and gives {} MiB or more", path.display(), UNSIZED_LIMIT >> 20));
    }
    pipe.put(FilePiece::End(sum.digest128()));
    Ok(())
}
