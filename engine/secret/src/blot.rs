//! Masking that moves nothing: each byte of a secret becomes an asterisk.

use crate::{known, says_secret};

/// Blots a file that comes in pieces. A secret may lie across any number of them.
#[derive(Default)]
pub struct Blotter {
    /// The latest bytes as they came: the last one that was given out, if any, and then those held back.
    plain: Vec<u8>,
    /// Those held back, as far as they have been blotted.
    held: Vec<u8>,
    /// Whether a NUL has come. A very short secret turns up by chance in such a file, and blotting it would ruin that.
    is_binary: bool,
}

impl Blotter {
    /// The bytes that are now certain. With `is_last`, that is all of them.
    pub fn pass(&mut self, piece: &[u8], is_last: bool) -> Vec<u8> {
        self.plain.extend(piece);
        self.held.extend(piece);
        self.is_binary |= piece.contains(&0);
        let before = self.plain.len() - self.held.len();
        let uncertain = known::with(|known| {
            // What is held back is searched again, so that waits until as much is new.
            if !is_last && self.held.len() < 2 * known.reach() {
                return self.held.len();
            }
            // Whether a short secret is a word of its own shows only in the bytes on both sides of it.
            let is_decided = |at: &std::ops::Range<usize>| at.start >= before && (is_last || at.end < self.plain.len());
            for at in known
                .occurrences(&self.plain)
                .into_iter()
                .filter(is_decided)
                .filter(|at| !self.is_binary || at.len() >= known::SHORTEST)
            {
                self.held[at.start - before..at.end - before].fill(b'*');
            }
            if is_last { 0 } else { known.reach() }
        });
        let certain = self.held.len().saturating_sub(uncertain.unwrap_or(0));
        self.plain.drain(..(before + certain).saturating_sub(1));
        let held = self.held.split_off(certain);
        std::mem::replace(&mut self.held, held)
    }
}

/// A line of input, to be shown with a caret under it. A line with a mistake may never have been read, so whatever
/// follows `NAME =` is blotted too, if the name says that it is secret.
pub fn blot_line(line: &str) -> String {
    let mut bytes = crate::blot(line.as_bytes());
    for (at, _) in line.match_indices(['=', ':']) {
        let before = line[..at].trim_end().trim_end_matches(['"', '\'']);
        let name = before.rsplit(|c: char| !c.is_alphanumeric() && !"_-".contains(c)).next().unwrap_or_default();
        let value = line[at + 1..].trim_start();
        if says_secret(name) {
            let start = line.len() - value.len();
            bytes[start..start + value_length(value)].fill(b'*');
        }
    }
    String::from_utf8(bytes).expect("whole characters were blotted")
}

/// Up to a closing quote or bracket, or else to the end of the line. A small number is left to be seen.
fn value_length(value: &str) -> usize {
    let closing = match value.chars().next() {
        Some(quote @ ('"' | '\'')) => quote,
        Some('[') => ']',
        Some('{') => '}',
        _ => {
            let word = value.split([',', ' ', '}', ')', ';']).next().unwrap_or_default();
            let is_plain = word == "=" || word.len() < known::SHORTEST && word.starts_with(char::is_numeric);
            return if is_plain { 0 } else { value.len() };
        }
    };
    let ends = |&(at, _): &(usize, &str)| {
        let rest = value[at + 1..].trim_start();
        at > 0 && !value[..at].ends_with('\\') && (rest.is_empty() || rest.starts_with([',', '}', ')', ';', '#']))
    };
    value.match_indices(closing).find(ends).map_or(value.len(), |(at, _)| at + 1)
}
