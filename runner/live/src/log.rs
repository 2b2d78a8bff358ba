//! A run's events as lines, and the query that picks among them, be the run live or over.

use std::collections::{HashSet, VecDeque};

use downbeat_core::record::{Level, kinds};
use downbeat_core::units::{Dimension, Quantity};
use downbeat_core::{Kind, Nanos};
use serde::{Deserialize, Serialize};
use wildmatch::WildMatch;

/// The `component` of what happens outside a step.
pub const CONDUCTOR: &str = "conductor";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Line<Text = String> {
    /// Its row in events.parquet, counted from 0.
    pub index: u64,
    pub time_ns: Nanos,
    pub component: Text,
    pub kind: Text,
    pub level: Level,
    pub message: Text,
}

impl Line<&str> {
    pub fn owned(&self) -> Line {
        let &Self { index, time_ns, component, kind, level, message } = self;
        Line { index, time_ns, component: component.into(), kind: kind.into(), level, message: message.into() }
    }
}

/// As it stands in a URL. Lists are split by commas.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Query {
    /// The least level.
    pub level: Option<Level>,
    pub member: Option<String>,
    /// By default all but `status`.
    pub kind: Option<String>,
    pub since: Option<String>,
    pub until: Option<String>,
    /// Only this many, from the end.
    pub last: Option<usize>,
    /// The least index.
    pub from: u64,
    /// Whether to wait a while for a line, if there is none yet.
    pub wait: bool,
}

/// Part of an answer.
#[derive(Serialize, Deserialize)]
pub struct Page {
    pub lines: Vec<Line>,
    /// The `from` that continues it.
    pub next: u64,
    /// Whether there is more to read already.
    pub more: bool,
    /// Whether the run is over.
    pub ended: bool,
}

/// A component's name, kind and groups.
pub type Member = (String, Kind, Vec<String>);

pub struct Filter {
    pub(crate) level: Level,
    members: Option<HashSet<String>>,
    kinds: Option<Vec<String>>,
    pub(crate) since: Nanos,
    pub until: Nanos,
    pub(crate) from: u64,
}

impl Query {
    pub fn to_path(&self) -> String {
        format!("logs?{}", serde_urlencoded::to_string(self).expect("it is flat"))
    }

    pub fn filter(&self, lab: impl Iterator<Item = Member>) -> Result<Filter, String> {
        Ok(Filter {
            level: self.level.unwrap_or(Level::Trace),
            members: self.member.as_deref().map(|patterns| members(patterns, &lab.collect::<Vec<_>>())).transpose()?,
            kinds: self.kind.as_ref().map(|list| list.split(',').map(|kind| kind.trim().to_owned()).collect()),
            since: self.since.as_deref().map_or(Ok(Nanos(i64::MIN)), time)?,
            until: self.until.as_deref().map_or(Ok(Nanos::NEVER), time)?,
            from: self.from,
        })
    }
}

/// Those that go by one of the patterns: as themselves, their table in the lab file, their kind or a group.
fn members(patterns: &str, lab: &[Member]) -> Result<HashSet<String>, String> {
    let mut chosen = HashSet::new();
    for word in patterns.split(',').map(str::trim) {
        let pattern = WildMatch::new(word);
        let goes_by = |(name, kind, groups): &&Member| {
            let table = name.rsplit_once('-').filter(|(_, n)| n.len() >= 3 && n.parse::<u32>().is_ok());
            let names = [name.as_str(), table.map_or(name.as_str(), |(table, _)| table), kind.plural(), "all"];
            names.into_iter().chain(groups.iter().map(String::as_str)).any(|own| pattern.matches(own))
        };
        let mut found: Vec<_> = lab.iter().filter(goes_by).map(|(name, ..)| name.clone()).collect();
        found.extend(pattern.matches(CONDUCTOR).then(|| CONDUCTOR.into()));
        if found.is_empty() {
            return Err(format!("the lab has no member or group `{word}`"));
        }
        chosen.extend(found);
    }
    Ok(chosen)
}

/// A time since the run's start: a duration, or `h:mm:ss.mmm` as lines show it.
pub fn time(text: &str) -> Result<Nanos, String> {
    let nanos = match text.split(':').map(str::parse).collect::<Result<Vec<f64>, _>>().as_deref() {
        Ok(&[hours, minutes, seconds]) => Some(((hours * 60.0 + minutes) * 60.0 + seconds) * 1e9),
        _ => Quantity::parse(text).ok().and_then(|quantity| quantity.as_dimension(Dimension::Duration)),
    };
    let nanos = nanos.filter(|nanos| *nanos >= 0.0).map(|nanos| Nanos(nanos.round() as i64));
    nanos.ok_or_else(|| format!("`{text}` is not a time since the run's start, such as 90s, 2h or 1:30:00"))
}

impl Filter {
    pub fn admits(&self, line: &Line<impl AsRef<str>>) -> bool {
        let kind = line.kind.as_ref();
        line.index >= self.from
            && line.level >= self.level
            && (self.since..=self.until).contains(&line.time_ns)
            && self.kinds.as_ref().map_or(kind != kinds::STATUS, |kinds| kinds.iter().any(|own| own == kind))
            && self.members.as_ref().is_none_or(|members| members.contains(line.component.as_ref()))
    }
}

/// Adds `item`, and forgets all but the `most` latest.
pub fn keep_last<T>(kept: &mut VecDeque<T>, item: T, most: usize) {
    kept.push_back(item);
    if kept.len() > most {
        kept.pop_front();
    }
}
