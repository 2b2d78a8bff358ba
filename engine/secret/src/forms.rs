//! The spellings that a secret takes on its way through programs and messages.

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use crate::known::SHORTEST;

/// A shorter line of a secret, or stretch of Base64, could be anything.
const SHORTEST_PIECE: usize = 8;
/// All but the unreserved characters (RFC 3986, 2.3).
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

pub fn of(value: &str) -> Vec<String> {
    let value = value.trim();
    let mut forms = vec![value.to_owned()];
    if value.len() < SHORTEST {
        return forms;
    }
    let inside = |quoted: String| quoted[1..quoted.len() - 1].to_owned();
    let json = |text: &str| inside(serde_json::Value::from(text).to_string());
    let url = utf8_percent_encode(value, RESERVED).to_string();
    let markup = value.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    forms.extend([
        value.split_whitespace().collect::<Vec<_>>().join(" "),
        json(value),
        json(&json(value)),
        json_in_ascii(&json(value)),
        inside(format!("{value:?}")),
        value.replace('\'', r"'\''"),
        url.replace("%20", "+"),
        url,
        markup.replace('"', "&quot;").replace('\'', "&#39;"),
        markup.replace('"', "&quot;").replace('\'', "&#x27;"),
        markup.replace('"', "&quot;"),
        markup,
    ]);
    let lines = value.lines().map(|line| line.trim().to_owned());
    let pieces = lines.chain((0..3).map(|offset| base64_at(value, offset)));
    forms.extend(pieces.filter(|piece| piece.len() >= SHORTEST_PIECE));
    forms
}

/// As Python writes JSON.
fn json_in_ascii(json: &str) -> String {
    let escape = |unit| match u8::try_from(unit) {
        Ok(byte @ ..0x80) => char::from(byte).to_string(),
        _ => format!("\\u{unit:04x}"),
    };
    json.encode_utf16().map(escape).collect()
}

/// The characters that depend on `value` alone, when it starts `offset` bytes into a group of three, as it may in the
/// `user:password` of an HTTP header.
fn base64_at(value: &str, offset: usize) -> String {
    let encoded = STANDARD_NO_PAD.encode([&[0; 2][..offset], value.as_bytes()].concat());
    encoded[(offset * 8).div_ceil(6)..(offset + value.len()) * 8 / 6].to_owned()
}
