//! The modules of a crate stand in layers: no file imports one that imports it, however far round.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

/// Each module's source, by its path from the crate's root.
type Sources = BTreeMap<Vec<String>, String>;

fn read(folder: &Path, module: &[String], sources: &mut Sources) {
    for entry in std::fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        let name = path.file_stem().unwrap().to_str().unwrap();
        let inner = [module, &[name.to_owned()]].concat();
        if path.is_dir() {
            read(&path, &inner, sources);
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            let module = if matches!(name, "lib" | "mod") { module.to_vec() } else { inner };
            sources.insert(module, std::fs::read_to_string(path).unwrap());
        }
    }
}

/// Every path in `source` that starts with `crate` or `super`, with braces multiplied out. Comments and unit tests
/// are left out.
fn paths(source: &str) -> Vec<Vec<String>> {
    let code = source.lines().take_while(|line| *line != "mod tests {").filter(|line| !line.trim().starts_with("//"));
    let (mut found, mut path, mut groups) = (Vec::new(), Vec::<String>::new(), Vec::new());
    let code = code.collect::<Vec<_>>().join("\n").replace("::", ":");
    let is_word = |c: char| c.is_alphanumeric() || c == '_';
    for piece in code.split_inclusive(|c| !is_word(c)) {
        let word = piece.trim_end_matches(|c| !is_word(c));
        let mark = &piece[word.len()..];
        if !word.is_empty() && (!path.is_empty() || matches!(word, "crate" | "super") && mark == ":") {
            path.push(word.to_owned());
        }
        match mark {
            _ if path.is_empty() => {}
            ":" => {}
            "{" if word.is_empty() => groups.push(path.clone()),
            " " | "\n" if !groups.is_empty() => {}
            _ => {
                if groups.last() != Some(&path) {
                    found.push(path);
                }
                if mark == "}" {
                    groups.pop();
                }
                path = groups.last().cloned().unwrap_or_default();
            }
        }
    }
    found
}

/// The modules that `module` declares or names.
fn imports<'a>(sources: &'a Sources, module: &[String]) -> BTreeSet<&'a [String]> {
    let named = paths(&sources[module]).into_iter().map(|path| {
        let mut whole = module.to_vec();
        for word in path {
            match word.as_str() {
                "crate" => whole.clear(),
                "super" => drop(whole.pop()),
                _ => whole.push(word),
            }
        }
        sources.keys().filter(|known| whole.starts_with(known)).max_by_key(|known| known.len()).unwrap()
    });
    let declared = sources.keys().filter(|known| known.split_last().is_some_and(|(_, parent)| parent == module));
    named.chain(declared).map(Vec::as_slice).filter(|other| *other != module).collect()
}

/// A ring of modules, each of which imports the next.
fn cycle(sources: &Sources) -> Option<String> {
    let mut left: BTreeMap<_, _> = sources.keys().map(|module| (module.as_slice(), imports(sources, module))).collect();
    while let Some((&lowest, _)) = left.iter().find(|(_, imports)| imports.iter().all(|it| !left.contains_key(it))) {
        left.remove(lowest);
    }
    let mut trail = vec![*left.keys().next()?];
    loop {
        let next = *left[trail[trail.len() - 1]].iter().find(|it| left.contains_key(*it)).unwrap();
        let seen = trail.iter().position(|it| *it == next);
        trail.push(next);
        if let Some(start) = seen {
            let name = |module: &&[String]| module.iter().fold("crate".to_owned(), |name, part| name + "::" + part);
            return Some(trail[start..].iter().map(name).collect::<Vec<_>>().join(" -> "));
        }
    }
}

fn cycle_in(krate: &str) -> Option<String> {
    let mut sources = Sources::new();
    read(&Path::new(env!("CARGO_MANIFEST_DIR")).join(krate).join("src"), &[], &mut sources);
    cycle(&sources)
}

#[test]
fn the_modules_of_the_agent_and_of_the_proxy_form_no_cycle() {
    assert_eq!(["actors/physical/agent", "actors/physical/proxy"].map(cycle_in), [None, None]);
}

#[test]
fn a_cycle_is_found_however_it_is_spelt() {
    let with = |last: &str| {
        let files = [("", "struct Root;"), ("a", "use crate::b::c::C;"), ("b", ""), ("b/c", last), ("d", "")];
        let module = |path: &str| path.split_terminator('/').map(str::to_owned).collect();
        cycle(&files.into_iter().map(|(path, source)| (module(path), source.to_owned())).collect())
    };
    assert_eq!(with("use crate::{d, d::{D, E},};\n// crate::a\npub(crate) struct C;"), None);
    for import in ["use crate::a::A;", "use crate::{\n    d::{D},\n    a,\n};", "fn f() { super::super::a::f(); }"] {
        assert_eq!(with(import).as_deref(), Some("crate::a -> crate::b::c -> crate::a"), "{import}");
    }
    assert_eq!(with("use super::B;").as_deref(), Some("crate::b::c -> crate::b -> crate::b::c"));
    assert_eq!(with("use crate::Root;").as_deref(), Some("crate -> crate::a -> crate::b::c -> crate"));
}
