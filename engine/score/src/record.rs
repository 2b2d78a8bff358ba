//! Values with named fields: a command's result, a summary and an event.

use std::fmt;

use downbeat_core::Name;
use downbeat_core::text::MAX_TEXT_BYTES;
use downbeat_core::units::{Dimension, Quantity};
use downbeat_operations::{HttpResponse, Output};

use crate::misuse::Misuse;
use crate::value::Value;

/// How far a value can be trusted to be what the lab would give.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Doubt {
    #[default]
    None,
    /// It rests on the nominal time of an operation that only pretended, or on the way that an assumption sent the score.
    Nominal,
    /// It is what the score said to `assume`.
    Stated,
    /// It is a fit's time, at a much higher load than the fit has seen.
    Extrapolated,
    /// Nobody said what it would be.
    Guessed,
}

impl Doubt {
    /// Whether the value stands in for output, and so stays the same however often it is asked for.
    pub fn is_assumed(self) -> bool {
        matches!(self, Self::Stated | Self::Guessed)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RecordKind {
    Output,
    Response,
    Summary,
    /// What `invalid` makes of a value.
    Invalid,
    Event,
}

#[derive(Debug, PartialEq)]
pub struct Record {
    pub kind: RecordKind,
    pub fields: Vec<(Name, Value)>,
    pub doubt: Doubt,
    /// The fields that are more or less certain than the whole.
    pub(crate) field_doubts: Vec<(&'static str, Doubt)>,
}

const LARGEST_EVENT: usize = 64 << 10;
const FIGURES: [&str; 6] = ["min", "mean", "p50", "p95", "p99", "max"];

impl Record {
    pub(crate) fn new(kind: RecordKind, fields: Vec<(Name, Value)>, doubt: Doubt) -> Self {
        Self { kind, fields, doubt, field_doubts: Vec::new() }
    }

    /// `code` is -1 and `signal` is set if a signal ended it. Otherwise `signal` is 0. A stream that was cut is
    /// [`Value::Nothing`], and cannot be read.
    pub fn output(output: Output, doubt: Doubt) -> Self {
        let number = |n: i32| Value::number(f64::from(n));
        let stream = |text: String, is_cut| if is_cut { Value::Nothing } else { text.into() };
        let fields = vec![
            ("code".into(), number(output.code.unwrap_or(-1))),
            ("signal".into(), number(output.signal.unwrap_or(0))),
            ("stdout".into(), stream(output.stdout, output.stdout_is_cut)),
            ("stderr".into(), stream(output.stderr, output.stderr_is_cut)),
        ];
        Self::new(RecordKind::Output, fields, doubt)
    }

    /// `figures` are the least, mean, median, 95th and 99th percentile, and greatest, if there is any sample.
    pub fn summary(count: usize, figures: Option<[f64; 6]>, dimension: Dimension, doubt: Doubt) -> Self {
        let figure = |at: usize| figures.map_or(Value::Nothing, |figures| Quantity::new(figures[at], dimension).into());
        let figures = FIGURES.iter().enumerate().map(|(at, &name)| (name.into(), figure(at)));
        Self::new(RecordKind::Summary, [("count".into(), count.into())].into_iter().chain(figures).collect(), doubt)
    }

    /// What `invalid` makes of a value.
    pub fn invalid(value: Value) -> Self {
        Self::new(RecordKind::Invalid, vec![("value".into(), value)], Doubt::None)
    }

    pub fn event(properties: Vec<(Name, Value)>, doubt: Doubt) -> Result<Self, Misuse> {
        if properties.iter().map(|(_, value)| value.weight()).sum::<usize>() > LARGEST_EVENT {
            return Err(Misuse::of_value(format!("an event holds {} KiB at most", LARGEST_EVENT >> 10)));
        }
        match properties.iter().find(|(_, value)| value.holds_record()) {
            Some((name, _)) => {
                Err(Misuse::of_type(format!("`{name}` has fields of its own")).hint("publish them one by one"))
            }
            None => Ok(Self::new(RecordKind::Event, properties, doubt)),
        }
    }

    pub fn doubt_of(&self, field: &str) -> Doubt {
        self.field_doubts.iter().find(|(own, _)| *own == field).map_or(self.doubt, |&(_, doubt)| doubt)
    }

    pub fn get(&self, name: &str) -> Option<&Value> {
        self.fields.iter().find(|(own, _)| **own == *name).map(|(_, value)| value)
    }
}

impl Value {
    /// Fails if this is a command's result of which a chosen stream was cut, or a response without its body.
    pub fn check_uncut(&self, chosen: impl Fn(&str) -> bool) -> Result<(), Misuse> {
        let (kind, fields) = match self {
            Self::Record(record) if matches!(record.kind, RecordKind::Output | RecordKind::Response) => {
                (record.kind, &record.fields)
            }
            _ => return Ok(()),
        };
        match fields.iter().find(|(name, value)| *value == Self::Nothing && chosen(name)) {
            None => Ok(()),
            Some(_) if kind == RecordKind::Response => Err(Misuse::of_value(format!(
                "this response's `.body` is over {} MiB or is not text, and was only counted; `.size` has its size",
                HttpResponse::LARGEST_BODY >> 20
            ))),
            Some((name, _)) => Err(Misuse::of_value(format!(
                "this command's `.{name}` passed the limit of {} MiB, and is cut; filter it in the command, or write it \
                 to a file and collect that",
                MAX_TEXT_BYTES >> 20
            ))),
        }
    }

    /// The value itself, and whether `invalid` has not marked it.
    pub fn with_validity(&self) -> (&Self, bool) {
        match self {
            Self::Record(record) if record.kind == RecordKind::Invalid => (&record.fields[0].1, false),
            _ => (self, true),
        }
    }

    /// Records that held records could nest without bound.
    pub fn holds_record(&self) -> bool {
        match self {
            Self::Record(_) => true,
            Self::List(list) => list.items.iter().any(Self::holds_record),
            Self::Map(map) => map.iter().any(|(_, value)| value.holds_record()),
            _ => false,
        }
    }

    /// `value.name`. A figure of a summary with no samples is [`Value::Nothing`].
    pub fn field(&self, name: &str) -> Result<Self, Misuse> {
        let missing = || Misuse::of_type(format!("{} has no `.{name}`", self.noun()));
        self.check_uncut(|stream| stream == name)?;
        match (self, name) {
            (Self::Record(record), _) => record
                .get(name)
                .cloned()
                .ok_or_else(|| missing().suggest(name, record.fields.iter().map(|(own, _)| &**own))),
            (Self::Map(map), _) => map.at(name),
            (Self::Unknown, _) => Ok(Self::Unknown),
            (Self::Group(group), "name") => Ok(group.to_string().into()),
            (Self::Group(group), "vars" | "address") => {
                match *group.members {
                    [only] if name == "vars" => Self::vars(&group.lab[only].vars),
                    [only] => Ok(group.lab.address(only).into()),
                    _ => Err(Misuse::of_value(format!("only a group of one has `.{name}`"))
                        .hint("visit its members with `for`")),
                }
            }
            (Self::Group(_), _) => Err(missing().hint("it has `.name`, `.address` and `.vars`; count(g) counts it")),
            (Self::Text(_), _) => Err(missing().hint("len(x) gives its length, and parse_json(x) reads JSON")),
            (Self::List(_), _) => Err(missing().hint("len(x) gives its length")),
            _ => Err(missing().hint("remove it")),
        }
    }
}

impl fmt::Display for Record {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let fields: Vec<_> = self.fields.iter().map(|(name, value)| format!("{name} = {value}")).collect();
        write!(f, "{{{}}}", fields.join(", "))
    }
}
