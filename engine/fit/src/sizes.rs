//! The sizes of a message: one, or a few that are equally likely.

use std::fmt;

use downbeat_config::{FromToml, Json, Value, json};
use downbeat_core::Bytes;
use downbeat_core::random::Stream;
use downbeat_core::units::{Dimension, Quantity};

use crate::law::rounded;

const FORMS: &str = r#"write a size such as "20MB", or a list of sizes"#;
const LARGEST: f64 = 1e15;

/// Never empty.
#[derive(Clone, Debug, PartialEq)]
pub struct Sizes(Vec<Bytes>);

impl Sizes {
    /// A few that have the mean and the spread of all these, which are in bytes.
    pub fn summing_up(mut all: Vec<u64>) -> Option<Self> {
        const MOST: usize = 10;
        /// Sizes that are within this factor count as one.
        const ALIKE: f64 = 1.1;
        all.sort_unstable();
        let count = if *all.last()? as f64 <= ALIKE * all[0] as f64 { 1 } else { MOST.min(all.len()) };
        let mean = |nth: usize| {
            let part = &all[nth * all.len() / count..(nth + 1) * all.len() / count];
            Bytes(rounded(part.iter().map(|&size| size as f64).sum::<f64>() / part.len() as f64) as u64)
        };
        Some(Self((0..count).map(mean).collect()))
    }

    pub fn mean(&self) -> f64 {
        self.0.iter().map(|size| size.0 as f64).sum::<f64>() / self.0.len() as f64
    }

    pub fn draw(&self, stream: &mut Stream) -> Bytes {
        self.0[stream.below(self.0.len() as u64) as usize]
    }
}

impl FromToml for Sizes {
    fn from_toml(value: &Value) -> Result<Self, String> {
        let size = |value: &Value| {
            let bytes = Quantity::parse(value.as_str().ok_or(FORMS)?)?.as_dimension(Dimension::Size);
            Ok(Bytes(bytes.filter(|bytes| (0.0..=LARGEST).contains(bytes)).ok_or(FORMS)? as u64))
        };
        let all = value.as_array().filter(|all| !all.is_empty()).map_or(std::slice::from_ref(value), Vec::as_slice);
        all.iter().map(size).collect::<Result<_, String>>().map(Self)
    }

    fn schema() -> Json {
        json!({ "type": ["string", "array"] })
    }
}

impl fmt::Display for Sizes {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let texts = self.0.iter().map(|size| Value::from(Quantity::new(size.0 as f64, Dimension::Size).to_string()));
        match &texts.collect::<Vec<_>>()[..] {
            [only] => only.fmt(f),
            all => Value::from(all.to_vec()).fmt(f),
        }
    }
}
