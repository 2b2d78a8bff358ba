//! How much a list or a map holds, with those within it.

use downbeat_core::text::MAX_TEXT_BYTES;

use crate::misuse::Misuse;
use crate::record::Doubt;
use crate::value::Value;

/// Counts the items of lists and maps within it too.
pub const MAX_ITEMS: usize = 1_000_000;
const MAX_DEPTH: u32 = 32;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Bulk {
    items: usize,
    text: usize,
    depth: u32,
    /// The greatest among the values within.
    pub doubt: Doubt,
}

impl Bulk {
    /// Of a `noun` that holds `values`, and `text` bytes besides. It fails past the limits.
    pub fn of<'a>(noun: &str, values: impl Iterator<Item = &'a Value>, text: usize) -> Result<Self, Misuse> {
        let mut bulk = Self { text, depth: 1, ..Self::default() };
        for inner in values.map(Value::bulk) {
            bulk.items += inner.items + 1;
            bulk.text += inner.text;
            bulk.depth = bulk.depth.max(inner.depth + 1);
            bulk.doubt = bulk.doubt.max(inner.doubt);
        }
        if bulk.items > MAX_ITEMS || bulk.text > MAX_TEXT_BYTES || bulk.depth > MAX_DEPTH {
            let limit = format!("{MAX_ITEMS} items, {} MiB of text or {MAX_DEPTH} levels", MAX_TEXT_BYTES >> 20);
            return Err(Misuse::of_value(format!("this {noun} would pass the limit of {limit}")));
        }
        Ok(bulk)
    }
}

impl Value {
    fn bulk(&self) -> Bulk {
        match self {
            Self::Text(text) => Bulk { text: text.len(), ..Bulk::default() },
            Self::List(list) => list.bulk,
            Self::Map(map) => map.bulk,
            Self::Record(record) => Bulk { doubt: record.doubt, ..Bulk::default() },
            Self::Unknown => Bulk { doubt: Doubt::Guessed, ..Bulk::default() },
            _ => Bulk::default(),
        }
    }

    /// Roughly how many bytes it holds beyond its own.
    pub fn weight(&self) -> usize {
        match self {
            Self::Record(record) => record.fields.iter().map(|(_, value)| value.weight()).sum(),
            _ => self.bulk().text + self.bulk().items * size_of::<Self>(),
        }
    }

    /// The doubt of the results within it, which passes to whatever is made of it as a whole.
    pub fn doubt(&self) -> Doubt {
        self.bulk().doubt
    }
}
