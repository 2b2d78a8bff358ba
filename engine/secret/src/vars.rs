//! Secrets among a component's `vars`.

use serde_json::Value as Json;

use crate::{MASK, is_secret_number, mask_in_place, says_secret};

pub type Vars = serde_json::Map<String, Json>;

/// Calls `visit` with each secret value and its own name. All the text below a name that says so is secret.
pub fn each_secret(vars: &mut Vars, visit: &mut impl FnMut(&str, &mut Json)) {
    vars.iter_mut().for_each(|(name, value)| walk(name, value, false, visit));
}

fn walk(name: &str, value: &mut Json, is_within: bool, visit: &mut impl FnMut(&str, &mut Json)) {
    let is_secret = is_within || says_secret(name);
    match value {
        Json::String(_) if is_secret => visit(name, value),
        Json::Number(number) if number.as_f64().is_some_and(|number| is_secret_number(name, number)) => {
            visit(name, value);
        }
        Json::Array(items) => items.iter_mut().for_each(|item| walk(name, item, is_secret, visit)),
        Json::Object(fields) => fields.iter_mut().for_each(|(name, field)| walk(name, field, is_secret, visit)),
        _ => {}
    }
}

/// As results show them.
pub fn masked_vars(vars: &Vars) -> Vars {
    fn mask_texts(value: &mut Json) {
        match value {
            Json::String(text) => mask_in_place(text),
            Json::Array(items) => items.iter_mut().for_each(mask_texts),
            Json::Object(fields) => fields.values_mut().for_each(mask_texts),
            _ => {}
        }
    }
    let mut vars = vars.clone();
    if crate::any() {
        each_secret(&mut vars, &mut |_, value| *value = if value == "" { "" } else { MASK }.into());
        vars.values_mut().for_each(mask_texts);
    }
    vars
}
