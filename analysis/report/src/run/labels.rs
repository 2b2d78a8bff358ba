//! Short names for steps and tests.

use std::collections::HashSet;

use downbeat_store::rows::StepRow;
use downbeat_store::text::cut;
use downbeat_store::{Run, Sym};

pub struct Labels<'a> {
    run: &'a Run,
    actions: HashSet<&'a str>,
}

impl<'a> Labels<'a> {
    pub fn new(run: &'a Run) -> Self {
        let actions = run.summary.actions.iter().filter(|action| !action.operation);
        Self { run, actions: actions.map(|action| &*action.name).collect() }
    }

    /// The actions that it calls, or else what it does, in at most `most` characters.
    pub fn gist(&self, step: &StepRow, most: usize) -> String {
        let body = body(&self.run.names[step.label]);
        let mut seen = HashSet::new();
        let words = body.split(|c: char| !(c.is_alphanumeric() || c == '_' || c == '-'));
        let called: Vec<_> = words.filter(|word| self.actions.contains(word) && seen.insert(*word)).collect();
        if called.is_empty() { cut(body, most) } else { cut(&called.join(", "), most) }
    }
}

/// A step's text after its groups and options.
fn body(label: &str) -> &str {
    let after_groups = label.split_once(']').map_or(label, |(_, rest)| rest.trim_start());
    let after_options = after_groups.strip_prefix('<').and_then(|options| options.split_once('>'));
    after_options.map_or(after_groups, |(_, rest)| rest).trim_start_matches([' ', '{'])
}

/// Test 0 is named after the score's file, which says little beside real tests.
pub fn test(run: &Run, name: Sym) -> &str {
    let mut named = run.tally.tests.values().filter(|test| test.test_id > 0).peekable();
    if named.peek().is_some() && named.all(|test| test.test != name) { "outside any test" } else { &run.names[name] }
}

#[cfg(test)]
mod tests {
    #[test]
    fn groups_and_options_are_not_what_a_step_does() {
        assert_eq!(super::body("[a, b] <timelimit = 3min> { sleep(x[1]) }"), "sleep(x[1]) }");
        assert_eq!(super::body("[a] if n < 2 && m > 1 { A }"), "if n < 2 && m > 1 { A }");
    }
}
