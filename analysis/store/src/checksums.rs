//! The checksum of each file that a run's results are read from, so that damage is refused rather than misread.
//!
//! They are XXH128 hashes, listed as `xxhsum` writes them. A folder without the list is read unchecked.

use std::fmt::Write as _;
use std::fs::{self, File};
use std::io::{self, BufReader, ErrorKind, Seek, Write};
use std::path::Path;

use xxhash_rust::xxh3::{Xxh3Default, xxh3_128};

use crate::{Error, folder};

pub const CHECKSUMS: &str = "checksums.txt";

/// A file's line in the list.
pub struct Checksum(String);

impl Checksum {
    pub(crate) fn of(path: &Path, bytes: &[u8]) -> Self {
        Self::new(path, xxh3_128(bytes))
    }

    fn new(path: &Path, hash: u128) -> Self {
        Self(format!("{hash:032x}  {}", path.file_name().unwrap_or_default().display()))
    }
}

/// Hashes what is written through it.
pub(crate) struct Hashing<W> {
    pub inner: W,
    hasher: Box<Xxh3Default>,
}

impl<W> Hashing<W> {
    pub fn new(inner: W) -> Self {
        Self { inner, hasher: Box::default() }
    }

    pub fn checksum(&self, path: &Path) -> Checksum {
        Checksum::new(path, self.hasher.digest128())
    }
}

impl<W: Write> Write for Hashing<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.inner.write(bytes).inspect(|&written| self.hasher.update(&bytes[..written]))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.inner.flush()
    }
}

pub(crate) fn write(dir: &Path, checksums: &[Checksum], durable: bool) -> Result<(), Error> {
    let mut list = String::new();
    for Checksum(line) in checksums {
        let _ = writeln!(list, "{line}");
    }
    folder::replace(&dir.join(CHECKSUMS), list.as_bytes(), durable)
}

/// Opens a file of a run's folder, if it is as it was written.
pub(crate) fn open(path: &Path) -> Result<File, Error> {
    let mut file = File::open(path).map_err(Error::reading(path))?;
    let list_path = path.with_file_name(CHECKSUMS);
    let list = match fs::read(&list_path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(file),
        list => list.map_err(Error::reading(&list_path))?,
    };
    let mut hashing = Hashing::new(io::sink());
    let hashed = io::copy(&mut BufReader::with_capacity(1 << 16, &file), &mut hashing);
    hashed.and_then(|_| file.rewind()).map_err(Error::reading(path))?;
    let Checksum(found) = hashing.checksum(path);
    if String::from_utf8_lossy(&list).lines().any(|line| line == found) {
        Ok(file)
    } else {
        Err(Error::damaged(path)(format!("it does not match its line in {CHECKSUMS}")))
    }
}
