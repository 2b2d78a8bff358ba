//! One column's values on their way to or from a file, and the Rust types that a column can hold.

use std::ops::RangeInclusive;

use downbeat_core::radio::{Band, Standard};
use downbeat_core::record::{
    CallClass, Cause, End, Ending, Level, LinkKind, Mode, Origin, TransferKind, Verdict, VerdictCause,
};
use downbeat_core::{Kind, Nanos};
use serde::{Deserialize, Serialize};

use crate::{Names, Sym};

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(untagged)]
pub enum Value<'a> {
    Null,
    Int(i64),
    Unsigned(u64),
    Float(f64),
    Flag(bool),
    Text(&'a str),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Storage {
    Int,
    Unsigned,
    Float,
    Flag,
    /// Text, held as a [`Sym`].
    Name,
    /// Text, held as an index into these words.
    Word(&'static [&'static str]),
    Text,
}

/// Nulls take no place among the values, as in Parquet itself.
#[derive(Debug)]
pub struct Column {
    pub name: &'static str,
    pub(super) storage: Storage,
    pub(super) nullable: bool,
    pub(super) range: RangeInclusive<i64>,
    /// For each row of a nullable column, 1 if it has a value and 0 if not.
    pub(super) levels: Vec<i16>,
    pub(super) ints: Vec<i64>,
    pub(super) floats: Vec<f64>,
    pub(super) flags: Vec<bool>,
    pub(super) codes: Vec<u32>,
    pub(super) texts: Vec<String>,
    pub(super) text_bytes: usize,
    next_row: usize,
    next_value: usize,
}

impl Column {
    pub fn of<C: Cell>(name: &'static str) -> Self {
        Self {
            name,
            storage: C::STORAGE,
            nullable: C::NULLABLE,
            range: C::RANGE,
            levels: Vec::new(),
            ints: Vec::new(),
            floats: Vec::new(),
            flags: Vec::new(),
            codes: Vec::new(),
            texts: Vec::new(),
            text_bytes: 0,
            next_row: 0,
            next_value: 0,
        }
    }

    pub(super) fn clear(&mut self) {
        self.levels.clear();
        self.ints.clear();
        self.floats.clear();
        self.flags.clear();
        self.codes.clear();
        self.texts.clear();
        (self.text_bytes, self.next_row, self.next_value) = (0, 0, 0);
    }

    /// The next row's value, whatever its type.
    #[inline]
    pub fn value<'a>(&'a mut self, names: &'a Names) -> Value<'a> {
        if self.nullable && !self.next_has_value() {
            return Value::Null;
        }
        let at = self.advance();
        match self.storage {
            Storage::Int => Value::Int(self.ints[at]),
            Storage::Unsigned => Value::Unsigned(self.ints[at] as u64),
            Storage::Float => Value::Float(self.floats[at]),
            Storage::Flag => Value::Flag(self.flags[at]),
            Storage::Name => Value::Text(&names[Sym(self.codes[at])]),
            Storage::Word(words) => Value::Text(words[self.codes[at] as usize]),
            Storage::Text => Value::Text(&self.texts[at]),
        }
    }

    #[inline]
    fn next_has_value(&mut self) -> bool {
        self.next_row += 1;
        self.levels.get(self.next_row - 1) == Some(&1)
    }

    #[inline]
    fn advance(&mut self) -> usize {
        self.next_value += 1;
        self.next_value - 1
    }
}

pub trait Cell {
    const STORAGE: Storage;
    const NULLABLE: bool = false;
    /// The stored integers that stand for a value of this type.
    const RANGE: RangeInclusive<i64> = i64::MIN..=i64::MAX;

    fn put(&self, column: &mut Column);
    fn take(column: &mut Column) -> Self;
}

impl<C: Cell> Cell for Option<C> {
    const STORAGE: Storage = C::STORAGE;
    const NULLABLE: bool = true;
    const RANGE: RangeInclusive<i64> = C::RANGE;

    #[inline]
    fn put(&self, column: &mut Column) {
        column.levels.push(self.is_some().into());
        if let Some(value) = self {
            value.put(column);
        }
    }

    #[inline]
    fn take(column: &mut Column) -> Self {
        column.next_has_value().then(|| C::take(column))
    }
}

impl Cell for String {
    const STORAGE: Storage = Storage::Text;

    fn put(&self, column: &mut Column) {
        column.text_bytes += self.len();
        column.texts.push(self.clone());
    }

    fn take(column: &mut Column) -> Self {
        let at = column.advance();
        std::mem::take(&mut column.texts[at])
    }
}

/// A number that may use all 64 bits.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Seed(pub u64);

macro_rules! cells {
    ($($type:ty: $storage:expr, $values:ident $(in $range:expr)?, |$cell:ident| $put:expr, |$value:ident| $take:expr;)*) => {$(
        impl Cell for $type {
            const STORAGE: Storage = $storage;
            $(const RANGE: RangeInclusive<i64> = $range;)?

            #[inline]
            fn put(&self, column: &mut Column) {
                let $cell = *self;
                column.$values.push($put);
            }

            #[inline]
            fn take(column: &mut Column) -> Self {
                let at = column.advance();
                let $value = column.$values[at];
                $take
            }
        }
    )*};
}

cells! {
    u16: Storage::Int, ints in 0..=u16::MAX as i64, |cell| cell.into(), |value| value as u16;
    i32: Storage::Int, ints in i32::MIN as i64..=i32::MAX as i64, |cell| cell.into(), |value| value as i32;
    u32: Storage::Int, ints in 0..=u32::MAX as i64, |cell| cell.into(), |value| value as u32;
    u64: Storage::Int, ints, |cell| cell as i64, |value| value as u64;
    Nanos: Storage::Int, ints, |cell| cell.0, |value| Nanos(value);
    Seed: Storage::Unsigned, ints, |cell| cell.0 as i64, |value| Seed(value as u64);
    f64: Storage::Float, floats, |cell| cell, |value| value;
    bool: Storage::Flag, flags, |cell| cell, |value| value;
    Sym: Storage::Name, codes, |cell| cell.0, |value| Sym(value);
}

macro_rules! word_cells {
    ($($type:ty),*) => {
        cells! {
            $($type: Storage::Word(<$type>::WORDS), codes, |cell| cell as u32, |value| <$type>::ALL[value as usize];)*
        }
    };
}

word_cells!(
    CallClass,
    Cause,
    End,
    Ending,
    Kind,
    Level,
    LinkKind,
    Mode,
    Origin,
    Standard,
    Band,
    TransferKind,
    Verdict,
    VerdictCause
);
