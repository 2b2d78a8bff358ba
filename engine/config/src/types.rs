//! The types that a key can have.

use downbeat_core::units::{Dimension, Quantity};
use downbeat_core::{BitRate, Nanos};

use crate::{Json, Value, json};

/// A type that a key can have.
pub trait FromToml: Sized {
    /// The error says what to write instead.
    fn from_toml(value: &Value) -> Result<Self, String>;
    fn schema() -> Json;
}

impl FromToml for String {
    fn from_toml(value: &Value) -> Result<Self, String> {
        value.as_str().map(|text| text.trim().to_owned()).ok_or_else(|| "write text in quotes".into())
    }

    fn schema() -> Json {
        json!({ "type": "string" })
    }
}

impl FromToml for bool {
    fn from_toml(value: &Value) -> Result<Self, String> {
        let spelled = || value.as_str()?.trim().to_lowercase().parse().ok();
        value.as_bool().or_else(spelled).ok_or_else(|| "write true or false".into())
    }

    fn schema() -> Json {
        json!({ "type": "boolean" })
    }
}

/// A number, or text such as `"15s"`.
pub fn quantity(value: &Value) -> Result<Quantity, String> {
    match *value {
        Value::Integer(n) => Ok(Quantity::new(n as f64, Dimension::Number)),
        Value::Float(x) if x.is_finite() => Ok(Quantity::new(x, Dimension::Number)),
        Value::String(ref text) => Quantity::parse(text),
        _ => Err("write a number".into()),
    }
}

/// A whole number from `LOW` to `HIGH`.
#[derive(Clone, Copy, Debug)]
pub struct Whole<const LOW: u32, const HIGH: u32>(pub u32);

impl<const LOW: u32, const HIGH: u32> FromToml for Whole<LOW, HIGH> {
    fn from_toml(value: &Value) -> Result<Self, String> {
        let number = quantity(value).ok().filter(|q| q.dimension == Dimension::Number).map(|q| q.value);
        let fits = |n: &f64| n.fract() == 0.0 && (f64::from(LOW)..=f64::from(HIGH)).contains(n);
        number.filter(fits).map(|n| Self(n as u32)).ok_or_else(|| format!("write a whole number from {LOW} to {HIGH}"))
    }

    fn schema() -> Json {
        json!({ "type": "integer", "minimum": LOW, "maximum": HIGH })
    }
}

/// From 0 to 1.
#[derive(Clone, Copy, Debug)]
pub struct Share(pub f64);

impl FromToml for Share {
    fn from_toml(value: &Value) -> Result<Self, String> {
        let share = quantity(value).ok().and_then(|q| q.as_dimension(Dimension::Share));
        let hint = || "write a share from 0 to 1, such as 0.2 or \"20%\"".into();
        share.filter(|share| (0.0..=1.0).contains(share)).map(Self).ok_or_else(hint)
    }

    fn schema() -> Json {
        json!({ "type": ["number", "string"], "minimum": 0, "maximum": 1 })
    }
}

/// How fast a machine works, against one of speed 1.
pub struct Speed(pub f64);

impl FromToml for Speed {
    fn from_toml(value: &Value) -> Result<Self, String> {
        let speed = quantity(value)?.as_dimension(Dimension::Number).filter(|speed| (0.001..=1000.0).contains(speed));
        speed.map(Self).ok_or_else(|| "write a factor from 0.001 to 1000; 0.5 is half as fast".into())
    }

    fn schema() -> Json {
        json!({ "type": "number", "minimum": 0.001, "maximum": 1000 })
    }
}

/// A file has no context to say what a bare number counts, so the unit is required.
fn with_unit(value: &Value, dimension: Dimension, example: &str) -> Result<f64, String> {
    let read = if value.is_str() { Some(quantity(value)?) } else { quantity(value).ok() };
    let fits = |q: &Quantity| (q.dimension == dimension || q.value == 0.0) && (0.0..1e17).contains(&q.value);
    let hint = || format!("write {} with its unit, such as \"{example}\"", dimension.noun());
    read.filter(fits).map(|q| q.value).ok_or_else(hint)
}

impl FromToml for Nanos {
    fn from_toml(value: &Value) -> Result<Self, String> {
        with_unit(value, Dimension::Duration, "500ms").map(|nanos| Self(nanos as i64))
    }

    fn schema() -> Json {
        json!({ "type": "string", "examples": ["500ms", "15s"] })
    }
}

impl FromToml for BitRate {
    fn from_toml(value: &Value) -> Result<Self, String> {
        let rate = with_unit(value, Dimension::Rate, "100Mbps")?;
        if (1e3..=1e12).contains(&rate) { Ok(Self(rate as u64)) } else { Err("write 1kbps to 1000Gbps".into()) }
    }

    fn schema() -> Json {
        json!({ "type": "string", "examples": ["100Mbps", "1Gbps"] })
    }
}

/// A list. One item may stand without brackets.
impl<T: FromToml> FromToml for Vec<T> {
    fn from_toml(value: &Value) -> Result<Self, String> {
        value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice).iter().map(T::from_toml).collect()
    }

    fn schema() -> Json {
        json!({ "anyOf": [{ "type": "array", "items": T::schema() }, T::schema()] })
    }
}

/// A table of free keys.
impl FromToml for serde_json::Map<String, Json> {
    fn from_toml(value: &Value) -> Result<Self, String> {
        fn convert(value: &Value) -> Json {
            match value {
                Value::Datetime(time) => time.to_string().into(),
                Value::Array(items) => items.iter().map(convert).collect(),
                Value::Table(table) => table.iter().map(|(key, value)| (key.clone(), convert(value))).collect(),
                plain => json!(plain),
            }
        }
        fn is_finite(value: &Value) -> bool {
            match value {
                Value::Float(number) => number.is_finite(),
                Value::Array(items) => items.iter().all(is_finite),
                Value::Table(table) => table.values().all(is_finite),
                _ => true,
            }
        }
        if !is_finite(value) {
            return Err("a score has no `inf` or `nan`; write a number".into());
        }
        if let Json::Object(map) = convert(value) { Ok(map) } else { Err("write { name = value, ... }".into()) }
    }

    fn schema() -> Json {
        json!({ "type": "object" })
    }
}
