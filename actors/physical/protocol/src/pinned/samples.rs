//! Makes a value for every variant of every enum within a type, from what its `Deserialize` asks for. So no list of
//! samples can fall behind the types.

use std::collections::BTreeMap;

use serde::de::value::{Error, U32Deserializer};
use serde::de::{self, DeserializeOwned, DeserializeSeed, Deserializer, Visitor};

/// The variant to take at each place where it is not the first.
type Choices = BTreeMap<String, usize>;

/// Each with the place and the name of the variant that it shows.
pub fn samples<T: DeserializeOwned>() -> Vec<(String, T)> {
    let mut search = Search::default();
    search.unvisited.push((String::new(), Choices::new()));
    let mut samples = Vec::new();
    while let Some((shown, choices)) = search.unvisited.pop() {
        (search.shown, search.choices) = (shown, choices);
        let value = T::deserialize(Place { search: &mut search, path: String::new() });
        let value = value.unwrap_or_else(|why| panic!("{}: {why}", search.shown));
        samples.push((search.shown.clone(), value));
    }
    samples.sort_by(|a, b| a.0.cmp(&b.0));
    samples
}

#[derive(Default)]
struct Search {
    /// The last variant that the present sample is the first to have.
    shown: String,
    choices: Choices,
    unvisited: Vec<(String, Choices)>,
    seen: Vec<String>,
}

/// One place within a value.
struct Place<'a> {
    search: &'a mut Search,
    path: String,
}

/// The fields or items at a place, last first.
struct Parts<'a>(Place<'a>, Vec<String>);

struct Variant<'a>(Place<'a>, usize);

impl<'a> Place<'a> {
    /// It differs from place to place, so that two fields which swap change the bytes. It is large enough to tell a
    /// byte from a longer number.
    fn number(&self) -> u8 {
        xxhash_rust::xxh3::xxh3_64(self.path.as_bytes()) as u8 | 0x80
    }

    fn named(self, names: &[&str]) -> Parts<'a> {
        Parts(self, names.iter().rev().map(|name| format!(".{name}")).collect())
    }

    fn counted(self, count: usize) -> Parts<'a> {
        Parts(self, (0..count).rev().map(|index| format!(".{index}")).collect())
    }
}

macro_rules! answer {
    ($place:ident, $visitor:ident; $($method:ident($($ignored:ty),*) => $answer:expr;)*) => {$(
        fn $method<V: Visitor<'de>>(self, $(_: $ignored,)* $visitor: V) -> Result<V::Value, Error> {
            #[allow(unused_variables)]
            let $place = self;
            $answer
        }
    )*};
}

impl<'de> Deserializer<'de> for Place<'_> {
    type Error = Error;

    answer! { place, visitor;
        deserialize_bool() => visitor.visit_bool(place.number() & 1 == 0);
        deserialize_u8() => visitor.visit_u8(place.number());
        deserialize_u16() => visitor.visit_u16(u16::MAX - u16::from(place.number()));
        deserialize_u32() => visitor.visit_u32(u32::MAX - u32::from(place.number()));
        deserialize_u64() => visitor.visit_u64(u64::MAX - u64::from(place.number()));
        deserialize_u128() => visitor.visit_u128(u128::MAX - u128::from(place.number()));
        deserialize_i32() => visitor.visit_i32(i32::MIN + i32::from(place.number()));
        deserialize_i64() => visitor.visit_i64(i64::MIN + i64::from(place.number()));
        deserialize_f32() => visitor.visit_f32(place.number().into());
        deserialize_f64() => visitor.visit_f64(place.number().into());
        deserialize_str() => visitor.visit_string(place.number().to_string());
        deserialize_string() => visitor.visit_string(place.number().to_string());
        deserialize_bytes() => visitor.visit_byte_buf(vec![place.number()]);
        deserialize_byte_buf() => visitor.visit_byte_buf(vec![place.number()]);
        deserialize_unit() => visitor.visit_unit();
        deserialize_option() => visitor.visit_some(place);
        deserialize_newtype_struct(&'static str) => visitor.visit_newtype_struct(place);
        deserialize_seq() => visitor.visit_seq(place.counted(1));
        deserialize_map() => visitor.visit_map(place.counted(2));
    }

    fn deserialize_tuple<V: Visitor<'de>>(self, length: usize, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_seq(self.counted(length))
    }

    fn deserialize_struct<V: Visitor<'de>>(self, _: &str, fields: &[&str], visitor: V) -> Result<V::Value, Error> {
        visitor.visit_seq(self.named(fields))
    }

    fn deserialize_enum<V: Visitor<'de>>(self, _: &str, variants: &[&str], visitor: V) -> Result<V::Value, Error> {
        let Self { search, path } = self;
        if !search.seen.contains(&path) {
            search.seen.push(path.clone());
            for (index, variant) in variants.iter().enumerate().skip(1) {
                let choices = search.choices.clone().into_iter().chain([(path.clone(), index)]).collect();
                search.unvisited.push((format!("{path}::{variant}"), choices));
            }
            search.shown = format!("{path}::{}", variants[0]);
        }
        let index = search.choices.get(&path).copied().unwrap_or(0);
        visitor.visit_enum(Variant(Place { search, path: format!("{path}::{}", variants[index]) }, index))
    }

    fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Error> {
        Err(de::Error::custom(format!("there is no sample for the type at {}", self.path)))
    }

    serde::forward_to_deserialize_any!(i8 i16 char unit_struct tuple_struct identifier ignored_any);

    fn is_human_readable(&self) -> bool {
        false
    }
}

impl<'de> de::SeqAccess<'de> for Parts<'_> {
    type Error = Error;

    fn next_element_seed<T: DeserializeSeed<'de>>(&mut self, seed: T) -> Result<Option<T::Value>, Error> {
        let Self(Place { search, path }, names) = self;
        names.pop().map(|name| seed.deserialize(Place { search, path: format!("{path}{name}") })).transpose()
    }
}

impl<'de> de::MapAccess<'de> for Parts<'_> {
    type Error = Error;

    fn next_key_seed<T: DeserializeSeed<'de>>(&mut self, seed: T) -> Result<Option<T::Value>, Error> {
        de::SeqAccess::next_element_seed(self, seed)
    }

    fn next_value_seed<T: DeserializeSeed<'de>>(&mut self, seed: T) -> Result<T::Value, Error> {
        Ok(self.next_key_seed(seed)?.expect("each key has a value"))
    }
}

impl<'de, 'a> de::EnumAccess<'de> for Variant<'a> {
    type Error = Error;
    type Variant = Place<'a>;

    fn variant_seed<T: DeserializeSeed<'de>>(self, seed: T) -> Result<(T::Value, Place<'a>), Error> {
        Ok((seed.deserialize(U32Deserializer::new(self.1 as u32))?, self.0))
    }
}

impl<'de> de::VariantAccess<'de> for Place<'_> {
    type Error = Error;

    fn unit_variant(self) -> Result<(), Error> {
        Ok(())
    }

    fn newtype_variant_seed<T: DeserializeSeed<'de>>(self, seed: T) -> Result<T::Value, Error> {
        seed.deserialize(self)
    }

    fn tuple_variant<V: Visitor<'de>>(self, length: usize, visitor: V) -> Result<V::Value, Error> {
        self.deserialize_tuple(length, visitor)
    }

    fn struct_variant<V: Visitor<'de>>(self, fields: &'static [&'static str], visitor: V) -> Result<V::Value, Error> {
        self.deserialize_struct("", fields, visitor)
    }
}

#[test]
fn every_variant_is_reached_however_deep() {
    type Inner = Result<(), u8>;
    let found = samples::<Result<(Inner, Vec<Inner>), Option<Inner>>>();
    let paths = Vec::from_iter(found.iter().map(|(path, _)| path.as_str()));
    assert_eq!(paths, ["::Err::Err", "::Err::Ok", "::Ok.0::Err", "::Ok.1.0::Err", "::Ok.1.0::Ok"]);
}
