//! Says what each name means, and gives each variable a slot.
//!
//! A variable that a function assigns without `let` belongs to that call, and a `let` to its block. But where the
//! score reads such a name from outside, as in `[g] { let h = start { } }` and later `[g] stop(h)`, it is one
//! variable of the whole score. A first pass finds those names, and a second resolves with them known.

mod names;

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use downbeat_core::{Lab, Name};
use downbeat_diagnostic::{Diagnostic, Sources, Span};

use crate::ast::*;
use crate::library::{Builtin, Want};
use crate::value::Value;
use names::Role;

pub fn resolve(program: &mut Program, sources: &Sources, lab: &Arc<Lab>, errors: &mut Vec<Diagnostic>) {
    let mut defined: HashMap<Name, Span> = HashMap::new();
    let hoisted =
        program.definitions().filter(|define| define.is_hoisted()).map(|define| (&define.name.text, define.name.span));
    let mut names: Vec<_> =
        program.functions.iter().map(|function| (&function.name, function.span)).chain(hoisted).collect();
    names.sort_by_key(|&(_, span)| span);
    for (name, span) in names {
        if let Some(other) = defined.insert(name.clone(), span) {
            let hint = format!("the other is at {}; rename one", sources.locate(other));
            errors.push(Diagnostic::error(span, format!("`{name}` is defined twice")).hint(hint));
        }
    }
    let mut pass = Resolver::run(program, lab, BTreeSet::new(), false);
    let called = pass.called_builtins.intersection(&pass.given_functions);
    let undeclared = pass.undeclared.iter().chain(called);
    let shared: BTreeSet<_> = undeclared.filter(|name| pass.could_be_shared.contains(*name)).cloned().collect();
    if !shared.is_empty() || pass.passes_functions {
        pass = Resolver::run(program, lab, shared, pass.passes_functions);
    }
    (program.assignments, program.uses, program.labels) = (pass.assignments, pass.uses, pass.labels);
    if !program.incomplete {
        errors.append(&mut pass.errors);
    }
}

#[derive(Default)]
struct Scope {
    names: HashMap<Name, Variable>,
    slots: u32,
}

struct Resolver<'a> {
    lab: &'a Arc<Lab>,
    functions: HashMap<Name, FunctionId>,
    /// By level.
    scopes: Vec<Scope>,
    /// The level at which assigning to a new name declares it.
    home: usize,
    in_step: bool,
    shared: BTreeSet<Name>,
    could_be_shared: BTreeSet<Name>,
    /// The names that are read where the score has not declared them. They are unknown, or built in.
    undeclared: BTreeSet<Name>,
    /// The builtins that are called where the score has no variable of their name.
    called_builtins: BTreeSet<Name>,
    /// The variables to which a function is assigned by its name.
    given_functions: BTreeSet<Name>,
    /// Whether any function is named without being called, so that a variable may hold one.
    passes_functions: bool,
    assignments: Vec<u32>,
    uses: Vec<Builtin>,
    labels: Vec<Name>,
    errors: Vec<Diagnostic>,
}

impl<'a> Resolver<'a> {
    fn run(program: &mut Program, lab: &'a Arc<Lab>, shared: BTreeSet<Name>, passes_functions: bool) -> Self {
        let functions =
            program.functions.iter().enumerate().map(|(at, function)| (function.name.clone(), FunctionId(at)));
        let mut resolver = Self {
            lab,
            functions: functions.collect(),
            scopes: vec![Scope::default()],
            home: 0,
            in_step: false,
            shared: shared.clone(),
            could_be_shared: BTreeSet::new(),
            undeclared: BTreeSet::new(),
            called_builtins: BTreeSet::new(),
            given_functions: BTreeSet::new(),
            passes_functions,
            assignments: Vec::new(),
            uses: Vec::new(),
            labels: Vec::new(),
            errors: Vec::new(),
        };
        let hoisted = program.definitions().filter(|define| define.is_hoisted()).map(|define| &define.name.text);
        for name in hoisted.chain(&shared) {
            resolver.declare(0, name);
        }
        resolver.contents(&mut program.main);
        resolver.home = 1;
        program.functions.iter_mut().for_each(|function| resolver.function(function));
        program.main.frame = Frame { level: 0, slots: resolver.scopes[0].slots };
        resolver
    }

    fn declare(&mut self, level: usize, name: &Name) -> Variable {
        let (scope, assignments) = (&mut self.scopes[level], &mut self.assignments);
        *scope.names.entry(name.clone()).or_insert_with(|| {
            assignments.push(0);
            scope.slots += 1;
            Variable { id: assignments.len() as u32 - 1, level: level as u16, slot: scope.slots - 1 }
        })
    }

    fn bind(&mut self, ident: &mut Ident, variable: Variable) {
        self.assignments[variable.id as usize] += 1;
        ident.meaning = Meaning::Variable(variable);
    }

    fn declare_here(&mut self, ident: &mut Ident) {
        let variable = self.declare(self.scopes.len() - 1, &ident.text);
        self.bind(ident, variable);
    }

    fn scoped(&mut self, within: impl FnOnce(&mut Self)) -> Frame {
        self.scopes.push(Scope::default());
        within(self);
        Frame { slots: self.scopes.pop().map_or(0, |scope| scope.slots), level: self.scopes.len() as u16 }
    }

    fn function(&mut self, function: &mut Function) {
        function.frame = self.scoped(|this| {
            for parameter in &mut function.parameters {
                parameter.default.iter_mut().for_each(|default| this.expression(default, Role::Value));
                if this.scopes[1].names.contains_key(&parameter.name.text) {
                    let message = format!("there are two parameters named `{}`", parameter.name.text);
                    this.errors.push(Diagnostic::error(parameter.name.span, message).hint("rename one"));
                }
                this.declare_here(&mut parameter.name);
            }
            function.body.iter_mut().chain(&mut function.model).for_each(|body| this.block(body));
        });
    }

    fn block(&mut self, block: &mut Block) {
        self.block_with(&mut [], block);
    }

    /// A block whose first slots are `given`.
    fn block_with(&mut self, given: &mut [&mut Ident], block: &mut Block) {
        block.frame = self.scoped(|this| {
            given.iter_mut().for_each(|ident| this.declare_here(ident));
            this.contents(block);
        });
    }

    fn contents(&mut self, block: &mut Block) {
        block.statements.iter_mut().for_each(|statement| self.statement(statement));
        block.reset.iter_mut().for_each(|reset| self.block(&mut reset.1));
    }

    fn options(&mut self, options: &mut [Setting]) {
        options.iter_mut().for_each(|option| self.expression(&mut option.value, Role::Value));
    }

    fn statement(&mut self, statement: &mut Stmt) {
        match &mut statement.kind {
            StmtKind::Expr(value) | StmtKind::Return(Some(value)) => self.expression(value, Role::Value),
            StmtKind::Define(define) => self.define(define),
            StmtKind::Block(block) => self.block(block),
            StmtKind::If(branches, otherwise) => {
                for (condition, block) in branches {
                    self.expression(condition, Role::Value);
                    self.block(block);
                }
                otherwise.iter_mut().for_each(|block| self.block(block));
            }
            StmtKind::Loop(repeat) => {
                let Loop { variable, over, every, body } = &mut **repeat;
                [over].into_iter().chain(every).for_each(|value| self.expression(value, Role::Value));
                self.block_with(variable.as_mut().as_mut_slice(), body);
            }
            StmtKind::Par(statements) | StmtKind::Setup(statements) => {
                statements.iter_mut().for_each(|statement| self.statement(statement));
            }
            StmtKind::Step(step) => {
                let (kept, mark) = step.label.strip_suffix('…').map_or((&*step.label, ""), |kept| (kept, "…"));
                step.label = format!("{}{mark}", downbeat_secret::mask_cut(kept, false, !mark.is_empty())).into();
                self.labels.push(step.label.clone());
                step.groups.iter_mut().for_each(|group| self.expression(group, Role::Group));
                self.options(&mut step.options);
                let outer = std::mem::replace(&mut self.in_step, true);
                self.block(&mut step.body);
                self.in_step = outer;
            }
            StmtKind::Try(attempt) => {
                self.options(&mut attempt.options);
                self.block(&mut attempt.body);
                for catch in &mut attempt.catches {
                    self.block_with(&mut catch.variables.iter_mut().collect::<Vec<_>>(), &mut catch.body);
                }
            }
            StmtKind::Retry(retry) => {
                self.options(&mut retry.options);
                self.block(&mut retry.body);
            }
            StmtKind::Until(until) => {
                let Until { options, condition, every } = &mut **until;
                self.options(options);
                [condition].into_iter().chain(every).for_each(|value| self.expression(value, Role::Value));
            }
            StmtKind::With(with) => {
                self.expression(&mut with.call, Role::Value);
                self.block_with(with.variable.as_mut().as_mut_slice(), &mut with.body);
            }
            StmtKind::Combine(combine) => {
                self.options(&mut combine.options);
                self.call(&mut combine.call);
            }
            StmtKind::Section(section) => {
                self.expression(&mut section.name, Role::Value);
                self.options(&mut section.options);
                self.block(&mut section.body);
            }
            StmtKind::Break | StmtKind::Continue | StmtKind::Return(None) | StmtKind::Import(_) => {}
        }
    }

    fn define(&mut self, define: &mut Define) {
        let (name, is_group) = (define.name.text.clone(), define.kind == Definition::Group);
        // In `group students = first(students, 5)`, the inner name is the lab's.
        let hides = is_group && self.scopes.len() == 1 && self.lab.groups.contains_key(&name);
        let hidden = hides.then(|| self.scopes[0].names.remove_entry(&name)).flatten();
        self.expression(&mut define.value, if is_group { Role::Group } else { Role::Value });
        self.scopes[0].names.extend(hidden);
        define.minimum.iter_mut().chain(&mut define.replacement).for_each(|value| self.expression(value, Role::Value));
        if let Some(Expr { kind: ExprKind::Name(Ident { text, span, meaning: Meaning::Unknown }), .. }) =
            &define.replacement
        {
            let error = Diagnostic::error(*span, format!("`{text}` is not a value that `{name}` can have"));
            self.errors.pop();
            self.errors.push(error.hint("write one of the same type as its default"));
        }

        if let ExprKind::Name(Ident { meaning: Meaning::Constant(Value::Function(..)), .. }) = define.value.kind {
            self.given_functions.insert(name.clone());
        }
        let is_members_own = define.kind == Definition::Let && self.in_step;
        if is_members_own || define.kind == Definition::Assign {
            self.could_be_shared.insert(name.clone());
        }
        let variable = match define.kind {
            _ if is_members_own && self.shared.contains(&name) => self.declare(0, &name),
            Definition::Let | Definition::Param | Definition::Group => return self.declare_here(&mut define.name),
            Definition::Assign => self.variable(&name).unwrap_or_else(|| self.declare(self.home, &name)),
            Definition::Update(_) => match self.variable(&name) {
                Some(variable) => variable,
                None => return self.report_unknown(&define.name, Role::Value),
            },
        };
        self.bind(&mut define.name, variable);
    }

    fn expression(&mut self, expression: &mut Expr, role: Role) {
        let inner = if role == Role::Group { role } else { Role::Value };
        match &mut expression.kind {
            ExprKind::Name(ident) => self.name(ident, role),
            ExprKind::List(items) => items.iter_mut().for_each(|item| self.expression(item, inner)),
            ExprKind::Binary(_, sides) => sides.iter_mut().for_each(|side| self.expression(side, inner)),
            ExprKind::Unary(_, operand) | ExprKind::Field(operand, _) => self.expression(operand, Role::Value),
            ExprKind::Index(parts) => parts.iter_mut().for_each(|part| self.expression(part, Role::Value)),
            ExprKind::Choice(parts) => parts.iter_mut().for_each(|part| self.expression(part, Role::Value)),
            ExprKind::Template(parts) => parts.iter_mut().for_each(|part| self.expression(part, Role::Value)),
            ExprKind::Map(entries) => entries.iter_mut().flatten().for_each(|part| self.expression(part, Role::Value)),
            ExprKind::Start(block) => self.block(block),
            ExprKind::Call(call) => self.call(call),
            ExprKind::Literal(_) | ExprKind::Bad => {}
        }
    }

    fn call(&mut self, call: &mut Call) {
        self.expression(&mut call.callee, Role::Callee);
        let builtin = match &call.callee.kind {
            ExprKind::Name(Ident { meaning: Meaning::Constant(Value::Builtin(builtin)), .. }) => Some(*builtin),
            _ => None,
        };
        let parameters = builtin.map_or(&[][..], Builtin::parameters);
        for (at, argument) in call.arguments.iter_mut().enumerate() {
            let named = |(name, _): &(Name, _)| parameters.iter().find(|parameter| parameter.name == &**name);
            let parameter = argument.name.as_ref().map_or(parameters.get(at), named);
            let is_group = parameter.is_some_and(|parameter| parameter.want == Want::Group);
            self.expression(&mut argument.value, if is_group { Role::Group } else { Role::Value });
        }
    }
}
