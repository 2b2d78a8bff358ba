//! Works out what a call of `read`, `csv` or `env` asks for, from what is known before the run.

use std::collections::HashMap;
use std::sync::Arc;

use downbeat_core::Lab;
use downbeat_diagnostic::{Diagnostic, Span};

use super::Reader;
use crate::ast::{Call, Define, Definition, Expr, ExprKind, Ident, Meaning, Program};
use crate::library::{Arguments, Builtin, Class, Misplaced};
use crate::misuse::Misuse;
use crate::syntax::MAX_NESTING;
use crate::value::Value;

pub(crate) struct Constants<'a> {
    lab: &'a Arc<Lab>,
    /// The params and the variables that are assigned once, outside any block, until they are worked out.
    defined: HashMap<u32, &'a Define>,
    known: HashMap<u32, Value>,
    /// What has been read, by its file of the score and its arguments.
    repeated: HashMap<String, Value>,
    depth: u32,
    pub reader: Reader<'a>,
}

/// Why an expression has no value.
enum Lack {
    /// This part of it gets one only in the run.
    Late(Span),
    /// It has a mistake, which is reported elsewhere.
    Mistake,
}

impl<'a> Constants<'a> {
    pub fn new(program: &'a Program, lab: &'a Arc<Lab>, reader: Reader<'a>) -> Self {
        let defined = program.definitions().filter_map(|define| {
            let id = define.name.variable()?.id;
            let is_plain = matches!(define.kind, Definition::Let | Definition::Assign | Definition::Param);
            (is_plain && program.assignments[id as usize] == 1).then_some((id, define))
        });
        Self { lab, defined: defined.collect(), known: HashMap::new(), repeated: HashMap::new(), depth: 0, reader }
    }

    /// What the call gives, unless it is a mistake, which is then reported once.
    pub fn input(&mut self, builtin: Builtin, call: &'a Call, span: Span) -> Option<Value> {
        if let Some(known) = self.reader.inputs.values.get(&span) {
            return known.clone();
        }
        let value = self.first_time(builtin, call, span).map_err(|why| self.reader.diagnostics.extend(why)).ok();
        self.reader.inputs.values.insert(span, value.clone());
        value
    }

    fn first_time(&mut self, builtin: Builtin, call: &'a Call, span: Span) -> Result<Value, Option<Diagnostic>> {
        let bound = builtin.bind(&call.arguments).map_err(|Misplaced(why, blamed)| why.at(blamed.unwrap_or(span)))?;
        let (mut arguments, mut key) = (Arguments::new(builtin), format!("{builtin:?} {:?}", span.source));
        for (at, argument) in bound.into_iter().zip(&call.arguments) {
            let value = self.value(&argument.value).map_err(|lack| {
                let Lack::Late(span) = lack else { return None };
                let message = format!("`{}` reads before the run, but this is known only during it", builtin.name());
                let hint = "use text, params, and variables that are assigned once outside any block";
                Some(Diagnostic::error(span, message).hint(hint))
            })?;
            key += &format!(" {at} {value:?}");
            arguments.give(at, argument, value, self.lab).map_err(|why| why.at(argument.value.span))?;
        }
        if let Some(value) = self.repeated.get(&key) {
            return Ok(value.clone());
        }
        let value = self.reader.give(&arguments, span).map_err(|why| why.at(span))?;
        self.repeated.insert(key, value.clone());
        Ok(value)
    }

    fn value(&mut self, expression: &'a Expr) -> Result<Value, Lack> {
        self.depth += 1;
        let value = if self.depth > MAX_NESTING { Err(Lack::Late(expression.span)) } else { self.within(expression) };
        self.depth -= 1;
        value
    }

    fn within(&mut self, expression: &'a Expr) -> Result<Value, Lack> {
        let (span, late) = (expression.span, Lack::Late(expression.span));
        let mut all = |parts: &'a [Expr]| parts.iter().map(|part| self.value(part)).collect::<Result<Vec<_>, _>>();
        let result = match &expression.kind {
            ExprKind::Literal(value) | ExprKind::Name(Ident { meaning: Meaning::Constant(value), .. }) => {
                Ok(value.clone())
            }
            ExprKind::Template(parts) => Value::joined(&all(parts)?),
            ExprKind::List(items) => Value::list(all(items)?),
            ExprKind::Binary(operator, sides) => all(&**sides).map(|sides| operator.apply(&sides[0], &sides[1]))?,
            ExprKind::Unary(operator, operand) => operator.apply(&self.value(operand)?),
            ExprKind::Choice(parts) => match self.value(&parts[0])?.truth() {
                Ok(holds) => Ok(self.value(&parts[if holds { 1 } else { 2 }])?),
                Err(misuse) => Err(misuse),
            },
            ExprKind::Name(Ident { meaning: Meaning::Variable(variable), text, .. }) => {
                if let Some(define) = self.defined.remove(&variable.id) {
                    let value = self.value(define.replacement.as_ref().unwrap_or(&define.value));
                    self.defined.extend(value.is_err().then_some((variable.id, define)));
                    self.known.insert(variable.id, value?);
                    self.reader.inputs.named_by.insert(text.clone());
                }
                return self.known.get(&variable.id).cloned().ok_or(late);
            }
            ExprKind::Call(call) => return self.input(input_of(call).ok_or(late)?, call, span).ok_or(Lack::Mistake),
            ExprKind::Bad | ExprKind::Name(Ident { meaning: Meaning::Unknown, .. }) => return Err(Lack::Mistake),
            _ => return Err(late),
        };
        result.map_err(|misuse: Misuse| {
            self.reader.diagnostics.push(misuse.at(span));
            Lack::Mistake
        })
    }
}

/// The builtin, if this calls `read`, `csv` or `env` by name.
fn input_of(call: &Call) -> Option<Builtin> {
    match call.callee.kind {
        ExprKind::Name(Ident { meaning: Meaning::Constant(Value::Builtin(builtin)), .. }) => {
            Some(builtin).filter(|builtin| builtin.class() == Class::Input)
        }
        _ => None,
    }
}
