//! The params that are secret: those declared with `secret`, and those whose name says so.

use std::collections::BTreeMap;

use downbeat_core::units::{Dimension, Quantity};
use downbeat_diagnostic::{Diagnostic, SourceId, Sources};
use downbeat_secret::{MASK, conceal, is_secret_number, mask, says_secret, variable_for};

use crate::ast::{Define, Definition, Expr, ExprKind, Program};
use crate::syntax::free_text;
use crate::value::Value;

/// The values that were given for secrets, each by the name of its environment variable.
pub type Secrets = BTreeMap<String, String>;

impl Define {
    /// Whether it is secret, if its value is of a kind that can be.
    pub fn may_be_secret(&self) -> bool {
        self.kind == Definition::Param && (self.is_declared_secret || says_secret(&self.name.text))
    }

    /// Whether it is a secret that nobody has given, for which a dry run has only a stand-in.
    pub(crate) fn lacks_secret(&self) -> bool {
        let value = &self.replacement.as_ref().unwrap_or(&self.value).kind;
        matches!(value, ExprKind::Literal(Value::Text(text)) if &**text == MASK) && self.may_be_secret()
    }

    pub fn holds_secret(&self, value: &Value) -> bool {
        self.may_be_secret() && !self.secrets_in(value).is_empty()
    }

    /// Has this value of it masked from now on, if it is secret.
    pub fn conceal(&self, value: &Value) {
        if self.may_be_secret() {
            self.secrets_in(value).iter().for_each(|secret| conceal(secret));
        }
    }

    fn secrets_in(&self, value: &Value) -> Vec<String> {
        match value {
            Value::Text(text) if !text.is_empty() => vec![text.to_string()],
            &Value::Quantity(Quantity { value: number, dimension: Dimension::Number })
                if is_secret_number(&self.name.text, number) =>
            {
                vec![value.to_string()]
            }
            Value::List(list) => list.items.iter().flat_map(|item| self.secrets_in(item)).collect(),
            Value::Map(map) => map.iter().flat_map(|(_, value)| self.secrets_in(value)).collect(),
            _ => Vec::new(),
        }
    }

    /// Those values that need no working out are concealed at once, so that no mistake can show them.
    fn conceal_literals(&self, expression: &Expr) {
        match &expression.kind {
            ExprKind::Literal(value) => self.conceal(value),
            ExprKind::List(items) => items.iter().for_each(|item| self.conceal_literals(item)),
            ExprKind::Map(entries) => entries.iter().for_each(|[_, value]| self.conceal_literals(value)),
            _ => {}
        }
    }
}

/// Conceals what is written for each secret. With `are_needed`, refuses one that has no value.
pub fn admit(program: &Program, are_needed: bool, errors: &mut Vec<Diagnostic>) {
    for define in program.definitions().filter(|define| define.may_be_secret()) {
        [&define.value].into_iter().chain(&define.replacement).for_each(|value| define.conceal_literals(value));
        if are_needed && define.lacks_secret() {
            let name = &define.name.text;
            let hint = format!("set {}, or give it with --secrets FILE or --set", variable_for(name));
            errors.push(Diagnostic::error(define.name.span, format!("the secret `{name}` has no value")).hint(hint));
        }
    }
}

impl Program {
    /// One of its files as a run's folder keeps it: a score that still runs, line for line, in which a secret param
    /// has no value and no string or comment holds a secret. `params` are the values that they had.
    pub fn masked_text(
        &self,
        sources: &Sources,
        file: SourceId,
        params: &BTreeMap<downbeat_core::Name, Value>,
    ) -> String {
        let mut text = sources[file].text.clone();
        if !downbeat_secret::any() {
            return text;
        }
        let own = self.definitions().filter(|define| define.name.span.source == file && !define.is_declared_secret);
        let mut secret: Vec<_> = own
            .filter(|define| {
                let default = if let ExprKind::Literal(value) = &define.value.kind { Some(value) } else { None };
                let mut values = params.get(&define.name.text).into_iter().chain(default);
                values.any(|value| !matches!(value, Value::List(_) | Value::Map(_)) && define.holds_secret(value))
            })
            .map(|define| define.written.range())
            .collect();
        secret.sort_by_key(|default| std::cmp::Reverse(default.start));
        for default in secret {
            let lines = "\n".repeat(text[default.clone()].matches('\n').count());
            text.replace_range(default, &format!("\"{MASK}\"{lines}"));
        }
        for stretch in free_text(&text, file).into_iter().rev() {
            if let std::borrow::Cow::Owned(masked) = mask(&text[stretch.clone()]) {
                let lost = text[stretch.clone()].matches('\n').count() - masked.matches('\n').count();
                text.replace_range(stretch, &(masked + &"\n".repeat(lost)));
            }
        }
        text
    }
}
