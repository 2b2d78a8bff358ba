//! What a parameter or an option takes.

use std::sync::Arc;

use downbeat_core::Lab;
use downbeat_core::units::{Dimension, Quantity};

use super::Builtin;
use crate::bulk::MAX_ITEMS;
use crate::group::Group;
use crate::misuse::Misuse;
use crate::value::{Handle, Value};

/// The most that one UDP datagram holds: IP's 65,535 bytes, less its header of 20 and UDP's of 8.
const MAX_PAYLOAD: f64 = 65507.0;
/// 25,000 hours, which is far from overflowing.
const MAX_DURATION: f64 = 9e16;
const MAX_SIZE: f64 = 1e15;
const MAX_RATE: f64 = 1e12;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Want {
    Any,
    Bool,
    Text,
    /// Text without control characters, which in a path come from a backslash.
    Path,
    /// A path that does not plainly name a folder.
    File,
    /// Anything, as text.
    Shown,
    /// A map or a list of maps as JSON, and anything else as text.
    Content,
    /// The same, but any list is JSON.
    Document,
    /// A value or a list of them, as a list of texts.
    Texts,
    /// Texts of the form `NAME=value`, or a map that is made into them.
    Environment,
    /// A regular expression.
    Pattern,
    Word(&'static [&'static str]),
    Quantity,
    Number,
    /// Not negative.
    Whole,
    /// Whole, and at least 1.
    Count,
    /// At least 1.
    Factor,
    /// From 0 to 1.
    Share,
    /// A count or a percentage.
    Portion,
    Duration,
    Size,
    Payload,
    Rate,
    RateOrMax,
    /// A rate, where a bare number counts Mbit/s.
    RadioRate,
    /// A group, or the name of one of the lab's.
    Group,
    Handle,
    /// One of the score's own functions or actions.
    Function,
    /// A list or a range, as a list.
    List,
    Map,
}

impl Want {
    /// `value` in the one form that this takes. `what` names the parameter.
    pub fn take(self, value: Value, what: &str, lab: &Arc<Lab>) -> Result<Value, Misuse> {
        let wrong_type = || {
            let (noun, example) = self.describe();
            Misuse::of_type(format!("`{what}` takes {noun}, not {}", value.noun()))
                .hint(format!("write, say, {example}"))
        };
        let within = |quantity: Quantity, dimension, low: f64, high: f64| {
            let amount = quantity.as_dimension(dimension).ok_or_else(wrong_type)?;
            let show = |amount| Quantity::new(amount, dimension);
            match amount {
                _ if amount < low => Err(Misuse::of_value(format!("`{what}` cannot be {}", show(amount)))
                    .hint(format!("the least is {}", show(low)))),
                _ if amount > high => Err(Misuse::of_value(format!("`{what}` cannot be {}", show(amount)))
                    .hint(format!("the most is {}", show(high)))),
                _ => Ok(Value::Quantity(show(amount))),
            }
        };
        match (self, &value) {
            (Self::Any, _)
            | (Self::Bool, Value::Bool(_))
            | (Self::Text | Self::Shown | Self::Content, Value::Text(_))
            | (Self::Map, Value::Map(_))
            | (Self::Quantity, Value::Quantity(_))
            | (Self::Group, Value::Group(_))
            | (Self::Handle, Value::Handle(_))
            | (Self::Function, Value::Function(..))
            | (Self::List, Value::List(_))
            | (Self::RateOrMax, Value::Builtin(Builtin::Max)) => Ok(value),
            (Self::List, Value::Range(..)) => {
                let items = value.items(|_| true)?;
                Value::list((0..=MAX_ITEMS).map_while(|at| items.get(at)).collect())
            }
            (Self::Bool, Value::Unknown) => Ok(false.into()),
            (Self::Content, Value::Map(_)) | (Self::Document, Value::List(_)) => value.to_json().map(Value::from),
            (Self::Content, Value::List(list)) if list.items.iter().any(|item| matches!(item, Value::Map(_))) => {
                Self::Document.take(value, what, lab)
            }
            (Self::Document, _) => Self::Content.take(value, what, lab),
            (Self::Environment, Value::Map(map)) => {
                let pairs = map.iter().map(|(name, value)| format!("{name}={value}").into());
                self.texts(&Value::list(pairs.collect())?, what)
            }
            (Self::Shown | Self::Content, _) | (Self::Text | Self::Path, Value::Unknown) => {
                Value::text(value.to_string())
            }
            (Self::Texts | Self::Environment, _) => self.texts(&value, what),
            (Self::Path, Value::Text(path)) if path.contains(char::is_control) => {
                Err(Misuse::of_value(format!("the path {path:?} has a tab or a line break in it"))
                    .hint("put it in single quotes, or trim() it"))
            }
            (Self::Path, Value::Text(_)) => Ok(value),
            (Self::File, Value::Text(path)) if matches!(path.rsplit('/').next(), Some("" | "." | "..")) => {
                Err(Misuse::of_value(format!("the path {path:?} names no file")).hint("end it with the file's name"))
            }
            (Self::File, _) => Self::Path.take(value, what, lab),
            (Self::Pattern, Value::Text(pattern)) => super::pure::regex(pattern).map(|_| value),
            (Self::Word(words), Value::Text(text)) => {
                let text = if text.eq_ignore_ascii_case("warn") { "warning" } else { text };
                let word = words.iter().find(|word| word.eq_ignore_ascii_case(text));
                let misuse =
                    || Misuse::of_value(format!("`{what}` cannot be {text:?}")).suggest(text, words.iter().copied());
                word.map(|&word| word.into()).ok_or_else(misuse)
            }
            (Self::Group, Value::Text(name)) => Group::named(lab, name).map(Value::from).ok_or_else(|| {
                Misuse::of_value(format!("the lab has no `{name}`"))
                    .suggest(name, lab.groups.keys().map(|name| &**name))
            }),
            (Self::Group, Value::List(list)) => {
                let mut members = Vec::new();
                for item in &list.items {
                    if let Value::Group(group) = self.take(item.clone(), what, lab)? {
                        members.extend_from_slice(&group.members);
                    }
                }
                Ok(Group::new(lab, members).into())
            }
            (_, &Value::Quantity(q)) => match (self, q.dimension) {
                (Self::Number, _) => within(q, Dimension::Number, f64::MIN, f64::MAX),
                (Self::Factor, _) => within(q, Dimension::Number, 1.0, 1e9),
                (Self::Share, _) | (Self::Portion, Dimension::Share) => within(q, Dimension::Share, 0.0, 1.0),
                (Self::Whole | Self::Portion, Dimension::Number) => {
                    value.whole().and_then(|_| within(q, q.dimension, 0.0, 1e9))
                }
                (Self::Count, Dimension::Number) => value.whole().and_then(|_| within(q, q.dimension, 1.0, 1e9)),
                (Self::Duration, _) => within(q, Dimension::Duration, 0.0, MAX_DURATION),
                (Self::Size, _) => within(q, Dimension::Size, 0.0, MAX_SIZE),
                (Self::Payload, _) => within(q, Dimension::Size, 1.0, MAX_PAYLOAD),
                (Self::Rate | Self::RateOrMax, _) => within(q, Dimension::Rate, 1.0, MAX_RATE),
                (Self::RadioRate, _) => {
                    q.as_radio_rate().map(|rate| Value::Quantity(rate.into())).ok_or_else(wrong_type)
                }
                _ => Err(wrong_type()),
            },
            _ => Err(wrong_type()),
        }
    }

    fn texts(self, value: &Value, what: &str) -> Result<Value, Misuse> {
        let items = if let Value::List(list) = value { &list.items } else { std::slice::from_ref(value) };
        let texts: Vec<_> = items.iter().map(Value::to_string).collect();
        match texts.iter().find(|text| self == Self::Environment && text.find('=').is_none_or(|at| at == 0)) {
            Some(text) => {
                Err(Misuse::of_value(format!("`{what}` cannot hold {text:?}")).hint("write [\"NAME=value\"]"))
            }
            None => Value::list(texts.into_iter().map(Value::from).collect()),
        }
    }

    fn describe(self) -> (&'static str, &'static str) {
        match self {
            Self::Bool => ("true or false", "true"),
            Self::Word(_) => ("a word in quotes", "\"...\""),
            Self::Quantity => ("a number or a quantity", "3 or 250ms"),
            Self::Number | Self::Factor => ("a number", "1.5"),
            Self::Whole | Self::Count => ("a whole number", "6"),
            Self::Share => ("a percentage", "10%"),
            Self::Portion => ("a count or a percentage", "3 or 50%"),
            Self::Duration => ("a duration", "250ms or 12s"),
            Self::Size | Self::Payload => ("a size", "1200B or 4KB"),
            Self::Rate | Self::RadioRate => ("a rate", "5Mbps"),
            Self::RateOrMax => ("a rate", "200kbps or max"),
            Self::Group => ("a group", "laptops"),
            Self::Handle => ("what `start` gave", "h = start { ... }, then stop(h)"),
            Self::Function => ("an action or a function", "its name, without brackets"),
            Self::List => ("a list", "[1, 2] or 1..5"),
            Self::Map => ("a map", "{ name = \"value\" }"),
            _ => ("text", "\"text in quotes\""),
        }
    }

    /// A value that this takes, for `check` to use where it does not know the real one.
    pub fn sample(self, lab: &Arc<Lab>) -> Option<Value> {
        Some(match self {
            Self::Any | Self::Quantity | Self::Function | Self::List => return None,
            Self::Bool => true.into(),
            Self::Text | Self::Path | Self::File | Self::Shown | Self::Content | Self::Document => "a=b".into(),
            Self::Texts | Self::Environment | Self::Pattern => "a=b".into(),
            Self::Map => Value::map([]).ok()?,
            Self::Word(words) => words[0].into(),
            Self::Rate | Self::RateOrMax => Quantity::new(1e6, Dimension::Rate).into(),
            Self::Group => Group::new(lab, Vec::new()).into(),
            Self::Handle => Value::Handle(Handle::SAMPLE),
            _ => Value::number(1.0),
        })
    }
}
