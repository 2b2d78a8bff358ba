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
        !self.secrets_in(value).is_empty()
    }

    /// Has what is secret in this value of it masked from now on.
    pub fn conceal(&self, value: &Value) {
        self.secrets_in(value).iter().for_each(|secret| conceal(secret));
    }

    fn secrets_in(&self, value: &Value) -> Vec<String> {
        if self.kind == Definition::Param {
            named_secrets(&self.name.text, value, self.is_declared_secret)
        } else {
            Vec::new()
        }
    }
}

/// The secrets in a value of this name: all the text below a name or a key that says so, or else `is_within` one.
pub(crate) fn named_secrets(name: &str, value: &Value, is_within: bool) -> Vec<String> {
    let is_secret = || is_within || says_secret(name);
    match value {
        Value::Text(text) if !text.is_empty() && is_secret() => vec![text.to_string()],
        &Value::Quantity(Quantity { value: number, dimension: Dimension::Number })
            if is_secret_number(name, number) =>
        {
            vec![value.to_string()]
        }
        Value::List(list) => list.items.iter().flat_map(|item| named_secrets(name, item, is_within)).collect(),
        Value::Map(map) => {
            let is_secret = is_secret();
            map.iter().flat_map(|(key, value)| named_secrets(key, value, is_secret)).collect()
        }
        _ => Vec::new(),
    }
}

/// Those values that need no working out are concealed at once, so that no mistake can show them.
fn conceal_literals(name: &str, expression: &Expr, is_within: bool) {
    match &expression.kind {
        ExprKind::Literal(value) => named_secrets(name, value, is_within).iter().for_each(|secret| conceal(secret)),
        ExprKind::List(items) => items.iter().for_each(|item| conceal_literals(name, item, is_within)),
        ExprKind::Map(entries) => {
            for [key, value] in entries {
                let key = if let ExprKind::Literal(Value::Text(key)) = &key.kind { key } else { "" };
                conceal_literals(key, value, is_within || says_secret(name));
            }
        }
        _ => {}
    }
}

/// Conceals what is written for each secret. With `are_needed`, refuses one that has no value.
pub fn admit(program: &Program, are_needed: bool, errors: &mut Vec<Diagnostic>) {
    for define in program.definitions().filter(|define| define.kind == Definition::Param) {
        let written = [&define.value].into_iter().chain(&define.replacement);
        written.for_each(|value| conceal_literals(&define.name.text, value, define.is_declared_secret));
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
