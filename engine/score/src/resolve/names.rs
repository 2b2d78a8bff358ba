//! Looks one name up, and says what was perhaps meant when there is none.

use downbeat_diagnostic::{Diagnostic, nearest, suggestion};

use super::Resolver;
use crate::ast::{Ident, Meaning, Variable};
use crate::group::Group;
use crate::library::Builtin;
use crate::syntax::MEMBER;
use crate::value::Value;

const KEYWORDS: &[&str] = &[
    "action", "function", "group", "param", "secret", "import", "let", "for", "while", "return", "break", "test",
    "par", "try", "setup", "reset", "suite", "usecase", "with", "combine", "retry", "until",
];

/// Looking for near names is slow in a large lab, and only so many mistakes are shown.
const MOST_SUGGESTIONS: usize = 100;

/// Where a name stands.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Value,
    Group,
    Callee,
}

impl Resolver<'_> {
    pub(super) fn variable(&self, name: &str) -> Option<Variable> {
        self.scopes.iter().rev().find_map(|scope| scope.names.get(name).copied())
    }

    pub(super) fn name(&mut self, ident: &mut Ident, role: Role) {
        ident.meaning = self.meaning(&ident.text, role).unwrap_or(Meaning::Unknown);
        match (&ident.meaning, role) {
            (Meaning::Unknown, _) => self.report_unknown(ident, role),
            (Meaning::Constant(Value::Builtin(_)), Role::Callee) => _ = self.called_builtins.insert(ident.text.clone()),
            (Meaning::Constant(Value::Function(..)), Role::Value | Role::Group) => self.passes_functions = true,
            // It is a rate too, as in `rate = max`.
            (Meaning::Constant(Value::Builtin(Builtin::Max)), _) => {}
            (Meaning::Constant(Value::Builtin(_) | Value::Null) | Meaning::Index, _) => {
                self.undeclared.insert(ident.text.clone());
            }
            _ => {}
        }
        if let Meaning::Constant(Value::Builtin(builtin)) | Meaning::VariableOr(_, builtin) = ident.meaning
            && !self.uses.contains(&builtin)
        {
            self.uses.push(builtin);
        }
    }

    /// The score's own names come before the lab's and the builtins, so that a new builtin breaks no score. But a
    /// variable named `count` does not hide `count(g)`, unless it holds a function.
    fn meaning(&self, name: &str, role: Role) -> Option<Meaning> {
        let function = || self.functions.get_key_value(name).map(|(name, &id)| Value::Function(id, name.clone()));
        let builtin = || Builtin::named(name).map(Value::Builtin);
        let group = || Group::named(self.lab, name).map(Value::from);
        if let Some(own) = Builtin::named(name).filter(|_| role == Role::Callee) {
            let variable = self.variable(name).filter(|_| self.passes_functions && function().is_none());
            let either = variable.map(|variable| Meaning::VariableOr(variable, own));
            return either.or_else(|| function().or_else(builtin).map(Meaning::Constant));
        }
        let constant = || match role {
            Role::Group => group().or_else(function).or_else(builtin),
            _ => function().or_else(group).or_else(builtin),
        };
        self.variable(name).map(Meaning::Variable).or_else(|| constant().map(Meaning::Constant)).or(match name {
            "on" => Some(Meaning::Constant(true.into())),
            "off" => Some(Meaning::Constant(false.into())),
            "null" => Some(Meaning::Constant(Value::Null)),
            "vars" => Some(Meaning::Vars),
            "index" => Some(Meaning::Index),
            MEMBER => Some(Meaning::ComputerName),
            _ => name.eq_ignore_ascii_case("computername").then_some(Meaning::ComputerName),
        })
    }

    pub(super) fn report_unknown(&mut self, ident: &Ident, role: Role) {
        let name = &*ident.text;
        let message = match role {
            Role::Value => format!("nothing is named `{name}`"),
            Role::Group => format!("no group named `{name}`"),
            Role::Callee => format!("no action, function or operation named `{name}`"),
        };
        let hint = (self.errors.len() < MOST_SUGGESTIONS).then(|| self.hint(name, role));
        self.errors.push(Diagnostic { hint, ..Diagnostic::error(ident.span, message) });
        self.undeclared.insert(ident.text.clone());
    }

    fn hint(&self, name: &str, role: Role) -> String {
        let is_value = |part: &str| self.meaning(part, Role::Value).is_some() || part.parse::<f64>().is_ok();
        if let Some((at, _)) =
            name.match_indices('-').take(10).find(|&(at, _)| is_value(&name[..at]) && is_value(&name[at + 1..]))
            && !(self.lab.groups.contains_key(&name[..at]) && name[at + 1..].parse::<f64>().is_ok())
        {
            return format!("subtraction needs spaces: `{} - {}`", &name[..at], &name[at + 1..]);
        }
        let variables = self.scopes.iter().flat_map(|scope| scope.names.keys()).map(|name| &**name);
        let groups = self.lab.groups.keys().map(|name| &**name);
        let callable =
            self.functions.keys().map(|name| &**name).chain(Builtin::ALL.iter().map(|builtin| builtin.name()));
        let near = match role {
            Role::Value => nearest(
                name,
                variables.chain(groups).chain(callable).chain(["computername", "index", "vars", "true", "false"]),
            ),
            Role::Group => nearest(name, variables.chain(groups)),
            Role::Callee => nearest(name, variables.chain(callable).chain(KEYWORDS.iter().copied())),
        };
        match (near, role) {
            _ if ["var", "const"].contains(&name) => "declare a variable with `let`".into(),
            (_, Role::Callee) if name == "retry" => "write retry <tries = 3> { ... }".into(),
            (_, Role::Callee) if name == "until" => "write until <timelimit = 30s> CONDITION".into(),
            (Some(near), _) if near == name => format!("`{name}` starts a statement, which is incomplete here"),
            (Some(near), _) => format!("did you mean `{near}`?"),
            (None, Role::Value) if ["error", "dropped"].contains(&name) => "it is known only inside `catch`".into(),
            (None, Role::Value) => format!("declare it with `let`, or write \"{name}\" for text"),
            (None, Role::Callee) => format!("define it with `action {name}() {{ ... }}`, or import it"),
            (None, Role::Group) => {
                let own = self.lab.components.iter().flat_map(|component| &component.groups).map(|name| &**name);
                let mut groups: Vec<_> = own.chain(["all", "laptops", "access_points", "servers"]).collect();
                groups.sort_unstable();
                groups.dedup();
                suggestion(name, groups).unwrap_or_default()
            }
        }
    }
}
