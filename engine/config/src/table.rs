//! One table, read key by key.

use std::collections::BTreeMap;

use downbeat_diagnostic::{Diagnostic, Span};
use serde::Deserialize;
use toml::de::{DeTable, ValueDeserializer};

use crate::{FromToml, Value};

#[derive(Clone, Debug)]
pub struct Field {
    pub key_span: Span,
    pub span: Span,
    pub value: Value,
}

#[derive(Clone, Debug, Default)]
pub struct Table {
    /// Its header.
    pub span: Span,
    pub fields: BTreeMap<String, Field>,
}

impl Table {
    pub(crate) fn new(span: Span, fields: DeTable, errors: &mut Vec<Diagnostic>) -> Self {
        let fields = fields.into_iter().filter_map(|(key, value)| {
            let (key_span, span) = (Span::new(span.source, key.span()), Span::new(span.source, value.span()));
            let value = Value::deserialize(ValueDeserializer::from(value));
            let value = value.map_err(|error| errors.push(Diagnostic::error(span, error.message()))).ok()?;
            Some((key.get_ref().to_string(), Field { key_span, span, value }))
        });
        Self { span, fields: fields.collect() }
    }

    /// Where a key's value is, or else the header.
    pub fn span_of(&self, key: &str) -> Span {
        self.fields.get(key).map_or(self.span, |field| field.span)
    }

    pub fn get<T: FromToml>(&self, key: &str, errors: &mut Vec<Diagnostic>) -> Option<T> {
        let field = self.fields.get(key)?;
        // A table or a list may hold a secret that nothing has yet been told of.
        let shown =
            || if field.value.is_table() || field.value.is_array() { "this".into() } else { field.value.to_string() };
        let error = |hint| Diagnostic::error(field.span, format!("`{key}` cannot be {}", shown())).hint(hint);
        T::from_toml(&field.value).map_err(|hint| errors.push(error(hint))).ok()
    }

    /// Reports each key that is not among `known`.
    pub fn refuse_others(&self, what: &str, known: &[&str], errors: &mut Vec<Diagnostic>) {
        for (key, field) in self.fields.iter().filter(|(key, _)| !known.contains(&key.as_str())) {
            let error = Diagnostic::error(field.key_span, format!("{what} has no key `{key}`"));
            errors.push(error.suggest(key, known.iter().copied()));
        }
    }
}
