//! Statements that hold other statements.

use downbeat_diagnostic::{Diagnostic, Span};

use super::lexer::TokenKind;
use super::{Parsed, Parser};
use crate::ast::*;
use crate::operators::Binary;
use crate::options::{Construct, OptionName};

/// How many characters of a step's text name it in results.
const LABEL_LENGTH: usize = 200;

impl Parser<'_> {
    pub(super) fn function(&mut self, is_action: bool) -> Parsed<()> {
        let name = self.ident()?;
        let parameter = |parser: &mut Self| {
            let name = parser.ident()?;
            Ok(Parameter { name, default: parser.eat("=").then(|| parser.expression()).transpose()? })
        };
        self.deepest = self.depth;
        let parameters = if self.eat("(") { self.separated(")", parameter)? } else { Vec::new() };
        let (mut body, mut model) = (None, None);
        let heads_body = |parser: &Self, n| {
            ["real", "model"].iter().any(|word| parser.ahead(n).is_keyword(word)) && parser.ahead(n + 1).is("{")
        };
        if is_action && heads_body(self, 1) {
            self.expect("{")?;
            while heads_body(self, 0) {
                let which = if self.peek().is_keyword("real") { &mut body } else { &mut model };
                let span = self.bump();
                if which.replace(self.block()?).is_some() {
                    self.error(span, "this action has such a body already", "join the two");
                }
                self.eat(";");
            }
            if !self.peek().is("}") {
                self.error(self.peek().span, "this belongs to neither body", "move it into `real { }` or `model { }`");
                self.statements_into(&mut Default::default());
            }
            self.eat("}");
        } else {
            body = Some(self.block()?);
        }
        let (span, name, nesting) = (name.span, name.text, self.deepest - self.depth);
        self.functions.push(Function {
            name,
            span,
            is_action,
            parameters,
            frame: Frame::default(),
            body,
            model,
            nesting,
        });
        Ok(())
    }

    pub(super) fn conditional(&mut self) -> Parsed<StmtKind> {
        let mut branches = Vec::new();
        loop {
            branches.push((self.expression()?, self.body()?));
            if self.ahead(1).is_keyword("else") {
                self.eat(";");
            }
            if !self.eat_keyword("else") {
                return Ok(StmtKind::If(branches, None));
            }
            if !self.eat_keyword("if") {
                return Ok(StmtKind::If(branches, Some(self.body()?)));
            }
        }
    }

    pub(super) fn repetition(&mut self, is_for: bool) -> Parsed<StmtKind> {
        let bracketed = is_for && self.eat("(");
        let variable = is_for.then(|| self.ident()).transpose()?;
        if is_for && !self.eat_keyword("in") {
            return Err(self.error(self.peek().span, "expected `in`", "write `for n in 1..10`"));
        }
        let over = self.expression()?;
        if bracketed {
            self.expect(")")?;
        }
        let every = self.eat_keyword("every").then(|| self.expression()).transpose()?;
        Ok(StmtKind::Loop(Box::new(Loop { variable, over, every, body: self.body()? })))
    }

    pub(super) fn step(&mut self) -> Parsed<StmtKind> {
        let start = self.bump();
        let groups = self.separated("]", Self::expression)?;
        if groups.is_empty() {
            self.error(self.since(start), "this step names no group", "write one, as in [students]");
        }
        let mut options = Vec::new();
        for name in [OptionName::Factor, OptionName::Timelimit] {
            let Some(value) = self.literal_number() else { break };
            options.push(Setting { name, span: value.span, value: name.shorthand(value) });
        }
        self.options_into(Construct::Step, &mut options)?;
        let body = self.body()?;
        let line = self.source.line(start.start);
        Ok(StmtKind::Step(Box::new(Step { groups, options, body, line, label: self.label(self.since(start)).into() })))
    }

    /// The tokens of `span`, which ends here, on one line and without comments.
    fn label(&self, span: Span) -> String {
        let first = self.tokens.partition_point(|token| token.span.start < span.start);
        let mut label = String::new();
        for token in &self.tokens[first..self.at] {
            label += if token.touches || label.is_empty() { "" } else { " " };
            label.extend(
                self.source.text[token.span.range()]
                    .chars()
                    .take(LABEL_LENGTH + 1)
                    .map(|c| if c == '\n' { ' ' } else { c }),
            );
            if let Some((cut, _)) = label.char_indices().nth(LABEL_LENGTH) {
                return format!("{}…", label[..cut].trim_end());
            }
        }
        label
    }

    fn options_into(&mut self, construct: Construct, options: &mut Vec<Setting>) -> Parsed<()> {
        if !self.eat("<") {
            return Ok(());
        }
        while !self.eat(">") {
            if !self.peek().is_word() {
                return self.expected("an option or `>`");
            }
            let word = self.ident()?;
            self.expect("=")?;
            let value = self.nested(true, Self::expression)?;
            self.eat(",");
            match OptionName::find(&word.text, construct) {
                Some(name) if options.iter().any(|option| option.name == name) => {
                    self.error(word.span, format!("`{name}` is set twice"), "remove one");
                }
                Some(name) => options.push(Setting { name, span: word.span, value }),
                None => {
                    let error =
                        Diagnostic::error(word.span, format!("{} has no option `{}`", construct.noun(), word.text));
                    self.errors.push(error.suggest(&word.text, OptionName::words(construct)));
                }
            }
        }
        Ok(())
    }

    pub(super) fn attempt(&mut self) -> Parsed<StmtKind> {
        let (mut options, mut catches) = (Vec::new(), Vec::<Catch>::new());
        self.options_into(Construct::Try, &mut options)?;
        let body = self.block()?;
        while self.eat_keyword("catch") {
            if !self.eat("(") {
                let hint = "write catch (local_exception), (component_exception) or (test_exception)";
                return Err(self.error(self.peek().span, "this `catch` does not say what it catches", hint));
            }
            let word = self.ident()?;
            self.expect(")")?;
            let body = self.block()?;
            match Exception::parse(&word.text) {
                Some(level) if catches.iter().any(|catch| catch.level == level) => {
                    self.error(word.span, format!("`{level}` is caught twice"), "join the two");
                }
                Some(level) => {
                    let names = &["error", "dropped"][..if level == Exception::Component { 2 } else { 1 }];
                    let variable =
                        |&name: &&str| Ident { text: name.into(), span: word.span, meaning: Meaning::Unknown };
                    catches.push(Catch {
                        level,
                        span: word.span,
                        variables: names.iter().map(variable).collect(),
                        body,
                    });
                }
                None => {
                    let error = Diagnostic::error(word.span, format!("there is no `{}` to catch", word.text));
                    self.errors.push(error.suggest(&word.text, Exception::WORDS.iter().copied()));
                }
            }
        }
        Ok(StmtKind::Try(Box::new(Try { options, body, catches })))
    }

    /// The options of the construct at `start`, among which must be its `bound`.
    fn bounded(&mut self, construct: Construct, bound: OptionName, example: &str, start: Span) -> Parsed<Vec<Setting>> {
        let (mut options, errors) = (Vec::new(), self.errors.len());
        self.options_into(construct, &mut options)?;
        if self.errors.len() == errors && options.iter().all(|option| option.name != bound) {
            let message = format!("{} needs `{bound}`, so that it ends", construct.noun());
            self.error(start, message, format!("add {bound} = {example}"));
        }
        Ok(options)
    }

    pub(super) fn retry(&mut self, start: Span) -> Parsed<StmtKind> {
        let options = self.bounded(Construct::Retry, OptionName::Tries, "3", start)?;
        Ok(StmtKind::Retry(Box::new(Retry { options, body: self.body()? })))
    }

    pub(super) fn until(&mut self, start: Span) -> Parsed<StmtKind> {
        let options = self.bounded(Construct::Until, OptionName::Timelimit, "30s", start)?;
        let condition = self.expression()?;
        let every = (!self.peek().starts_line && self.eat_keyword("every")).then(|| self.expression()).transpose()?;
        if self.peek().is("{") && !self.peek().starts_line {
            return Err(self.error(
                self.peek().span,
                "`until` only waits, and has no block",
                "to repeat one, use `while`",
            ));
        }
        Ok(StmtKind::Until(Box::new(Until { options, condition, every })))
    }

    pub(super) fn with(&mut self) -> Parsed<StmtKind> {
        let variable = self.ahead(1).is("=").then(|| self.ident()).transpose()?;
        self.eat("=");
        Ok(StmtKind::With(Box::new(With { variable, call: self.expression()?, body: self.body()? })))
    }

    pub(super) fn combine(&mut self) -> Parsed<StmtKind> {
        let mut options = Vec::new();
        self.options_into(Construct::Combine, &mut options)?;
        match self.expression()? {
            Expr { kind: ExprKind::Call(call), .. } => {
                Ok(StmtKind::Combine(Box::new(Combine { options, call: *call })))
            }
            other => {
                Err(self.error(other.span, "`combine` takes a call", "write Action(a = valid(1, 2) + invalid(-1))"))
            }
        }
    }

    pub(super) fn section(&mut self, tier: Tier) -> Parsed<StmtKind> {
        let mut options = Vec::new();
        self.options_into(Construct::Section(tier), &mut options)?;
        if self.peek().kind == TokenKind::Symbol("{") {
            return self.expected("a name in quotes");
        }
        let name = self.operators_above(Binary::Less.precedence())?;
        self.options_into(Construct::Section(tier), &mut options)?;
        Ok(StmtKind::Section(Box::new(Section { tier, name, options, body: self.block()? })))
    }
}
