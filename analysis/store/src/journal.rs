//! The rows of a real run as they come, since a Parquet file cannot be read until it is finished.
//!
//! The file is one line of run.json, then frames. A frame is its length and XXH3 hash, each as eight bytes with the
//! lowest first, then a [`Frame`] in MessagePack. A crash can leave a frame cut short or with a hole of zeros, and
//! the journal ends there. Any other frame that does not match its hash is damage, and is refused.

use std::fs::File;
use std::io::{BufRead, BufReader, ErrorKind, Read, Seek, SeekFrom, Write};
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
/// More zeros in a row than any rows encode to.
const HOLE: [u8; 24] = [0; 24];

#[derive(Default, Serialize, Deserialize)]
struct Frame {
    /// The run had lasted at least this long.
    now: Nanos,
    /// Those that no earlier frame has, in order.
    names: Vec<String>,
    rows: Vec<Row>,
    /// The hash of the first line.
    #[serde(default)]
    first_line: Option<u64>,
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
        let line = serde_json::to_string(manifest).map_err(Error::writing(&path))? + "\n";
        let start = || -> std::io::Result<File> {
            let mut file = File::create_new(&path)?;
            file.write_all(line.as_bytes())?;
            let copy = file.try_clone()?;
            std::thread::Builder::new().spawn(move || wanted.iter().for_each(|()| drop(copy.sync_data())))?;
            Ok(file)
        };
        let file = start().map_err(Error::writing(&path))?;
        let frame = Frame { first_line: Some(xxh3_64(line.as_bytes())), ..Frame::default() };
        Ok(Self { path, file, frame, names_written: 0, written_at: Nanos::ZERO, sync })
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
    first_line: u64,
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
            let mut values = serde_json::Deserializer::from_slice(&line).into_iter::<serde::de::IgnoredAny>();
            let is_whole = values.next().is_some_and(|value| value.is_ok());
            let runs_on = is_whole && line.get(values.byte_offset()).is_some_and(|&byte| byte != 0);
            return if runs_on { Err(Error::damaged(&path)("its first line has no end")) } else { Ok(None) };
        }
        Ok(Some(Self { manifest: parse_versioned(&line, &path)?, first_line: xxh3_64(&line), path, file }))
    }

    /// Calls `each` with every row, and gives the time of the last tick.
    pub fn rows(
        mut self,
        names: &mut Names,
        mut each: impl FnMut(&Row, &Names) -> Result<(), Error>,
    ) -> Result<Nanos, Error> {
        let mut now = Nanos::ZERO;
        while let Some(body) = self.next_body()? {
            let frame: Frame = rmp_serde::from_slice(&body).map_err(Error::reading(&self.path))?;
            if frame.first_line.is_some_and(|hash| hash != self.first_line) {
                return Err(Error::damaged(&self.path)("its first line does not match its checksum"));
            }
            for name in &frame.names {
                names.intern(name);
            }
            frame.rows.iter().try_for_each(|row| each(row, names))?;
            now = frame.now;
        }
        Ok(now)
    }

    fn next_body(&mut self) -> Result<Option<Vec<u8>>, Error> {
        let start = self.file.stream_position().map_err(Error::reading(&self.path))?;
        match next_frame(&mut self.file, start).map_err(Error::reading(&self.path))? {
            Found::Whole(body) => Ok(Some(body)),
            Found::End => Ok(None),
            Found::Damage => Err(Error::damaged(&self.path)(format!(
                "the frame at byte {start} does not match its checksum; cut the file there to recover the rows before it"
            ))),
        }
    }
}

enum Found {
    Whole(Vec<u8>),
    /// The end of the file, or what a crash left of a frame.
    End,
    Damage,
}

fn next_frame(file: &mut BufReader<File>, start: u64) -> std::io::Result<Found> {
    let mut head = [[0; 8]; 2];
    match file.read_exact(head.as_flattened_mut()) {
        Err(error) if error.kind() == ErrorKind::UnexpectedEof => return Ok(Found::End),
        read => read?,
    }
    let [length, hash] = head.map(u64::from_le_bytes);
    let mut body = Vec::new();
    file.by_ref().take(length).read_to_end(&mut body)?;
    let is_cut_short = (body.len() as u64) < length;
    if xxh3_64(&body) == hash && !is_cut_short {
        return Ok(Found::Whole(body));
    }
    // MessagePack says where it ends, so a whole frame behind a wrong length can be told from one that is cut short.
    let mut rest = &body[..];
    let ends = rmp_serde::from_read::<_, serde::de::IgnoredAny>(&mut rest).is_ok();
    if ends && xxh3_64(&body[..body.len() - rest.len()]) == hash {
        return Ok(Found::Damage);
    }
    let mut around = Vec::new();
    file.seek(SeekFrom::Start(start))?;
    file.take((size_of_val(&head) + body.len() + HOLE.len()) as u64).read_to_end(&mut around)?;
    let has_hole = head == [[0; 8]; 2] || around.windows(HOLE.len()).any(|bytes| bytes == HOLE);
    Ok(if is_cut_short || has_hole { Found::End } else { Found::Damage })
}
