//! The variables through which one test passes something to a later one, as the score's text shows them.

use std::collections::{BTreeSet, HashMap, HashSet};

use downbeat_conductor::Candidate;
use downbeat_diagnostic::Span;
use downbeat_score::Value;
use downbeat_score::ast::*;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Carrier {
    Variable(u32),
    /// The statements outside tests. They may pass on what they read to any later test.
    Outside,
}

#[derive(Default)]
pub struct Usage {
    pub reads: BTreeSet<Carrier>,
    pub writes: BTreeSet<Carrier>,
}

/// By where each test is written.
pub struct Sharing(HashMap<Span, Usage>);

impl Sharing {
    pub fn new(program: &Program) -> Self {
        let mut walker = Walker::default();
        let main = walker.part(|walker| walker.block(&program.main));
        let each = program.functions.iter().map(|function| {
            walker.part(|walker| {
                function.parameters.iter().flat_map(|it| &it.default).for_each(|value| walker.expression(value));
                function.body.iter().chain(&function.model).for_each(|body| walker.block(body));
            })
        });
        let (functions, Walker { sections, values, .. }) = (each.collect::<Vec<_>>(), walker);
        let calls = Calls { program, functions: &functions, values: &values };

        let outside = calls.reached(&main, false).into_iter().map(|(part, _)| part).chain([&main]);
        let read_outside: BTreeSet<_> = outside.flat_map(|part| &part.reads).map(|(it, _)| it.id).collect();
        let sections = sections.iter().map(|(span, level, part)| (*span, *level, part));
        let of_functions = program.functions.iter().zip(&functions).filter(|(function, _)| function.is_test());
        let tests = sections.chain(of_functions.map(|(function, part)| (function.span, 1, part)));
        let each = tests.map(|(span, level, own)| {
            let mut usage = Usage { reads: [Carrier::Outside].into(), ..Usage::default() };
            let called = calls.reached(own, true).into_iter().map(|(part, by_member)| (part, by_member, 1));
            for (part, by_member, level) in called.chain([(own, false, level)]) {
                let reads = part.reads.iter().filter(|(it, is_assigned)| it.level < level && !is_assigned);
                usage.reads.extend(reads.map(|(it, _)| Carrier::Variable(it.id)));
                for variable in part.writes.iter().filter(|it| it.level < level && !by_member) {
                    usage.writes.insert(Carrier::Variable(variable.id));
                    usage.writes.extend(read_outside.contains(&variable.id).then_some(Carrier::Outside));
                }
            }
            (span, usage)
        });
        Self(each.collect())
    }

    pub fn of(&self, test: &Candidate) -> &Usage {
        &self.0[&test.written]
    }
}

/// What a test, a function or the rest of the score does in its own text.
#[derive(Default)]
struct Part {
    /// Each with whether this part is sure to have assigned it first.
    reads: Vec<(Variable, bool)>,
    /// Not a member's, which end with the test.
    writes: Vec<Variable>,
    /// Each with whether a member makes it. `None` is a function that a variable holds.
    calls: Vec<(Option<FunctionId>, bool)>,
}

struct Calls<'a> {
    program: &'a Program,
    functions: &'a [Part],
    values: &'a HashSet<FunctionId>,
}

impl<'a> Calls<'a> {
    /// The functions that `from` may come to, each with whether a member runs it.
    fn reached(&self, from: &Part, in_test: bool) -> Vec<(&'a Part, bool)> {
        let (mut open, mut seen, mut reached) = (from.calls.clone(), HashSet::new(), Vec::new());
        while let Some(call) = open.pop() {
            match call {
                _ if !seen.insert(call) => {}
                (None, by_member) => open.extend(self.values.iter().map(|&id| (Some(id), by_member))),
                (Some(id), false) if !in_test && self.program.functions[id.0].is_test() => {}
                (Some(id), by_member) => {
                    let part = &self.functions[id.0];
                    open.extend(part.calls.iter().map(|&(callee, in_step)| (callee, in_step || by_member)));
                    reached.push((part, by_member));
                }
            }
        }
        reached
    }
}

#[derive(Default)]
struct Walker {
    part: Part,
    in_step: bool,
    /// The variables that the part is sure to have assigned by now.
    assigned: Vec<Variable>,
    /// Each `test` block, with the level of its own variables.
    sections: Vec<(Span, u16, Part)>,
    /// The functions that are named without being called.
    values: HashSet<FunctionId>,
}

impl Walker {
    fn part(&mut self, walk: impl FnOnce(&mut Self)) -> Part {
        let outer = (std::mem::take(&mut self.part), std::mem::take(&mut self.assigned));
        walk(self);
        self.assigned = outer.1;
        std::mem::replace(&mut self.part, outer.0)
    }

    fn block(&mut self, block: &Block) {
        self.statements(&block.statements);
        block.reset.iter().for_each(|reset| self.block(&reset.1));
    }

    fn statements(&mut self, statements: &[Stmt]) {
        let before = self.assigned.len();
        statements.iter().for_each(|statement| self.statement(statement));
        self.assigned.truncate(before);
    }

    fn options(&mut self, options: &[Setting]) {
        options.iter().for_each(|option| self.expression(&option.value));
    }

    fn statement(&mut self, statement: &Stmt) {
        match &statement.kind {
            StmtKind::Expr(value) | StmtKind::Return(Some(value)) => self.expression(value),
            StmtKind::Define(define) => self.define(define),
            StmtKind::Block(block) => self.block(block),
            StmtKind::If(branches, otherwise) => {
                branches.iter().for_each(|(condition, _)| self.expression(condition));
                branches.iter().map(|(_, block)| block).chain(otherwise).for_each(|block| self.block(block));
            }
            StmtKind::Loop(repeat) => {
                repeat.every.iter().chain([&repeat.over]).for_each(|value| self.expression(value));
                self.block(&repeat.body);
            }
            StmtKind::Par(branches) => branches.chunks(1).for_each(|branch| self.statements(branch)),
            StmtKind::Setup(statements) => statements.iter().for_each(|statement| self.statement(statement)),
            StmtKind::Step(step) => {
                step.groups.iter().for_each(|group| self.expression(group));
                self.options(&step.options);
                let outer = std::mem::replace(&mut self.in_step, true);
                self.block(&step.body);
                self.in_step = outer;
            }
            StmtKind::Try(attempt) => {
                self.options(&attempt.options);
                self.block(&attempt.body);
                attempt.catches.iter().for_each(|catch| self.block(&catch.body));
            }
            StmtKind::Retry(retry) => {
                self.options(&retry.options);
                self.block(&retry.body);
            }
            StmtKind::Until(until) => {
                self.options(&until.options);
                until.every.iter().chain([&until.condition]).for_each(|value| self.expression(value));
            }
            StmtKind::With(with) => {
                self.expression(&with.call);
                self.block(&with.body);
            }
            StmtKind::Combine(combine) => {
                self.options(&combine.options);
                self.call(&combine.call);
            }
            StmtKind::Section(section) => {
                self.expression(&section.name);
                self.options(&section.options);
                if section.tier == Tier::Test {
                    let part = self.part(|walker| walker.block(&section.body));
                    self.sections.push((statement.span, section.body.frame.level, part));
                } else {
                    self.block(&section.body);
                }
            }
            StmtKind::Break | StmtKind::Continue | StmtKind::Return(None) | StmtKind::Import(_) => {}
        }
    }

    fn define(&mut self, define: &Define) {
        [&define.value].into_iter().chain(&define.minimum).for_each(|value| self.expression(value));
        let Some(variable) = define.name.variable() else { return };
        if let Definition::Update(_) = define.kind {
            self.read(variable);
        }
        self.assigned.push(variable);
        self.part.writes.extend((!self.in_step).then_some(variable));
    }

    fn read(&mut self, variable: Variable) {
        self.part.reads.push((variable, self.assigned.contains(&variable)));
    }

    fn expression(&mut self, expression: &Expr) {
        match &expression.kind {
            ExprKind::Name(Ident {
                meaning: Meaning::Variable(variable) | Meaning::VariableOr(variable, _), ..
            }) => self.read(*variable),
            ExprKind::Name(Ident { meaning: Meaning::Constant(Value::Function(id, _)), .. }) => {
                self.values.insert(*id);
                // A builtin that is given it may call it.
                self.part.calls.push((Some(*id), self.in_step));
            }
            ExprKind::List(items) | ExprKind::Template(items) => items.iter().for_each(|item| self.expression(item)),
            ExprKind::Binary(_, parts) | ExprKind::Index(parts) => parts.iter().for_each(|part| self.expression(part)),
            ExprKind::Map(entries) => entries.iter().flatten().for_each(|part| self.expression(part)),
            ExprKind::Choice(parts) => parts.iter().for_each(|part| self.expression(part)),
            ExprKind::Unary(_, operand) | ExprKind::Field(operand, _) => self.expression(operand),
            ExprKind::Start(block) => self.block(block),
            ExprKind::Call(call) => self.call(call),
            ExprKind::Name(_) | ExprKind::Literal(_) | ExprKind::Bad => {}
        }
    }

    fn call(&mut self, call: &Call) {
        match &call.callee.kind {
            ExprKind::Name(Ident { meaning: Meaning::Constant(Value::Function(id, _)), .. }) => {
                self.part.calls.push((Some(*id), self.in_step))
            }
            ExprKind::Name(Ident { meaning: Meaning::Constant(_), .. }) => {}
            _ => {
                self.expression(&call.callee);
                self.part.calls.push((None, self.in_step));
            }
        }
        call.arguments.iter().for_each(|argument| self.expression(&argument.value));
    }
}
