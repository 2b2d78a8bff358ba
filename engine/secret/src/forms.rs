//! The texts that give a secret away, other than by the escaping of its characters.

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;

use crate::known::SHORTEST;

/// A shorter line of a secret, or stretch of Base64, could be anything.
const SHORTEST_PIECE: usize = 8;

pub fn of(value: &str) -> Vec<String> {
    let value = value.trim();
    let mut forms = vec![value.to_owned()];
    if value.len() < SHORTEST {
        return forms;
    }
    forms.push(value.split_whitespace().collect::<Vec<_>>().join(" "));
    // Servers read a header's bytes as Latin-1, and a URL's path has `/` for `\`.
    forms.extend((!value.is_ascii()).then(|| value.bytes().map(char::from).collect()));
    forms.extend(value.contains('\\').then(|| value.replace('\\', "/")));
    let lines = value.lines().map(|line| line.trim().to_owned());
    let base64 = (0..3).map(|offset| base64_at(value, offset));
    let pieces = lines.chain(base64.flat_map(|plain| [plain.replace('+', "-").replace('/', "_"), plain]));
    forms.extend(pieces.filter(|piece| piece.len() >= SHORTEST_PIECE));
    forms
}

/// The characters that depend on `value` alone, when it starts `offset` bytes into a group of three, as it may in the
/// `user:password` of an HTTP header.
fn base64_at(value: &str, offset: usize) -> String {
    let encoded = STANDARD_NO_PAD.encode([&[0; 2][..offset], value.as_bytes()].concat());
    encoded[(offset * 8).div_ceil(6)..(offset + value.len()) * 8 / 6].to_owned()
}
