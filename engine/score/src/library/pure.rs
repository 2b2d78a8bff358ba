//! The builtins that compute a value.

use downbeat_core::random::Stream;
use downbeat_core::units::{Dimension, Quantity};
use downbeat_core::{ComponentId, Nanos};
use regex_lite::Regex;

use super::{Arguments, Builtin};
use crate::bulk::MAX_ITEMS;
use crate::group::Group;
use crate::misuse::Misuse;
use crate::operators::{Binary, alike, equal};
use crate::record::Record;
use crate::value::{Items, Value};

/// What a builtin may know of the run.
pub trait Surroundings {
    /// The caller's own stream.
    fn draw<T>(&self, draw: impl FnOnce(&mut Stream) -> T) -> T;
    fn is_live(&self, id: ComponentId) -> bool;
    fn now(&self) -> Nanos;

    /// Whether it is out, and the score did not plan that. To ask is not to use it.
    fn is_lost(&self, _id: ComponentId) -> bool {
        false
    }

    /// Whether the arguments rest on output that a dry run has only guessed at.
    fn is_guessing(&self) -> bool {
        false
    }

    /// The one that a `pick` among these must choose, if any.
    fn favourite(&self, _candidates: &[ComponentId]) -> Option<ComponentId> {
        None
    }
}

pub fn evaluate(arguments: &Arguments, run: &impl Surroundings) -> Result<Value, Misuse> {
    let builtin = arguments.builtin;
    match builtin {
        Builtin::Now => return Ok(run.now().into()),
        Builtin::Valid => return Value::list(arguments.all("values").cloned().collect()),
        Builtin::Invalid if arguments.all("values").any(Value::holds_record) => {
            return Err(Misuse::of_type("only plain values can be invalid").hint("give numbers, text or lists"));
        }
        Builtin::Invalid => {
            return Value::list(arguments.all("values").map(|value| Record::invalid(value.clone()).into()).collect());
        }
        _ => {}
    }
    let (first, second) = (arguments.at(0), || arguments.at(1));
    let live = |id| run.is_live(id);
    match (builtin, first) {
        (Builtin::Json, _) => first.to_json().map(Value::from),
        (Builtin::ParseJson, Value::Text(text)) => {
            Value::from_json(text).or_else(|misuse| if run.is_guessing() { Ok(Value::Unknown) } else { Err(misuse) })
        }
        (_, Value::Unknown) => Ok(Value::Unknown),
        (Builtin::UrlEncode, _) => super::http::url_encode(first),
        (Builtin::Count | Builtin::Len, Value::Text(text)) => Ok(text.chars().count().into()),
        (Builtin::Count | Builtin::Len, _) => Ok(first.items(live)?.count().into()),
        (Builtin::Pick | Builtin::First, Value::Group(group)) => select(builtin, group, second(), run),
        (Builtin::Choose, _) => choose(&first.items(live)?, arguments.get("weights"), run),
        (Builtin::Contains, _) => contains(first, second(), live).map(Value::Bool),
        (Builtin::Trim, Value::Text(text)) => Ok(text.trim().into()),
        (Builtin::Matches, Value::Text(text)) => Ok(regex(&second().to_string())?.is_match(text).into()),
        (Builtin::Split, Value::Text(text)) => {
            let parts: Box<dyn Iterator<Item = &str>> = match arguments.text("separator") {
                Some(separator) if separator.is_empty() => Box::new(text.split_inclusive(|_| true)),
                Some(separator) => Box::new(text.split(&**separator)),
                None => Box::new(text.split_whitespace()),
            };
            Value::list(parts.take(MAX_ITEMS + 1).map(Value::from).collect())
        }
        (Builtin::Number, Value::Text(text)) => Quantity::parse(text).map(Value::from).map_err(Misuse::of_value),
        (_, &Value::Quantity(quantity)) => arithmetic(arguments, quantity, run),
        _ => Err(Misuse::of_type(format!("`{}` takes text, not {}", builtin.name(), first.noun()))),
    }
}

/// `pick` and `first`. Where the live members are too few, lost ones fill the places that are left, so that whatever
/// uses the group runs short of them.
fn select(builtin: Builtin, group: &Group, portion: &Value, run: &impl Surroundings) -> Result<Value, Misuse> {
    let (mut lost, mut members): (Vec<_>, Vec<_>) = group.members.iter().partition(|&&id| run.is_lost(id));
    members.retain(|&id| run.is_live(id));
    let (count, have) = (portion.portion_of(members.len()), members.len());
    lost.truncate(portion.portion_of(have + lost.len()).saturating_sub(count.min(have)));
    if builtin == Builtin::Pick {
        if count > have {
            // There will be no group to use, so it is the caller that runs short of them.
            lost.iter().for_each(|&id| _ = run.is_live(id));
            let message = format!("cannot pick {count} from {}, which has {have}", group.title());
            return Err(Misuse::of_value(message).hint("pick fewer, or a percentage"));
        }
        let favourite = run.favourite(&members);
        run.draw(|stream| stream.shuffle_first(&mut members, count));
        members.sort_by_key(|&id| Some(id) != favourite);
    }
    members.truncate(count);
    Ok(group.of([members, lost].concat()).into())
}

fn arithmetic(arguments: &Arguments, first: Quantity, run: &impl Surroundings) -> Result<Value, Misuse> {
    let pair = || {
        let (name, second) = (arguments.builtin.name(), arguments.at(1));
        let mixed =
            || Misuse::of_type(format!("`{name}` cannot mix {} with {}", first.dimension.noun(), second.noun()));
        let both = if let Value::Quantity(second) = second { alike(first, *second) } else { None };
        both.ok_or_else(|| mixed().hint("give both the same kind of unit"))
    };
    let Quantity { value, dimension } = first;
    let (value, dimension) = match arguments.builtin {
        Builtin::Chance => return Ok(run.draw(|stream| stream.chance(value)).into()),
        Builtin::Uniform => pair().map(|(a, b, dimension)| (a + (b - a) * run.draw(Stream::unit), dimension))?,
        Builtin::Normal => {
            let (mean, sd, dimension) = pair()?;
            let drawn = run.draw(|stream| stream.normal(mean, sd));
            // A time, a size or a rate cannot be negative, and a rare draw should not fail a test.
            (if dimension == Dimension::Number { drawn } else { drawn.max(0.0) }, dimension)
        }
        Builtin::Lognormal => {
            (run.draw(|stream| stream.lognormal(value, arguments.number("sigma").unwrap_or_default())), dimension)
        }
        Builtin::Exponential => (run.draw(|stream| stream.exponential(value)), dimension),
        Builtin::Min => pair().map(|(a, b, dimension)| (a.min(b), dimension))?,
        Builtin::Max => pair().map(|(a, b, dimension)| (a.max(b), dimension))?,
        Builtin::Abs => (value.abs(), dimension),
        Builtin::Round => (value.round(), dimension),
        Builtin::Floor => (value.floor(), dimension),
        Builtin::Ceil => (value.ceil(), dimension),
        _ => (value, dimension),
    };
    let result = value.is_finite().then(|| Quantity::new(value, dimension).into());
    result.ok_or_else(|| Misuse::of_value("this number is too large"))
}

fn choose(items: &Items, weights: Option<&Value>, run: &impl Surroundings) -> Result<Value, Misuse> {
    let index = match weights {
        Some(Value::List(weights)) => {
            let weight =
                |weight: &Value| if let Value::Quantity(q) = weight { q.as_dimension(Dimension::Number) } else { None };
            let weights: Vec<_> = weights.items.iter().map_while(weight).take_while(|&weight| weight >= 0.0).collect();
            if weights.len() != items.count() {
                return Err(Misuse::of_value(format!("`weights` needs {} numbers, none below 0", items.count()))
                    .hint("give one for each item"));
            }
            let mut left = run.draw(Stream::unit) * weights.iter().sum::<f64>();
            weights.iter().position(|weight| {
                left -= weight;
                left < 0.0
            })
        }
        _ => Some(run.draw(|stream| stream.below(items.count() as u64)) as usize),
    };
    index
        .and_then(|index| items.get(index))
        .ok_or_else(|| Misuse::of_value("there is nothing to choose from").hint("give an item, with a weight above 0"))
}

fn contains(within: &Value, part: &Value, is_live: impl Fn(ComponentId) -> bool) -> Result<bool, Misuse> {
    match (within, part) {
        (Value::Text(text), _) => Ok(text.contains(&part.to_string())),
        (Value::Record(record), Value::Text(name)) => Ok(record.get(name).is_some()),
        (Value::Map(map), _) => Ok(map.get(&part.key()?).is_some()),
        (Value::Range(first, last), _) => {
            let holds = |operator: Binary, end: i64| operator.apply(part, &Value::number(end as f64))?.truth();
            Ok(holds(Binary::GreaterOrEqual, *first)? && holds(Binary::LessOrEqual, *last)?)
        }
        (Value::Group(group), Value::Group(others)) => {
            Ok(others.members.iter().all(|&id| group.contains(id) && is_live(id)))
        }
        (Value::Group(group), Value::Text(name)) => {
            Ok(group.members.iter().any(|&id| group.lab[id].name == *name && is_live(id)))
        }
        (Value::List(list), _) => Ok(list.items.iter().any(|item| equal(item, part) == Some(true))),
        _ => Err(Misuse::of_type(format!("`contains` cannot look for {} in {}", part.noun(), within.noun()))
            .hint("look in text, such as a command's `.stdout`, or in a list, a map or a group")),
    }
}

pub(super) fn regex(pattern: &str) -> Result<Regex, Misuse> {
    Regex::new(pattern).map_err(|error| Misuse::of_value("this is not a regular expression").hint(error.to_string()))
}
