//! The texts that a run was given.

use std::fs::File;
use std::io::{self, Read};
use std::ops::Range;
use std::path::Path;

/// The most that a score, lab, plan or data file may hold.
pub const MAX_FILE_BYTES: u64 = 4 << 20;

/// Reads a file in UTF-8, or in UTF-16 with a byte-order mark, or says in a few words why not.
pub fn read_text(path: &Path) -> Result<String, String> {
    let mut bytes = Vec::new();
    let read = File::open(path).and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes));
    match read {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Err("there is no such file".into()),
        Err(error) => Err(error.to_string()),
        Ok(size) if size as u64 > MAX_FILE_BYTES => {
            Err(format!("it is over the limit of {} MiB", MAX_FILE_BYTES >> 20))
        }
        Ok(_) => match encoding_rs::UTF_8.decode(&bytes) {
            (text, _, false) => Ok(text.into_owned()),
            (text, ..) => {
                let line = text.split(char::REPLACEMENT_CHARACTER).next().unwrap_or_default().split('\n').count();
                Err(format!("line {line} is not UTF-8; save the file with the UTF-8 encoding"))
            }
        },
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SourceId(u32);

/// Bytes of one source.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Span {
    pub source: SourceId,
    pub start: u32,
    pub end: u32,
}

impl Span {
    pub fn new(source: SourceId, range: Range<usize>) -> Self {
        Self { source, start: range.start as u32, end: range.end as u32 }
    }

    /// From the start of this to the end of `last`.
    pub fn to(self, last: Self) -> Self {
        Self { end: last.end.max(self.end), ..self }
    }

    pub fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }
}

#[derive(Clone, Debug)]
pub struct Source {
    /// The file as the user would name it, or the flag that the text came from.
    pub name: String,
    pub text: String,
    line_starts: Vec<u32>,
}

impl Source {
    /// The line, counted from 1, that holds this byte.
    pub fn line(&self, offset: u32) -> u32 {
        self.line_starts.partition_point(|&start| start <= offset) as u32
    }

    /// The bytes of a line, without its line end.
    pub fn line_range(&self, line: u32) -> Range<usize> {
        let end = self.line_starts.get(line as usize).map_or(self.text.len(), |&next| next as usize - 1);
        self.line_starts[line as usize - 1] as usize..end
    }
}

#[derive(Clone, Debug, Default)]
pub struct Sources(Vec<Source>);

impl Sources {
    /// Drops a byte-order mark, and makes every line end `\n`.
    pub fn add(&mut self, name: impl Into<String>, text: &str) -> SourceId {
        let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n");
        let line_starts = [0].into_iter().chain(text.match_indices('\n').map(|(at, _)| at as u32 + 1)).collect();
        self.0.push(Source { name: name.into(), text, line_starts });
        SourceId(self.0.len() as u32 - 1)
    }

    /// A span over the whole of a short text, such as a flag's value.
    pub fn add_flag(&mut self, flag: &str, text: &str) -> Span {
        let id = self.add(flag, text);
        Span::new(id, 0..self[id].text.len())
    }

    pub fn text(&self, span: Span) -> &str {
        &self[span.source].text[span.range()]
    }

    /// `file:line`.
    pub fn locate(&self, span: Span) -> String {
        let source = &self[span.source];
        format!("{}:{}", source.name, source.line(span.start))
    }
}

impl std::ops::Index<SourceId> for Sources {
    type Output = Source;
    fn index(&self, id: SourceId) -> &Source {
        &self.0[id.0 as usize]
    }
}
