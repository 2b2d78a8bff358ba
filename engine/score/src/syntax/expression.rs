//! Expressions, with the precedence of C.

use downbeat_core::units::{Dimension, UNITS};

use super::lexer::{Place, TokenKind};
use super::{MEMBER, Parsed, Parser};
use crate::ast::{Argument, Call, Expr, ExprKind, Ident, Meaning};
use crate::operators::{Binary, Unary};
use crate::value::Value;

impl Parser<'_> {
    pub(super) fn expression(&mut self) -> Parsed<Expr> {
        let condition = self.operators_above(0)?;
        if !self.eat("?") {
            return Ok(condition);
        }
        self.nested(self.in_options, |parser| {
            let then = parser.expression()?;
            parser.expect(":")?;
            let otherwise = parser.expression()?;
            let span = condition.span.to(otherwise.span);
            Ok(Expr { span, kind: ExprKind::Choice(Box::new([condition, then, otherwise])) })
        })
    }

    /// An expression whose operators all bind tighter than `precedence`.
    pub(super) fn operators_above(&mut self, precedence: u8) -> Parsed<Expr> {
        self.nested(self.in_options, |parser| {
            let mut left = parser.unary()?;
            while let Some(operator) = parser.binary_operator().filter(|operator| operator.precedence() > precedence) {
                parser.bump();
                parser.descend()?;
                let right = parser.operators_above(operator.precedence())?;
                left =
                    Expr { span: left.span.to(right.span), kind: ExprKind::Binary(operator, Box::new([left, right])) };
            }
            Ok(left)
        })
    }

    fn binary_operator(&self) -> Option<Binary> {
        let TokenKind::Symbol(symbol) = self.peek().kind else { return None };
        Binary::parse(symbol).filter(|_| !(self.in_options && symbol.starts_with('>')))
    }

    fn unary(&mut self) -> Parsed<Expr> {
        let operator = if let TokenKind::Symbol(symbol) = self.peek().kind { Unary::parse(symbol) } else { None };
        let Some(operator) = operator else { return self.postfix() };
        let start = self.bump();
        self.descend()?;
        let operand = self.unary()?;
        Ok(Expr { span: start.to(operand.span), kind: ExprKind::Unary(operator, Box::new(operand)) })
    }

    fn postfix(&mut self) -> Parsed<Expr> {
        let mut expression = self.primary()?;
        loop {
            let start = expression.span;
            let kind = if !self.peek().starts_line && self.eat("(") {
                let arguments = self.separated(")", Self::argument)?;
                ExprKind::Call(Box::new(Call { callee: expression, arguments, is_statement: false }))
            } else if self.peek().touches && !matches!(expression.kind, ExprKind::Start(_)) && self.eat("[") {
                let index = self.nested(false, Self::expression)?;
                self.expect("]")?;
                ExprKind::Index(Box::new([expression, index]))
            } else if self.eat(".") {
                ExprKind::Field(Box::new(expression), self.ident()?.text)
            } else {
                return Ok(expression);
            };
            self.descend()?;
            expression = Expr { span: self.since(start), kind };
        }
    }

    fn argument(&mut self) -> Parsed<Argument> {
        let mut name = None;
        if self.peek().is_word() && self.ahead(1).is("=") {
            name = Some(self.ident().map(|ident| (ident.text, ident.span))?);
            self.bump();
        }
        Ok(Argument { name, value: self.expression()? })
    }

    fn primary(&mut self) -> Parsed<Expr> {
        let (token, start) = (self.peek().clone(), self.peek().span);
        let kind = match token.kind {
            TokenKind::Number(_) => return self.number(),
            TokenKind::Text(mut parts) if parts.len() == 1 => self.taken(ExprKind::Literal(parts.remove(0).into())),
            TokenKind::Text(_) | TokenKind::Piece(_, Place::First) => self.template()?,
            TokenKind::Bad => self.taken(ExprKind::Bad),
            _ if token.is_keyword("true") => self.taken(ExprKind::Literal(true.into())),
            _ if token.is_keyword("false") => self.taken(ExprKind::Literal(false.into())),
            _ if token.is_keyword("start") && self.ahead(1).is("{") => {
                self.bump();
                ExprKind::Start(self.block()?)
            }
            _ if token.is_keyword("new") && self.ahead(1).is_keyword("array") => {
                self.at += 2;
                self.expect("(")?;
                ExprKind::List(self.separated(")", Self::expression)?)
            }
            TokenKind::Word(_) => ExprKind::Name(self.ident()?),
            _ if self.eat("[") => ExprKind::List(self.separated("]", Self::expression)?),
            _ if self.opens_map() && self.eat("{") => ExprKind::Map(self.separated("}", Self::entry)?),
            _ if self.eat("(") => {
                let inner = self.nested(false, Self::expression)?;
                self.expect(")")?;
                inner.kind
            }
            _ => return self.expected("a value"),
        };
        Ok(Expr { span: self.since(start), kind })
    }

    /// Text with `\1` or `\(...)` in it.
    fn template(&mut self) -> Parsed<ExprKind> {
        let mut parts = Vec::new();
        loop {
            let (texts, goes_on) = match self.peek().kind.clone() {
                TokenKind::Text(texts) if parts.is_empty() => (texts, false),
                TokenKind::Piece(texts, place) if parts.is_empty() == (place == Place::First) => {
                    (texts, place != Place::Last)
                }
                _ => return self.expected("`)`"),
            };
            let span = self.bump();
            for (at, text) in texts.into_iter().enumerate() {
                let member = || ExprKind::Name(Ident { text: MEMBER.into(), span, meaning: Meaning::Unknown });
                parts.extend((at > 0).then(|| Expr { span, kind: member() }));
                parts.extend((!text.is_empty()).then(|| Expr { span, kind: ExprKind::Literal(text.into()) }));
            }
            if !goes_on {
                return Ok(ExprKind::Template(parts));
            }
            parts.push(self.nested(false, Self::expression)?);
        }
    }

    /// Whether a `{` is a map's, and not that of a block whose condition or value has been left out.
    fn opens_map(&self) -> bool {
        let is_entry = ["=", ":", ","].iter().any(|symbol| self.ahead(2).is(symbol));
        self.peek().is("{") && (is_entry || !(self.ahead(1).is_word() || self.ahead(1).is("[")))
    }

    /// `key = value`, or `key: value` as in JSON.
    fn entry(&mut self) -> Parsed<[Expr; 2]> {
        let key = match self.peek().is_word() {
            true => self.ident().map(|name| Expr { span: name.span, kind: ExprKind::Literal(name.text.into()) })?,
            false => self.primary()?,
        };
        if !self.eat(":") {
            self.expect("=")?;
        }
        Ok([key, self.expression()?])
    }

    fn taken(&mut self, kind: ExprKind) -> ExprKind {
        self.bump();
        kind
    }

    /// A number token alone.
    pub(super) fn literal_number(&mut self) -> Option<Expr> {
        let TokenKind::Number(quantity) = self.peek().kind else { return None };
        Some(Expr { span: self.bump(), kind: ExprKind::Literal(quantity.into()) })
    }

    /// A number, which must not be followed by a unit that has come loose from it.
    fn number(&mut self) -> Parsed<Expr> {
        let Some(number) = self.literal_number() else { return self.expected("a number") };
        let next = self.peek();
        let written = &self.source.text[next.span.range()];
        let bare = matches!(number.kind, ExprKind::Literal(Value::Quantity(q)) if q.dimension == Dimension::Number);
        let loose = match next.kind {
            TokenKind::Word(_) => !self.ahead(1).is("=") && !self.ahead(1).is("("),
            _ => [")", ",", ">", "}", "]"].iter().any(|symbol| self.ahead(1).is(symbol)),
        };
        if !bare || next.starts_line || !loose || !UNITS.iter().any(|(unit, ..)| unit.eq_ignore_ascii_case(written)) {
            return Ok(number);
        }
        let hint = format!("write {}{written}", &self.source.text[number.span.range()]);
        let span = number.span.to(self.bump());
        self.error(span, "a unit must touch its digits", hint);
        Ok(Expr { span, kind: ExprKind::Bad })
    }
}
