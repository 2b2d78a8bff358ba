//! The secrets among a lab's `vars`.

use std::sync::Arc;

use downbeat_config::{Document, Json, Value};
use downbeat_core::Lab;
use downbeat_diagnostic::Sources;
use downbeat_secret::{MASK, Vars, conceal, each_secret, masked_vars};

pub fn conceal_all(vars: &Vars) {
    each_secret(&mut vars.clone(), &mut |_, value| match value {
        Json::String(text) => conceal(text),
        number => conceal(&number.to_string()),
    });
}

/// Gives a value to each secret that the lab file leaves as `"***"`. For each that `given` has none for, the result has
/// its name and one component that lacks it.
pub fn supply(lab: &mut Lab, given: impl Fn(&str) -> Option<String>) -> Vec<(String, downbeat_core::Name)> {
    let mut missing: Vec<(String, _)> = Vec::new();
    for members in lab.components.chunk_by_mut(|one, next| Arc::ptr_eq(&one.vars, &next.vars)) {
        let mut vars = Vars::clone(&members[0].vars);
        each_secret(&mut vars, &mut |name, value| match given(name) {
            _ if value != MASK => {}
            Some(secret) => *value = secret.into(),
            None if missing.iter().any(|(known, _)| known == name) => {}
            None => missing.push((name.to_owned(), members[0].name.clone())),
        });
        let vars = Arc::new(vars);
        members.iter_mut().for_each(|member| member.vars = vars.clone());
    }
    missing
}

/// A [resolved](crate::LabFile::resolved) lab as a run's folder keeps it, with no secret in any `vars`.
pub fn masked(resolved: &str) -> String {
    if !downbeat_secret::any() {
        return resolved.to_owned();
    }
    let mut sources = Sources::default();
    let file = sources.add("", resolved);
    let document = Document::parse(&sources, file, &mut Vec::new()).expect("a resolved lab is TOML");
    let mut text = sources[file].text.clone();
    for (_, table) in document.tables.iter().rev() {
        let Some(vars) = table.get::<Vars>("vars", &mut Vec::new()) else { continue };
        let masked = Value::try_from(masked_vars(&vars)).expect("they were read from TOML");
        text.replace_range(table.span_of("vars").range(), &masked.to_string());
    }
    text
}
