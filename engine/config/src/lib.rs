//! Reads TOML files key by key, so that every mistake is reported at once and in its place. Labs, fits and nightly
//! plans are read with it.
//!
//! A [`Document`] is a file's [`Table`]s. [`keys!`] declares what a table may hold, in types that are [`FromToml`].

mod document;
mod keys;
mod table;
mod types;

pub use document::Document;
pub use keys::object_schema;
pub use serde_json::{Value as Json, json};
pub use table::{Field, Table};
pub use toml::Value;
pub use types::{FromToml, Share, Speed, Whole, quantity};
