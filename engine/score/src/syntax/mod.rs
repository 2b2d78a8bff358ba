//! Text to a tree. The parser always gives a tree, and all the mistakes that it met on the way.

mod compound;
mod expression;
mod lexer;
mod statement;
mod strings;

use downbeat_diagnostic::{Diagnostic, Source, SourceId, Sources, Span};

use crate::ast::{Block, Expr, Function, Ident, Meaning};
use lexer::{Place, Token, TokenKind};

/// How deep blocks, brackets and chains of operators may go.
pub const MAX_NESTING: u32 = 200;

/// The escape for the member's name, which the tree holds as a name.
pub const MEMBER: &str = "\\1";

/// Parses one file. The functions that it defines, at any depth, are added to `functions`.
pub fn parse_file(
    sources: &Sources,
    id: SourceId,
    functions: &mut Vec<Function>,
    errors: &mut Vec<Diagnostic>,
) -> Block {
    let mut parser = Parser::new(sources, id, errors);
    let mut block = Block::default();
    loop {
        parser.statements_into(&mut block);
        if parser.peek().kind == TokenKind::End {
            break;
        }
        parser.error(parser.peek().span, "this `}` closes nothing", "remove it");
        parser.bump();
    }
    functions.append(&mut parser.functions);
    block
}

/// The insides of a file's strings, and its comments: the stretches that can change without changing its grammar.
pub fn free_text(text: &str, id: SourceId) -> Vec<std::ops::Range<usize>> {
    let (mut stretches, mut done) = (Vec::new(), 0);
    for Token { kind, span, .. } in lexer::tokenize(text, id, &mut Vec::new()) {
        let span = if kind == TokenKind::End { text.len()..text.len() } else { span.range() };
        stretches.push(done..span.start);
        match kind {
            TokenKind::Text(_) | TokenKind::Piece(_, Place::Last) => stretches.push(span.start + 1..span.end - 1),
            TokenKind::Piece(..) => stretches.push(span.start + 1..span.end - 2),
            _ => {}
        }
        done = span.end;
    }
    stretches
}

/// Parses a text that is one expression.
pub fn parse_expression(sources: &Sources, id: SourceId, errors: &mut Vec<Diagnostic>) -> Option<Expr> {
    let mut parser = Parser::new(sources, id, errors);
    let expression = parser.expression().ok()?;
    (parser.peek().kind == TokenKind::End).then_some(expression).or_else(|| parser.expected("one value").ok())
}

/// A mistake that has been reported. The parser skips to the next statement.
struct Reported;

type Parsed<T> = Result<T, Reported>;

struct Parser<'a> {
    source: &'a Source,
    tokens: Vec<Token<'a>>,
    at: usize,
    depth: u32,
    /// The greatest depth so far in the function being parsed.
    deepest: u32,
    /// Whether a `>` closes the options rather than comparing.
    in_options: bool,
    /// Whether this file has a function or an action named `secret`.
    defines_secret: bool,
    functions: Vec<Function>,
    errors: &'a mut Vec<Diagnostic>,
}

impl<'a> Parser<'a> {
    fn new(sources: &'a Sources, id: SourceId, errors: &'a mut Vec<Diagnostic>) -> Self {
        let source = &sources[id];
        let tokens = lexer::tokenize(&source.text, id, errors);
        let defines = |pair: &[Token]| {
            ["function", "action"].iter().any(|word| pair[0].is_keyword(word)) && pair[1].is_keyword("secret")
        };
        let defines_secret = tokens.windows(2).any(defines);
        Self {
            source,
            tokens,
            defines_secret,
            at: 0,
            depth: 0,
            deepest: 0,
            in_options: false,
            functions: Vec::new(),
            errors,
        }
    }

    fn peek(&self) -> &Token<'a> {
        self.ahead(0)
    }

    fn ahead(&self, n: usize) -> &Token<'a> {
        &self.tokens[(self.at + n).min(self.tokens.len() - 1)]
    }

    fn bump(&mut self) -> Span {
        let span = self.peek().span;
        self.at = (self.at + 1).min(self.tokens.len() - 1);
        span
    }

    /// From `start` to the end of the last token taken.
    fn since(&self, start: Span) -> Span {
        start.to(self.tokens[self.at.saturating_sub(1)].span)
    }

    fn eat(&mut self, symbol: &str) -> bool {
        self.peek().is(symbol).then(|| self.bump()).is_some()
    }

    fn eat_keyword(&mut self, keyword: &str) -> bool {
        self.peek().is_keyword(keyword).then(|| self.bump()).is_some()
    }

    fn expect(&mut self, symbol: &str) -> Parsed<()> {
        if self.eat(symbol) { Ok(()) } else { self.expected(&format!("`{symbol}`")) }
    }

    fn ident(&mut self) -> Parsed<Ident> {
        let TokenKind::Word(text) = self.peek().kind else { return self.expected("a name") };
        Ok(Ident { text: downbeat_diagnostic::composed(text).into(), span: self.bump(), meaning: Meaning::Unknown })
    }

    fn error(&mut self, span: Span, message: impl Into<String>, hint: impl Into<String>) -> Reported {
        self.errors.push(Diagnostic::error(span, message).hint(hint));
        Reported
    }

    fn expected<T>(&mut self, what: &str) -> Parsed<T> {
        let (token, previous) = (self.peek(), &self.tokens[self.at.saturating_sub(1)]);
        if token.kind == TokenKind::Bad || previous.kind == TokenKind::Bad {
            return Err(Reported);
        }
        let end_of_previous = Span { start: previous.span.end, ..previous.span };
        let (span, found) = match token.kind {
            TokenKind::End => (end_of_previous, "the end of the file".into()),
            _ if token.starts_line && self.at > 0 => (end_of_previous, "the end of the line".into()),
            TokenKind::Text(_) | TokenKind::Piece(_, Place::First) => (token.span, "text".into()),
            TokenKind::Piece(..) => (Span { end: token.span.start + 1, ..token.span }, "`)`".into()),
            _ => (token.span, format!("`{}`", &self.source.text[token.span.range()])),
        };
        let hint = if token.is("=") { "to compare, write ==".into() } else { format!("put {what} here") };
        Err(self.error(span, format!("expected {what}, but found {found}"), hint))
    }

    fn descend(&mut self) -> Parsed<()> {
        self.depth += 1;
        self.deepest = self.deepest.max(self.depth);
        if self.depth <= MAX_NESTING {
            return Ok(());
        }
        let message = format!("this nests or chains more than {MAX_NESTING} deep");
        Err(self.error(self.peek().span, message, "move parts of it into variables or functions"))
    }

    /// Runs `parse` one level deeper.
    fn nested<T>(&mut self, in_options: bool, parse: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        let outer = (self.depth, std::mem::replace(&mut self.in_options, in_options));
        let parsed = self.descend().and_then(|()| parse(self));
        (self.depth, self.in_options) = outer;
        parsed
    }

    /// Items between commas, up to `close`.
    fn separated<T>(&mut self, close: &str, mut item: impl FnMut(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        self.nested(false, |parser| {
            let mut items = Vec::new();
            while !parser.eat(close) {
                items.push(item(parser)?);
                if !parser.eat(",") && !parser.peek().is(close) {
                    return parser.expected(&format!("`,` or `{close}`"));
                }
            }
            Ok(items)
        })
    }
}

impl Token<'_> {
    fn is(&self, symbol: &str) -> bool {
        matches!(self.kind, TokenKind::Symbol(own) if own == symbol)
    }

    fn is_keyword(&self, keyword: &str) -> bool {
        matches!(self.kind, TokenKind::Word(word) if word.eq_ignore_ascii_case(keyword))
    }

    fn is_word(&self) -> bool {
        matches!(self.kind, TokenKind::Word(_))
    }
}
