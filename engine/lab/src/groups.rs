//! The names that a lab gives to scores.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use downbeat_core::lab::Component;
use downbeat_core::{ComponentId, Kind, Name};
use downbeat_diagnostic::{Diagnostic, Span};

use crate::resolve::Members;

type Groups = BTreeMap<Name, Arc<[ComponentId]>>;

const MAX_NAME_BYTES: usize = 100;

pub fn collect(components: &[Component], tables: &[Members], errors: &mut Vec<Diagnostic>) -> Groups {
    let ids = |range: std::ops::Range<usize>| range.map(|index| ComponentId(index as u32));
    let mut groups = Groups::from([("all".into(), ids(0..components.len()).collect())]);
    for &kind in Kind::ALL {
        let members = ids(0..components.len()).filter(|id| components[id.index()].kind == kind);
        groups.insert(kind.plural().into(), members.collect());
    }
    let mut named: BTreeMap<&str, (Span, Vec<ComponentId>)> = BTreeMap::new();
    // Folders are named after components, and some file systems ignore letter case.
    let mut folded = HashSet::new();
    for (entry, members) in tables {
        let span = entry.span_of("name");
        errors.extend(unusable(&entry.name, span));
        let own = ids(members.clone()).filter(|_| entry.common.count.is_some());
        let own = own.map(|id| (components[id.index()].name.clone(), Arc::from([id])));
        for (name, members) in [(entry.name.as_str().into(), ids(members.clone()).collect())].into_iter().chain(own) {
            if !folded.insert(str::to_lowercase(&name)) {
                errors.push(Diagnostic::error(span, format!("the name `{name}` is taken")).hint("choose another"));
                break;
            }
            errors.extend(define(&mut groups, name, members, span));
        }
        for group in entry.common.groups.iter().flatten() {
            named.entry(group).or_insert((entry.span_of("groups"), Vec::new())).1.extend(ids(members.clone()));
        }
    }
    let mut spellings = BTreeMap::new();
    for (name, (span, mut members)) in named {
        if let Some(other) = spellings.insert(name.to_lowercase(), name) {
            let error =
                Diagnostic::error(span, format!("the groups `{name}` and `{other}` differ only in letter case"));
            errors.push(error.hint("spell them the same, or choose another name"));
        }
        if name.contains(char::is_whitespace) {
            let error = Diagnostic::error(span, format!("the group {name:?} has a space in its name"));
            errors.push(error.hint("list several groups as [\"a\", \"b\"]"));
        }
        members.dedup();
        errors.extend(unusable(name, span).or_else(|| define(&mut groups, name.into(), members.into(), span)));
    }
    groups
}

/// One name may be given twice, as a component's and as a group's, where both mean the same members.
fn define(groups: &mut Groups, name: Name, members: Arc<[ComponentId]>, span: Span) -> Option<Diagnostic> {
    let clash = *groups.entry(name.clone()).or_insert_with(|| members.clone()) != members;
    clash.then(|| {
        Diagnostic::error(span, format!("`{name}` already names other components")).hint("choose another name")
    })
}

fn unusable(name: &str, span: Span) -> Option<Diagnostic> {
    let hint = if name.is_empty() || name.len() > MAX_NAME_BYTES {
        format!("a name has 1 to {MAX_NAME_BYTES} bytes")
    } else if name.contains(|c: char| c.is_control() || "/\\,".contains(c)) || name.starts_with('.') {
        "a name has no slash, comma or control character, and no dot at its start".into()
    } else if crate::numbering::is_numbered(name) {
        "{n} is not filled in here; with `count`, members are numbered by themselves".into()
    } else if name == "conductor" {
        "results use this name for what happens outside steps".into()
    } else {
        return None;
    };
    Some(Diagnostic::error(span, format!("{name:?} cannot be a name")).hint(hint))
}
