//! A lab file as a whole: its tables in, its resolved copy out, and its schema.

use std::fmt::Write;

use downbeat_config::{Document, Json, Table, json, object_schema};
use downbeat_core::Kind;
use downbeat_diagnostic::{Diagnostic, SourceId, Sources};

use crate::keys::{Entry, properties};

pub fn parse(sources: &Sources, file: SourceId, errors: &mut Vec<Diagnostic>) -> Option<Vec<(Kind, Table)>> {
    let Document { root, tables } = Document::parse(sources, file, errors)?;
    let unknown = |name: &str, span| {
        Diagnostic::error(span, format!("a lab has no `{name}`")).suggest(name, Kind::WORDS.iter().copied())
    };
    for (key, field) in &root.fields {
        errors.push(match Kind::parse(key) {
            Some(_) => Diagnostic::error(field.key_span, format!("`{key}` is a list of tables"))
                .hint(format!("start each with [[{key}]], in double brackets")),
            None => unknown(key, field.key_span),
        });
    }
    let known = tables.into_iter().filter_map(|(name, table)| {
        let kind = Kind::parse(&name);
        errors.extend(kind.is_none().then(|| unknown(&name, table.span)));
        Some((kind?, table))
    });
    Some(known.collect())
}

pub fn write(entries: &[Entry]) -> String {
    let schemas: Vec<_> = Kind::ALL.iter().map(|&kind| properties(kind)).collect();
    let mut text = String::new();
    for entry in entries {
        let _ = writeln!(text, "[[{}]]", entry.kind);
        let meaningful = Entry::keys(entry.kind, entry.wireless);
        for (key, schema) in schemas[entry.kind as usize].iter().filter(|(key, _)| meaningful.contains(key)) {
            let stated = entry.table.fields.get(*key).map(|field| field.value.to_string());
            if let Some(value) = stated.or_else(|| schema.get("default").map(Json::to_string)) {
                let _ = writeln!(text, "{key} = {value}");
            }
        }
        text.push('\n');
    }
    text
}

pub fn json_schema() -> Json {
    let tables =
        |&kind: &Kind| (kind.as_str(), json!({ "type": "array", "items": object_schema(properties(kind), &["name"]) }));
    object_schema(Kind::ALL.iter().map(tables).collect(), &[])
}
