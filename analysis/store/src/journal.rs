//! The rows of a real run as they come, since a Parquet file cannot be read until it is finished.
//!
//! The file is one line of run.json, then frames. A frame is its length and XXH3 hash, each as eight bytes with the
//! lowest first, then a [`Frame`] in MessagePack. A frame that is cut short or damaged ends the journal.

use std::fs::File;
use std::io::{BufRead, BufReader, ErrorKind, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{SyncSender, sync_channel};

use downbeat_core::Nanos;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use crate::folder::JOURNAL;
use crate::manifest::parse_versioned;
use crate::rows::Row;
use crate::{Error, Manifest, Names};

const FRAME_ROWS: usize = 4096;
/// Rows wait at most this long, and then until the next tick.
const PATIENCE: Nanos = Nanos::millis(200);

#[derive(Default, Serialize, Deserialize)]
struct Frame {
    /// The run had lasted at least this long.
    now: Nanos,
    /// Those that no earlier frame has, in order.
    names: Vec<String>,
    rows: Vec<Row>,
}

pub struct Journal {
    path: PathBuf,
    file: File,
    frame: Frame,
    names_written: usize,
    written_at: Nanos,
    /// Wakes the thread that waits for the disk, which the conductor cannot afford to do.
    sync: SyncSender<()>,
}

impl Journal {
    pub fn create(dir: &Path, manifest: &Manifest) -> Result<Self, Error> {
        let path = dir.join(JOURNAL);
        let (sync, wanted) = sync_channel(1);
        let start = || -> std::io::Result<File> {
            let mut file = File::create_new(&path)?;
            file.write_all((serde_json::to_string(manifest)? + "\n").as_bytes())?;
            let copy = file.try_clone()?;
            std::thread::Builder::new().spawn(move || wanted.iter().for_each(|()| drop(copy.sync_data())))?;
            Ok(file)
        };
        let file = start().map_err(Error::writing(&path))?;
        Ok(Self { path, file, frame: Frame::default(), names_written: 0, written_at: Nanos::ZERO, sync })
    }

    pub fn push(&mut self, row: Row, names: &Names) -> Result<(), Error> {
        self.frame.rows.push(row);
        if self.frame.rows.len() >= FRAME_ROWS { self.flush(names) } else { Ok(()) }
    }

    pub fn tick(&mut self, now: Nanos, names: &Names) -> Result<(), Error> {
        self.frame.now = now;
        if now - self.written_at >= PATIENCE { self.flush(names) } else { Ok(()) }
    }

    pub fn flush(&mut self, names: &Names) -> Result<(), Error> {
        self.frame.names = names.all()[self.names_written..].iter().map(|name| name.to_string()).collect();
        let mut bytes = vec![0; 16];
        rmp_serde::encode::write(&mut bytes, &self.frame).map_err(Error::writing(&self.path))?;
        let (head, body) = bytes.split_at_mut(16);
        head[..8].copy_from_slice(&(body.len() as u64).to_le_bytes());
        head[8..].copy_from_slice(&xxh3_64(body).to_le_bytes());
        self.file.write_all(&bytes).map_err(Error::writing(&self.path))?;
        if !self.frame.rows.is_empty() {
            // A full channel means that a sync is due anyway.
            let _ = self.sync.try_send(());
        }
        self.frame.rows.clear();
        (self.names_written, self.written_at) = (names.all().len(), self.frame.now);
        Ok(())
    }
}

pub struct Replay {
    pub manifest: Manifest,
    path: PathBuf,
    file: BufReader<File>,
}

impl Replay {
    /// `None` if there is no journal, or it stops within its first line.
    pub fn open(dir: &Path) -> Result<Option<Self>, Error> {
        let path = dir.join(JOURNAL);
        let mut file = match File::open(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            opened => BufReader::new(opened.map_err(Error::reading(&path))?),
        };
        let mut line = Vec::new();
        file.read_until(b'\n', &mut line).map_err(Error::reading(&path))?;
        if !line.ends_with(b"\n") {
            return Ok(None);
        }
        Ok(Some(Self { manifest: parse_versioned(&line, &path)?, path, file }))
    }

    /// Calls `each` with every row, and gives the time of the last tick.
    pub fn rows(
        mut self,
        names: &mut Names,
        mut each: impl FnMut(&Row, &Names) -> Result<(), Error>,
    ) -> Result<Nanos, Error> {
        let mut now = Nanos::ZERO;
        while let Some(body) = self.next_body().map_err(Error::reading(&self.path))? {
            let frame: Frame = rmp_serde::from_slice(&body).map_err(Error::reading(&self.path))?;
            for name in &frame.names {
                names.intern(name);
            }
            frame.rows.iter().try_for_each(|row| each(row, names))?;
            now = frame.now;
        }
        Ok(now)
    }

    fn next_body(&mut self) -> std::io::Result<Option<Vec<u8>>> {
        let mut head = [[0; 8]; 2];
        match self.file.read_exact(head.as_flattened_mut()) {
            Err(error) if error.kind() == ErrorKind::UnexpectedEof => return Ok(None),
            read => read?,
        }
        let [length, hash] = head.map(u64::from_le_bytes);
        let mut body = Vec::new();
        self.file.by_ref().take(length).read_to_end(&mut body)?;
        Ok((xxh3_64(&body) == hash).then_some(body))
    }
}
