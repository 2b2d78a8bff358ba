//! What `http` gives: a real response, or the one that a dry run assumes.

use downbeat_core::units::{Dimension, Quantity};
use downbeat_core::{Bytes, Nanos};
use downbeat_operations::{HttpMeasures, HttpResponse};

use crate::misuse::Misuse;
use crate::record::{Doubt, Record, RecordKind};
use crate::value::Value;

const KEYS: [&str; 5] = ["status", "headers", "body", "size", "work"];

/// What `assume =` says of a call that only a model answers.
#[derive(Default)]
pub struct Assumption {
    status: Option<u16>,
    headers: Option<Vec<(String, String)>>,
    body: Option<String>,
    size: Option<Bytes>,
    /// How long it holds one of the server's workers, at speed 1.
    pub work: Option<Nanos>,
}

impl Assumption {
    pub(super) fn of(assume: Option<&Value>) -> Result<Self, Misuse> {
        let mut assumption = Self::default();
        match assume {
            None => {}
            Some(Value::Map(map)) => map.iter().try_for_each(|(key, value)| assumption.state(key, value))?,
            Some(body) => assumption.state("body", body)?,
        }
        Ok(assumption)
    }

    fn state(&mut self, key: &str, value: &Value) -> Result<(), Misuse> {
        let amount = |dimension: Dimension, range: std::ops::RangeInclusive<f64>| {
            let amount = if let Value::Quantity(quantity) = value { quantity.as_dimension(dimension) } else { None };
            match amount {
                Some(amount) if range.contains(&amount) => Ok(amount.round()),
                Some(_) => Err(Misuse::of_value(format!("the `{key}` of `assume` cannot be {value}"))),
                None => Err(Misuse::of_type(format!(
                    "the `{key}` of `assume` is {}, not {}",
                    dimension.noun(),
                    value.noun()
                ))),
            }
        };
        match (key, value) {
            (_, Value::Unknown) if KEYS.contains(&key) => {}
            ("status", _) => self.status = Some(amount(Dimension::Number, 100.0..=999.0)? as u16),
            ("headers", _) => self.headers = Some(super::http::headers(value)?),
            ("body", Value::Map(_) | Value::List(_)) => self.body = Some(value.to_json()?),
            ("body", Value::Text(text)) => self.body = Some(text.to_string()),
            ("body", _) => {
                return Err(Misuse::of_type(format!("an assumed body is text, a map or a list, not {}", value.noun()))
                    .hint("write, say, assume = { size = 2KB, work = 50ms }"));
            }
            ("size", _) => self.size = Some(Bytes(amount(Dimension::Size, 0.0..=1e15)? as u64)),
            ("work", _) => self.work = Some(Nanos(amount(Dimension::Duration, 0.0..=9e16)? as i64)),
            _ => {
                let misuse = Misuse::of_type(format!("`assume` has no key `{key}`"));
                return Err(misuse.hint(format!("it has {}; JSON goes in `body`", KEYS.join(", "))));
            }
        }
        Ok(())
    }

    pub fn states_size(&self) -> bool {
        self.size.is_some()
    }

    /// Of the response's body, if the score has said.
    pub fn size(&self) -> Option<Bytes> {
        self.size.or(self.body.as_ref().map(|body| Bytes(body.len() as u64)))
    }

    pub fn status(&self) -> u16 {
        self.status.unwrap_or(200)
    }

    /// Its `size` may be a fit's, and `time` is the doubt of its measures. What the score has stated can be judged.
    pub fn response(self, size: Bytes, measures: &HttpMeasures, time: Doubt) -> Result<Record, Misuse> {
        let doubt = if self.body.is_some() { Doubt::Stated } else { Doubt::Guessed };
        let stated =
            [("status", self.status.is_some()), ("headers", self.headers.is_some()), ("size", self.size.is_some())];
        let stated = stated.into_iter().filter(|&(_, is_stated)| is_stated).map(|(field, _)| (field, Doubt::Stated));
        let field_doubts = stated.chain([("connect", time), ("first_byte", time)]).collect();
        let (status, headers) = (self.status(), self.headers.map_or(Ok(Value::Unknown), header_map)?);
        let body = self.body.unwrap_or_default();
        let is_kept = size.0.max(body.len() as u64) <= HttpResponse::LARGEST_BODY as u64;
        let body = if is_kept { body.into() } else { Value::Nothing };
        Ok(Record { field_doubts, ..record(status, headers, body, size, measures, doubt) })
    }
}

fn header_map(headers: Vec<(String, String)>) -> Result<Value, Misuse> {
    Value::map(headers.into_iter().map(|(name, value)| (name.into(), value.into())))
}

/// A body that was not kept is [`Value::Nothing`], and cannot be read.
fn record(status: u16, headers: Value, body: Value, size: Bytes, measures: &HttpMeasures, doubt: Doubt) -> Record {
    let fields = vec![
        ("status".into(), Value::number(status.into())),
        ("headers".into(), headers),
        ("body".into(), body),
        ("size".into(), Quantity::new(size.0 as f64, Dimension::Size).into()),
        ("connect".into(), measures.connect.unwrap_or_default().into()),
        ("first_byte".into(), measures.first_byte.unwrap_or_default().into()),
    ];
    Record::new(RecordKind::Response, fields, doubt)
}

impl Record {
    pub fn response(response: HttpResponse, measures: &HttpMeasures) -> Result<Self, Misuse> {
        let HttpResponse { status, headers, body, size } = response;
        let body = body.map_or(Value::Nothing, Value::from);
        Ok(record(status, header_map(headers)?, body, size, measures, Doubt::None))
    }

    /// A model's own answer, of which only the status is known. `time` is the doubt of the times that led to it.
    pub fn refusal(status: u16, measures: &HttpMeasures, time: Doubt) -> Self {
        let field_doubts = vec![("status", time.min(Doubt::Nominal)), ("connect", time), ("first_byte", time)];
        Self { field_doubts, ..record(status, Value::Unknown, "".into(), Bytes(0), measures, Doubt::Guessed) }
    }

    /// For `check`, which cannot know the headers.
    pub(crate) fn sample_response() -> Self {
        record(200, Value::Unknown, "".into(), Bytes(1), &HttpMeasures::default(), Doubt::None)
    }
}
