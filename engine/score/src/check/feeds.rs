//! Names in quotes that nothing feeds: summaries without samples, undeclared pools, and needed tests.

use std::collections::BTreeMap;

use downbeat_diagnostic::{Diagnostic, Span, nearest};

use super::Site;
use super::shape::Shape;
use crate::ast::Program;
use crate::library::{Ability, Arguments, Builtin, Class};
use crate::value::Value;

/// Stands for a name that is only known in a run.
const ANY: &str = "";

#[derive(Default)]
pub struct Feeds {
    /// By summary and name: whether something outside a `model` body feeds it.
    fed: BTreeMap<(&'static str, String), bool>,
    tests: Vec<String>,
    read: Vec<(Builtin, String, Span, bool)>,
}

impl Feeds {
    pub fn feed(&mut self, summary: Builtin, name: &str, site: &Site) {
        *self.fed.entry((summary.name(), name.to_owned())).or_default() |= !site.in_model;
    }

    /// A test, whose name is known unless it is worked out in the run.
    pub fn note_test(&mut self, name: &Shape) {
        self.tests.push(if let Shape::Exactly(Value::Text(name)) = name { name.to_string() } else { ANY.into() });
    }

    /// Why a test cannot need this one, given the tests so far.
    pub fn unmet_need(&self, needed: &str, span: Span) -> Option<Diagnostic> {
        let error = || {
            Diagnostic::error(span, format!("no test named `{needed}` comes before this one"))
                .hint("move that test above it")
        };
        (!self.tests.iter().any(|test| [needed, ANY].contains(&test.as_str())))
            .then(|| error().suggest(needed, self.tests.iter().map(String::as_str)))
    }

    pub fn note(&mut self, call: &Arguments, first: &Shape, span: Span, site: &Site) {
        let name = if let Shape::Exactly(Value::Text(name)) = first { name } else { ANY };
        match call.builtin {
            Builtin::Record => self.feed(Builtin::Recorded, name, site),
            Builtin::Recorded | Builtin::Durations if name != ANY => {
                self.read.push((call.builtin, name.into(), span, site.in_model))
            }
            Builtin::Pool | Builtin::Semaphore | Builtin::Lock => self.feed(Builtin::Acquire, name, site),
            Builtin::Acquire if name != ANY => self.read.push((call.builtin, name.into(), span, true)),
            Builtin::Delivery => self.read.push((call.builtin, ANY.into(), span, site.in_model)),
            Builtin::Request => {}
            other if other.class() == Class::Performed(Ability::Traffic) => self.feed(Builtin::Delivery, ANY, site),
            _ => {}
        }
        if call.builtin.is_operation() {
            self.feed(Builtin::Durations, call.builtin.name(), site);
        }
    }

    pub fn report(&self, program: &Program, errors: &mut Vec<Diagnostic>) {
        for (summary, name, span, in_model) in &self.read {
            let fed =
                [name, ANY].iter().filter_map(|&name| self.fed.get(&(summary.name(), name.to_owned())).copied()).max();
            let known = self.fed.keys().filter(|(own, _)| *own == summary.name()).map(|(_, name)| name.as_str());
            let known = known
                .filter(|own| !own.is_empty() && (Builtin::named(own).is_none() || nearest(name, [*own]).is_some()));
            match fed {
                None if *summary == Builtin::Durations && Builtin::named(name).is_none() && !program.incomplete => {
                    errors.push(Diagnostic::error(*span, format!("no action named `{name}`")).suggest(name, known));
                }
                None if *summary == Builtin::Acquire => {
                    let error = Diagnostic::error(*span, format!("no pool or semaphore named `{name}`"));
                    errors.push(error.hint("declare it with pool() or semaphore()").suggest(name, known));
                }
                None => errors
                    .push(Diagnostic::warning(*span, "nothing in the score feeds this summary").suggest(name, known)),
                Some(false) if !in_model => errors.push(
                    Diagnostic::warning(*span, "only `model` bodies feed this summary")
                        .hint("in a real run it has no samples, and an `expect` on it fails"),
                ),
                Some(_) => {}
            }
        }
    }
}
