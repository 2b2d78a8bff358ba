//! The params and the keys of the lab that differ between the sides.

use std::collections::{BTreeMap, BTreeSet};
use std::io::ErrorKind;

use downbeat_store::{Error, LAB_COPY};
use rayon::prelude::*;
use serde::Serialize;
use toml::Value;

use super::side::{Side, StoredRun};

#[derive(Serialize)]
pub struct Setting {
    /// As `--set` takes it.
    pub name: String,
    /// Each value that it has in the side's runs. `None` is not set.
    pub a: BTreeSet<Option<String>>,
    pub b: BTreeSet<Option<String>>,
}

type Values = BTreeMap<String, String>;

/// Params come first.
pub fn differing(sides: [&Side; 2]) -> Result<Vec<Setting>, Error> {
    let [a, b] = sides.map(|side| side.runs.par_iter().map(values).collect::<Result<BTreeSet<_>, _>>());
    let (a, b) = (a?, b?);
    let names: BTreeSet<_> = a.iter().chain(&b).flat_map(Values::keys).collect();
    let each = names.into_iter().map(|name| {
        let [a, b] = [&a, &b].map(|side| side.iter().map(|run| run.get(name).cloned()).collect());
        Setting { name: name.clone(), a, b }
    });
    let mut settings: Vec<_> = each.filter(|setting| setting.a != setting.b).collect();
    settings.sort_by_key(|setting| setting.name.starts_with("lab."));
    Ok(settings)
}

fn values(run: &StoredRun) -> Result<Values, Error> {
    let (mut values, path) = (run.summary.run.parameters.clone(), run.dir.join(LAB_COPY));
    let text = match std::fs::read_to_string(&path) {
        // Someone kept only the results.
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(values),
        read => read.map_err(Error::reading(&path))?,
    };
    // The copy has what `--set` gave too, spelt as a lab file spells it.
    values.retain(|name, _| !name.starts_with("lab."));
    for (key, value) in text.parse::<toml::Table>().map_err(Error::reading(&path))? {
        let tables = value.as_array().into_iter().flatten().filter_map(Value::as_table);
        let named: Vec<_> = tables.filter_map(|table| Some((table.get("name")?.as_str()?, table))).collect();
        if named.is_empty() {
            flatten(format!("lab.{key}"), &value, &mut values);
        }
        for (name, table) in named {
            values.insert(format!("lab.{name}"), format!("[[{key}]]"));
            let keys = table.iter().filter(|(key, _)| *key != "name");
            keys.for_each(|(key, value)| flatten(format!("lab.{name}.{key}"), value, &mut values));
        }
    }
    Ok(values)
}

fn flatten(name: String, value: &Value, values: &mut Values) {
    match value {
        Value::Table(table) => table.iter().for_each(|(key, value)| flatten(format!("{name}.{key}"), value, values)),
        Value::String(text) => drop(values.insert(name, text.clone())),
        other => drop(values.insert(name, other.to_string())),
    }
}
