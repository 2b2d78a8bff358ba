//! Source files, and messages that point into them.

mod render;
mod sources;

pub use sources::{MAX_FILE_BYTES, Source, SourceId, Sources, Span, read_text};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Severity {
    Error,
    /// Input that would have no effect. It is an error, except among the inputs that a stored run has kept.
    Unused,
    Warning,
}

/// A mistake: where it is, what it is, and what to try.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Diagnostic {
    pub severity: Severity,
    pub span: Span,
    pub message: String,
    pub hint: Option<String>,
}

impl Diagnostic {
    pub fn error(span: Span, message: impl Into<String>) -> Self {
        Self { severity: Severity::Error, span, message: message.into(), hint: None }
    }

    pub fn warning(span: Span, message: impl Into<String>) -> Self {
        Self { severity: Severity::Warning, ..Self::error(span, message) }
    }

    pub fn unused(span: Span, message: impl Into<String>) -> Self {
        Self { severity: Severity::Unused, ..Self::error(span, message) }
    }

    pub fn hint(self, hint: impl Into<String>) -> Self {
        Self { hint: Some(hint.into()), ..self }
    }

    /// Hints at the candidate nearest to `wrong`, or else lists a few of them.
    pub fn suggest<'a>(self, wrong: &str, candidates: impl IntoIterator<Item = &'a str>) -> Self {
        Self { hint: suggestion(wrong, candidates).or(self.hint), ..self }
    }

    pub fn is_error(&self) -> bool {
        self.severity != Severity::Warning
    }
}

/// A name in Unicode's composed form, so that two spellings that look the same are the same.
pub fn composed(name: &str) -> String {
    unicode_normalization::UnicodeNormalization::nfc(name).collect()
}

/// The candidate that `wrong` is most likely a slip for.
pub fn nearest<'a>(wrong: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let wrong = wrong.to_lowercase();
    let allowed = wrong.chars().count().clamp(3, 12) / 3;
    candidates
        .into_iter()
        .filter(|candidate| candidate.len().abs_diff(wrong.len()) <= 2 * allowed && candidate.len() < 100)
        .map(|candidate| (strsim::osa_distance(&wrong, &candidate.to_lowercase()), candidate))
        .filter(|&(distance, _)| distance <= allowed)
        .min()
        .map(|(_, candidate)| candidate)
}

/// "did you mean ...?", or else a list of the first few candidates.
pub fn suggestion<'a>(wrong: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<String> {
    const SHOWN: usize = 10;
    let candidates: Vec<_> = candidates.into_iter().collect();
    if let Some(near) = nearest(wrong, candidates.iter().copied()) {
        return Some(format!("did you mean `{near}`?"));
    }
    let shown: Vec<_> = candidates.iter().take(SHOWN).map(|candidate| format!("`{candidate}`")).collect();
    let more = if candidates.len() > SHOWN { ", ..." } else { "" };
    (!shown.is_empty()).then(|| format!("try {}{more}", shown.join(", ")))
}
