//! `--set lab.TABLE.KEY=VALUE`.

use downbeat_config::{Field, Table, Value};
use downbeat_core::Kind;
use downbeat_diagnostic::{Diagnostic, Span};

pub fn apply(tables: &mut [(Kind, Table)], text: &str, span: Span) -> Result<(), Diagnostic> {
    let malformed = || Diagnostic::error(span, "this does not set a key").hint("write lab.TABLE.KEY=VALUE");
    let (path, value) = text.strip_prefix("lab.").and_then(|rest| rest.split_once('=')).ok_or_else(malformed)?;
    let (path, value) = (path.trim(), value.trim());
    let value = value.parse().unwrap_or_else(|_| Value::from(value));
    let names: Vec<_> = tables.iter().map(|(_, table)| table.fields.get("name")?.value.as_str()).collect();
    let key_in = |name: &str| path.strip_prefix(name)?.strip_prefix('.');
    let found = names.iter().enumerate().filter_map(|(at, name)| Some((at, key_in((*name)?)?)));
    let Some((at, key)) = found.min_by_key(|(_, key)| key.len()) else {
        let (name, _) = path.split_once('.').ok_or_else(malformed)?;
        let error = Diagnostic::error(span, format!("the lab has no table named `{name}`"));
        return Err(error.suggest(name, names.into_iter().flatten()));
    };
    let fields = &mut tables[at].1.fields;
    let (key, value) = match key.split_once('.') {
        None => (key, value),
        Some((key, inner)) => {
            let mut table = match fields.remove(key).map(|field| field.value) {
                Some(Value::Table(table)) => table,
                Some(level) if key == "signal" => [("mean".to_owned(), level)].into_iter().collect(),
                _ => toml::Table::new(),
            };
            table.insert(inner.to_owned(), value);
            (key, Value::Table(table))
        }
    };
    fields.insert(key.to_owned(), Field { key_span: span, span, value });
    Ok(())
}
