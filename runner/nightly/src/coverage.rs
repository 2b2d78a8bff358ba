//! Which parts each test reaches, from an LCOV tracefile. geninfo(1) gives the format.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;

use wildmatch::WildMatch;

use crate::build::Build;

#[derive(Clone, Default)]
pub struct Coverage {
    by_test: BTreeMap<String, BTreeSet<String>>,
    /// The parts of which the file has no source, so that any test may reach them.
    unmeasured: Vec<String>,
}

/// LCOV allows only letters, digits and `_` in a test's name.
fn plain(name: &str) -> String {
    name.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "_")
}

impl Coverage {
    pub fn read(path: &Path, build: &Build) -> Result<Self, String> {
        let patterns = build.0.iter().flat_map(|(name, part)| part.sources.iter().map(move |source| (name, source)));
        let patterns: Vec<_> = patterns.map(|(name, source)| (name, WildMatch::new(&format!("*/{source}")))).collect();
        let (mut by_test, mut measured) = (BTreeMap::<_, BTreeSet<_>>::new(), BTreeSet::new());
        let (mut test, mut parts) = (String::new(), Vec::new());
        for line in BufReader::new(File::open(path).map_err(|why| why.to_string())?).lines() {
            match line.map_err(|why| why.to_string())?.trim().trim_start_matches('\u{feff}').split_once(':') {
                Some(("TN", name)) => test = plain(name.trim()),
                Some(("SF", source)) => {
                    let source = format!("/{}", source.replace('\\', "/"));
                    parts = patterns.iter().filter(|(_, own)| own.matches(&source)).map(|(name, _)| *name).collect();
                    measured.extend(parts.iter().map(|name| name.as_str()));
                }
                Some(("DA", counts)) if !test.is_empty() && counts.split(',').nth(1) != Some("0") => {
                    parts.drain(..).for_each(|part| by_test.entry(test.clone()).or_default().extend([part.clone()]));
                }
                _ => {}
            }
        }
        if by_test.is_empty() {
            return Err("no test in it (`TN:`) ran a line of a file (`SF:`) that a part's `sources` match".into());
        }
        Ok(Self {
            by_test,
            unmeasured: build.names().filter(|name| !measured.contains(name)).map(Into::into).collect(),
        })
    }

    /// What a test reaches under any of its names. Nothing, if the file does not know it.
    pub fn of<'a>(&self, names: impl Iterator<Item = &'a str>) -> Vec<&str> {
        let reached: Vec<_> = names.filter_map(|name| self.by_test.get(&plain(name))).flatten().collect();
        let unmeasured = self.unmeasured.iter().filter(|_| !reached.is_empty());
        reached.iter().copied().chain(unmeasured).map(String::as_str).collect()
    }
}
