//! The shape of each expression, and mixed units.

use downbeat_diagnostic::Span;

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
            ExprKind::Template(parts) => self.template(parts, site),
            ExprKind::Map(entries) => self.map(entries, site),
            ExprKind::Name(ident) => self.name(ident, site),
            ExprKind::List(items) => {
                let items: Vec<_> = items.iter().map(|item| self.expression(item, site)).collect();
                let exact = items.iter().map(|item| item.sample().filter(|_| item.is_exact() && self.is_sure(site)));
                let exact = exact.collect::<Option<_>>().and_then(|items| Value::list(items).ok());
                exact.map_or_else(|| Shape::list(items.into_iter()), Shape::Exactly)
            }
            ExprKind::Unary(operator, operand) => {
                let operand = self.expression(operand, site);
                self.derived(&operand, span, |value| operator.apply(value))
            }
            ExprKind::Binary(operator, sides) => {
                let left = self.expression(&sides[0], site);
                let is_needed = operator.decided_by().is_none_or(|decisive| left.exact_truth() == Some(!decisive));
                let right = self.expression(&sides[1], &site.sure_if(is_needed));
                self.binary(*operator, left, right, span)
            }
            ExprKind::Choice(parts) => {
                let holds = self.condition(&parts[0], site);
                let [yes, no] = [true, false].map(|taken| site.sure_if(holds == Some(taken)));
                self.expression(&parts[1], &yes).loosened().or(self.expression(&parts[2], &no).loosened())
            }
            ExprKind::Field(owner, name) => self.field(owner, name, span, site),
            ExprKind::Index(parts) => self.index(parts, span, site),
            ExprKind::Call(call) => self.call(call, span, site),
            ExprKind::Start(block) => {
                self.contained(|this| this.block(block, &site.alongside()));
                Shape::like(Value::Handle(Handle::SAMPLE))
            }
            ExprKind::Bad => Shape::Unknown,
        }
    }

    /// The shape of what `derive` makes of a value of this shape.
    pub(super) fn derived(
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
        if want == Want::Group && shape.members().is_some() {
            return shape;
        }
        self.derived(&shape, expression.span, |value| want.take(value.clone(), what, lab))
    }

    /// Whether it holds, if that is known.
    pub(super) fn condition(&mut self, expression: &'a Expr, site: &Site) -> Option<bool> {
        let shape = self.expression(expression, site);
        self.derived(&shape, expression.span, |value| value.truth().map(Value::Bool)).exact_truth()
    }

    /// The shape of one item of a list, a range or a group.
    pub(super) fn item(&mut self, collection: Shape, span: Span) -> Shape {
        let collection = collection.loosened();
        match (&collection, collection.sample()) {
            (Shape::ListOf(item, _), _) => (**item).clone(),
            (Shape::MapOf(_), _) => Shape::like(""),
            (_, Some(Value::Range(..))) => Shape::like(1),
            (_, Some(Value::Group(group))) => Shape::Among(group, 1, 1),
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
            Meaning::ComputerName => return self.members_own(ident, site, Shape::like("")),
            Meaning::Index => return self.members_own(ident, site, Shape::like(1)),
            Meaning::VariableOr(variable, builtin) => {
                return match self.variables.get(&variable.id) {
                    Some(shape @ (Shape::Unknown | Shape::Exactly(Value::Function(..)))) => shape.clone(),
                    _ => Shape::Exactly(Value::Builtin(*builtin)),
                };
            }
            Meaning::Vars => return self.members_own(ident, site, Shape::Unknown),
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
        if self.is_sure(site) { shape } else { shape.map(Shape::loosened) }.unwrap_or_default()
    }

    fn members_own(&mut self, ident: &Ident, site: &Site, shape: Shape) -> Shape {
        if matches!(site.who, Who::Conductor) {
            let message = format!("`{}` belongs to a member, but this runs on the conductor", ident.text);
            self.error(ident.span, message, "put it in a step");
        }
        shape
    }

    pub(super) fn binary(&mut self, operator: Binary, left: Shape, right: Shape, span: Span) -> Shape {
        let exact = left.is_exact() && right.is_exact();
        let loose = |shape: &Shape| shape.clone().loosened();
        if let (Shape::ListOf(..), Shape::ListOf(..), Binary::Add, false) =
            (loose(&left), loose(&right), operator, exact)
        {
            return loose(&left).or(loose(&right));
        }
        match (left.sample(), right.sample()) {
            (Some(Value::Group(_)), None | Some(Value::Group(_)))
                if operator == Binary::Subtract && !right.is_exact() =>
            {
                left.without(&right)
            }
            (Some(Value::Group(a)), Some(Value::Group(b))) if operator == Binary::Add && !exact => {
                let (both, most) = (a.union(&b), |shape: &Shape| shape.members().map_or(0, |(.., most)| most));
                let most = both.members.len().min(most(&left) + most(&right));
                Shape::Among(both.into(), 0, most)
            }
            (Some(a), Some(b)) => {
                self.sure(operator.apply(&a, &b), exact, span).map_or(Shape::Unknown, |value| Shape::new(value, exact))
            }
            (Some(Value::Text(_)), _) | (_, Some(Value::Text(_))) if operator == Binary::Add => Shape::like(""),
            _ if operator.compares() || operator.decided_by().is_some() => Shape::like(true),
            _ => Shape::Unknown,
        }
    }
}
