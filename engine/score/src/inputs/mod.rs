//! What `read`, `csv` and `env` bring into a score. All of it is read before the run, like an import, so it is the same
//! in every venue, and can be checked, kept with the results and compared with that of an earlier run.

mod constant;
mod file;
mod table;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use downbeat_core::Name;
use downbeat_diagnostic::{Diagnostic, SourceId, Span};
use downbeat_secret::{MASK, conceal, says_secret};

pub(crate) use constant::Constants;
pub use file::DataFile;

use crate::library::{Arguments, Builtin};
use crate::misuse::Misuse;
use crate::value::Value;

/// What `--set` puts before the name of an environment variable.
pub const ENV_PREFIX: &str = "env.";

/// Each takes some kilobytes, to be found in all its spellings.
const MOST_SECRETS: usize = 100_000;

/// The conductor's environment variables.
pub type Environment = BTreeMap<String, OsString>;

#[derive(Debug, Default)]
pub struct Inputs {
    pub files: Vec<DataFile>,
    /// Each variable that the score asks for. One that is not set is empty.
    pub environment: BTreeMap<String, String>,
    /// The values that have been concealed, each with the name of its file or variable.
    pub secrets: Vec<(String, String)>,
    /// The variables and params that say what is read.
    pub named_by: BTreeSet<Name>,
    /// What each call gives, or `None` if it is a mistake.
    values: HashMap<Span, Option<Value>>,
}

impl Inputs {
    /// What the call at `span` gives.
    pub fn value(&self, span: Span) -> Result<Value, Misuse> {
        self.values.get(&span).cloned().flatten().ok_or_else(not_by_name)
    }
}

pub(crate) fn not_by_name() -> Misuse {
    Misuse::of_type("`read`, `csv` and `env` can be called only by their own names").hint("pass what they give instead")
}

/// Reads each input when `check` first comes to its call.
pub(crate) struct Reader<'a> {
    read: &'a dyn Fn(&Path) -> Result<String, String>,
    /// The score, then its imports.
    scores: &'a [(PathBuf, SourceId)],
    environment: &'a Environment,
    /// The value of each `--set env.NAME=VALUE`, and where it was given.
    set: BTreeMap<String, (String, Span)>,
    /// Whether any `real` body is to run, so that secrets are needed.
    real: bool,
    pub inputs: Inputs,
    pub diagnostics: Vec<Diagnostic>,
}

impl<'a> Reader<'a> {
    pub fn new(
        read: &'a dyn Fn(&Path) -> Result<String, String>,
        scores: &'a [(PathBuf, SourceId)],
        sources: &downbeat_diagnostic::Sources,
        target: &crate::Target<'a>,
    ) -> Self {
        let set = target.parameters.iter().filter_map(|&span| {
            let (name, value) = sources.text(span).strip_prefix(ENV_PREFIX)?.split_once('=')?;
            if says_secret(name) {
                conceal(value);
            }
            Some((name.trim().to_owned(), (value.to_owned(), span)))
        });
        let (environment, real) = (target.environment, target.real);
        Self { read, scores, environment, set: set.collect(), real, inputs: Inputs::default(), diagnostics: Vec::new() }
    }

    fn give(&mut self, call: &Arguments, span: Span) -> Result<Value, Misuse> {
        match call.builtin {
            Builtin::Env => self.variable(call),
            _ => self.file(call, span),
        }
    }

    fn variable(&mut self, call: &Arguments) -> Result<Value, Misuse> {
        let name = call.at(0).to_string();
        let given = match (self.set.get(&name), self.environment.get(&name)) {
            (Some((value, _)), _) => value.clone(),
            (None, value) => {
                let not_text = || Misuse::of_value(format!("`{name}` is not UTF-8")).hint("set it to plain text");
                value.map_or(Some(""), |value| value.to_str()).ok_or_else(not_text)?.to_owned()
            }
        };
        self.inputs.environment.insert(name.clone(), given.clone());
        let is_secret = call.flag("secret").unwrap_or_else(|| says_secret(&name));
        // A CI server gives an empty variable for one that it does not have.
        let value = match Some(given).filter(|given| !given.is_empty()).or_else(|| call.string("default")) {
            Some(value) => value,
            None if is_secret && !self.real => MASK.into(),
            None => {
                let hint = format!("set it, or write env(\"{name}\", \"a default\")");
                return Err(Misuse::of_value(format!("the environment has no `{name}`")).hint(hint));
            }
        };
        if is_secret {
            call.text("default").inspect(|default| conceal(default));
            self.conceal(&name, vec![value.clone()])?;
        }
        Ok(value.into())
    }

    fn conceal(&mut self, source: &str, secrets: Vec<String>) -> Result<(), Misuse> {
        if self.inputs.secrets.len() + secrets.len() > MOST_SECRETS {
            let misuse = Misuse::of_value(format!("a score may read {MOST_SECRETS} secret values at most"));
            return Err(misuse.hint(format!("shorten `{source}`")));
        }
        let mut is_masked = false;
        for secret in secrets.into_iter().filter(|secret| !secret.is_empty()) {
            is_masked |= secret == MASK;
            conceal(&secret);
            self.inputs.secrets.push((source.into(), secret));
        }
        if is_masked && self.real {
            let misuse = Misuse::of_value(format!("`{source}` has {MASK} in the place of a secret"));
            return Err(misuse.hint("a real run needs the original, and not the copy in a run's folder"));
        }
        Ok(())
    }

    /// Whether a mistake may have `hidden` a call, so that a variable that was set could be in use after all.
    pub fn finish(mut self, hidden: bool, errors: &mut Vec<Diagnostic>) -> Inputs {
        let asked = &self.inputs.environment;
        for (name, (_, span)) in self.set.iter().filter(|(name, _)| !hidden && !asked.contains_key(*name)) {
            let unused =
                Diagnostic::unused(*span, format!("the score never reads env(\"{name}\")")).hint("remove this");
            errors.push(unused.suggest(name, asked.keys().map(String::as_str)));
        }
        errors.append(&mut self.diagnostics);
        self.inputs
    }
}
