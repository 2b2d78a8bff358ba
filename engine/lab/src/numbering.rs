//! `{n}` and `{n:03}`, which stand for a member's number.

use downbeat_config::Json;

/// The width that the placeholder at the start of `text` pads to, and the text after it.
fn placeholder(text: &str) -> Option<(usize, &str)> {
    let (inside, after) = text.strip_prefix("{n")?.split_once('}')?;
    let width = if inside.is_empty() { 0 } else { inside.strip_prefix(":0")?.parse::<u8>().ok()? };
    Some((width.into(), after))
}

/// Other braces stay as they are, and `{{n}}` gives `{n}` itself.
pub fn fill(pattern: &str, n: usize) -> String {
    let (mut text, mut rest) = (String::new(), pattern);
    while let Some(at) = rest.find('{') {
        text += &rest[..at];
        rest = &rest[at..];
        let escaped = placeholder(&rest[1..]).and_then(|(_, after)| after.strip_prefix('}'));
        let (piece, after) = match (placeholder(rest), escaped) {
            (Some((width, after)), _) => (format!("{n:0width$}"), after),
            (None, Some(after)) => (rest[1..rest.len() - after.len() - 1].to_owned(), after),
            (None, None) => ("{".to_owned(), &rest[1..]),
        };
        text += &piece;
        rest = after;
    }
    text + rest
}

pub fn is_numbered(pattern: &str) -> bool {
    pattern.match_indices('{').any(|(at, _)| placeholder(&pattern[at..]).is_some())
}

/// Fills each text in `value`, however deep.
pub fn fill_all(value: &mut Json, n: usize) {
    match value {
        Json::String(text) => *text = fill(text, n),
        Json::Array(items) => items.iter_mut().for_each(|item| fill_all(item, n)),
        Json::Object(fields) => fields.values_mut().for_each(|field| fill_all(field, n)),
        _ => {}
    }
}

pub fn holds_numbered(value: &Json) -> bool {
    match value {
        Json::String(text) => is_numbered(text),
        Json::Array(items) => items.iter().any(holds_numbered),
        Json::Object(fields) => fields.values().any(holds_numbered),
        _ => false,
    }
}
