//! A table's keys, declared once.

use std::collections::BTreeMap;

use crate::{Json, json};

/// Declares a table's keys once, for reading it and for its JSON Schema. A key with `= VALUE` has that default.
#[macro_export]
macro_rules! keys {
    (@type $type:ty) => { Option<$type> };
    (@type $type:ty, $default:expr) => { $type };
    (@or $read:expr) => { $read };
    (@or $read:expr, $default:expr) => {
        $read.unwrap_or_else(|| $crate::FromToml::from_toml(&$crate::Value::from($default)).expect("a valid default"))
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

            pub fn read(table: &$crate::Table, errors: &mut Vec<downbeat_diagnostic::Diagnostic>) -> Self {
                Self { $($key: $crate::keys!(@or table.get(stringify!($key), errors) $(, $default)?),)* }
            }

            /// Each key's JSON Schema.
            pub fn properties() -> Vec<(&'static str, $crate::Json)> {
                vec![$({
                    let mut schema = <$type as $crate::FromToml>::schema();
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
