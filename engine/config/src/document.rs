//! A TOML file, with the place of each table and key.

use downbeat_diagnostic::{Diagnostic, SourceId, Sources, Span};
use toml::de::{DeTable, DeValue};

use crate::Table;

/// A file's own keys, and its `[[name]]` tables in order.
pub struct Document {
    pub root: Table,
    pub tables: Vec<(String, Table)>,
}

impl Document {
    /// `None` if the file is not TOML.
    pub fn parse(sources: &Sources, file: SourceId, errors: &mut Vec<Diagnostic>) -> Option<Self> {
        let text = &sources[file].text;
        let (root, mistakes) = DeTable::parse_recoverable(text);
        if !mistakes.is_empty() {
            let mut lines = std::collections::BTreeSet::new();
            let all = mistakes.iter().map(|mistake| syntax_error(sources, file, mistake));
            errors.extend(all.filter(|error| lines.insert(sources[file].line(error.span.start))));
            return None;
        }
        let (mut own, mut tables) = (DeTable::new(), Vec::new());
        for (key, value) in root.into_inner() {
            match value.get_ref() {
                DeValue::Array(items) if !items.is_empty() && items.iter().all(|item| item.get_ref().is_table()) => {
                    for item in items.iter() {
                        let fields = item.get_ref().as_table().cloned().unwrap_or_default();
                        tables.push((
                            key.get_ref().to_string(),
                            Table::new(Span::new(file, item.span()), fields, errors),
                        ));
                    }
                }
                _ => drop(own.insert(key, value)),
            }
        }
        tables.sort_by_key(|(_, table)| table.span);
        Some(Self { root: Table::new(Span::new(file, 0..0), own, errors), tables })
    }
}

fn syntax_error(sources: &Sources, file: SourceId, mistake: &toml::de::Error) -> Diagnostic {
    let (span, source) = (Span::new(file, mistake.span().unwrap_or(0..0)), &sources[file]);
    let error = Diagnostic::error(span, format!("this is not valid TOML: {}", mistake.message()));
    let line = &source.text[source.line_range(source.line(span.start))];
    if line.contains(['“', '”', '‘', '’', '„']) {
        error.hint("this line has curly quotes; type straight ones, \"")
    } else if line.contains('\u{a0}') {
        error.hint("this line has a no-break space; type an ordinary one")
    } else if line.contains(['−', '–']) {
        error.hint("this line has a typeset dash; type a plain -")
    } else {
        error
    }
}
