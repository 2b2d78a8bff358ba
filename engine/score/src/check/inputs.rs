//! Calls of `read`, `csv` and `env`, which are made here.

use downbeat_diagnostic::Span;

use super::Checker;
use super::shape::Shape;
use crate::ast::{Call, ExprKind, Ident, Meaning};
use crate::inputs::not_by_name;
use crate::library::Class;
use crate::value::Value;

impl<'a> Checker<'a> {
    /// `None` if it is a call of something else.
    pub(super) fn input(&mut self, call: &'a Call, callee: &Shape, span: Span) -> Option<Shape> {
        let Shape::Exactly(Value::Builtin(builtin)) = *callee else { return None };
        if builtin.class() != Class::Input {
            return None;
        }
        let ExprKind::Name(Ident { meaning: Meaning::Constant(_) | Meaning::VariableOr(..), .. }) = call.callee.kind
        else {
            self.errors.push(not_by_name().at(call.callee.span));
            return Some(Shape::Unknown);
        };
        Some(match self.constants.input(builtin, call, span) {
            Some(Value::Text(text)) if &*text == downbeat_secret::MASK => Shape::like(""),
            Some(text @ Value::Text(_)) => Shape::Exactly(text),
            Some(rows) => Shape::Exactly(rows).loosened(),
            None => Shape::Unknown,
        })
    }
}
