//! Checks of statements, and of where each may stand.

use std::rc::Rc;

use downbeat_diagnostic::{Diagnostic, Span};

use super::patience::StepsWithin;
use super::shape::{Cast, Shape};
use super::{Checker, Site, Who};
use crate::ast::*;
use crate::library::{Builtin, Want};
use crate::options::OptionName;
use crate::value::Value;

/// The largest value that a variable is known by, in bytes.
const LARGEST_EXACT: usize = 4096;
/// How many of a list's items a loop is walked with.
const MOST_ROUNDS: usize = 16;

impl<'a> Checker<'a> {
    pub(super) fn block(&mut self, block: &'a Block, site: &Site) {
        block.statements.iter().for_each(|statement| self.statement(statement, site));
        if let Some(reset) = &block.reset {
            self.error(reset.0, "`reset` cannot stand here", "put it directly inside a test");
        }
    }

    /// The block of a test, of a test function, or of the score itself.
    pub(super) fn test_body(&mut self, block: &'a Block, site: &Site) {
        let before = self.may_have_left;
        for statement in &block.statements {
            match &statement.kind {
                StmtKind::Setup(statements) => statements.iter().for_each(|statement| self.statement(statement, site)),
                StmtKind::Define(define) if block.frame.level == 0 && define.kind == Definition::Param => {
                    self.hoist(define)
                }
                StmtKind::Define(define) if block.frame.level == 0 && define.kind == Definition::Group => {
                    self.hoist(define)
                }
                _ => self.statement(statement, site),
            }
        }
        self.may_have_left = before;
        if let Some(reset) = &block.reset {
            self.block(&reset.1, &Site { tier: Some(Tier::Test), ..site.clone() });
        }
    }

    fn statement(&mut self, statement: &'a Stmt, site: &Site) {
        let span = statement.span;
        match &statement.kind {
            StmtKind::Expr(value) => drop(self.expression(value, site)),
            StmtKind::Define(define) if define.kind == Definition::Param => {
                self.error(
                    define.name.span,
                    format!(
                        "a `{}` cannot stand inside a block",
                        if define.is_declared_secret { "secret" } else { "param" }
                    ),
                    "move it to the top of the score",
                );
            }
            StmtKind::Define(define) => self.define(define, site),
            StmtKind::Block(block) => self.block(block, site),
            StmtKind::If(branches, otherwise) => {
                let mut rest = site.clone();
                for (condition, block) in branches {
                    let holds = self.condition(condition, &rest);
                    self.block(block, &rest.sure_if(holds == Some(true)));
                    rest = rest.sure_if(holds == Some(false));
                }
                otherwise.iter().for_each(|block| self.block(block, &rest));
            }
            StmtKind::Loop(repeat) => self.repetition(repeat, site),
            StmtKind::Break | StmtKind::Continue if !site.can_break => {
                let hint = "a loop around a step, `par`, `start`, a test or a function is out of its reach";
                self.error(span, format!("this `{}` is in no loop", self.sources.text(span)), hint);
            }
            StmtKind::Break | StmtKind::Continue => self.may_have_left = true,
            StmtKind::Return(value) => {
                let shape = value.as_ref().map_or(Shape::Unknown, |value| self.expression(value, site));
                self.returns.push(shape.loosened());
                self.may_have_left = true;
            }
            StmtKind::Par(branches) => {
                branches.iter().for_each(|branch| self.contained(|this| this.statement(branch, &site.alongside())));
            }
            StmtKind::Step(step) => self.step(step, span, site),
            StmtKind::Try(attempt) => self.attempt(attempt, site),
            StmtKind::Retry(retry) => self.under_options(&retry.options, site, |this, site| {
                this.block(&retry.body, &Site { in_order: false, ..site.clone() });
            }),
            StmtKind::Until(until) => {
                self.options(&until.options, site);
                self.condition(&until.condition, &Site { in_order: false, ..site.clone() });
                until.every.iter().for_each(|every| drop(self.wanted(every, Want::Duration, "every", site)));
            }
            StmtKind::Section(section) => self.section(section, site),
            StmtKind::With(with) => self.with(with, site),
            StmtKind::Combine(combine) => self.combine(combine, span, site),
            StmtKind::Setup(_) => self.error(span, "`setup` cannot stand here", "put it directly inside a test"),
            StmtKind::Import(_) => {
                self.error(span, "an `import` cannot stand inside a block", "move it to the top of the score")
            }
        }
    }

    /// Walks a param or a group, unless a use above it has done so.
    pub(super) fn hoist(&mut self, define: &'a Define) {
        if define.name.variable().is_some_and(|variable| self.hoisted.remove(&variable.id).is_some())
            && self.stack < 1000
        {
            self.stack += 20;
            let outer = (std::mem::take(&mut self.may_have_left), std::mem::take(&mut self.calling));
            self.define(define, &Site { is_sure: true, ..Site::new(Who::Conductor) });
            (self.may_have_left, self.calling) = outer;
            self.stack -= 20;
        }
    }

    fn define(&mut self, define: &'a Define, site: &Site) {
        let mut shape = match define.kind {
            Definition::Group => self.wanted(&define.value, Want::Group, "group", site),
            _ => self.expression(&define.value, site),
        };
        if let Some(replacement) = &define.replacement {
            let given = self.expression(replacement, site);
            if let (Some(default), Some(value)) = (shape.sample(), given.sample())
                && !value.can_replace(&default)
            {
                let message = format!("`{}` is {}, not {}", define.name.text, default.noun(), value.noun());
                self.error(
                    replacement.span,
                    message,
                    format!("its default is {}", self.sources.text(define.value.span)),
                );
            } else {
                shape = given;
            }
        }
        if define.lacks_secret() {
            shape = shape.loosened();
        }
        if let Some(minimum) = &define.minimum {
            let count = self.wanted(minimum, Want::Portion, "min", site).exact_count();
            if let Some((count, (.., most))) = count.zip(shape.members()).filter(|&(count, (.., most))| count > most) {
                let message = format!("`{}` can never have its `min` of {count}", define.name.text);
                let hint = format!("it has {most} at most; lower this, or write a percentage");
                self.errors.push(Diagnostic::unused(minimum.span, message).hint(hint));
            }
        }
        if let Definition::Update(operator) = define.kind {
            let current = self.name(&define.name, site);
            shape = self.binary(operator, current, shape, define.name.span.to(define.value.span));
        }
        self.assign(&define.name, shape, site);
    }

    pub(super) fn assign(&mut self, name: &Ident, shape: Shape, site: &Site) {
        let Some(Variable { id, level, .. }) = name.variable() else { return };
        if !site.in_step() {
            self.set_by_conductor.insert(id);
        }
        // A function's earlier walk may be reused, so what it assigns outside itself is not known to be the latest.
        let is_known = self.is_sure(site)
            && self.program.assignments[id as usize] == 1
            && (level > 0 || self.calling.is_empty())
            && shape.sample().is_some_and(|value| value.weight() <= LARGEST_EXACT);
        let mut shape = if is_known { shape } else { shape.loosened() };
        // A variable that changes may change its type, but one that starts with a unit hardly ever does.
        if self.program.assignments[id as usize] > 1 {
            let has_unit = matches!(shape.sample(), Some(Value::Quantity(q)) if q.as_dimension(downbeat_core::units::Dimension::Number).is_none());
            let before = self.variables.get(&id).cloned().unwrap_or_else(|| shape.clone());
            shape = if has_unit { before.or(shape) } else { Shape::Unknown };
        }
        self.variables.insert(id, shape);
    }

    fn repetition(&mut self, repeat: &'a Loop, site: &Site) {
        let mut rounds = Vec::new();
        let is_entered;
        if let Some(variable) = &repeat.variable {
            let over = self.expression(&repeat.over, site);
            rounds = known_rounds(&over);
            is_entered = !rounds.is_empty() || over.members().is_some_and(|(_, least, _)| least > 0);
            let item = self.item(over, repeat.over.span);
            self.assign(variable, item, site);
        } else {
            is_entered = self.condition(&repeat.over, site) == Some(true);
        }
        let inside = Site { can_break: true, in_order: false, ..site.sure_if(is_entered) };
        if let Some(every) = &repeat.every {
            self.wanted(every, Want::Duration, "every", site);
        }
        let (before, returns) = (self.may_have_left, self.returns.len());
        self.block(&repeat.body, &inside);
        for item in rounds {
            let Some(variable) = repeat.variable.as_ref().filter(|_| self.is_sure(&inside) && self.exact_walks > 0)
            else {
                break;
            };
            self.exact_walks -= 1;
            self.assign(variable, Shape::Exactly(item), &inside);
            self.block(&repeat.body, &inside);
        }
        // A `while` that holds at first may be waiting for `ctl set` to change a param.
        self.may_have_left = before || self.returns.len() > returns || (repeat.variable.is_none() && is_entered);
    }

    fn with(&mut self, with: &'a With, site: &Site) {
        let callee =
            if let ExprKind::Call(call) = &with.call.kind { Some(self.expression(&call.callee, site)) } else { None };
        if !matches!(callee, Some(Shape::Exactly(Value::Builtin(Builtin::Lock | Builtin::Acquire)))) {
            self.error(
                with.call.span,
                "`with` holds only what `lock` or `acquire` takes",
                "write with lock(\"name\") { ... }",
            );
        }
        self.expression(&with.call, site);
        with.variable.iter().for_each(|variable| self.assign(variable, Shape::Unknown, site));
        self.block(&with.body, site);
    }

    pub(super) fn options(&mut self, options: &'a [Setting], site: &Site) -> Vec<Shape> {
        let mut shapes = Vec::new();
        for option in options {
            let shape = self.wanted(&option.value, option.name.want(), option.name.as_str(), site);
            if let (OptionName::Watch, Shape::Exactly(Value::Function(id, _))) = (option.name, &shape) {
                self.call_function(*id, &[], Vec::new(), option.value.span, site);
            }
            shapes.push(shape);
        }
        self.together(options, &shapes);
        shapes
    }

    fn step(&mut self, step: &'a Step, span: Span, site: &Site) {
        let groups = step.groups.iter().map(|group| group.span).reduce(Span::to).unwrap_or(span);
        if let Who::Members(_, outer) = site.who {
            self.error(
                groups,
                "steps do not nest",
                format!("this is inside {}; put them one after the other", self.step_at(outer)),
            );
        }
        let shapes: Vec<_> = step.groups.iter().map(|group| self.wanted(group, Want::Group, "a step", site)).collect();
        let who = Who::Members(self.cast(&shapes), groups);
        let largest = shapes.iter().map(|shape| shape.members().map_or(usize::MAX, |(.., most)| most)).max();
        self.under_options(&step.options, site, |this, site| {
            this.steps.add(StepsWithin { largest, has_factor: false });
            let site = Site { who, can_break: false, ..site.sure_if(largest > Some(0)) };
            this.contained(|this| this.block(&step.body, &site));
        });
    }

    pub(super) fn cast(&mut self, shapes: &[Shape]) -> Rc<Cast> {
        let key: String = shapes.iter().map(Shape::key).collect();
        self.casts.entry(key.clone()).or_insert_with(|| Rc::new(Cast::new(key, shapes, &self.abilities))).clone()
    }

    fn attempt(&mut self, attempt: &'a Try, site: &Site) {
        let is_handled = !attempt.catches.is_empty();
        self.under_options(&attempt.options, site, |this, site| this.block(&attempt.body, &site.sure_if(!is_handled)));
        for catch in &attempt.catches {
            if site.in_step() && catch.level != Exception::Local {
                let message = format!("a `{}` cannot be caught inside a step", catch.level);
                self.error(catch.span, message, "put this `try` around the step, or catch (local_exception)");
            }
            for (variable, shape) in
                catch.variables.iter().zip([Shape::like(""), Shape::list([Shape::like("")].into_iter())])
            {
                self.assign(variable, shape, site);
            }
            let can_break = site.can_break && catch.level != Exception::Component;
            self.block(&catch.body, &Site { can_break, ..site.sure_if(false) });
        }
    }

    fn section(&mut self, section: &'a Section, site: &Site) {
        let tier = section.tier;
        let name = self.wanted(&section.name, Want::Shown, "a name", site);
        for needs in section
            .options
            .iter()
            .filter(|option| option.name == OptionName::Needs && site.in_order && !self.lost_track)
        {
            let listed =
                if let ExprKind::List(items) = &needs.value.kind { items } else { std::slice::from_ref(&needs.value) };
            for item in listed {
                if let ExprKind::Literal(Value::Text(needed)) = &item.kind {
                    self.errors.extend(self.feeds.unmet_need(needed, item.span));
                }
            }
        }
        if tier == Tier::Test {
            self.feeds.note_test(&name);
        }
        self.place_section(tier, section.name.span, site);
        self.under_options(&section.options, site, |this, site| {
            let inside = Site { tier: Some(tier), can_break: false, ..site.clone() };
            if tier == Tier::Test { this.test_body(&section.body, &inside) } else { this.block(&section.body, &inside) }
        });
    }

    pub(super) fn place_section(&mut self, tier: Tier, span: Span, site: &Site) {
        let (around, hint) = match site.tier {
            _ if site.in_step() => ("a step".into(), "put the step inside it instead"),
            _ if site.in_parallel => {
                ("`par` or `start`".into(), "tests run one at a time, since each has the whole lab")
            }
            Some(outer) if outer >= tier => (format!("a {outer}"), "a suite holds use cases, and they hold tests"),
            _ => return,
        };
        self.error(span, format!("a {tier} cannot be inside {around}"), hint);
    }
}

/// Items that a loop over this is sure to visit: a list's first few, or both ends of a range.
fn known_rounds(over: &Shape) -> Vec<Value> {
    match over {
        Shape::Exactly(Value::List(list)) => list.items.iter().take(MOST_ROUNDS).cloned().collect(),
        &Shape::Exactly(Value::Range(first, last)) if first <= last => {
            [first, last].map(|end| Value::number(end as f64)).into()
        }
        _ => Vec::new(),
    }
}
