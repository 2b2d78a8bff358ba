//! Reads lab files.

mod document;
mod groups;
mod keys;
mod numbering;
mod overrides;
mod radios;
mod resolve;
pub mod secrets;
mod unused;

use downbeat_core::Lab;
use downbeat_diagnostic::{Diagnostic, SourceId, Sources, Span};

pub use document::json_schema;

/// The most components that a lab may have.
pub const MAX_COMPONENTS: usize = 100_000;

#[derive(Debug)]
pub struct LabFile {
    /// `None` if there is an error.
    pub lab: Option<Lab>,
    /// As much of the lab as could be read, so that a score can still be checked against its groups.
    pub outline: Option<Lab>,
    /// The file with overrides applied and defaults filled in.
    pub resolved: String,
    pub diagnostics: Vec<Diagnostic>,
}

/// Reads a lab. Each override is the text `lab.TABLE.KEY=VALUE`.
pub fn read(sources: &Sources, file: SourceId, name: &str, overrides: &[Span]) -> LabFile {
    let mut diagnostics = Vec::new();
    let Some(mut tables) = document::parse(sources, file, &mut diagnostics) else {
        return LabFile { lab: None, outline: None, resolved: String::new(), diagnostics };
    };
    for &span in overrides {
        diagnostics.extend(overrides::apply(&mut tables, sources.text(span), span).err());
    }
    let entries: Vec<_> = tables.into_iter().filter_map(|table| keys::Entry::read(table, &mut diagnostics)).collect();
    entries.iter().for_each(|entry| unused::refuse(entry, &mut diagnostics));
    let resolved = document::write(&entries);
    let lab = resolve::lab(name, &entries, &mut diagnostics);
    if diagnostics.is_empty() && entries.is_empty() {
        let error = Diagnostic::error(Span::new(file, 0..0), "this lab has no components");
        diagnostics.push(error.hint("add a [[laptop]] or a [[server]]"));
    }
    let (lab, outline) = if diagnostics.is_empty() { (lab, None) } else { (None, lab) };
    LabFile { lab, outline, resolved, diagnostics }
}

/// A lab from text alone, or its mistakes as they would be shown.
pub fn from_text(text: &str) -> Result<Lab, String> {
    let mut sources = Sources::default();
    let file = sources.add("lab.toml", text);
    let read = read(&sources, file, "lab", &[]);
    read.lab.ok_or_else(|| sources.render(&read.diagnostics, false))
}
