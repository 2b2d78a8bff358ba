//! A plan file, read with all its mistakes at once.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use downbeat_config::{Document, Table, Value};
use downbeat_core::{Nanos, Venue};
use downbeat_diagnostic::{Diagnostic, SourceId, Sources, Span, read_text};
use downbeat_sweep::{Axis, points};

use crate::build::Build;
use crate::coverage::Coverage;
use crate::keys::{LabKeys, LabMode, PartKeys, PlanKeys, ScoreKeys};

const TABLES: [&str; 3] = ["part", "lab", "score"];
const MOST_HEADING_LINES: usize = 1000;

pub struct Plan {
    pub heading: Heading,
    pub seed: Option<u64>,
    pub wait: Nanos,
    pub allow_losses: bool,
    pub require_dry_run: bool,
    pub secrets: Option<PathBuf>,
    pub build: Build,
    pub jobs: Vec<NightlyJob>,
}

/// What it takes to tell people of a night. Even a plan with mistakes has one.
#[derive(Clone)]
pub struct Heading {
    pub name: String,
    /// What the plan's paths are relative to.
    pub folder: PathBuf,
    pub results: PathBuf,
    pub notify: Vec<String>,
}

impl Heading {
    fn new(keys: PlanKeys, path: &Path) -> Self {
        let folder = path.parent().unwrap_or(Path::new(""));
        let (name, notify) = (keys.name.unwrap_or_else(|| stem(path)), keys.notify.unwrap_or_default());
        Self { name, folder: folder.into(), results: folder.join(keys.results), notify }
    }

    /// From the longest start of a plan's `text` that is TOML. These keys come before its first table.
    pub fn salvage(text: &str, path: &Path) -> Self {
        let lines: Vec<_> =
            text.lines().take_while(|line| !line.trim_start().starts_with("[[")).take(MOST_HEADING_LINES).collect();
        let parse = |count: usize| {
            let mut sources = Sources::default();
            let file = sources.add("", &lines[..count].join("\n"));
            Some(PlanKeys::read(&Document::parse(&sources, file, &mut Vec::new())?.root, &mut Vec::new()))
        };
        Self::new((0..=lines.len()).rev().find_map(parse).expect("no text at all is TOML"), path)
    }
}

#[derive(Clone)]
pub struct PlannedLab {
    pub name: String,
    pub file: Option<PathBuf>,
    pub mode: Venue,
    pub keys: PathBuf,
    pub ssh_config: Option<PathBuf>,
}

/// One score with one combination of values.
pub struct NightlyJob {
    pub name: String,
    pub score: PathBuf,
    /// As `--set` takes them.
    pub set: Vec<String>,
    /// Those of them that `vary` gave.
    pub varied: Vec<String>,
    /// All of one mode.
    pub labs: Vec<PlannedLab>,
    pub coverage: Coverage,
}

fn stem(path: &Path) -> String {
    path.file_stem().unwrap_or_default().to_string_lossy().into_owned()
}

/// A value as it would be typed after `--set NAME=`.
fn typed(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

/// Reports a key that is missing. One that could not be read has been reported already.
pub(crate) fn required(
    value: Option<String>,
    key: &str,
    table: &Table,
    errors: &mut Vec<Diagnostic>,
) -> Option<String> {
    if !table.fields.contains_key(key) || value.as_deref() == Some("") {
        errors.push(Diagnostic::error(table.span_of(key), format!("this table needs a `{key}`")));
    }
    value
}

impl Plan {
    /// `versions` are the texts `PART=VERSION`, which replace the file's.
    pub fn read(sources: &Sources, file: SourceId, path: &Path, versions: &[Span]) -> Result<Self, Vec<Diagnostic>> {
        let mut mistakes = Vec::new();
        let Some(Document { root, tables }) = Document::parse(sources, file, &mut mistakes) else {
            return Err(mistakes);
        };
        let (errors, folder) = (&mut mistakes, path.parent().unwrap_or(Path::new("")));
        let all = |kind: &str| tables.iter().filter(|(own, _)| own == kind).map(|(_, table)| table).collect::<Vec<_>>();
        root.refuse_others("a plan", &[PlanKeys::KEYS, &TABLES].concat(), errors);
        for kind in TABLES.into_iter().filter(|kind| all(kind).is_empty()) {
            let hint = format!("start each with [[{kind}]], in double brackets");
            errors.push(Diagnostic::error(root.span_of(kind), format!("a plan needs at least one {kind}")).hint(hint));
        }
        for (kind, table) in &tables {
            match &**kind {
                "part" => table.refuse_others("a part", PartKeys::KEYS, errors),
                "lab" => table.refuse_others("a lab", LabKeys::KEYS, errors),
                "score" => table.refuse_others("a score", ScoreKeys::KEYS, errors),
                _ => {
                    errors.push(Diagnostic::error(table.span, format!("a plan has no `{kind}`")).suggest(kind, TABLES))
                }
            }
        }

        let keys = PlanKeys::read(&root, errors);
        let versions: Vec<_> = versions.iter().map(|&span| (span, sources.text(span))).collect();
        let build = Build::read(&all("part"), folder, &versions, errors);
        let labs = read_labs(&all("lab"), folder, errors);
        let (mut jobs, mut names) = (Vec::new(), BTreeSet::new());
        for table in all("score") {
            let own = read_jobs(table, folder, &labs, &build, errors);
            if let Some(twin) = own.iter().find(|job| !names.insert(job.name.clone())) {
                let error = Diagnostic::error(table.span, format!("two scores are called `{}`", twin.name));
                errors.push(error.hint("give this one a `name` of its own"));
            }
            jobs.extend(own);
        }
        let has_coverage = all("score").iter().any(|score| score.fields.contains_key("coverage"));
        for part in all("part").into_iter().filter(|part| part.fields.contains_key("sources") && !has_coverage) {
            let error = Diagnostic::unused(part.span_of("sources"), "`sources` does nothing without a coverage file");
            errors.push(error.hint("give a score its `coverage`, or remove this"));
        }
        if !errors.is_empty() {
            return Err(mistakes);
        }
        Ok(Self {
            seed: keys.seed.as_ref().map(|seed| seed.0),
            wait: keys.wait,
            allow_losses: keys.allow_losses,
            require_dry_run: keys.require_dry_run,
            secrets: keys.secrets.as_ref().map(|file| folder.join(file)),
            build,
            jobs,
            heading: Heading::new(keys, path),
        })
    }
}

fn read_labs(tables: &[&Table], folder: &Path, errors: &mut Vec<Diagnostic>) -> Vec<PlannedLab> {
    let mut labs = Vec::<PlannedLab>::new();
    for table in tables {
        let LabKeys { name, file, mode: LabMode(mode), keys, ssh_config } = LabKeys::read(table, errors);
        let Some(name) = required(name, "name", table, errors) else { continue };
        if labs.iter().any(|lab| lab.name == name) {
            errors.push(Diagnostic::error(table.span_of("name"), format!("two labs are called `{name}`")));
        }
        for key in
            ["keys", "ssh_config"].into_iter().filter(|key| mode != Venue::Real && table.fields.contains_key(*key))
        {
            let error = Diagnostic::unused(table.span_of(key), format!("`{key}` does nothing for a {mode} lab"));
            errors.push(error.hint("remove it"));
        }
        let file = if mode == Venue::Real { required(file, "file", table, errors) } else { file };
        let [file, ssh_config] = [file, ssh_config].map(|path| path.map(|path| folder.join(path)));
        labs.push(PlannedLab { name, file, mode, keys: folder.join(keys), ssh_config });
    }
    labs
}

fn read_jobs(
    table: &Table,
    folder: &Path,
    labs: &[PlannedLab],
    build: &Build,
    errors: &mut Vec<Diagnostic>,
) -> Vec<NightlyJob> {
    let keys = ScoreKeys::read(table, errors);
    let error = |key, message| Diagnostic::error(table.span_of(key), message);
    let labs = choose_labs(keys.labs, table.span_of("labs"), labs, errors);
    let coverage = keys.coverage.map_or(Ok(Coverage::default()), |file| {
        let coverage = Coverage::read(&folder.join(&file), build);
        coverage.map_err(|why| errors.push(error("coverage", format!("cannot use the coverage file `{file}`: {why}"))))
    });

    let (set, vary) = (keys.set.unwrap_or_default().0, keys.vary.unwrap_or_default().0);
    for (key, (name, _)) in set.iter().map(|it| ("set", it)).chain(vary.iter().map(|it| ("vary", it))) {
        if build.params().any(|(param, _)| param == name) {
            errors.push(error(key, format!("`{name}` is a part's `param`, and gets its version")));
        } else if key == "vary" && set.iter().any(|(other, _)| other == name) {
            errors.push(error(key, format!("`{name}` is in both `set` and `vary`")));
        }
    }
    let axes = vary.iter().map(|(name, values)| match values.as_array() {
        Some(values) if values.is_empty() => Err(format!("`{name}` has no values")),
        Some(values) => Ok(Axis { name: name.clone(), values: values.iter().map(typed).collect() }),
        None => Axis::new(name, &typed(values)),
    });
    let points = axes.collect::<Result<Vec<_>, _>>().and_then(|axes| points(&axes).map_err(|why| why.to_string()));
    let points = points.map_err(|why| errors.push(error("vary", why)));

    let Some(score) = required(keys.file, "file", table, errors).map(|file| folder.join(file)) else {
        return Vec::new();
    };
    if let Err(why) = read_text(&score) {
        errors.push(error("file", format!("cannot read the score `{}`: {why}", score.display())));
    }
    let (name, coverage) = (keys.name.unwrap_or_else(|| stem(&score)), coverage.unwrap_or_default());
    let jobs = points.into_iter().flatten().map(|point| NightlyJob {
        name: if point.0.is_empty() { name.clone() } else { format!("{name} ({point})") },
        score: score.clone(),
        set: set.iter().map(|(name, value)| format!("{name}={}", typed(value))).chain(point.settings()).collect(),
        varied: point.settings().collect(),
        labs: labs.clone(),
        coverage: coverage.clone(),
    });
    jobs.collect()
}

fn choose_labs(
    names: Option<Vec<String>>,
    span: Span,
    labs: &[PlannedLab],
    errors: &mut Vec<Diagnostic>,
) -> Vec<PlannedLab> {
    let known = || labs.iter().map(|lab| &*lab.name);
    if names.as_ref().is_some_and(Vec::is_empty) {
        errors.push(Diagnostic::error(span, "this names no lab").hint("leave `labs` out to allow them all"));
    }
    let names = names.unwrap_or_else(|| known().map(str::to_owned).collect());
    let mut chosen = Vec::new();
    for name in &names {
        match labs.iter().find(|lab| lab.name == *name) {
            Some(lab) => chosen.push(lab.clone()),
            None => {
                errors.push(Diagnostic::error(span, format!("the plan has no lab `{name}`")).suggest(name, known()))
            }
        }
    }
    if let Some(odd) = chosen.iter().find(|lab| lab.mode != chosen[0].mode) {
        let (first, hint) = (&chosen[0], "name labs of one mode in `labs`, and give each mode a [[score]] of its own");
        let message =
            format!("the {} lab `{}` cannot stand in for the {} `{}`", odd.mode, odd.name, first.mode, first.name);
        errors.push(Diagnostic::error(span, message).hint(hint));
    }
    chosen
}
