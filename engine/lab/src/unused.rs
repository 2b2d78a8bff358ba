//! Keys that a table may have, but which its other keys leave without effect.

use downbeat_core::Kind;
use downbeat_diagnostic::Diagnostic;

use crate::keys::{Entry, WireKeys};

pub fn refuse(entry: &Entry, errors: &mut Vec<Diagnostic>) {
    let (common, fields) = (&entry.common, &entry.table.fields);
    let mut refuse = |keys: &[&str], whose: &str, hint: &str| {
        for (key, field) in keys.iter().filter_map(|&key| fields.get_key_value(key)) {
            errors.push(Diagnostic::unused(field.key_span, format!("`{key}` does nothing on {whose}")).hint(hint));
        }
    };
    let is_gear = matches!(entry.kind, Kind::AccessPoint | Kind::Switch);
    if entry.kind == Kind::Switch && !is_stored_copy(entry) {
        let hint =
            "a switch never blocks; remove this, or put it on the servers and access points whose wires it is for";
        refuse(WireKeys::KEYS, "a switch", hint);
    }
    if !is_gear && !fields.contains_key("workers") {
        refuse(&["queue_limit"], "a machine where no request waits", "give it `workers`, or remove this");
    }
    if entry.emulated {
        refuse(&["ssh", "interface"], "an emulated machine", "it runs on the conductor's machine; remove this");
    } else if common.via.is_some() {
        refuse(&["ssh"], "gear that has no agent to install", "remove it, or give an `agent` in place of `via`");
    } else if is_gear && common.agent.is_none() {
        refuse(&["ssh", "interface", "hostapd"], "unmanaged gear", "add an `agent` or a `via`, or remove this");
    }
}

/// The lab that a run's folder of format 1 keeps spells out both defaults on each switch.
fn is_stored_copy(entry: &Entry) -> bool {
    let is_stated = |key, default: &downbeat_config::Json| {
        entry.table.fields.get(key).is_some_and(|field| field.value.as_str() == default.as_str())
    };
    WireKeys::properties().iter().all(|(key, schema)| is_stated(*key, &schema["default"]))
}
