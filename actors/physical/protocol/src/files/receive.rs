//! The side that takes the files.

use std::collections::HashSet;
use std::ffi::OsString;
use std::fs;
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use downbeat_operations::Unwritable;
use downbeat_platform::Partial;
use xxhash_rust::xxh3::Xxh3;

use super::checksum::checksum;
use super::pipe::{Pipe, UNSIZED_LIMIT, on_disk, out_of_turn};
use crate::FilePiece;

/// What happens to a different file that is already there.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Clash {
    Replace,
    /// The new one gets a number, as in `app.2.log`.
    KeepBoth,
}

#[derive(Debug, thiserror::Error)]
pub enum ReceiveError {
    /// The receiver's own disk failed it, as when that is full.
    #[error(transparent)]
    Disk(Unwritable),
    /// What was offered cannot be taken, or the sender failed.
    #[error("{0}")]
    Transfer(String),
}

impl From<String> for ReceiveError {
    fn from(why: String) -> Self {
        Self::Transfer(why)
    }
}

fn unwritable(path: &Path) -> impl Fn(io::Error) -> ReceiveError {
    use ErrorKind::{AlreadyExists, InvalidFilename, InvalidInput, IsADirectory, NotADirectory};
    move |why| match (why.kind(), Unwritable::new(path, &why)) {
        // The name is at fault, and another would do.
        (AlreadyExists | InvalidFilename | InvalidInput | IsADirectory | NotADirectory, failure) => {
            failure.to_string().into()
        }
        (_, failure) => ReceiveError::Disk(failure),
    }
}

/// Takes every file on offer. `place` says where each name goes, and `permit` what mode it gets.
pub async fn receive(
    pipe: &mut impl Pipe,
    place: impl Fn(&[u8]) -> Result<PathBuf, String>,
    permit: impl Fn(u32) -> u32,
    clash: Clash,
) -> Result<(), ReceiveError> {
    let mut cleared = HashSet::new();
    loop {
        match pipe.take().await? {
            FilePiece::Offer { name, size, mode } => {
                let path = place(&name)?;
                if let Some(folder) = path.parent().filter(|folder| cleared.insert(folder.to_path_buf())) {
                    Partial::clear_abandoned(folder);
                }
                let path = receive_one(pipe, path, size, clash).await?;
                let mode = permit(mode.unwrap_or(0o644));
                downbeat_platform::set_file_mode(&path, mode).map_err(unwritable(&path))?;
            }
            FilePiece::Folder(name) => {
                let path = place(&name)?;
                fs::create_dir_all(&path).map_err(unwritable(&path))?;
                pipe.put(FilePiece::Took);
            }
            FilePiece::NoMore => return Ok(()),
            _ => return Ok(out_of_turn()?),
        }
    }
}

/// The file appears under its name only once it is whole.
async fn receive_one(pipe: &mut impl Pipe, path: PathBuf, size: u64, clash: Clash) -> Result<PathBuf, ReceiveError> {
    let (mut latest, mut target) = (path.clone(), path.clone());
    for number in (2..).take_while(|_| clash == Clash::KeepBoth) {
        if !target.exists() {
            break;
        }
        latest = std::mem::replace(&mut target, numbered(&path, number));
    }
    let existing = fs::metadata(&latest).ok();
    if existing.as_ref().is_some_and(|existing| !existing.is_file()) && clash == Clash::Replace {
        return Err(format!("{} is there already, and is not a regular file", path.display()).into());
    }
    let alike = existing.is_some_and(|existing| existing.is_file() && existing.len() == size);
    pipe.put(FilePiece::Have(if alike { checksum(&latest, size).await } else { None }));
    let mut piece = pipe.take().await?;
    if alike && matches!(piece, FilePiece::Same) {
        return Ok(latest);
    }
    let (unwritable, folder) = (unwritable(&path), path.parent().unwrap_or(&path));
    fs::create_dir_all(folder).map_err(&unwritable)?;
    let partial = Partial::create(folder).map_err(&unwritable)?;
    let (mut sum, mut written) = (Box::new(Xxh3::new()), 0);
    while let FilePiece::Chunk(chunk) = &piece {
        written += chunk.len() as u64;
        if written > size.max(UNSIZED_LIMIT) {
            return Ok(out_of_turn()?);
        }
        sum.update(chunk);
        let (file, chunk) = (partial.file.clone(), chunk.clone());
        on_disk(size, move || (&*file).write_all(&chunk)).await.map_err(&unwritable)?;
        pipe.put(FilePiece::Took);
        piece = pipe.take().await?;
    }
    if !matches!(piece, FilePiece::End(theirs) if theirs == sum.digest128()) {
        return Err(format!("{} was damaged on its way", path.display()).into());
    }
    partial.finish(&target).map_err(unwritable)?;
    Ok(target)
}

fn numbered(path: &Path, number: u64) -> PathBuf {
    match path.extension() {
        Some(extension) => path.with_extension(OsString::from_iter([format!("{number}.").as_ref(), extension])),
        None => path.with_added_extension(number.to_string()),
    }
}
