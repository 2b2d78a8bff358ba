//! Every line of a live run's log, in flat memory: all but the latest are in a file that has no name.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard, PoisonError};

use downbeat_core::Nanos;
use downbeat_core::record::Level;

use crate::log::{Filter, Line, Page};

/// Roughly the bytes of one block, and of one page of an answer.
const BLOCK: usize = 256 << 10;
const PAGE: usize = 1 << 20;

pub struct History {
    folder: PathBuf,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    count: u64,
    latest: Vec<Line>,
    weight: usize,
    file: Option<File>,
    blocks: Vec<Block>,
}

/// Enough to tell whether a query needs it.
struct Block {
    /// The index after its last line.
    end: u64,
    times: (Nanos, Nanos),
    worst: Level,
    /// `None` if it could not be written.
    bytes: Option<Range<u64>>,
}

fn weight(line: &Line) -> usize {
    line.message.len() + size_of::<Line>()
}

impl History {
    pub fn new(folder: PathBuf) -> Self {
        Self { folder, state: Mutex::default() }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Gives the line its index.
    pub fn push(&self, line: Line) {
        let state = &mut *self.state();
        state.weight += weight(&line);
        state.latest.push(Line { index: state.count, ..line });
        state.count += 1;
        if state.weight >= BLOCK {
            let lines = std::mem::take(&mut state.latest);
            let times =
                lines.iter().fold((Nanos::NEVER, Nanos::ZERO), |(a, b), l| (a.min(l.time_ns), b.max(l.time_ns)));
            let worst = lines.iter().map(|line| line.level).max().unwrap_or(Level::Trace);
            let bytes = self.write(&mut state.file, &lines).ok();
            state.blocks.push(Block { end: state.count, times, worst, bytes });
            state.weight = 0;
        }
    }

    fn write(&self, file: &mut Option<File>, lines: &[Line]) -> io::Result<Range<u64>> {
        let file = match file {
            Some(file) => file,
            None => file.insert(tempfile::tempfile_in(&self.folder)?),
        };
        let (start, bytes) = (file.seek(SeekFrom::End(0))?, postcard::to_stdvec(lines).map_err(io::Error::other)?);
        file.write_all(&bytes).map(|()| start..start + bytes.len() as u64)
    }

    /// The lines that `filter` admits of one block, or of the latest lines, and whether it was those. The lock is held
    /// only to copy them, since the conductor needs it too.
    fn read(&self, at: usize, filter: &Filter) -> io::Result<(Vec<Line>, u64, bool)> {
        let state = self.state();
        let Some(block) = state.blocks.get(at) else {
            return Ok((state.latest.iter().filter(|line| filter.admits(line)).cloned().collect(), state.count, true));
        };
        let end = block.end;
        if block.worst < filter.level || block.times.1 < filter.since || block.times.0 > filter.until {
            return Ok((Vec::new(), end, false));
        }
        let missing = || io::Error::other("that part of the log could not be kept for the live run; is the disk full?");
        let (range, mut file) = block.bytes.as_ref().zip(state.file.as_ref()).ok_or_else(missing)?;
        let mut bytes = vec![0; (range.end - range.start) as usize];
        file.seek(SeekFrom::Start(range.start)).and_then(|_| file.read_exact(&mut bytes))?;
        drop(state);
        let lines: Vec<Line<&str>> = postcard::from_bytes(&bytes).map_err(io::Error::other)?;
        Ok((lines.iter().filter(|line| filter.admits(line)).map(Line::owned).collect(), end, false))
    }

    /// The start of the answer. With `last`, the answer is that many lines from the end.
    pub fn page(&self, mut filter: Filter, last: Option<usize>) -> io::Result<Page> {
        let first_block = |from: u64| self.state().blocks.partition_point(|block| block.end <= from);
        if let Some(last) = last {
            filter.from = self.start_of_last(&filter, first_block(filter.from), last)?;
        }
        let (mut at, mut lines, mut size) = (first_block(filter.from), Vec::new(), 0);
        loop {
            let (found, next, is_latest) = self.read(at, &filter)?;
            size += found.iter().map(weight).sum::<usize>();
            lines.extend(found);
            if is_latest || size >= PAGE {
                return Ok(Page { lines, next: next.max(filter.from), more: !is_latest, ended: false });
            }
            at += 1;
        }
    }

    fn start_of_last(&self, filter: &Filter, first_block: usize, mut wanted: usize) -> io::Result<u64> {
        let latest = self.state().blocks.len();
        for at in (first_block..=latest).rev() {
            let (found, end, _) = self.read(at, filter)?;
            match found.len().checked_sub(wanted) {
                Some(first) => return Ok(found.get(first).map_or(end, |line| line.index)),
                None => wanted -= found.len(),
            }
        }
        Ok(filter.from)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::log::Query;

    #[test]
    fn a_long_log_is_answered_whole_from_flat_memory() {
        let folder = tempfile::tempdir().unwrap();
        let history = History::new(folder.path().into());
        let line = |n: u64| Line {
            index: n,
            time_ns: Nanos::secs(n as i64),
            component: "conductor".into(),
            kind: "log".into(),
            level: if n.is_multiple_of(7001) { Level::Error } else { Level::Info },
            message: format!("línea {n}"),
        };
        (0..30_000).for_each(|n| history.push(line(n)));
        assert!(history.state().latest.len() < 3000 && folder.path().read_dir().unwrap().next().is_none());

        let check = |mut query: Query, expected: &mut dyn Iterator<Item = u64>| {
            let mut lines = Vec::new();
            loop {
                let page = history.page(query.filter(std::iter::empty()).unwrap(), query.last.take()).unwrap();
                lines.extend(page.lines);
                query.from = page.next;
                if !page.more {
                    break;
                }
            }
            assert!(lines == expected.map(line).collect::<Vec<_>>() && query.from == 30_000);
        };
        check(Query::default(), &mut (0..30_000));
        check(Query { last: Some(25_000), ..Query::default() }, &mut (5000..30_000));
        check(Query { last: Some(0), ..Query::default() }, &mut (0..0));
        check(Query { last: Some(3), level: Some(Level::Error), ..Query::default() }, &mut (2..5).map(|n| n * 7001));
        check(Query { since: Some("1h".into()), until: Some("2:00:01".into()), ..Query::default() }, &mut (3600..7202));
    }
}
