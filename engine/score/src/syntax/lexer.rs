//! Text to tokens.

use downbeat_core::units::Quantity;
use downbeat_diagnostic::{Diagnostic, SourceId, Span};
use unicode_ident::{is_xid_continue, is_xid_start};

use super::strings;

#[derive(Clone, Debug, PartialEq)]
pub enum TokenKind<'a> {
    Word(&'a str),
    Number(Quantity),
    /// The parts between which a member's name goes. Most strings have one.
    Text(Vec<String>),
    /// A piece of a text that has `\(...)` in it. The tokens of a value come between two pieces.
    Piece(Vec<String>, Place),
    Symbol(&'static str),
    /// Already reported.
    Bad,
    End,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Place {
    First,
    Middle,
    Last,
}

#[derive(Clone, Debug)]
pub struct Token<'a> {
    pub kind: TokenKind<'a>,
    pub span: Span,
    pub starts_line: bool,
    /// Whether nothing stands between it and the token before.
    pub touches: bool,
}

/// Longer ones come first.
const SYMBOLS: &[&str] = &[
    "..", "==", "!=", "<=", ">=", "<<", ">>", "&&", "||", "+=", "-=", "*=", "/=", "%=", "++", "--", "(", ")", "[", "]",
    "{", "}", ",", ";", ".", "=", "<", ">", "+", "-", "*", "/", "%", "!", "~", "&", "|", "^", "?", ":",
];

const CURLY_QUOTES: [char; 7] = ['“', '”', '„', '‘', '’', '«', '»'];

/// Past this many, the file is hardly a score.
const MOST_MISTAKES: usize = 200;

pub fn tokenize<'a>(text: &'a str, source: SourceId, errors: &mut Vec<Diagnostic>) -> Vec<Token<'a>> {
    let mut lexer = Lexer { text, source, at: 0, open: Vec::new(), errors };
    let mut tokens = Vec::new();
    loop {
        let before = lexer.at;
        lexer.skip_blanks();
        let (start, starts_line) = (lexer.at, text[before..lexer.at].contains('\n'));
        if let Some(&Open { at, .. }) = lexer.open.first().filter(|_| starts_line || start == text.len()) {
            let (span, hint) = (Span::new(source, at..at + 2), "close it with ), on the same line");
            lexer.errors.push(Diagnostic::error(span, "this `\\(` is never closed").hint(hint));
            lexer.open.clear();
            let span = Span::new(source, before..before);
            tokens.push(Token { kind: TokenKind::Bad, span, starts_line: false, touches: true });
        }
        let kind = if lexer.errors.len() > MOST_MISTAKES { TokenKind::End } else { lexer.token() };
        let done = kind == TokenKind::End;
        let span = if done { Span::new(source, before..before) } else { lexer.since(start) };
        tokens.push(Token { kind, span, starts_line, touches: before == start });
        if done {
            return tokens;
        }
    }
}

/// A `\(` within text, whose `)` is still to come.
struct Open {
    at: usize,
    /// How many brackets have been opened since.
    brackets: u32,
}

struct Lexer<'a, 'e> {
    text: &'a str,
    source: SourceId,
    at: usize,
    open: Vec<Open>,
    errors: &'e mut Vec<Diagnostic>,
}

impl<'a> Lexer<'a, '_> {
    fn rest(&self) -> &'a str {
        &self.text[self.at..]
    }

    fn since(&self, start: usize) -> Span {
        Span::new(self.source, start..self.at)
    }

    fn take_while(&mut self, wanted: impl Fn(char) -> bool) -> &'a str {
        let rest = self.rest();
        let taken = &rest[..rest.find(|c| !wanted(c)).unwrap_or(rest.len())];
        self.at += taken.len();
        taken
    }

    /// Steps over `prefix` if a character that is `wanted` follows it.
    fn take_before(&mut self, prefix: &str, wanted: impl Fn(char) -> bool) -> bool {
        let found = self.rest().strip_prefix(prefix).is_some_and(|after| after.starts_with(wanted));
        self.at += if found { prefix.len() } else { 0 };
        found
    }

    fn bad(&mut self, start: usize, message: impl Into<String>, hint: impl Into<String>) -> TokenKind<'a> {
        self.errors.push(Diagnostic::error(self.since(start), message).hint(hint));
        TokenKind::Bad
    }

    fn skip_blanks(&mut self) {
        loop {
            self.take_while(|c| c.is_whitespace() || c == '\u{feff}' || c == '\u{200b}');
            if self.rest().starts_with("//") {
                self.take_while(|c| c != '\n');
            } else if let Some(comment) = self.rest().strip_prefix("/*") {
                self.at += 2;
                if !comment.contains("*/") {
                    self.bad(self.at - 2, "this comment never ends", "close it with */");
                }
                self.at += comment.find("*/").map_or(comment.len(), |end| end + 2);
            } else {
                return;
            }
        }
    }

    fn token(&mut self) -> TokenKind<'a> {
        let (start, rest) = (self.at, self.rest());
        let Some(first) = rest.chars().next() else { return TokenKind::End };
        if first.is_ascii_digit() || (first == '.' && rest[1..].starts_with(|c: char| c.is_ascii_digit())) {
            return self.number();
        }
        if is_xid_start(first) || first == '_' {
            while !self.take_while(is_xid_continue).is_empty() && self.take_before("-", is_xid_continue) {}
            return TokenKind::Word(&self.text[start..self.at]);
        }
        match (first, self.open.last_mut()) {
            ('(', Some(open)) => open.brackets += 1,
            (')', Some(Open { brackets: 0, .. })) => {
                self.open.pop();
                self.at += 1;
                return self.string(start, '"');
            }
            (')', Some(open)) => open.brackets -= 1,
            _ => {}
        }
        if let Some(symbol) = SYMBOLS.iter().find(|symbol| rest.starts_with(**symbol)) {
            self.at += symbol.len();
            return TokenKind::Symbol(symbol);
        }
        self.at += first.len_utf8();
        match first {
            '"' | '\'' => self.string(start, first),
            _ if CURLY_QUOTES.contains(&first) => {
                self.take_while(|c| c != '\n' && c != '"' && !CURLY_QUOTES.contains(&c));
                self.at += self.rest().chars().next().filter(|&c| c != '\n').map_or(0, char::len_utf8);
                self.bad(start, "this text is in curly quotes", "type straight ones, \"")
            }
            '#' => {
                self.take_while(|c| c != '\n');
                self.bad(start, "`#` does not start a comment", "write //")
            }
            '−' | '–' | '—' | '‑' => self.bad(start, "this is a typeset dash", "type a plain -"),
            '…' => self.bad(start, "this is a typeset ellipsis", "a range has two plain dots, as in 1..25"),
            '\0' => self.bad(start, "this file is not plain UTF-8 text", "save it with the UTF-8 encoding"),
            _ => self.bad(start, format!("{first:?} has no meaning here"), "remove it, or put it in quotes"),
        }
    }

    fn number(&mut self) -> TokenKind<'a> {
        let (start, digit) = (self.at, |c: char| c.is_ascii_digit());
        self.take_while(|c| digit(c) || c == '_');
        for prefixes in [&["."][..], &["e", "e-", "e+"]] {
            if prefixes.iter().any(|prefix| self.take_before(prefix, digit)) {
                self.take_while(digit);
            }
        }
        let number: f64 = self.text[start..self.at].replace('_', "").parse().unwrap_or(f64::NAN);
        // In `7%3` it is the remainder.
        let is_remainder =
            self.rest().strip_prefix('%').is_some_and(|after| after.starts_with(|c| is_xid_continue(c) || c == '('));
        let unit = self.take_while(|c| c.is_alphabetic() || (c == '%' && !is_remainder));
        if !self.take_while(is_xid_continue).is_empty() || self.take_before(".", digit) {
            self.take_while(|c| c == '.' || is_xid_continue(c));
            return self.bad(start, "a quantity is one decimal number and one unit", "add the parts, as in 1h + 30min");
        }
        match Quantity::with_unit(number, unit) {
            Ok(quantity) if quantity.value.is_finite() => TokenKind::Number(quantity),
            Ok(_) => self.bad(start, "this number is too large", "write a smaller one"),
            Err(why) => self.bad(start, format!("`{unit}` cannot be read as a unit"), why),
        }
    }

    fn string(&mut self, start: usize, quote: char) -> TokenKind<'a> {
        let raw = quote == '\'';
        loop {
            self.take_while(|c| c != quote && (raw || !"\\\n".contains(c)));
            if !self.take_before("\\", |c| !"(\n".contains(c)) {
                break;
            }
            self.at += self.rest().chars().next().map_or(0, char::len_utf8);
        }
        let inside = &self.text[start + 1..self.at];
        let (resumes, opens) = (self.text[start..].starts_with(')'), self.rest().starts_with("\\("));
        if !opens && !self.rest().starts_with(quote) {
            self.at = start;
            let line = self.take_while(|c| c != '\n');
            let hint = match line {
                _ if !std::mem::take(&mut self.open).is_empty() => "close the `\\(` before it with )".into(),
                _ if line.contains(CURLY_QUOTES) => "it has a curly quote; type a straight one".into(),
                _ if line.contains("\\\"") => "\\\" is a quote within the text; put a path in single quotes".into(),
                _ => format!("close it with {quote}"),
            };
            return self.bad(start, "this text never ends", hint);
        }
        self.open.extend(opens.then_some(Open { at: self.at, brackets: 0 }));
        self.at += if opens { 2 } else { 1 };
        match if raw { Ok(vec![inside.to_owned()]) } else { strings::unescape(inside, opens) } {
            Ok(parts) => match (resumes, opens) {
                (false, false) => TokenKind::Text(parts),
                (false, true) => TokenKind::Piece(parts, Place::First),
                (true, true) => TokenKind::Piece(parts, Place::Middle),
                (true, false) => TokenKind::Piece(parts, Place::Last),
            },
            Err(why) => self.bad(
                start,
                why,
                "put a path or a pattern in single quotes; if the escape is meant, join the parts with +",
            ),
        }
    }
}
