//! A value where it does not fit. `check` and a run find these with the same code.

use std::fmt;

#[derive(Clone, Debug, PartialEq)]
pub struct Misuse {
    pub message: String,
    pub hint: Option<String>,
    /// Whether every value of the same type would be as wrong, so that `check` can be sure of it from a sample.
    pub by_type: bool,
}

impl Misuse {
    pub fn of_type(message: impl Into<String>) -> Self {
        Self { message: message.into(), hint: None, by_type: true }
    }

    pub fn of_value(message: impl Into<String>) -> Self {
        Self { by_type: false, ..Self::of_type(message) }
    }

    pub fn hint(self, hint: impl Into<String>) -> Self {
        Self { hint: Some(hint.into()), ..self }
    }

    pub fn suggest<'a>(self, wrong: &str, candidates: impl IntoIterator<Item = &'a str>) -> Self {
        Self { hint: downbeat_diagnostic::suggestion(wrong, candidates), ..self }
    }

    pub fn at(self, span: downbeat_diagnostic::Span) -> downbeat_diagnostic::Diagnostic {
        downbeat_diagnostic::Diagnostic {
            hint: self.hint,
            ..downbeat_diagnostic::Diagnostic::error(span, self.message)
        }
    }
}

impl fmt::Display for Misuse {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.message)?;
        self.hint.iter().try_for_each(|hint| write!(f, "; {hint}"))
    }
}
