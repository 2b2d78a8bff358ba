//! Blocks and plain statements.

use std::pin::Pin;

use downbeat_diagnostic::Span;
use downbeat_score::ast::{Block, Define, Definition, Expr, Stmt, StmtKind, With};
use downbeat_score::library::Want;
use downbeat_score::{Doubt, Group, Value};

use crate::assumptions::has_check;
use crate::context::{Context, Flow, Unwind};
use crate::coordination::Held;
use crate::run::Run;
use crate::runtime::Boxed;

/// A hold that ends when this is dropped.
pub struct Holding<'r, 'p>(pub &'r Run<'p>, pub Held);

impl Drop for Holding<'_, '_> {
    fn drop(&mut self) {
        self.0.let_go(&self.1);
    }
}

/// Builds the future in a stack frame of its own, which nested statements then do not keep.
fn boxed<F: Future>(make: impl FnOnce() -> F) -> Pin<Box<F>> {
    Box::pin(make())
}

impl<'p> Context<'p> {
    pub fn block<'a>(&'a self, block: &'p Block) -> Boxed<'a, Flow> {
        if block.frame.slots == 0 && block.reset.is_none() {
            return self.statements(&block.statements);
        }
        Box::pin(async move {
            let inside = self.inside(block.frame, []);
            let flow = inside.statements(&block.statements).await;
            // Only a test function that is called within another test gets here with a `reset`.
            let Some(reset) = &block.reset else { return flow };
            match (flow, inside.block(&reset.1).await) {
                (Err(first), Err(second)) => Err(first.or_graver(second)),
                (flow, reset) => reset.and(flow),
            }
        })
    }

    pub fn statements<'a>(&'a self, statements: &'p [Stmt]) -> Boxed<'a, Flow> {
        Box::pin(async move {
            for statement in statements {
                self.strand.doubt.take();
                self.statement(statement).await?;
            }
            Ok(())
        })
    }

    /// The larger futures are boxed, so that a plain statement does not pay for them.
    async fn statement(&self, statement: &'p Stmt) -> Flow {
        let span = statement.span;
        match &statement.kind {
            StmtKind::Expr(expression) => self.value(expression).await.map(drop),
            StmtKind::Define(define) if self.is_settled(define) => Ok(()),
            StmtKind::Define(define) => self.define(define).await,
            StmtKind::Block(block) => self.block(block).await,
            StmtKind::If(branches, otherwise) => self.branch(branches, otherwise.as_ref(), span).await,
            StmtKind::Loop(repeat) => boxed(|| self.repetition(repeat, span)).await,
            StmtKind::Break => Err(Unwind::Break),
            StmtKind::Continue => Err(Unwind::Continue),
            StmtKind::Return(None) => Err(Unwind::Return(Value::Nothing)),
            StmtKind::Return(Some(value)) => Err(Unwind::Return(self.value(value).await?)),
            StmtKind::Par(branches) => boxed(|| self.par(branches, span)).await,
            StmtKind::Step(step) => boxed(|| self.step(step, span)).await,
            StmtKind::Try(attempt) => boxed(|| self.attempt(attempt, span)).await,
            StmtKind::Retry(retry) => boxed(|| self.retry(retry, span)).await,
            StmtKind::Until(until) => boxed(|| self.until(until, span)).await,
            StmtKind::Section(section) => boxed(|| self.section(section, span)).await,
            StmtKind::With(with) => boxed(|| self.with(with)).await,
            StmtKind::Combine(combine) => boxed(|| self.combine(combine, span)).await,
            StmtKind::Setup(statements) => self.statements(statements).await,
            StmtKind::Import(_) => Ok(()),
        }
    }

    async fn branch(&self, branches: &'p [(Expr, Block)], otherwise: Option<&'p Block>, span: Span) -> Flow {
        let (mut taken, mut doubtful) = (otherwise, None);
        for (condition, block) in branches {
            let holds = self.condition(condition).await?;
            self.strand.branched_in_doubt.update(|so_far| so_far || self.strand.doubt.get().is_assumed());
            doubtful = doubtful.or((self.strand.doubt.get() != Doubt::None).then_some(condition));
            if holds {
                taken = Some(block);
                break;
            }
        }
        let doubt = self.strand.doubt.get();
        let flow = if let Some(block) = taken { self.block(block).await } else { Ok(()) };
        if let Some(condition) = doubtful {
            let blocks = branches.iter().map(|(_, block)| block).chain(otherwise);
            let mut passed_over = blocks.clone().filter(|&block| taken.is_none_or(|taken| !std::ptr::eq(taken, block)));
            if !matches!(flow, Err(Unwind::Local(_) | Unwind::Test(_))) && passed_over.any(has_check) {
                self.not_checked(&format!("if {}", self.run.sources.text(condition.span)), doubt, span);
            }
            self.doubt_effects(blocks, doubt, &flow);
        }
        flow
    }

    async fn with(&self, with: &'p With) -> Flow {
        let item = self.value(&with.call).await?;
        let _holding = self.strand.last_hold.take().map(|held| Holding(&self.run, held));
        self.inside(with.body.frame, with.variable.as_ref().map(|_| item)).statements(&with.body.statements).await
    }

    fn is_settled(&self, define: &Define) -> bool {
        let is_global = define.name.variable().is_some_and(|variable| variable.level == 0);
        is_global && self.run.prologue.borrow().has_done(define, &self.run.program.assignments)
    }

    pub async fn define(&self, define: &'p Define) -> Flow {
        let expression = define.replacement.as_ref().unwrap_or(&define.value);
        let value = match define.kind {
            Definition::Group => boxed(|| self.group(define, expression)).await?,
            Definition::Update(operator) => {
                let change = self.value(expression).await?;
                self.at(define.name.span.to(expression.span), operator.apply(&self.name(&define.name).await?, &change))?
            }
            _ => self.value(expression).await?,
        };
        self.write(define.name.variable().expect("a checked score assigns only to variables"), value);
        Ok(())
    }

    async fn group(&self, define: &'p Define, expression: &'p Expr) -> Flow<Value> {
        let value = self.wanted(expression, Want::Group, "group").await?;
        let Value::Group(group) = &value else { return Ok(value) };
        let minimum = match &define.minimum {
            Some(minimum) => self.wanted(minimum, Want::Portion, "min").await?.portion_of(group.members.len()),
            None => 1,
        };
        Ok(Group { name: Some(define.name.text.clone()), minimum, ..Group::clone(group) }.into())
    }
}
