//! Where secrets come from, and how a run's inputs are shown without them.

use std::path::Path;

use downbeat_conductor::Settled;
use downbeat_config::{Document, Value};
use downbeat_core::Lab;
use downbeat_diagnostic::{Diagnostic, Sources, composed};
use downbeat_score::ast::Define;
use downbeat_score::{ENV_PREFIX, Secrets};
use downbeat_secret::{MASK, Vars, conceal, each_secret, mask, variable_for};

use crate::{Checked, Error, add_file, mistakes};

/// Those of the environment, and over them those of `file`. All are concealed, even ones that this score does not
/// use, since the commands that it runs on this machine inherit the environment.
pub(crate) fn gather(file: Option<&Path>) -> Result<Secrets, Error> {
    let mut given = Vec::new();
    for (name, value) in std::env::vars_os() {
        let Some(name) = name.to_str().filter(|name| name.starts_with(&variable_for(""))) else { continue };
        let not_text = |_| Error::Unreadable { what: "secret", path: name.into(), why: "it is not UTF-8".into() };
        given.push((name.to_uppercase(), value.into_string().map_err(not_text)?));
    }
    given.extend(file.map(read).transpose()?.unwrap_or_default());
    // A CI server gives an empty variable for a secret that it does not have.
    given.retain(|(_, value)| !value.is_empty());
    given.iter().for_each(|(_, value)| conceal(value));
    Ok(given.into_iter().collect())
}

/// Mistakes are told by their line alone, since any part of it may be a secret.
fn read(path: &Path) -> Result<Vec<(String, String)>, Error> {
    const WHAT: &str = "secrets file";
    let (mut sources, mut errors) = (Sources::default(), Vec::new());
    let file = add_file(&mut sources, path, WHAT)?;
    let refuse = |at: u32, why: &str| Error::Unreadable {
        what: WHAT,
        path: path.into(),
        why: format!("line {} {why}", sources[file].line(at)),
    };
    let unreadable = |at| refuse(at, "is not NAME = 'VALUE', with a new name and the value in straight quotes");
    let document = Document::parse(&sources, file, &mut errors);
    let tables = document.iter().flat_map(|document| &document.tables).map(|(_, table)| table.span.start);
    if let Some(at) = errors.iter().map(|error| error.span.start).chain(tables).min() {
        return Err(unreadable(at));
    }
    let mut given: Vec<(String, String)> = Vec::new();
    for (name, field) in document.into_iter().flat_map(|document| document.root.fields) {
        let (name, at) = (composed(&name), field.key_span.start);
        let is_variable = name.to_uppercase().starts_with(&variable_for(""));
        let name = if is_variable { name.to_uppercase() } else { variable_for(&name) };
        match field.value {
            _ if given.iter().any(|(known, _)| *known == name) => return Err(refuse(at, "names a secret again")),
            Value::String(value) => given.push((name, value)),
            _ => return Err(unreadable(at)),
        }
    }
    Ok(given)
}

/// Fills in the lab's secrets. With `are_needed`, refuses one that has no value.
pub(crate) fn supply(lab: &mut Lab, given: &Secrets, are_needed: bool, sources: &mut Sources) -> Vec<Diagnostic> {
    let missing = downbeat_lab::secrets::supply(lab, |name| given.get(&variable_for(name)).cloned());
    let refuse = |(name, member): (String, _)| {
        let span = sources.add_flag(&format!("the lab's {member}"), &format!("vars.{name}"));
        let hint = format!("set {}, or give it with --secrets FILE or --set", variable_for(&name));
        Diagnostic::error(span, format!("the secret `{name}` has no value")).hint(hint)
    };
    missing.into_iter().filter(|_| are_needed).map(refuse).collect()
}

impl Checked {
    fn param(&self, name: &str) -> Option<&Define> {
        self.program.definitions().find(|define| *define.name.text == *name.trim())
    }

    /// The secrets that the score's params and inputs and the lab's variables hold, each with its name.
    pub fn secrets(&self, settled: &Settled) -> Vec<(String, String)> {
        let params = settled.parameters.iter();
        let params = params.filter(|(name, value)| self.param(name).is_some_and(|define| define.holds_secret(value)));
        let mut secrets: Vec<_> = params.map(|(name, value)| (name.to_string(), value.to_string())).collect();
        for component in &self.lab.components {
            each_secret(&mut Vars::clone(&component.vars), &mut |name, value| {
                secrets.push((name.into(), value.as_str().map_or_else(|| value.to_string(), Into::into)))
            });
        }
        secrets.extend(self.program.inputs.secrets.iter().cloned());
        secrets.retain(|(_, value)| !["", MASK].contains(&&**value));
        secrets
    }

    /// Whether `NAME=VALUE` gives a secret.
    fn gives_secret(&self, setting: &str, settled: &Settled) -> bool {
        let (name, value) = setting.split_once('=').unwrap_or((setting, ""));
        match self.param(name).zip(settled.parameters.get(name.trim())) {
            Some((define, value)) => define.holds_secret(value),
            None => (name.contains(".vars") || name.starts_with(ENV_PREFIX)) && mask(value) != value,
        }
    }

    /// A param's value, or that of a lab key that was set, as results show it.
    pub(crate) fn shown_value(&self, name: &str, value: &str, settled: &Settled) -> String {
        use downbeat_score::Value::{List, Map, Text};
        let is_text = matches!(settled.parameters.get(name.trim()), Some(Text(_) | List(_) | Map(_)));
        if is_text || self.gives_secret(&format!("{name}={value}"), settled) {
            mask(value).into()
        } else {
            value.into()
        }
    }

    /// The `--set` flags, for a command that makes the run again. They include what the score read from the environment.
    /// Those that give a secret param or a secret variable are left out.
    pub fn shown_sets(&self, settled: &Settled) -> Vec<String> {
        let settings = self.inputs.set.iter().filter_map(|setting| Some((setting, setting.split_once('=')?)));
        let kept = settings.filter(|(setting, (name, _))| {
            !name.starts_with(ENV_PREFIX) && (self.param(name).is_none() || !self.gives_secret(setting, settled))
        });
        let (read, is_plain) = (&self.program.inputs, |value: &str| mask(value) == value);
        let is_secret = |name: &String| read.secrets.iter().any(|(source, _)| source == name);
        let variables = read.environment.iter().filter(|(name, value)| !is_secret(name) && is_plain(value));
        kept.map(|(_, (name, value))| format!("{name}={}", self.shown_value(name, value, settled)))
            .chain(variables.map(|(name, value)| format!("{ENV_PREFIX}{name}={value}")))
            .collect()
    }

    /// Varied values name folders and rows, so none may be a secret.
    pub fn refuse_varied_secrets(
        &self,
        varied: impl IntoIterator<Item = String>,
        settled: &Settled,
    ) -> Result<(), Error> {
        let Some(setting) = varied.into_iter().find(|setting| self.gives_secret(setting, settled)) else {
            return Ok(());
        };
        let (name, mut sources) = (setting.split('=').next().unwrap_or_default(), Sources::default());
        let error =
            Diagnostic::error(sources.add_flag("vary", name), format!("`{name}` is secret, so it cannot be varied"));
        Err(mistakes(
            &sources,
            &[error.hint("results are named after varied values; vary a param that picks the secret")],
        ))
    }
}
