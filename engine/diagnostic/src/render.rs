//! Diagnostics as text, with the line and a caret.

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use downbeat_secret::{blot_line, mask};

use crate::{Diagnostic, Sources};

/// Past this many, the rest are only counted.
const MOST_SHOWN: usize = 100;

impl Sources {
    /// Each diagnostic once, in the order of the text.
    pub fn render(&self, diagnostics: &[Diagnostic], styled: bool) -> String {
        let mut sorted: Vec<_> = diagnostics.iter().collect();
        sorted.sort_by_key(|diagnostic| (!diagnostic.is_error(), diagnostic.span, &diagnostic.message));
        sorted.dedup_by_key(|diagnostic| (diagnostic.span, &diagnostic.message));
        let renderer = if styled { Renderer::styled() } else { Renderer::plain() };
        let mut parts: Vec<_> = sorted.iter().take(MOST_SHOWN).map(|one| self.render_one(one, &renderer)).collect();
        if sorted.len() > MOST_SHOWN {
            parts.push(format!("and {} more", sorted.len() - MOST_SHOWN));
        }
        parts.join("\n\n")
    }

    fn render_one(&self, diagnostic: &Diagnostic, renderer: &Renderer) -> String {
        let (span, source) = (diagnostic.span, &self[diagnostic.span.source]);
        let line = source.line(span.start);
        let bytes = source.line_range(line);
        let start = source.text.floor_char_boundary(span.start as usize) - bytes.start;
        let end = source.text.ceil_char_boundary(bytes.end.min(span.end as usize)) - bytes.start;
        let (shown, message) = (blot_line(&source.text[bytes]), mask(&diagnostic.message));
        let hint = diagnostic.hint.as_deref().map(mask);
        let snippet = Snippet::source(&shown)
            .line_start(line as usize)
            .path(&source.name)
            .annotation(AnnotationKind::Primary.span(start..end.max(start)).label(hint.as_deref()));
        let level = if diagnostic.is_error() { Level::ERROR } else { Level::WARNING };
        renderer.render(&[level.primary_title(&*message).element(snippet)])
    }
}

#[cfg(test)]
mod tests {
    use crate::{Diagnostic, Sources, Span};

    #[test]
    fn a_diagnostic_says_where_what_and_what_to_try() {
        let mut sources = Sources::default();
        let id = sources.add("quiz.score", "\u{feff}// é\r\n[studnets] Answer(3)\r\n");
        let error = Diagnostic::error(Span::new(id, 7..15), "no group named `studnets`");
        let expected = "\
error: no group named `studnets`
 --> quiz.score:2:2
  |
2 | [studnets] Answer(3)
  |  ^^^^^^^^ did you mean `students`?";
        assert_eq!(sources.render(&[error.suggest("studnets", ["server", "students"])], false), expected);
    }
}
