//! What every part shares about text: its limit, and some wording.

/// The longest text that a score can hold, and so the most of a process's output that is kept whole.
pub const MAX_TEXT_BYTES: usize = 16 << 20;

/// What a line that marks the cut in a process's output starts and ends with. Between them is a count of bytes.
pub const CUT_MARK: [&str; 2] = ["\n[downbeat: ", " bytes of output were cut here]\n"];

/// `a, b, c and 7 more`, with `most` names. One name more is given rather than counted.
pub fn some_of(names: impl IntoIterator<Item: AsRef<str>, IntoIter: ExactSizeIterator>, most: usize) -> String {
    let names = names.into_iter();
    let more = Some(names.len().saturating_sub(most)).filter(|&more| more > 1);
    let shown: Vec<_> = names.take(most + usize::from(more.is_none())).collect();
    let shown = shown.iter().map(AsRef::as_ref).collect::<Vec<_>>().join(", ");
    more.map_or_else(|| shown.clone(), |more| format!("{shown} and {more} more"))
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_two_or_more_names_are_counted() {
        let lists = [1, 3, 4].map(|count| super::some_of(&["a", "b", "c", "d"][..count], 2));
        assert_eq!(lists, ["a", "a, b, c", "a, b and 2 more"]);
    }
}
