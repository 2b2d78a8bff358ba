//! The value that `ctl set` gives a param: the one that it would have had if the run had started with that `--set`.

use downbeat_diagnostic::{Diagnostic, Sources};
use downbeat_score::ast::Program;
use downbeat_score::{Misuse, Value};

use crate::run::Run;
use crate::{Conductor, Config, Production};

impl Run<'_> {
    /// Checks the whole score again with the new value, after those that were set for everyone before it.
    pub fn value_for(&self, name: &str, text: &str, is_for_everyone: bool) -> Result<Value, Misuse> {
        if self.program.inputs.named_by.contains(name) {
            return Err(Misuse::of_value(format!(
                "`{name}` says what the score reads, and that was read before the run"
            )));
        }
        let mut sets = self.prologue.borrow().sets.clone();
        sets.insert(name.to_owned(), text.to_owned());
        let flags: Vec<_> = sets.iter().map(|(name, text)| format!("{name}={text}")).collect();
        let (mut compiled, sources) = downbeat_score::recompile(self.program, self.sources, self.lab, &flags);
        let exists = |path: &str| (self.config.exists)(&self.config.folder.join(path));
        compiled.diagnostics.extend(compiled.program.missing_files(false, exists));
        if let Some(error) = compiled.diagnostics.iter().find(|one| one.is_error()) {
            return Err(refusal(&compiled.program, &sources, error));
        }
        let production = Production { program: &compiled.program, sources: &sources, lab: self.lab, name: "" };
        let conductor = Conductor::new(production, Config { replay: Vec::new(), ..self.config.clone() });
        let value =
            conductor.map_err(|error| refusal(&compiled.program, &sources, &error))?.settled().parameters[name].clone();
        if is_for_everyone {
            self.prologue.borrow_mut().sets = sets;
        }
        Ok(value)
    }
}

/// A mistake in the value itself needs no place.
fn refusal(program: &Program, sources: &Sources, error: &Diagnostic) -> Misuse {
    let is_in_score = program.file_names.iter().any(|(file, _)| *file == error.span.source);
    let place = if is_in_score { format!(" ({})", sources.locate(error.span)) } else { String::new() };
    Misuse { hint: error.hint.clone(), ..Misuse::of_value(format!("{}{place}", error.message)) }
}
