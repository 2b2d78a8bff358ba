//! The values of a score.

use std::fmt::{self, Write};
use std::sync::Arc;

use downbeat_core::text::MAX_TEXT_BYTES;
use downbeat_core::units::{Dimension, Quantity};
use downbeat_core::{ComponentId, Name, Nanos, OpId};

use crate::ast::FunctionId;
use crate::bulk::Bulk;
use crate::group::Group;
use crate::library::Builtin;
use crate::map::Map;
use crate::misuse::Misuse;
use crate::record::{Record, RecordKind};

/// Up to here, a number holds every whole one exactly.
pub(crate) const LARGEST_WHOLE: f64 = (1u64 << 53) as f64;

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Value {
    /// What a call gives that has no result.
    #[default]
    Nothing,
    /// JSON's `null`.
    Null,
    /// What JSON that a dry run has only guessed at holds. Whatever is worked out from it is unknown too.
    Unknown,
    Bool(bool),
    Quantity(Quantity),
    Text(Name),
    List(Arc<List>),
    Map(Arc<Map>),
    /// Inclusive.
    Range(i64, i64),
    Group(Arc<Group>),
    Function(FunctionId, Name),
    Builtin(Builtin),
    Handle(Handle),
    Record(Arc<Record>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Type {
    Nothing,
    Null,
    Unknown,
    Bool,
    Quantity(Dimension),
    Text,
    List,
    Map,
    Range,
    Group,
    Function,
    Handle,
    Record(RecordKind),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Handle {
    /// A `start { }` block.
    Block(ComponentId, u64),
    Process(ComponentId, OpId),
}

impl Handle {
    pub(crate) const SAMPLE: Self = Self::Block(ComponentId::CONDUCTOR, 0);
}

#[derive(Debug, PartialEq)]
pub struct List {
    pub items: Vec<Value>,
    pub(crate) bulk: Bulk,
}

pub(crate) fn text_too_long() -> Misuse {
    Misuse::of_value(format!("this text would pass the limit of {} MiB", MAX_TEXT_BYTES >> 20))
}

impl Value {
    pub const fn number(value: f64) -> Self {
        Self::Quantity(Quantity::new(value, Dimension::Number))
    }

    pub fn text(text: String) -> Result<Self, Misuse> {
        if text.len() > MAX_TEXT_BYTES {
            return Err(text_too_long());
        }
        Ok(text.into())
    }

    /// Each part as text, one after the other.
    pub fn joined<'a>(parts: impl IntoIterator<Item = &'a Self>) -> Result<Self, Misuse> {
        let mut text = String::new();
        for part in parts {
            part.check_uncut(|_| true)?;
            write!(text, "{part}").expect("a string takes any text");
            if text.len() > MAX_TEXT_BYTES {
                return Err(text_too_long());
            }
        }
        Ok(text.into())
    }

    pub fn list(items: Vec<Self>) -> Result<Self, Misuse> {
        Ok(Self::List(Arc::new(List { bulk: Bulk::of("list", items.iter(), 0)?, items })))
    }

    pub fn type_of(&self) -> Type {
        match self {
            Self::Nothing => Type::Nothing,
            Self::Null => Type::Null,
            Self::Unknown => Type::Unknown,
            Self::Map(_) => Type::Map,
            Self::Bool(_) => Type::Bool,
            Self::Quantity(quantity) => Type::Quantity(quantity.dimension),
            Self::Text(_) => Type::Text,
            Self::List(_) => Type::List,
            Self::Range(..) => Type::Range,
            Self::Group(_) => Type::Group,
            Self::Function(..) | Self::Builtin(_) => Type::Function,
            Self::Handle(_) => Type::Handle,
            Self::Record(record) => Type::Record(record.kind),
        }
    }

    /// How a message names its type.
    pub fn noun(&self) -> &'static str {
        match self.type_of() {
            Type::Nothing => "nothing",
            Type::Null => "null",
            Type::Unknown => "an unknown value",
            Type::Map => "a map",
            Type::Bool => "true or false",
            Type::Quantity(dimension) => dimension.noun(),
            Type::Text => "text",
            Type::List => "a list",
            Type::Range => "a range",
            Type::Group => "a group",
            Type::Function => "a function",
            Type::Handle => "a handle",
            Type::Record(RecordKind::Output) => "a command's result",
            Type::Record(RecordKind::Response) => "a response",
            Type::Record(RecordKind::Summary) => "a summary",
            Type::Record(RecordKind::Invalid) => "an invalid value",
            Type::Record(RecordKind::Event) => "the event",
        }
    }

    /// Whether a param whose default is `default` may be set to this.
    pub fn can_replace(&self, default: &Self) -> bool {
        match (self, default) {
            (Self::List(new), Self::List(old)) => match old.items.split_first() {
                Some((first, rest)) if rest.iter().all(|item| item.can_replace(first)) => {
                    new.items.iter().all(|item| item.can_replace(first))
                }
                _ => true,
            },
            (Self::List(_) | Self::Range(..), Self::List(_) | Self::Range(..))
            | (Self::Builtin(_), _)
            | (_, Self::Builtin(_)) => true,
            _ => crate::operators::equal(self, default).is_some(),
        }
    }

    /// The value as a condition.
    pub fn truth(&self) -> Result<bool, Misuse> {
        match self {
            Self::Bool(truth) => Ok(*truth),
            Self::Unknown => Ok(false),
            other => Err(Misuse::of_type(format!("a condition is true or false, not {}", other.noun()))
                .hint("compare it, as in `n > 0`")),
        }
    }

    pub fn whole(&self) -> Result<i64, Misuse> {
        match self {
            Self::Quantity(Quantity { value, dimension: Dimension::Number }) => {
                let whole = value.fract() == 0.0 && value.abs() <= LARGEST_WHOLE;
                let misuse = || {
                    Misuse::of_value(format!("{value} is not a whole number"))
                        .hint("round(), floor() or ceil() makes one")
                };
                whole.then_some(*value as i64).ok_or_else(misuse)
            }
            other => Err(Misuse::of_type(format!("expected a whole number, but this is {}", other.noun()))),
        }
    }

    /// The items that `for` visits, and that `len` counts. Of a group, these are its live members, and of a
    /// map its keys.
    pub fn items(&self, is_live: impl Fn(ComponentId) -> bool) -> Result<Items, Misuse> {
        match self {
            Self::List(list) => Ok(Items::List(list.clone())),
            Self::Map(map) => Ok(Items::Keys(map.clone())),
            Self::Range(first, last) => Ok(Items::Range(*first, (last - first + 1).max(0) as usize)),
            Self::Group(group) => {
                Ok(Items::Members(group.clone(), group.members.iter().copied().filter(|&id| is_live(id)).collect()))
            }
            other => Err(Misuse::of_type(format!("expected a list, a range or a group, but this is {}", other.noun()))
                .hint("a range is written 1..10")),
        }
    }

    /// `value[index]`.
    pub fn item(&self, index: &Self, is_live: impl Fn(ComponentId) -> bool) -> Result<Self, Misuse> {
        match (self, index) {
            (Self::Unknown, _) | (Self::Map(_) | Self::List(_), Self::Unknown) => Ok(Self::Unknown),
            (Self::Map(map), _) => map.at(&index.key()?),
            _ => self.items(is_live)?.at(index),
        }
    }
}

pub enum Items {
    List(Arc<List>),
    Keys(Arc<Map>),
    Range(i64, usize),
    Members(Arc<Group>, Vec<ComponentId>),
}

impl Items {
    pub fn count(&self) -> usize {
        match self {
            Self::List(list) => list.items.len(),
            Self::Keys(map) => map.iter().len(),
            Self::Range(_, count) => *count,
            Self::Members(_, members) => members.len(),
        }
    }

    pub fn get(&self, index: usize) -> Option<Value> {
        (index < self.count()).then(|| match self {
            Self::List(list) => list.items[index].clone(),
            Self::Keys(map) => map.key_at(index).clone().into(),
            Self::Range(first, _) => Value::number((first + index as i64) as f64),
            Self::Members(group, members) => group.of(vec![members[index]]).into(),
        })
    }

    fn at(&self, index: &Value) -> Result<Value, Misuse> {
        let (index, count) = (index.whole()?, self.count());
        let misuse = || Misuse::of_value(format!("there is no item {index} among {count}")).hint("the first is item 0");
        usize::try_from(index).ok().and_then(|index| self.get(index)).ok_or_else(misuse)
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Nothing => f.write_str("nothing"),
            Self::Null => f.write_str("null"),
            Self::Unknown => f.write_str("unknown"),
            Self::Map(map) => map.fmt(f),
            Self::Bool(truth) => truth.fmt(f),
            Self::Quantity(quantity) => quantity.fmt(f),
            Self::Text(text) | Self::Function(_, text) => f.write_str(text),
            Self::List(list) => {
                f.write_char('[')?;
                for (index, item) in list.items.iter().enumerate() {
                    write!(f, "{}{item}", if index == 0 { "" } else { ", " })?;
                }
                f.write_char(']')
            }
            Self::Range(first, last) => write!(f, "{first}..{last}"),
            Self::Group(group) => group.fmt(f),
            Self::Builtin(builtin) => f.write_str(builtin.name()),
            Self::Handle(_) => f.write_str("a handle"),
            Self::Record(record) => record.fmt(f),
        }
    }
}

macro_rules! value_from {
    ($($type:ty => |$it:ident| $value:expr,)*) => {$(
        impl From<$type> for Value {
            fn from($it: $type) -> Self {
                $value
            }
        }
    )*};
}

value_from! {
    bool => |truth| Self::Bool(truth),
    usize => |count| Self::number(count as f64),
    Quantity => |quantity| Self::Quantity(quantity),
    Nanos => |duration| Self::Quantity(duration.into()),
    Name => |text| Self::Text(text),
    String => |text| Self::Text(text.into()),
    &str => |text| Self::Text(text.into()),
    Group => |group| Self::Group(Arc::new(group)),
    Record => |record| Self::Record(Arc::new(record)),
}
