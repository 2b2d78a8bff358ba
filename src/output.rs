//! Printing. A reader that has gone away, such as `head` or a closed terminal, is no failure of the run.

use std::fmt::Display;
use std::io::Write;
use std::path::Path;

use downbeat_run::Checked;
use downbeat_store::Summary;

pub fn line(text: impl Display) {
    let _ = writeln!(anstream::stdout(), "{text}");
}

/// A line on standard error.
pub fn note(text: impl Display) {
    let _ = writeln!(anstream::stderr(), "{text}");
}

pub fn warnings(checked: &Checked) {
    if !checked.warnings.is_empty() {
        note(format_args!("{}\n", checked.sources.render(&checked.warnings, true)));
    }
}

pub fn json(value: &impl serde::Serialize) {
    let _ = writeln!(std::io::stdout(), "{}", serde_json::to_string_pretty(value).expect("results have text for keys"));
}

pub fn summary(summary: &Summary, as_json: bool, dir: &Path) {
    #[derive(serde::Serialize)]
    struct Located<'a> {
        folder: std::borrow::Cow<'a, str>,
        #[serde(flatten)]
        summary: &'a Summary,
    }
    if as_json {
        json(&Located { folder: dir.to_string_lossy(), summary });
    } else {
        line(format_args!("{summary}\n\nReport: {}", dir.join(downbeat_report::REPORT).display()));
    }
}
