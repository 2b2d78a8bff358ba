//! TOML tables read key by key, so that every mistake is reported at once and in its place.

use std::collections::BTreeMap;

use downbeat_core::units::{Dimension, Quantity};
use downbeat_core::{BitRate, Nanos};
use downbeat_diagnostic::{Diagnostic, SourceId, Sources, Span};
use serde::Deserialize;
pub use serde_json::{Value as Json, json};
pub use toml::Value;
use toml::de::{DeTable, DeValue, ValueDeserializer};

#[derive(Clone, Debug)]
pub struct Field {
    pub key_span: Span,
    pub span: Span,
    pub value: Value,
}

#[derive(Clone, Debug, Default)]
pub struct Table {
    /// Its header.
    pub span: Span,
    pub fields: BTreeMap<String, Field>,
}

/// A file's own keys, and its `[[name]]` tables in order.
pub struct Document {
    pub root: Table,
    pub tables: Vec<(String, Table)>,
}

impl Document {
    /// `None` if the file is not TOML.
    pub fn parse(sources: &Sources, file: SourceId, errors: &mut Vec<Diagnostic>) -> Option<Self> {
        let text = &sources[file].text;
        let (root, mistakes) = DeTable::parse_recoverable(text);
        if !mistakes.is_empty() {
            let mut lines = std::collections::BTreeSet::new();
            let all = mistakes.iter().map(|mistake| syntax_error(sources, file, mistake));
            errors.extend(all.filter(|error| lines.insert(sources[file].line(error.span.start))));
            return None;
        }
        let (mut own, mut tables) = (DeTable::new(), Vec::new());
        for (key, value) in root.into_inner() {
            match value.get_ref() {
                DeValue::Array(items) if !items.is_empty() && items.iter().all(|item| item.get_ref().is_table()) => {
                    for item in items.iter() {
                        let fields = item.get_ref().as_table().cloned().unwrap_or_default();
                        tables.push((
                            key.get_ref().to_string(),
                            Table::new(Span::new(file, item.span()), fields, errors),
                        ));
                    }
                }
                _ => drop(own.insert(key, value)),
            }
        }
        tables.sort_by_key(|(_, table)| table.span);
        Some(Self { root: Table::new(Span::new(file, 0..0), own, errors), tables })
    }
}

fn syntax_error(sources: &Sources, file: SourceId, mistake: &toml::de::Error) -> Diagnostic {
    let (span, source) = (Span::new(file, mistake.span().unwrap_or(0..0)), &sources[file]);
    let error = Diagnostic::error(span, format!("this is not valid TOML: {}", mistake.message()));
    let line = &source.text[source.line_range(source.line(span.start))];
    if line.contains(['“', '”', '‘', '’', '„']) {
        error.hint("this line has curly quotes; type straight ones, \"")
    } else if line.contains('\u{a0}') {
        error.hint("this line has a no-break space; type an ordinary one")
    } else if line.contains(['−', '–']) {
        error.hint("this line has a typeset dash; type a plain -")
    } else {
        error
    }
}

impl Table {
    fn new(span: Span, fields: DeTable, errors: &mut Vec<Diagnostic>) -> Self {
        let fields = fields.into_iter().filter_map(|(key, value)| {
            let (key_span, span) = (Span::new(span.source, key.span()), Span::new(span.source, value.span()));
            let value = Value::deserialize(ValueDeserializer::from(value));
            let value = value.map_err(|error| errors.push(Diagnostic::error(span, error.message()))).ok()?;
            Some((key.get_ref().to_string(), Field { key_span, span, value }))
        });
        Self { span, fields: fields.collect() }
    }

    /// Where a key's value is, or else the header.
    pub fn span_of(&self, key: &str) -> Span {
        self.fields.get(key).map_or(self.span, |field| field.span)
    }

    pub fn get<T: FromToml>(&self, key: &str, errors: &mut Vec<Diagnostic>) -> Option<T> {
        let field = self.fields.get(key)?;
        let error = |hint| Diagnostic::error(field.span, format!("`{key}` cannot be {}", field.value)).hint(hint);
        T::from_toml(&field.value).map_err(|hint| errors.push(error(hint))).ok()
    }

    /// Reports each key that is not among `known`.
    pub fn refuse_others(&self, what: &str, known: &[&str], errors: &mut Vec<Diagnostic>) {
        for (key, field) in self.fields.iter().filter(|(key, _)| !known.contains(&key.as_str())) {
            let error = Diagnostic::error(field.key_span, format!("{what} has no key `{key}`"));
            errors.push(error.suggest(key, known.iter().copied()));
        }
    }
}

/// A type that a key can have.
pub trait FromToml: Sized {
    /// The error says what to write instead.
    fn from_toml(value: &Value) -> Result<Self, String>;
    fn schema() -> Json;
}

/// Declares a table's keys once, for reading it and for its JSON Schema. A key with `= VALUE` has that default.
#[macro_export]
macro_rules! keys {
    (@type $type:ty) => { Option<$type> };
    (@type $type:ty, $default:expr) => { $type };
    (@or $read:expr) => { $read };
    (@or $read:expr, $default:expr) => {
        $read.unwrap_or_else(|| FromToml::from_toml(&$crate::table::Value::from($default)).expect("a valid default"))
    };
    ($(#[$meta:meta])* $vis:vis struct $name:ident {
        $($(#[doc = $doc:literal])* $key:ident: $type:ty $(= $default:expr)?,)*
    }) => {
        $(#[$meta])*
        $vis struct $name {
            $($(#[doc = $doc])* pub $key: $crate::keys!(@type $type $(, $default)?),)*
        }

        impl $name {
            pub const KEYS: &[&str] = &[$(stringify!($key)),*];

            pub fn read(table: &$crate::table::Table, errors: &mut Vec<downbeat_diagnostic::Diagnostic>) -> Self {
                Self { $($key: $crate::keys!(@or table.get(stringify!($key), errors) $(, $default)?),)* }
            }

            /// Each key's JSON Schema.
            pub fn properties() -> Vec<(&'static str, $crate::table::Json)> {
                vec![$({
                    let mut schema = <$type as $crate::table::FromToml>::schema();
                    schema["description"] = concat!($($doc),*).trim().into();
                    $(schema["default"] = $default.into();)?
                    (stringify!($key), schema)
                }),*]
            }
        }
    };
}

/// The JSON Schema of a table with just these keys.
pub fn object_schema(properties: Vec<(&str, Json)>, required: &[&str]) -> Json {
    let properties: BTreeMap<_, _> = properties.into_iter().collect();
    json!({ "type": "object", "properties": properties, "required": required, "additionalProperties": false })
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
        if let Json::Object(map) = convert(value) { Ok(map) } else { Err("write { name = value, ... }".into()) }
    }

    fn schema() -> Json {
        json!({ "type": "object" })
    }
}
