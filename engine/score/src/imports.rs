//! Puts the statements of each imported file in the place of its first `import`.

use std::path::{Component, Path, PathBuf};

use downbeat_diagnostic::{Diagnostic, SourceId, Sources, Span};

use crate::Compiled;
use crate::ast::{Block, Program, StmtKind};
use crate::syntax::parse_file;

const MAX_IMPORT_DEPTH: usize = 32;
const MAX_FILES: usize = 1000;

pub fn load(
    sources: &mut Sources,
    path: &Path,
    file: SourceId,
    read: &dyn Fn(&Path) -> Result<String, String>,
) -> Compiled {
    let compiled = Compiled { program: Program::default(), files: Vec::new(), diagnostics: Vec::new() };
    let mut loader = Loader { sources, read, open: Vec::new(), compiled };
    loader.splice(path, file);
    let Compiled { program, files, .. } = &mut loader.compiled;
    let holds_all = |folder: &&Path| files.iter().all(|(path, _)| path.starts_with(folder));
    let root = files[0].0.ancestors().skip(1).find(holds_all).unwrap_or(Path::new(""));
    let name = |path: &Path| path.strip_prefix(root).unwrap_or(path).to_string_lossy().replace('\\', "/").into();
    program.file_names = files.iter().map(|(path, id)| (*id, name(path))).collect();
    loader.compiled
}

struct Loader<'a> {
    sources: &'a mut Sources,
    read: &'a dyn Fn(&Path) -> Result<String, String>,
    /// The files whose imports are being read, as indices into `compiled.files`.
    open: Vec<usize>,
    compiled: Compiled,
}

impl Loader<'_> {
    fn splice(&mut self, path: &Path, file: SourceId) {
        self.open.push(self.compiled.files.len());
        self.compiled.files.push((identity(path), file));
        let Compiled { program, diagnostics, .. } = &mut self.compiled;
        let Block { statements, reset, .. } = parse_file(self.sources, file, &mut program.functions, diagnostics);
        match reset {
            Some(reset) if self.open.len() > 1 => {
                diagnostics
                    .push(Diagnostic::error(reset.0, "an import has no `reset` of its own").hint("put it in a test"));
            }
            Some(reset) => program.main.reset = Some(reset),
            None => {}
        }
        for statement in statements {
            let StmtKind::Import(name) = &statement.kind else {
                self.compiled.program.main.statements.push(statement);
                continue;
            };
            let path = path.parent().unwrap_or(path).join(name.replace('\\', "/"));
            if let Err(error) = self.import(&path, statement.span) {
                self.compiled.diagnostics.push(error);
                self.compiled.program.incomplete = true;
            }
        }
        self.open.pop();
    }

    fn import(&mut self, path: &Path, span: Span) -> Result<(), Diagnostic> {
        let (files, identity) = (&self.compiled.files, identity(path));
        if let Some(known) = files.iter().position(|(known, _)| *known == identity) {
            let Some(start) = self.open.iter().position(|&open| open == known) else { return Ok(()) };
            let cycle = self.open[start..].iter().chain([&known]).map(|&at| self.sources[files[at].1].name.as_str());
            let message = format!("this import makes a cycle: {}", cycle.collect::<Vec<_>>().join(" -> "));
            return Err(Diagnostic::error(span, message).hint("move what they share into a file of its own"));
        }
        if self.open.len() > MAX_IMPORT_DEPTH || files.len() >= MAX_FILES {
            let message = format!("imports may go {MAX_IMPORT_DEPTH} deep and take {MAX_FILES} files at most");
            return Err(Diagnostic::error(span, message).hint("join some of the files"));
        }
        let text = (self.read)(path).map_err(|why| {
            let message = format!("cannot import `{}`: {why}", path.display());
            Diagnostic::error(span, message).hint("the path is relative to this file")
        })?;
        let file = self.sources.add(path.display().to_string(), &text);
        self.splice(path, file);
        Ok(())
    }
}

/// The absolute path, without `.` or `..`.
pub fn identity(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for part in std::path::absolute(path).as_deref().unwrap_or(path).components() {
        match part {
            Component::ParentDir => drop(plain.pop()),
            part => plain.push(part),
        }
    }
    plain
}
