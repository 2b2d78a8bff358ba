//! What the bytes at one place in a text may stand for. Encoders agree on how to escape a character, but not on which
//! characters to escape, so each is read by itself.

/// How many encoders a text may have passed through, one after another.
const LAYERS: u8 = 3;
/// The most bytes that a text is taken to spend on each of a secret's, over the whole secret.
pub const GREATEST_GROWTH: usize = 24;
/// The most that can be left of an escape which is cut: a pair of surrogates, less a byte.
pub const LONGEST_STUB: usize = 11;

const ENTITIES: [(&[u8], u8); 5] = [(b"amp", b'&'), (b"lt", b'<'), (b"gt", b'>'), (b"quot", b'"'), (b"apos", b'\'')];
const CONTROLS: [(u8, u8); 8] =
    [(b'n', b'\n'), (b'r', b'\r'), (b't', b'\t'), (b'a', 7), (b'b', 8), (b'v', 11), (b'f', 12), (b'e', 27)];

/// Takes what was meant, and where its spelling ends.
type Found<'a> = &'a mut dyn FnMut(&[u8], usize);

pub fn may_begin_escape(byte: u8) -> bool {
    matches!(byte, b'\\' | b'%' | b'&' | b'+') || is_quote(byte)
}

/// An escape that begins with a quote stands for that quote.
pub fn is_quote(byte: u8) -> bool {
    matches!(byte, b'\'' | b'"')
}

/// Gives each way to read `text` at `at`, of which one is the byte as it stands. Some may come twice.
pub fn readings(text: &[u8], at: usize, found: Found) {
    Reader { text, layers: LAYERS }.read(at, found);
}

#[derive(Clone, Copy)]
struct Reader<'a> {
    text: &'a [u8],
    layers: u8,
}

impl Reader<'_> {
    /// An escape's own punctuation may have been escaped by a later encoder. Its letters and digits never are.
    fn read(self, at: usize, found: Found) {
        let Some(&byte) = self.text.get(at) else { return };
        if self.layers == 0 || !may_begin_escape(byte) {
            return found(&[byte], at + 1);
        }
        let later = Self { layers: self.layers - 1, ..self };
        later.read(at, &mut |meant, next| {
            found(meant, next);
            match meant {
                b"\\" => later.after_backslash(next, found),
                b"%" => later.number(next, 16, 2).into_iter().for_each(|code| byte_or_latin1(code, next + 2, found)),
                b"&" => later.after_ampersand(next, found),
                b"+" => found(b" ", next),
                // As CSV doubles the one, and as SQL and shells write the other.
                b"\"" => later.expect(next, b"\"", &mut |end| found(meant, end)),
                b"'" => {
                    for rest in [&b"'"[..], br"\''", br#""'"'"#] {
                        later.expect(next, rest, &mut |end| found(meant, end));
                    }
                }
                _ => {}
            }
        });
    }

    /// JSON, and the strings of C, Go, Python, Rust and shells.
    fn after_backslash(self, at: usize, found: Found) {
        match self.text.get(at) {
            Some(b'x') => self.number(at + 1, 16, 2).into_iter().for_each(|code| byte_or_latin1(code, at + 3, found)),
            Some(b'0'..=b'3') => self.number(at, 8, 3).into_iter().for_each(|code| byte_or_latin1(code, at + 3, found)),
            Some(b'U') => self.number(at + 1, 16, 8).into_iter().for_each(|code| character(code, at + 9, found)),
            Some(b'u') => match self.number(at + 1, 16, 4) {
                Some(high @ 0xD800..0xDC00) => self.expect(at + 5, br"\u", &mut |next| {
                    if let Some(low @ 0xDC00..0xE000) = self.number(next, 16, 4) {
                        character(0x10000 + ((high - 0xD800) << 10) + (low - 0xDC00), next + 4, found);
                    }
                }),
                Some(code) => character(code, at + 5, found),
                None => self.expect(at + 1, b"{", &mut |next| self.closed_number(next, 16, b"}", found)),
            },
            Some(letter) if letter.is_ascii_alphabetic() => {
                CONTROLS.iter().filter(|(own, _)| own == letter).for_each(|&(_, control)| found(&[control], at + 1));
            }
            _ => self.read(at, found),
        }
    }

    /// HTML and XML.
    fn after_ampersand(self, at: usize, found: Found) {
        for (name, meant) in ENTITIES.into_iter().filter(|(name, _)| self.text[at..].starts_with(name)) {
            self.expect(at + name.len(), b";", &mut |end| found(&[meant], end));
        }
        self.expect(at, b"#", &mut |next| match self.text.get(next) {
            Some(b'x' | b'X') => self.closed_number(next + 1, 16, b";", found),
            _ => self.closed_number(next, 10, b";", found),
        });
    }

    /// Gives each place at which a spelling of `wanted` ends.
    fn expect(self, at: usize, wanted: &[u8], found: &mut dyn FnMut(usize)) {
        let Some((&first, rest)) = wanted.split_first() else { return found(at) };
        self.read(at, &mut |meant, next| {
            if meant == [first] {
                self.expect(next, rest, found);
            }
        });
    }

    fn number(self, at: usize, radix: u32, digits: usize) -> Option<u32> {
        let mut digits = self.text.get(at..at + digits)?.iter();
        digits.try_fold(0, |number, &digit| Some(number * radix + char::from(digit).to_digit(radix)?))
    }

    /// A character's number, of any length up to `closing`.
    fn closed_number(self, at: usize, radix: u32, closing: &[u8], found: Found) {
        let digits = self.text[at..].iter().take(8).take_while(|&&digit| char::from(digit).is_digit(radix)).count();
        if let Some(code) = self.number(at, radix, digits).filter(|_| digits > 0) {
            self.expect(at + digits, closing, &mut |end| character(code, end, found));
        }
    }
}

fn character(code: u32, end: usize, found: Found) {
    if let Some(character) = char::from_u32(code) {
        found(character.encode_utf8(&mut [0; 4]).as_bytes(), end);
    }
}

/// Python writes `é` as `\xc3\xa9` in bytes, and as `\xe9` in text.
fn byte_or_latin1(code: u32, end: usize, found: Found) {
    found(&[code as u8], end);
    if code >= 0x80 {
        character(code, end, found);
    }
}
