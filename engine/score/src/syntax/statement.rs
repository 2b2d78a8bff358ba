//! Blocks and simple statements. A word is a keyword only where what follows it says so.

use downbeat_core::units::{Dimension, Quantity};

use super::lexer::TokenKind;
use super::{Parsed, Parser};
use crate::ast::{Block, Call, Define, Definition, Expr, ExprKind, Stmt, StmtKind, Tier};
use crate::operators::Binary;

/// How far along a line to look for the `{` that makes `test` a keyword.
const LOOKAHEAD: usize = 100;

impl Parser<'_> {
    /// `{ ... }`.
    pub(super) fn block(&mut self) -> Parsed<Block> {
        let open = self.peek().span;
        self.expect("{")?;
        let mut block = Block::default();
        self.nested(false, |parser| {
            parser.statements_into(&mut block);
            Ok(())
        })?;
        if !self.eat("}") && self.tokens.iter().all(|token| token.kind != TokenKind::Bad) {
            self.error(open, "this `{` is never closed", "add the `}` that ends it");
        }
        Ok(block)
    }

    /// A block, or one statement in the place of one.
    pub(super) fn body(&mut self) -> Parsed<Block> {
        if self.peek().is("{") {
            return self.block();
        }
        let mut block = Block::default();
        self.nested(false, |parser| parser.statement_into(&mut block))?;
        // A variable with no block of its own would be gone at once.
        if let Some(Stmt { kind: StmtKind::Define(define), .. }) = block.statements.first_mut()
            && define.kind == Definition::Let
        {
            define.kind = Definition::Assign;
        }
        Ok(block)
    }

    /// Statements up to a `}` or the end of the file.
    pub(super) fn statements_into(&mut self, block: &mut Block) {
        while !self.peek().is("}") && self.peek().kind != TokenKind::End {
            let start = self.at;
            if !self.eat(";") && self.statement_into(block).is_err() {
                self.skip_statement(start);
            }
        }
    }

    /// Skips what is left of the statement that began at token `start`, with any blocks in it.
    fn skip_statement(&mut self, start: usize) {
        let opened =
            |parser: &Self, at: usize| i32::from(parser.tokens[at].is("{")) - i32::from(parser.tokens[at].is("}"));
        let mut open: i32 = (start..self.at).map(|at| opened(self, at)).sum();
        while self.peek().kind != TokenKind::End {
            let ends = self.peek().is("}")
                || self.peek().is(";")
                || (self.peek().starts_line && self.peek().kind != TokenKind::Symbol(")"));
            if open <= 0 && ends && self.at > start {
                return;
            }
            open += opened(self, self.at);
            self.bump();
        }
    }

    fn statement_into(&mut self, block: &mut Block) -> Parsed<()> {
        let start = self.peek().span;
        let keyword = self.keyword();
        if keyword.is_some() {
            self.bump();
        }
        let kind = match keyword.as_deref() {
            Some(word @ ("function" | "action")) => return self.function(word == "action"),
            Some("reset") => {
                if block.reset.replace(Box::new((start, self.block()?))).is_some() {
                    self.error(start, "this test has a `reset` already", "join the two");
                }
                return Ok(());
            }
            Some("import") => self.import()?,
            Some("let") => self.define(Definition::Let)?,
            Some("param") => self.define(Definition::Param)?,
            Some("secret") => self.secret()?,
            Some("group") => self.define(Definition::Group)?,
            Some("if") => self.conditional()?,
            Some(word @ ("for" | "while")) => self.repetition(word == "for")?,
            Some("break") => StmtKind::Break,
            Some("continue") => StmtKind::Continue,
            Some("return") => StmtKind::Return(if self.at_statement_end() { None } else { Some(self.expression()?) }),
            Some("par") => StmtKind::Par(self.plain_statements()?),
            Some("setup") => StmtKind::Setup(self.plain_statements()?),
            Some("with") => self.with()?,
            Some("combine") => self.combine()?,
            Some("try") => self.attempt()?,
            Some("retry") => self.retry(start)?,
            Some("until") => self.until(start)?,
            Some(word) => match Tier::parse(word) {
                Some(tier) => self.section(tier)?,
                None => return Err(self.misplaced(start, word)),
            },
            None if self.peek().is("[") => self.step()?,
            None if self.peek().is("{") => StmtKind::Block(self.block()?),
            None => self.simple()?,
        };
        block.statements.push(Stmt { span: self.since(start), kind });
        Ok(())
    }

    fn misplaced(&mut self, span: downbeat_diagnostic::Span, word: &str) -> super::Reported {
        let hint = match word {
            "else" => "it goes straight after the block of an `if`",
            "catch" => "it goes straight after the block of a `try`",
            _ => "an action has either plain statements, or only `real { }` and `model { }`",
        };
        self.error(span, format!("`{word}` cannot stand here"), hint)
    }

    /// The keyword that starts this statement, in lower case.
    fn keyword(&self) -> Option<String> {
        let (TokenKind::Word(word), next) = (&self.peek().kind, self.ahead(1)) else { return None };
        let word = word.to_ascii_lowercase();
        let is_keyword = match word.as_str() {
            "let" | "param" | "group" | "function" | "action" | "with" => next.is_word() && !next.starts_line,
            // `par { secret other }` has always been two calls, and still is in a score that defines `secret`.
            "secret" => next.is_word() && !next.starts_line && !self.defines_secret,
            "combine" => (next.is_word() && !next.starts_line) || next.is("<"),
            "import" => {
                matches!(next.kind, TokenKind::Text(_) | TokenKind::Piece(..) | TokenKind::Bad | TokenKind::Word(_))
                    && !next.starts_line
            }
            "if" | "else" | "for" | "while" | "break" | "continue" | "return" | "catch" => !next.is("="),
            "par" | "setup" | "reset" | "real" | "model" => next.is("{"),
            "try" => next.is("{") || next.is("<"),
            "retry" | "until" => next.is("<"),
            "test" | "suite" | "usecase" => self.heads_block(),
            _ => false,
        };
        is_keyword.then_some(word)
    }

    /// Whether a name and a block follow, as against the arguments of a call.
    fn heads_block(&self) -> bool {
        if matches!(self.ahead(1).kind, TokenKind::Text(_) | TokenKind::Piece(..) | TokenKind::Bad)
            && !self.ahead(1).starts_line
        {
            return true;
        }
        let mut open = 0;
        for token in (1..LOOKAHEAD).map(|n| self.ahead(n)).take_while(|token| !token.starts_line) {
            match token.kind {
                TokenKind::Symbol("(") => open += 1,
                TokenKind::Symbol(")") => open -= 1,
                TokenKind::Symbol("{" | "<") if open == 0 => return true,
                TokenKind::Symbol(";" | "}" | "=") if open == 0 => return false,
                TokenKind::Symbol("[") if open == 0 && !token.touches => return false,
                _ => {}
            }
        }
        false
    }

    fn at_statement_end(&self) -> bool {
        let next = self.peek();
        next.starts_line || next.is(";") || next.is("}") || next.is_keyword("else") || next.kind == TokenKind::End
    }

    /// A block that is no scope of its own.
    fn plain_statements(&mut self) -> Parsed<Vec<Stmt>> {
        let block = self.block()?;
        if let Some(reset) = block.reset {
            self.error(reset.0, "`reset` cannot stand here", "put it directly inside a test");
        }
        Ok(block.statements)
    }

    fn import(&mut self) -> Parsed<StmtKind> {
        match self.peek().kind.clone() {
            TokenKind::Text(mut parts) if parts.len() == 1 => {
                self.bump();
                Ok(StmtKind::Import(parts.remove(0)))
            }
            TokenKind::Piece(..) => Err(self.error(self.peek().span, "an import's name is plain text", "write it out")),
            _ => self.expected("a file's name in quotes"),
        }
    }

    fn define(&mut self, kind: Definition) -> Parsed<StmtKind> {
        let name = self.ident()?;
        self.expect("=")?;
        let start = self.peek().span;
        let value = self.value_or_bad();
        let written = self.since(start);
        let has_minimum = kind == Definition::Group && !self.peek().starts_line && self.eat_keyword("min");
        let minimum = has_minimum.then(|| self.expression()).transpose()?;
        Ok(StmtKind::Define(Box::new(Define { written, minimum, ..Define::new(kind, name, value) })))
    }

    fn secret(&mut self) -> Parsed<StmtKind> {
        let name = self.ident()?;
        if self.eat("=") {
            if let TokenKind::Text(parts) = &self.peek().kind {
                parts.iter().for_each(|part| downbeat_secret::conceal(part));
            }
            let hint = format!("remove the value, and set {}", downbeat_secret::variable_for(&name.text));
            return Err(self.error(name.span, "a `secret` has no value in the score", hint));
        }
        let value = Expr { span: name.span, kind: ExprKind::Literal(downbeat_secret::MASK.into()) };
        Ok(StmtKind::Define(Box::new(Define {
            is_declared_secret: true,
            ..Define::new(Definition::Param, name, value)
        })))
    }

    /// The value of a definition. A mistake in it leaves the name defined, so that its uses are not blamed too.
    fn value_or_bad(&mut self) -> Expr {
        let (start, span) = (self.at - 1, self.peek().span);
        self.expression().unwrap_or_else(|_| {
            self.skip_statement(start);
            Expr { span, kind: ExprKind::Bad }
        })
    }

    /// An assignment or a call.
    fn simple(&mut self) -> Parsed<StmtKind> {
        if let (true, TokenKind::Symbol(symbol)) = (self.peek().is_word(), &self.ahead(1).kind) {
            match *symbol {
                "=" => return self.define(Definition::Assign),
                symbol @ ("+=" | "-=" | "*=" | "/=" | "%=" | "++" | "--") => return self.update(symbol),
                _ => {}
            }
        }
        if matches!(self.peek().kind, TokenKind::Symbol(symbol) if symbol != "(") {
            return self.expected("a statement");
        }
        let mut expression = self.expression()?;
        let span = expression.span;
        if let ExprKind::Call(call) = &mut expression.kind {
            call.is_statement = true;
        }
        match expression.kind {
            ExprKind::Call(_) | ExprKind::Start(_) | ExprKind::Bad => Ok(StmtKind::Expr(expression)),
            ExprKind::Name(_) => {
                let call = Call { callee: expression, arguments: Vec::new(), is_statement: true };
                Ok(StmtKind::Expr(Expr { span, kind: ExprKind::Call(Box::new(call)) }))
            }
            _ if self.peek().is("=") => {
                Err(self.error(span, "only a variable can be assigned to", "build a new list or map with +"))
            }
            _ => Err(self.error(span, "this value is not used", "assign it, or put it in the brackets of a call")),
        }
    }

    fn update(&mut self, symbol: &str) -> Parsed<StmtKind> {
        let (name, span) = (self.ident()?, self.bump());
        let one = || Expr { span, kind: ExprKind::Literal(Quantity::new(1.0, Dimension::Number).into()) };
        let value = if symbol.ends_with('=') { self.expression()? } else { one() };
        let kind = Definition::Update(Binary::parse(&symbol[..1]).expect("each of these starts with an operator"));
        Ok(StmtKind::Define(Box::new(Define::new(kind, name, value))))
    }
}
