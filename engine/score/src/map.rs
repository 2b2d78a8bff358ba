//! Maps: values by name, in the order in which they were added.

use std::fmt;
use std::sync::Arc;

use downbeat_core::Name;
use indexmap::IndexMap;

use crate::bulk::Bulk;
use crate::misuse::Misuse;
use crate::value::Value;

/// Two maps are equal whatever their order.
#[derive(Debug, PartialEq)]
pub struct Map {
    entries: IndexMap<Name, Value>,
    pub(crate) bulk: Bulk,
}

impl Value {
    /// Of two entries with one key, the later holds.
    pub fn map(entries: impl IntoIterator<Item = (Name, Self)>) -> Result<Self, Misuse> {
        let entries: IndexMap<_, _> = entries.into_iter().collect();
        let bulk = Bulk::of("map", entries.values(), entries.keys().map(|key| key.len()).sum())?;
        Ok(Self::Map(Arc::new(Map { entries, bulk })))
    }

    /// The value as a map's key.
    pub fn key(&self) -> Result<Name, Misuse> {
        match self {
            Self::Text(text) => Ok(text.clone()),
            Self::Unknown => Ok(self.to_string().into()),
            other => {
                Err(Misuse::of_type(format!("a map's key is text, not {}", other.noun())).hint("write \"\\(key)\""))
            }
        }
    }
}

impl Map {
    pub fn get(&self, key: &str) -> Option<&Value> {
        self.entries.get(key)
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&Name, &Value)> {
        self.entries.iter()
    }

    pub(crate) fn key_at(&self, index: usize) -> &Name {
        self.entries.get_index(index).expect("the index is below the count").0
    }

    pub(crate) fn at(&self, key: &str) -> Result<Value, Misuse> {
        self.get(key).cloned().ok_or_else(|| missing_key(key, self.entries.keys()))
    }

    /// Its entries, and over them those of `other`.
    pub(crate) fn merged(&self, other: &Self) -> Result<Value, Misuse> {
        Value::map(self.iter().chain(other.iter()).map(|(key, value)| (key.clone(), value.clone())))
    }
}

pub(crate) fn missing_key<'a>(key: &str, keys: impl Iterator<Item = &'a Name>) -> Misuse {
    let misuse = Misuse::of_value(format!("this map has no `{key}`")).suggest(key, keys.map(|key| &**key));
    if misuse.hint.is_some() { misuse } else { misuse.hint("it is empty") }
}

impl fmt::Display for Map {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("{")?;
        for (index, (key, value)) in self.iter().enumerate() {
            write!(f, "{}{key} = {value}", if index == 0 { "" } else { ", " })?;
        }
        f.write_str("}")
    }
}
