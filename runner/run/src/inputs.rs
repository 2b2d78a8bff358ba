//! A score, its lab and the flags that change them: read, checked and ready to run.

use std::borrow::Cow;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use downbeat_conductor::{Conductor, Config, Production, Settled};
use downbeat_core::record::Mode;
use downbeat_core::{Lab, Venue};
use downbeat_diagnostic::{Diagnostic, Severity, SourceId, Sources, Span, read_text};
use downbeat_fit::Fit;
use downbeat_score::ast::Program;
use downbeat_score::library::Builtin;
use downbeat_score::{Group, Target};

use crate::Error;

const CLASSROOM: &str = include_str!("../../../scenarios/labs/classroom.toml");

#[derive(Clone, Default)]
pub struct Inputs {
    pub score: PathBuf,
    /// `None` is the built-in classroom.
    pub lab: Option<PathBuf>,
    /// Each is `NAME=VALUE` for a param, `lab.TABLE.KEY=VALUE` or `env.NAME=VALUE`.
    pub set: Vec<String>,
    /// Each is `NAME=MEMBER,MEMBER`.
    pub group: Vec<String>,
    /// The folder that `copy` takes its files from, if not the score's.
    pub files: Option<PathBuf>,
    pub fit: Option<PathBuf>,
    /// A file of secrets, which hold over those of the environment.
    pub secrets: Option<PathBuf>,
    pub purpose: Purpose,
}

/// Why inputs are being checked.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Purpose {
    #[default]
    Run,
    /// `check`, which also looks for the files that a dry run can do without.
    Check,
    /// They are a stored run's own. It has been made, so what had no effect on it is no reason to refuse them.
    Stored,
}

/// Inputs in which `check` finds no error.
pub struct Checked {
    pub inputs: Inputs,
    pub name: String,
    pub sources: Sources,
    pub program: Program,
    /// The score, then its imports.
    pub files: Vec<(PathBuf, SourceId)>,
    pub lab: Arc<Lab>,
    pub resolved_lab: String,
    pub fit: Option<(Arc<Fit>, SourceId)>,
    /// What it was checked for.
    pub venue: Venue,
    pub warnings: Vec<Diagnostic>,
}

fn stem(path: &Path) -> String {
    path.file_stem().unwrap_or_default().to_string_lossy().into_owned()
}

/// Adds a file to the sources. `what` says what it should be.
pub fn add_file(sources: &mut Sources, path: &Path, what: &'static str) -> Result<SourceId, Error> {
    let text = read_text(path).map_err(|why| Error::Unreadable { what, path: path.into(), why: why.to_string() })?;
    Ok(sources.add(path.display().to_string(), &text))
}

pub fn mistakes(sources: &Sources, diagnostics: &[Diagnostic]) -> Error {
    Error::Mistakes(sources.render(diagnostics, true))
}

impl Inputs {
    pub fn check(&self, venue: Venue) -> Result<Checked, Error> {
        let (mode, physical) = (venue.mode(), venue.is_physical());
        let (mut sources, secrets) = (Sources::default(), crate::secrets::gather(self.secrets.as_deref())?);
        let score = add_file(&mut sources, &self.score, "score")?;
        let (lab_file, lab_name) = match &self.lab {
            Some(path) => (add_file(&mut sources, path, "lab")?, stem(path)),
            None => (sources.add("the built-in classroom", CLASSROOM), "classroom".into()),
        };
        let sets =
            self.set.iter().map(|text| (text.starts_with("lab."), sources.add_flag("--set", text))).collect::<Vec<_>>();
        let of_lab = |wanted| sets.iter().filter(|(is, _)| *is == wanted).map(|(_, span)| *span).collect::<Vec<_>>();
        let read = downbeat_lab::read(&sources, lab_file, &lab_name, &of_lab(true));
        let (mut lab, mut diagnostics) = (read.lab.or(read.outline), read.diagnostics);

        if let Some(lab) = &mut lab {
            diagnostics.extend(crate::secrets::supply(lab, &secrets, mode != Mode::Simulated, &mut sources));
        }
        lab.iter_mut().filter(|_| mode == Mode::Mixed).for_each(|lab| lab.mix(physical));
        lab.iter_mut().filter(|_| mode != Mode::Simulated && !physical).for_each(Lab::move_to_loopback);

        let mut fixed = Vec::new();
        for text in &self.group {
            let span = sources.add_flag("--group", text);
            fixed.extend(
                lab.as_mut().and_then(|lab| fix_group(lab, text, span).map_err(|error| diagnostics.push(error)).ok()),
            );
        }
        let mut lab = lab.map(Arc::new);
        let named = |lab| {
            fixed.iter().map(move |(span, name, members)| {
                (*span, Group { name: Some(name.as_str().into()), ..Group::new(lab, members.clone()) })
            })
        };
        let groups: Vec<_> = lab.iter().flat_map(named).collect();

        let target = Target {
            lab: lab.as_ref(),
            real: mode != Mode::Simulated,
            physical,
            parameters: &of_lab(false),
            groups: &groups,
            secrets: &secrets,
            environment: &std::env::vars_os()
                .filter_map(|(name, value)| Some((name.into_string().ok()?, value)))
                .collect(),
        };
        let mut compiled = downbeat_score::compile(&mut sources, &self.score, score, &read_text, &target);
        diagnostics.append(&mut compiled.diagnostics);
        let folder = self.copy_folder(&compiled.files);
        diagnostics.extend(self.misplaced_files(&compiled.program, &mut sources));
        let exists = |path: &str| folder.join(path).exists();
        diagnostics.extend(compiled.program.missing_files(self.purpose == Purpose::Check, exists));
        let mut fit = None;
        if let Some(path) = &self.fit {
            let file = add_file(&mut sources, path, "fit")?;
            let read = self.adopt_fit(&sources, file, &compiled.program, lab.as_mut(), &mut diagnostics);
            fit = Some((Arc::new(read), file));
        }
        diagnostics.retain(|one| one.severity != Severity::Unused || self.purpose != Purpose::Stored);
        let Some(lab) = lab.filter(|_| !diagnostics.iter().any(Diagnostic::is_error)) else {
            return Err(mistakes(&sources, &diagnostics));
        };
        let (inputs, name, program, files) = (self.clone(), stem(&self.score), compiled.program, compiled.files);
        Ok(Checked {
            inputs,
            name,
            sources,
            program,
            files,
            lab,
            resolved_lab: read.resolved,
            fit,
            venue,
            warnings: diagnostics,
        })
    }

    /// What is wrong with `--files`, if anything.
    fn misplaced_files(&self, program: &Program, sources: &mut Sources) -> Option<Diagnostic> {
        let folder = self.files.as_deref()?;
        let span = sources.add_flag("--files", &folder.display().to_string());
        if !program.uses.contains(&Builtin::Copy) {
            return Some(
                Diagnostic::unused(span, "--files does nothing, as the score has no `copy`").hint("remove it"),
            );
        }
        (!folder.is_dir())
            .then(|| Diagnostic::unused(span, "there is no such folder").hint("name the one that `copy` is to read"))
    }

    /// `files` start with the score's.
    fn copy_folder(&self, files: &[(PathBuf, SourceId)]) -> PathBuf {
        let stated = self.files.as_deref().and_then(|folder| std::path::absolute(folder).ok());
        stated.unwrap_or_else(|| files[0].0.parent().unwrap_or(Path::new("")).to_owned())
    }

    /// Reads a fit, and puts its figures in place of the lab file's. What `--set` gives holds over both.
    fn adopt_fit(
        &self,
        sources: &Sources,
        file: SourceId,
        program: &Program,
        lab: Option<&mut Arc<Lab>>,
        diagnostics: &mut Vec<Diagnostic>,
    ) -> Fit {
        let lab = lab.map(Arc::make_mut);
        let actions = program.functions.iter().filter(|it| it.is_action);
        let subject = downbeat_fit::Subject {
            lab: lab.as_deref(),
            actions: &actions.clone().map(|it| &*it.name).collect::<Vec<_>>(),
            modelled: &actions.filter(|it| it.model.is_some()).map(|it| &*it.name).collect::<Vec<_>>(),
            steps: &program.labels.iter().map(|label| &**label).collect::<Vec<_>>(),
        };
        let fit = downbeat_fit::read(sources, file, Some(subject), diagnostics);
        let keys = self.set.iter().filter_map(|text| text.strip_prefix("lab.")?.split_once('='));
        let kept: Vec<_> = keys.filter_map(|(key, _)| key.trim().rsplit_once('.')).collect();
        lab.into_iter().for_each(|lab| fit.apply(lab, &kept));
        fit
    }
}

/// Reads `NAME=MEMBERS`. If the group is the lab's own, it is changed there.
fn fix_group(
    lab: &mut Lab,
    text: &str,
    span: Span,
) -> Result<(Span, String, Vec<downbeat_core::ComponentId>), Diagnostic> {
    let malformed = || Diagnostic::error(span, "this fixes no group").hint("write NAME=MEMBER,MEMBER");
    let (name, listed) = text.split_once('=').map(|(name, listed)| (name.trim(), listed)).ok_or_else(malformed)?;
    let mut members = Vec::new();
    for member in listed.split(',').map(str::trim).filter(|member| !member.is_empty()) {
        let unknown = || {
            Diagnostic::error(span, format!("the lab has no `{member}`"))
                .suggest(member, lab.groups.keys().map(|name| &**name))
        };
        members.extend_from_slice(lab.groups.get(member).ok_or_else(unknown)?);
    }
    members.sort();
    members.dedup();
    if name == "all" || downbeat_core::Kind::ALL.iter().any(|kind| kind.plural() == name) {
        return Err(Diagnostic::error(span, format!("`{name}` follows from the lab file"))
            .hint("fix a group of the score's instead"));
    }
    if let Some(own) = lab.groups.get_mut(name) {
        *own = members.as_slice().into();
    }
    Ok((span, name.to_owned(), members))
}

impl Checked {
    pub fn production(&self) -> Production<'_> {
        Production { program: &self.program, sources: &self.sources, lab: &self.lab, name: &self.name }
    }

    /// What the `from` of a `copy` is relative to.
    pub fn copy_folder(&self) -> PathBuf {
        self.inputs.copy_folder(&self.files)
    }

    pub fn conductor(&self, config: Config) -> Result<Conductor<'_>, Error> {
        let folder = self.copy_folder();
        let fit = self.fit.as_ref().map(|(fit, _)| fit.clone());
        let config = Config { folder, exists: Path::exists, fit, physical: self.venue.is_physical(), ..config };
        Conductor::new(self.production(), config).map_err(|error| mistakes(&self.sources, &[error]))
    }

    pub fn fit_text(&self) -> Option<&str> {
        self.fit.as_ref().map(|&(_, file)| self.sources[file].text.as_str())
    }

    /// The params and groups that a run with this seed would have.
    pub fn settle(&self, seed: u64) -> Result<Settled, Error> {
        Ok(self.conductor(Config::simulated(&self.lab, seed))?.settled().clone())
    }

    /// The texts of the score and its imports.
    pub fn score_texts(&self) -> Vec<&str> {
        self.files.iter().map(|(_, id)| self.sources[*id].text.as_str()).collect()
    }

    /// The files and environment variables that the score reads, without their secrets.
    pub fn read_texts(&self) -> impl Iterator<Item = Cow<'_, str>> {
        let read = &self.program.inputs;
        let files = read.files.iter().map(|file| file.masked_text().into());
        files.chain(read.environment.values().map(|value| downbeat_secret::mask(value)))
    }
}
