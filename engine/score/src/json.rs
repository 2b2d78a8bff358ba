//! Values as JSON, and JSON as values. Both keep the order of a map's keys.

use std::cell::Cell;
use std::{fmt, io};

use downbeat_core::text::MAX_TEXT_BYTES;
use downbeat_core::units::{Dimension, Quantity};
use serde::de::{self, DeserializeSeed, MapAccess, SeqAccess};
use serde::ser::{self, Serialize, Serializer};

use crate::bulk::MAX_ITEMS;
use crate::misuse::Misuse;
use crate::value::{LARGEST_WHOLE, Value, text_too_long};

/// How many characters of text that is not JSON a message shows.
const SHOWN: usize = 40;

impl Value {
    /// Compact JSON.
    pub fn to_json(&self) -> Result<String, Misuse> {
        let (mut written, refusal) = (Bounded(Vec::new()), Cell::new(None));
        match serde_json::to_writer(&mut written, &Writing(self, &refusal)) {
            Ok(()) => Ok(String::from_utf8(written.0).expect("JSON is UTF-8")),
            Err(_) => Err(refusal.take().unwrap_or_else(text_too_long)),
        }
    }

    pub fn from_json(text: &str) -> Result<Self, Misuse> {
        let text = text.trim_start_matches('\u{feff}');
        let mut parser = serde_json::Deserializer::from_str(text);
        let value = Reading(&Cell::new(0)).deserialize(&mut parser).and_then(|value| parser.end().map(|()| value));
        value.map_err(|error| {
            let hint = match text.trim_start().chars().next() {
                None => "it is empty".into(),
                // Damaged JSON may hold a password that nothing has yet had the chance to mask.
                Some('{' | '[') => "JSON has double quotes, no comments, and no comma after the last item".into(),
                Some(_) => {
                    let start = &text[..text.floor_char_boundary(SHOWN)];
                    format!("it starts with {:?}", downbeat_secret::mask_cut(start, false, start.len() < text.len()))
                }
            };
            Misuse::of_value(format!("this cannot be read as JSON: {error}")).hint(hint)
        })
    }

    /// A component's lab variables, as a map.
    pub fn vars(vars: &downbeat_secret::Vars) -> Result<Self, Misuse> {
        Reading(&Cell::new(0)).deserialize(vars).map_err(|error| Misuse::of_value(error.to_string()))
    }
}

struct Bounded(Vec<u8>);

impl io::Write for Bounded {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.0.len() + bytes.len() > MAX_TEXT_BYTES {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// A value, and a place for the reason why some part of it has no JSON form.
struct Writing<'a>(&'a Value, &'a Cell<Option<Misuse>>);

impl Serialize for Writing<'_> {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        let Self(value, refusal) = *self;
        let hint = match value {
            Value::Null | Value::Unknown => return to.serialize_unit(),
            Value::Bool(truth) => return to.serialize_bool(*truth),
            Value::Text(text) => return to.serialize_str(text),
            Value::List(list) => return to.collect_seq(list.items.iter().map(|item| Writing(item, refusal))),
            Value::Range(first, last) => return to.collect_seq(*first..=*last),
            Value::Map(map) => return to.collect_map(map.iter().map(|(key, it)| (&**key, Writing(it, refusal)))),
            &Value::Quantity(Quantity { value: number, dimension }) => match dimension {
                Dimension::Number | Dimension::Share if number.fract() == 0.0 && number.abs() <= LARGEST_WHOLE => {
                    return to.serialize_i64(number as i64);
                }
                Dimension::Number | Dimension::Share => return to.serialize_f64(number),
                Dimension::Duration => "divide it by a unit, as in `t / 1ms`",
                Dimension::Size => "divide it by a unit, as in `size / 1B`",
                Dimension::Rate => "divide it by a unit, as in `rate / 1bps`",
            },
            Value::Group(_) => "give its `.name`",
            Value::Record(_) => "put its fields in a map",
            _ => "JSON has text, numbers, true, false, null, lists and maps",
        };
        refusal.set(Some(Misuse::of_type(format!("JSON cannot hold {}", value.noun())).hint(hint)));
        Err(ser::Error::custom("refused"))
    }
}

/// Counts the values that have been read, so that too many are refused before they are held.
#[derive(Clone, Copy)]
struct Reading<'a>(&'a Cell<usize>);

impl<'de> DeserializeSeed<'de> for Reading<'_> {
    type Value = Value;

    fn deserialize<D: de::Deserializer<'de>>(self, from: D) -> Result<Value, D::Error> {
        if self.0.replace(self.0.get() + 1) > MAX_ITEMS {
            return Err(de::Error::custom(format_args!("it passes the limit of {MAX_ITEMS} items")));
        }
        from.deserialize_any(self)
    }
}

/// One that a number cannot hold exactly, such as a 64-bit id, is its digits as text.
fn whole(number: i128) -> Value {
    if number.abs() <= LARGEST_WHOLE as i128 { Value::number(number as f64) } else { number.to_string().into() }
}

impl<'de> de::Visitor<'de> for Reading<'_> {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("JSON")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E>(self, truth: bool) -> Result<Value, E> {
        Ok(truth.into())
    }

    fn visit_i64<E>(self, number: i64) -> Result<Value, E> {
        Ok(whole(number.into()))
    }

    fn visit_u64<E>(self, number: u64) -> Result<Value, E> {
        Ok(whole(number.into()))
    }

    fn visit_f64<E>(self, number: f64) -> Result<Value, E> {
        Ok(Value::number(number))
    }

    fn visit_str<E>(self, text: &str) -> Result<Value, E> {
        Ok(text.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut from: A) -> Result<Value, A::Error> {
        let items = std::iter::from_fn(|| from.next_element_seed(self).transpose()).collect::<Result<_, _>>()?;
        Value::list(items).map_err(de::Error::custom)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut from: A) -> Result<Value, A::Error> {
        let mut entries = Vec::new();
        while let Some(key) = from.next_key::<String>()? {
            entries.push((key.into(), from.next_value_seed(self)?));
        }
        Value::map(entries).map_err(de::Error::custom)
    }
}
