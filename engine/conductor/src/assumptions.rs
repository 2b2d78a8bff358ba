//! What rests on an assumption without reading it: the clock, deadlines, and the branches of an `if` or a `try`.

use std::cell::RefCell;

use downbeat_core::record::{Level, kinds};
use downbeat_diagnostic::Span;
use downbeat_score::ast::{Block, Call, Expr, ExprKind, Meaning, Stmt, StmtKind};
use downbeat_score::library::Builtin;
use downbeat_score::{Doubt, Value};
use rustc_hash::FxHashSet;

use crate::context::{Context, Flow, Unwind};

/// The deadlines that have been listed. Each is listed once in a run, however many calls it covers.
#[derive(Default)]
pub struct UncheckedDeadlines(RefCell<FxHashSet<Span>>);

impl Context<'_> {
    pub fn not_checked(&self, what: &str, doubt: Doubt, span: Span) {
        self.incident(kinds::NOT_CHECKED, Level::Info, self.located(what, span));
        if doubt == Doubt::Extrapolated {
            self.report_excesses();
        }
    }

    /// For an operation that has only pretended, and so has taken a nominal time.
    pub fn assume_time(&self, operation: Builtin) {
        self.assume_outcome();
        self.test.time_assumed.set(true);
        self.run.tests.file.time_assumed.set(true);
        // A robustness call's row says that it was assumed.
        if let Some(deadline) = self.rules.deadline.filter(|_| self.rules.trial.is_none() && !self.rules.in_reset)
            && self.run.unchecked_deadlines.0.borrow_mut().insert(deadline)
        {
            let what = format!("the deadline, as the time of `{}` is assumed", operation.name());
            self.not_checked(&what, Doubt::Nominal, deadline);
        }
    }

    /// For an operation that might have failed in the lab.
    pub fn assume_outcome(&self) {
        self.rules.outcome_assumed.iter().for_each(|assumed| assumed.set(true));
    }

    /// Something in `doubt` has chosen among `blocks`, so whatever any of them assigns, records or returns is in doubt.
    pub fn doubt_effects<'b>(&self, blocks: impl Iterator<Item = &'b Block>, doubt: Doubt, flow: &Flow) {
        // The values themselves are no guesses, and an `expect` can still fail on them.
        let doubt = if doubt.is_assumed() { Doubt::Nominal } else { doubt };
        if matches!(flow, Err(Unwind::Return(_))) {
            self.doubt(doubt);
        }
        let mut doubt_effect = |statement: &Stmt| match (&statement.kind, builtin_call(statement)) {
            (StmtKind::Define(define), _) => {
                define.name.variable().into_iter().for_each(|variable| self.doubt_variable(variable, doubt));
            }
            (_, Some((Builtin::Record, call))) => {
                let first = call.arguments.first().filter(|first| first.name.is_none());
                match first.map(|name| &name.value.kind) {
                    Some(ExprKind::Literal(Value::Text(name))) => self.doubt_metric(Some(name), doubt),
                    _ => self.doubt_metric(None, doubt),
                }
            }
            _ => {}
        };
        blocks.for_each(|block| visit(&block.statements, &mut doubt_effect));
    }
}

/// Whether a `fail` or an `expect` is written in it.
pub fn has_check(block: &Block) -> bool {
    let mut found = false;
    visit(&block.statements, &mut |statement| {
        found |= matches!(builtin_call(statement), Some((Builtin::Fail | Builtin::Expect, _)));
    });
    found
}

fn builtin_call(statement: &Stmt) -> Option<(Builtin, &Call)> {
    let StmtKind::Expr(Expr { kind: ExprKind::Call(call), .. }) = &statement.kind else { return None };
    let ExprKind::Name(callee) = &call.callee.kind else { return None };
    match callee.meaning {
        Meaning::Constant(Value::Builtin(builtin)) | Meaning::VariableOr(_, builtin) => Some((builtin, call)),
        _ => None,
    }
}

/// Each statement, and those written within it.
fn visit(statements: &[Stmt], see: &mut dyn FnMut(&Stmt)) {
    for statement in statements {
        see(statement);
        let mut enter = |block: &Block| visit(&block.statements, see);
        match &statement.kind {
            StmtKind::Block(block) | StmtKind::Expr(Expr { kind: ExprKind::Start(block), .. }) => enter(block),
            StmtKind::If(branches, otherwise) => {
                branches.iter().map(|(_, block)| block).chain(otherwise).for_each(enter);
            }
            StmtKind::Try(attempt) => attempt.blocks().for_each(enter),
            StmtKind::Loop(repeat) => enter(&repeat.body),
            StmtKind::Step(step) => enter(&step.body),
            StmtKind::Retry(retry) => enter(&retry.body),
            StmtKind::Section(section) => enter(&section.body),
            StmtKind::With(with) => enter(&with.body),
            StmtKind::Par(statements) | StmtKind::Setup(statements) => visit(statements, see),
            StmtKind::Expr(_)
            | StmtKind::Define(_)
            | StmtKind::Break
            | StmtKind::Continue
            | StmtKind::Return(_)
            | StmtKind::Until(_)
            | StmtKind::Combine(_)
            | StmtKind::Import(_) => {}
        }
    }
}
