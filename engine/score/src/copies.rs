//! The files that a score's `copy` calls name, as far as those are known before the run.

use downbeat_core::Name;
use downbeat_diagnostic::{Diagnostic, Span};

use crate::ast::Program;

#[derive(Clone, Debug)]
pub struct CopySource {
    pub span: Span,
    pub path: Name,
    /// Whether a model can do without the file: the call gives a `size`, or a `model` body stands in for it.
    pub is_modelled: bool,
    /// Whether a real machine makes the call in this run.
    pub is_real: bool,
    /// Whether the call is sure to be made, with no handler for its failure.
    pub is_sure: bool,
}

impl Program {
    /// The files that are not there. A dry run reads none, so they are errors only where a real machine needs them,
    /// or if `ahead_of_real_run` and the score does not say how to model them.
    pub fn missing_files(&self, ahead_of_real_run: bool, exists: impl Fn(&str) -> bool) -> Vec<Diagnostic> {
        let wanted = self.copies.iter().filter(|copy| copy.is_real || ahead_of_real_run || !copy.is_modelled);
        let report = |copy: &CopySource| {
            let is_needed = copy.is_sure && (copy.is_real || ahead_of_real_run && !copy.is_modelled);
            let new = if is_needed { Diagnostic::error } else { Diagnostic::warning };
            new(copy.span, format!("there is no `{}` to copy", copy.path))
                .hint("it is looked for in the score's folder, or in the one that --files names")
        };
        wanted.filter(|copy| !exists(&copy.path)).map(report).collect()
    }
}
