//! The shape of each expression, and mixed units.

use downbeat_diagnostic::{Diagnostic, Span};

use super::shape::Shape;
use super::{Checker, Site, Who};
use crate::ast::{Expr, ExprKind, Ident, Meaning};
use crate::library::Want;
use crate::operators::Binary;
use crate::value::{Handle, Value};

impl<'a> Checker<'a> {
    pub(super) fn expression(&mut self, expression: &'a Expr, site: &Site) -> Shape {
        let span = expression.span;
        match &expression.kind {
            ExprKind::Literal(value) => Shape::Exactly(value.clone()),
            ExprKind::Template(_) => self.members_own(span, "`\\1`", site, Shape::like("")),
            ExprKind::Name(ident) => self.name(ident, site),
            ExprKind::List(items) => {
                let items: Vec<_> = items.iter().map(|item| self.expression(item, site)).collect();
                Shape::list(items.into_iter())
            }
            ExprKind::Unary(operator, operand) => {
                let operand = self.expression(operand, site);
                self.derived(&operand, span, |value| operator.apply(value))
            }
            ExprKind::Binary(operator, sides) => {
                let (left, right) = (self.expression(&sides[0], site), self.expression(&sides[1], site));
                self.binary(*operator, left, right, span)
            }
            ExprKind::Choice(parts) => {
                self.condition(&parts[0], site);
                self.expression(&parts[1], site).or(self.expression(&parts[2], site))
            }
            ExprKind::Field(owner, name) => self.field(owner, name, span, site),
            ExprKind::Index(parts) => {
                let (list, index) = (self.expression(&parts[0], site), self.expression(&parts[1], site));
                self.derived(&index, parts[1].span, |index| index.whole().map(|_| Value::Nothing));
                self.item(list, parts[0].span)
            }
            ExprKind::Call(call) => self.call(call, span, site),
            ExprKind::Start(block) => {
                self.block(block, &site.alongside());
                Shape::like(Value::Handle(Handle::SAMPLE))
            }
            ExprKind::Bad => Shape::Unknown,
        }
    }

    /// The shape of what `derive` makes of a value of this shape.
    fn derived(
        &mut self,
        shape: &Shape,
        span: Span,
        derive: impl FnOnce(&Value) -> Result<Value, crate::Misuse>,
    ) -> Shape {
        let derived = shape.sample().and_then(|value| self.sure(derive(&value), shape.is_exact(), span));
        derived.map_or(Shape::Unknown, |value| Shape::new(value, shape.is_exact()))
    }

    pub(super) fn wanted(&mut self, expression: &'a Expr, want: Want, what: &str, site: &Site) -> Shape {
        let (shape, lab) = (self.expression(expression, site), self.lab);
        self.derived(&shape, expression.span, |value| want.take(value.clone(), what, lab))
    }

    pub(super) fn condition(&mut self, expression: &'a Expr, site: &Site) {
        let shape = self.expression(expression, site);
        self.derived(&shape, expression.span, |value| value.truth().map(Value::Bool));
    }

    /// The shape of one item of a list, a range or a group.
    pub(super) fn item(&mut self, collection: Shape, span: Span) -> Shape {
        match (&collection, collection.sample()) {
            (Shape::ListOf(item), _) => (**item).clone(),
            (_, Some(Value::Range(..))) => Shape::like(1),
            (_, Some(group @ Value::Group(_))) => Shape::like(group),
            _ => {
                self.derived(&collection, span, |value| value.items(|_| true).map(|_| Value::Nothing));
                Shape::Unknown
            }
        }
    }

    pub(super) fn name(&mut self, ident: &Ident, site: &Site) -> Shape {
        let variable = match &ident.meaning {
            Meaning::Unknown => return Shape::Unknown,
            Meaning::Constant(value) => return Shape::Exactly(value.clone()),
            Meaning::ComputerName => return self.members_own(ident.span, "`computername`", site, Shape::like("")),
            Meaning::Vars => return self.members_own(ident.span, "`vars`", site, Shape::Unknown),
            Meaning::Variable(variable) => variable,
        };
        if let Some(define) = self.hoisted.get(&variable.id) {
            self.hoist(define);
        }
        let (shape, name) = (self.variables.get(&variable.id).cloned(), &ident.text);
        if site.in_order && !self.lost_track {
            if shape.is_none() {
                self.error(ident.span, format!("`{name}` has no value yet"), "assign it before this runs");
            } else if !site.in_step() && !self.set_by_conductor.contains(&variable.id) {
                let hint = "what a member assigns is its own; pass a number out with record() and recorded()";
                self.error(ident.span, format!("the conductor has no `{name}`"), hint);
            }
        }
        shape.unwrap_or_default()
    }

    fn members_own(&mut self, span: Span, what: &str, site: &Site, shape: Shape) -> Shape {
        if matches!(site.who, Who::Conductor) {
            self.error(span, format!("{what} belongs to a member, but this runs on the conductor"), "put it in a step");
        }
        shape
    }

    pub(super) fn binary(&mut self, operator: Binary, left: Shape, right: Shape, span: Span) -> Shape {
        if let (Shape::ListOf(_), Shape::ListOf(_), Binary::Add) = (&left, &right, operator) {
            return left.or(right);
        }
        let exact = left.is_exact() && right.is_exact();
        match (left.sample(), right.sample()) {
            (Some(Value::Group(_)), None | Some(Value::Group(_)))
                if operator == Binary::Subtract && !right.is_exact() =>
            {
                left.sample().map_or(Shape::Unknown, Shape::like)
            }
            (Some(a), Some(b)) => {
                self.sure(operator.apply(&a, &b), exact, span).map_or(Shape::Unknown, |value| Shape::new(value, exact))
            }
            (Some(Value::Text(_)), _) | (_, Some(Value::Text(_))) if operator == Binary::Add => Shape::like(""),
            _ if operator.compares() || operator.decided_by().is_some() => Shape::like(true),
            _ => Shape::Unknown,
        }
    }

    fn field(&mut self, owner: &'a Expr, name: &str, span: Span, site: &Site) -> Shape {
        let shape = self.expression(owner, site);
        if let (ExprKind::Name(Ident { meaning: Meaning::Vars, .. }), Who::Members(cast, groups)) =
            (&owner.kind, &site.who)
            && let Some(vars) = cast.vars.as_ref().filter(|vars| !vars.contains(name))
        {
            let error = Diagnostic::error(span, format!("no member of {} has `vars.{name}`", self.step_at(*groups)));
            let error = error.hint(format!("add vars = {{ {name} = ... }} to the lab file"));
            self.errors.push(error.suggest(name, vars.iter().map(String::as_str)));
        }
        if matches!(name, "vars" | "address") && !shape.is_exact() {
            return Shape::Unknown;
        }
        self.derived(&shape, span, |value| value.field(name)).loosened()
    }
}
