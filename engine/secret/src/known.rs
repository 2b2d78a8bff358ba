//! The secrets that this process has been told, and where they stand in some bytes.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{LazyLock, PoisonError, RwLock};

use crate::forms;
use crate::spelling::{LONGEST_STUB, may_begin_escape};
use crate::trie::{ROOT, Trie};

/// A shorter secret would turn up inside most text, so it is masked only where it is a word of its own.
pub const SHORTEST: usize = 4;
/// So much of a secret at the end of cut text is taken for a part of it.
const SHORTEST_PART: usize = 3;

static ANY: AtomicBool = AtomicBool::new(false);
static KNOWN: LazyLock<RwLock<Known>> = LazyLock::new(|| RwLock::new(Known(Trie::new())));

pub struct Known(Trie);

pub fn any() -> bool {
    ANY.load(Ordering::Acquire)
}

/// From now on, `value` is masked. Blanks and asterisks alone are no secret.
pub fn conceal(value: &str) {
    if value.chars().all(|c| c == '*' || c.is_whitespace()) {
        return;
    }
    let mut known = KNOWN.write().unwrap_or_else(PoisonError::into_inner);
    for form in forms::of(value) {
        known.0.insert(form.as_bytes());
    }
    ANY.store(true, Ordering::Release);
}

/// `None` while there is no secret.
#[inline]
pub fn with<T>(look: impl FnOnce(&Known) -> T) -> Option<T> {
    any().then(|| look(&KNOWN.read().unwrap_or_else(PoisonError::into_inner)))
}

impl Known {
    /// The most bytes that one secret can take up.
    pub fn reach(&self) -> usize {
        self.0.reach()
    }

    /// Each whole secret, however its characters are spelled. They may overlap.
    pub fn occurrences(&self, bytes: &[u8]) -> Vec<Range<usize>> {
        let in_word = |at: usize| bytes.get(at).is_some_and(|byte| byte.is_ascii_alphanumeric() || !byte.is_ascii());
        let mut found = Vec::new();
        for (start, _) in bytes.iter().enumerate().filter(|&(_, &byte)| self.0.may_open(byte)) {
            let mut furthest = None;
            self.0.follow(ROOT, bytes, start, |node, end| {
                let is_word = || end - start == node.depth && !in_word(start.wrapping_sub(1)) && !in_word(end);
                if node.is_whole && (node.depth >= SHORTEST || is_word()) {
                    furthest = Some(start..end);
                }
            });
            found.extend(furthest);
        }
        found
    }

    /// The end of a secret, with which `bytes` begin. The cut may have gone through an escape.
    fn tail(&self, bytes: &[u8]) -> Option<Range<usize>> {
        let (stub, mut furthest) = (bytes.iter().take(LONGEST_STUB).take_while(|b| b.is_ascii_graphic()).count(), None);
        for (id, from) in self.0.nodes.iter().enumerate().skip(1) {
            for start in 0..=if from.byte.is_ascii_alphanumeric() { 0 } else { stub } {
                self.0.follow(id, bytes, start, |node, end| {
                    if node.is_whole && node.depth - from.depth >= SHORTEST_PART {
                        furthest = furthest.max(Some(end));
                    }
                });
            }
        }
        furthest.map(|end| 0..end)
    }

    /// The start of a secret, with which `bytes` end.
    fn head(&self, bytes: &[u8]) -> Option<Range<usize>> {
        let is_stub = |rest: &[u8]| {
            rest.len() <= LONGEST_STUB
                && rest.first().is_none_or(|&first| may_begin_escape(first))
                && rest.iter().all(u8::is_ascii_graphic)
        };
        let start = (bytes.len().saturating_sub(self.reach())..bytes.len()).find(|&start| {
            let mut runs_out = false;
            self.0.follow(ROOT, bytes, start, |node, end| {
                runs_out |= node.depth >= SHORTEST_PART && !node.is_whole && is_stub(&bytes[end..]);
            });
            runs_out
        });
        start.map(|start| start..bytes.len())
    }

    /// The stretches to mask, in order and apart, with any part of a secret at an end that is cut.
    pub fn find(&self, bytes: &[u8], cut_at_start: bool, cut_at_end: bool) -> Vec<Range<usize>> {
        let mut found = self.occurrences(bytes);
        found.extend(cut_at_start.then(|| self.tail(bytes)).flatten());
        found.extend(cut_at_end.then(|| self.head(bytes)).flatten());
        found.sort_by_key(|at| at.start);
        found.dedup_by(|later, earlier| {
            let overlaps = later.start < earlier.end;
            earlier.end = if overlaps { earlier.end.max(later.end) } else { earlier.end };
            overlaps
        });
        found
    }
}
