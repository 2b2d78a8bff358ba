//! The parts of the build under test, and which depends on which.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use downbeat_config::Table;
use downbeat_diagnostic::{Diagnostic, Span};
use downbeat_run::files::{digest, digest_contents};

use crate::keys::PartKeys;
use crate::plan::required;

pub struct Build(pub(crate) BTreeMap<String, Part>);

pub(crate) struct Part {
    /// As stated, or else the digest of its files.
    pub version: String,
    /// The stated version together with that digest.
    pub identity: String,
    pub depends: Vec<String>,
    pub param: Option<String>,
    pub sources: Vec<String>,
    /// Without links or `..`.
    files: Vec<PathBuf>,
}

impl Build {
    pub(crate) fn read(
        tables: &[&Table],
        folder: &Path,
        versions: &[(Span, &str)],
        errors: &mut Vec<Diagnostic>,
    ) -> Self {
        let read: Vec<_> = tables.iter().map(|table| (table, PartKeys::read(table, errors))).collect();
        let names: Vec<_> = read.iter().filter_map(|(_, keys)| keys.name.clone()).collect();
        let unknown = |span, name: &str| {
            let error = Diagnostic::error(span, format!("the plan has no part `{name}`"));
            (!names.iter().any(|known| known == name)).then(|| error.suggest(name, names.iter().map(String::as_str)))
        };
        let mut given = BTreeMap::new();
        for &(span, text) in versions {
            match text.split_once('=').map(|(name, version)| (name.trim(), version.trim())) {
                None | Some((_, "")) => {
                    errors.push(Diagnostic::error(span, "this gives no version").hint("write PART=VERSION"))
                }
                Some((name, version)) => {
                    errors.extend(unknown(span, name));
                    given.insert(name, version.to_owned());
                }
            }
        }

        let mut parts = BTreeMap::new();
        for (table, keys) in read {
            let error = |key, message| Diagnostic::error(table.span_of(key), message);
            let Some(name) = required(keys.name, "name", table, errors) else { continue };
            let (depends, listed) = (keys.depends.unwrap_or_default(), keys.files.unwrap_or_default());
            errors.extend(depends.iter().filter_map(|other| unknown(table.span_of("depends"), other)));
            let stated = given.get(&*name).cloned().or(keys.version);
            let is_unreadable = stated.is_none() && table.fields.contains_key("version");
            if stated.as_deref().is_none_or(str::is_empty) && listed.is_empty() && !is_unreadable {
                let hint = format!("give it a `version` or `files`, or pass --part {name}=VERSION");
                errors.push(error("name", format!("nothing says when `{name}` has changed")).hint(hint));
            }
            let (mut files, mut contents) = (Vec::new(), Vec::new());
            for file in &listed {
                match folder.join(file).canonicalize().and_then(|path| Ok((digest_contents(&path)?, path))) {
                    Ok(found) => {
                        contents.push(found.0);
                        files.push(found.1);
                    }
                    Err(why) => errors.push(error("files", format!("cannot read `{file}`: {why}"))),
                }
            }
            let contents = (!listed.is_empty()).then(|| digest(&contents)[..16].to_owned());
            let identity = [stated.clone(), contents.clone()].into_iter().flatten().collect::<Vec<_>>().join(" ");
            let (version, sources) = (stated.or(contents).unwrap_or_default(), keys.sources.unwrap_or_default());
            if parts
                .insert(name.clone(), Part { version, identity, depends, param: keys.param, sources, files })
                .is_some()
            {
                errors.push(error("name", format!("two parts are called `{name}`")));
            }
        }
        Self(parts)
    }

    /// Each param that carries a version, with that version.
    pub fn params(&self) -> impl Iterator<Item = (&String, &String)> {
        self.0.values().filter_map(|part| Some((part.param.as_ref()?, &part.version)))
    }

    pub(crate) fn names(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }

    /// The identities of these parts and of all that they depend on.
    pub(crate) fn reach<'a>(&self, parts: impl IntoIterator<Item = &'a str>) -> BTreeMap<String, String> {
        let (mut reached, mut open) = (BTreeMap::new(), parts.into_iter().map(str::to_owned).collect::<Vec<_>>());
        while let Some(name) = open.pop() {
            let part = &self.0[&name];
            if reached.insert(name, part.identity.clone()).is_none() {
                open.extend_from_slice(&part.depends);
            }
        }
        reached
    }

    /// Whether a part's version already stands for this file.
    pub(crate) fn holds(&self, file: &Path) -> bool {
        let mut own = self.0.values().flat_map(|part| &part.files);
        file.canonicalize().is_ok_and(|file| own.any(|own| file.starts_with(own)))
    }
}
