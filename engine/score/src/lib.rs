//! The score language: syntax, values and checks. It has no clock, socket or runtime, and opens no file itself.

mod arrivals;
pub mod ast;
mod bulk;
mod check;
mod copies;
mod group;
mod imports;
mod inputs;
mod json;
pub mod library;
mod map;
mod misuse;
pub mod operators;
pub mod options;
mod record;
mod replacements;
mod resolve;
mod secrets;
mod syntax;
mod value;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use downbeat_core::Lab;
use downbeat_diagnostic::{Diagnostic, SourceId, Sources, Span};

pub use arrivals::Schedule;
pub use group::Group;
pub use inputs::{DataFile, ENV_PREFIX, Environment};
pub use map::Map;
pub use misuse::Misuse;
pub use record::{Doubt, Record, RecordKind};
pub use secrets::Secrets;
pub use value::{Handle, Items, Type, Value};

/// What a score is compiled for.
pub struct Target<'a> {
    /// `None` if the lab file could not be read. Only the score's syntax is checked then.
    pub lab: Option<&'a Arc<Lab>>,
    /// Whether any `real` body is to run.
    pub real: bool,
    /// Whether it is to run on the machines that the lab file names.
    pub physical: bool,
    /// The text of each `--set NAME=VALUE`.
    pub parameters: &'a [Span],
    /// The score's groups that `--group` fixes.
    pub groups: &'a [(Span, Group)],
    pub secrets: &'a Secrets,
    pub environment: &'a Environment,
}

/// What a program was compiled from, so that it can be compiled again with other params.
#[derive(Debug, Default)]
struct Recipe {
    path: PathBuf,
    files: Vec<(PathBuf, SourceId)>,
    real: bool,
    physical: bool,
    parameters: Vec<Span>,
    groups: Vec<(Span, Group)>,
    secrets: Secrets,
}

pub struct Compiled {
    /// It may be run only if no diagnostic is an error.
    pub program: ast::Program,
    /// The score, then its imports, each by its absolute path.
    pub files: Vec<(PathBuf, SourceId)>,
    pub diagnostics: Vec<Diagnostic>,
}

/// Parses and checks the score at `path`, whose text is `file`. `read` gives the text of an import, or of a file
/// that the score reads.
pub fn compile(
    sources: &mut Sources,
    path: &Path,
    file: SourceId,
    read: &dyn Fn(&Path) -> Result<String, String>,
    target: &Target,
) -> Compiled {
    let mut compiled = imports::load(sources, path, file, read);
    let Compiled { program, files, diagnostics } = &mut compiled;
    let Target { real, physical, .. } = *target;
    let (parameters, groups) = (target.parameters.to_vec(), target.groups.to_vec());
    let secrets = target.secrets.clone();
    program.recipe = Recipe { path: path.into(), files: files.clone(), real, physical, parameters, groups, secrets };
    replacements::apply(program, sources, target, diagnostics);
    secrets::admit(program, real, diagnostics);
    if let Some(lab) = target.lab {
        resolve::resolve(program, sources, lab, diagnostics);
        let reader = inputs::Reader::new(read, files, sources, target);
        (program.copies, program.inputs) = check::check(program, sources, lab, target, reader, diagnostics);
    }
    compiled
}

/// Compiles the same texts as if `sets`, each `NAME=VALUE`, had followed the `--set` flags that `program` had.
pub fn recompile(program: &ast::Program, sources: &Sources, lab: &Arc<Lab>, sets: &[String]) -> (Compiled, Sources) {
    let Recipe { path, files, real, physical, parameters, groups, secrets } = &program.recipe;
    let read = |path: &Path| {
        let known = files.iter().find(|(known, _)| *known == imports::identity(path));
        let data = program.inputs.files.iter().find(|file| file.path == path).map(|file| &file.text);
        let text = data.or(known.map(|&(_, id)| &sources[id].text));
        text.cloned().ok_or_else(|| "it was no part of the score".to_owned())
    };
    let environment = &program.inputs.environment.iter().map(|(name, value)| (name.clone(), value.into())).collect();
    let mut grown = sources.clone();
    let parameters: Vec<_> =
        parameters.iter().copied().chain(sets.iter().map(|set| grown.add_flag("--set", set))).collect();
    let target = Target {
        lab: Some(lab),
        real: *real,
        physical: *physical,
        parameters: &parameters,
        groups,
        secrets,
        environment,
    };
    (compile(&mut grown, path, files[0].1, &read, &target), grown)
}
