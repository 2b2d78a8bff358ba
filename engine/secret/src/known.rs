//! The secrets that this process has been told, and where they stand in some bytes.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{OnceLock, PoisonError, RwLock};

use aho_corasick::AhoCorasick;

use crate::forms;

/// A shorter secret would turn up inside most text, so it is masked only where it is a word of its own.
pub const SHORTEST: usize = 4;
/// So much of a secret at the end of cut text is taken for a part of it.
const SHORTEST_PART: usize = 3;

static ANY: AtomicBool = AtomicBool::new(false);
static KNOWN: RwLock<Known> = RwLock::new(Known { forms: BTreeSet::new(), searcher: OnceLock::new() });

pub struct Known {
    forms: BTreeSet<String>,
    /// Made when it is first needed, since a lab may name a secret for each of its machines.
    searcher: OnceLock<AhoCorasick>,
}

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
        if known.forms.insert(form) {
            known.searcher = OnceLock::new();
        }
    }
    ANY.store(true, Ordering::Release);
}

/// `None` while there is no secret.
#[inline]
pub fn with<T>(look: impl FnOnce(&Known) -> T) -> Option<T> {
    any().then(|| look(&KNOWN.read().unwrap_or_else(PoisonError::into_inner)))
}

impl Known {
    fn searcher(&self) -> &AhoCorasick {
        self.searcher.get_or_init(|| AhoCorasick::new(&self.forms).expect("inputs are far below its limits"))
    }

    pub fn longest(&self) -> usize {
        self.searcher().max_pattern_len()
    }

    /// Each whole secret, in no order. They may overlap.
    pub fn occurrences<'a>(&'a self, bytes: &'a [u8]) -> impl Iterator<Item = Range<usize>> + 'a {
        let in_word = |at: usize| bytes.get(at).is_some_and(|byte| byte.is_ascii_alphanumeric() || !byte.is_ascii());
        let found = self.searcher().find_overlapping_iter(bytes).map(|found| found.range());
        found.filter(move |at| at.len() >= SHORTEST || !in_word(at.start.wrapping_sub(1)) && !in_word(at.end))
    }

    /// The stretches to mask, in order and apart, with any part of a secret at an end that is cut.
    pub fn find(&self, bytes: &[u8], cut_at_start: bool, cut_at_end: bool) -> Vec<Range<usize>> {
        let mut found: Vec<_> = self.occurrences(bytes).collect();
        for form in self.forms.iter().map(String::as_bytes).take_while(|_| cut_at_start || cut_at_end) {
            let parts = || (SHORTEST_PART..form.len()).rev();
            let tail = parts().find(|&length| cut_at_start && bytes.starts_with(&form[form.len() - length..]));
            let head = parts().find(|&length| cut_at_end && bytes.ends_with(&form[..length]));
            found.extend(tail.map(|length| 0..length));
            found.extend(head.map(|length| bytes.len() - length..bytes.len()));
        }
        found.sort_by_key(|at| at.start);
        found.dedup_by(|later, earlier| {
            let overlaps = later.start < earlier.end;
            earlier.end = if overlaps { earlier.end.max(later.end) } else { earlier.end };
            overlaps
        });
        found
    }
}
