//! Knows which values are secret, and masks them.
//!
//! A secret belongs to the process rather than to one run: once it has been given to [`conceal`], every later call of
//! [`mask`] hides it, on any thread. So whatever writes text for people needs nothing passed to it, and no run of a
//! sweep or a nightly shows another's secret. Until the first secret, masking costs one atomic load.

mod blot;
mod forms;
mod known;
mod names;
mod spelling;
mod trie;
mod vars;

use std::borrow::Cow;
use std::ops::Range;

pub use blot::{Blotter, blot_line};
pub use known::{any, conceal};
pub use names::{is_secret_column, is_secret_number, says_secret, variable_for};
pub use vars::{Vars, each_secret, masked_vars};

/// What stands in a secret's place. As a value, it is a secret that has yet to be given.
pub const MASK: &str = "***";

pub fn mask(text: &str) -> Cow<'_, str> {
    mask_cut(text, false, false)
}

/// For text that has lost what came before it or after it, and so may hold part of a secret at that end.
pub fn mask_cut(text: &str, at_start: bool, at_end: bool) -> Cow<'_, str> {
    let found = known::with(|known| known.find(text.as_bytes(), at_start, at_end)).unwrap_or_default();
    if found.is_empty() {
        return text.into();
    }
    let (mut masked, mut done) = (String::new(), 0);
    for Range { start, end } in found {
        masked.extend([&text[done..text.floor_char_boundary(start).max(done)], MASK]);
        done = text.ceil_char_boundary(end);
    }
    (masked + &text[done..]).into()
}

/// For a file's name, which need not be UTF-8.
pub fn blot(bytes: &[u8]) -> Vec<u8> {
    Blotter::default().pass(bytes, true)
}

/// Masks a `String`, or shared text, where it is.
pub fn mask_in_place<T: AsRef<str> + From<String>>(text: &mut T) {
    if let Cow::Owned(masked) = mask(text.as_ref()) {
        *text = masked.into();
    }
}
