//! The tally of events.parquet.

use std::collections::VecDeque;
use std::collections::hash_map::Entry;

use downbeat_core::Nanos;
use downbeat_core::record::{Cause, Level, kinds};
use rustc_hash::FxHashMap;

use crate::rows::{EventRow, StepRow};
use crate::{Names, Sym, text};

/// Groups of drops, and of each other kind of finding.
const MOST_GROUPS: usize = 500;
/// The log keeps this many lines from the start, as many from the end, and as many warnings and errors between.
const LOG_LINES: usize = 400;
const MOST_CHARS: usize = 400;

#[derive(Clone, Debug, Default)]
pub struct Incidents {
    pub losses: Vec<Loss>,
    drops: Vec<DropGroup>,
    /// For each test and step, its places in `drops`.
    drop_places: FxHashMap<(u32, Option<u64>), Vec<usize>>,
    pub failed_expects: Repeats,
    pub unchecked_expects: Repeats,
    pub beyond_fit: Repeats,
    pub sparse_summaries: Repeats,
    pub failed_undos: Repeats,
    pub overruns: Repeats,
    pub retries: Repeats,
    pub bugs: Repeats,
    /// The last word on how a mixed run kept to the wall clock.
    pub lag: Option<String>,
    pub total: u64,
    early: Vec<EventRow>,
    late: VecDeque<EventRow>,
}

#[derive(Clone, Copy, Debug)]
pub struct Loss {
    pub time: Nanos,
    pub test_id: u32,
    pub component: Sym,
    pub cause: Cause,
}

/// The members that one step dropped for the same reason.
#[derive(Clone, Debug)]
pub struct DropGroup {
    pub first: EventRow,
    pub members: Vec<Sym>,
    /// Not all their messages are the same.
    pub messages_differ: bool,
    /// The step's file, line and label, once it has ended.
    pub site: Option<(Sym, u32, Sym)>,
}

/// Events, each with the number that were like it in a test of that name.
#[derive(Clone, Debug, Default)]
pub struct Repeats {
    pub groups: Vec<(EventRow, u64)>,
    places: FxHashMap<(Option<Sym>, String), usize>,
}

/// Messages that differ only in quantities and numbered names are alike. A place, such as `a.score:7`, must match.
pub(crate) fn gist(message: &str) -> String {
    let varies = |word: &str| word.contains(|c: char| c.is_ascii_digit()) && !word.trim_end_matches(':').contains(':');
    message.split_whitespace().take(60).map(|word| if varies(word) { "#" } else { word }).collect()
}

fn shortened(row: &EventRow) -> EventRow {
    EventRow { message: text::cut(&row.message, MOST_CHARS), ..*row }
}

impl Repeats {
    pub fn is_empty(&self) -> bool {
        self.groups.is_empty()
    }

    fn add(&mut self, row: &EventRow) {
        match self.places.entry((row.test, gist(&row.message))) {
            Entry::Occupied(place) => self.groups[*place.get()].1 += 1,
            Entry::Vacant(place) if self.groups.len() < MOST_GROUPS => {
                place.insert(self.groups.len());
                self.groups.push((shortened(row), 1));
            }
            Entry::Vacant(_) => {}
        }
    }
}

impl Incidents {
    pub fn add(&mut self, row: &EventRow, names: &Names) {
        match (&names[row.kind], row.cause) {
            (kinds::DROPPED, cause) => self.add_drop(row, cause.unwrap_or(Cause::Failure)),
            (kinds::EXPECT_FAILED, _) => self.failed_expects.add(row),
            (kinds::NOT_CHECKED, _) => self.unchecked_expects.add(row),
            (kinds::BEYOND_FIT, _) => self.beyond_fit.add(row),
            (kinds::FEW_SAMPLES, _) => self.sparse_summaries.add(row),
            (kinds::UNDO_FAILED, _) => self.failed_undos.add(row),
            (kinds::RETRIED, _) => self.retries.add(row),
            (kinds::OVERRUN, _) => self.overruns.add(row),
            (kinds::LAG, _) => self.lag = Some(row.message.clone()),
            (kinds::STATUS, _) => return,
            (kinds::BUG, _) => self.bugs.add(row),
            _ => {}
        }
        self.total += 1;
        self.late.push_back(shortened(row));
        if self.late.len() > LOG_LINES
            && let Some(old) = self.late.pop_front()
            && self.early.len() < if old.level >= Level::Warning { 2 * LOG_LINES } else { LOG_LINES }
        {
            self.early.push(old);
        }
    }

    fn add_drop(&mut self, row: &EventRow, cause: Cause) {
        self.losses.push(Loss { time: row.time_ns, test_id: row.test_id, component: row.component, cause });
        let (key, reason) = ((row.test_id, row.step), gist(&row.message));
        let alike = |first: &EventRow| first.cause == Some(cause) && gist(&first.message) == reason;
        let mut places = self.drop_places.get(&key).into_iter().flatten().copied();
        if let Some(place) = places.find(|&place| alike(&self.drops[place].first)) {
            self.drops[place].members.push(row.component);
            self.drops[place].messages_differ |= self.drops[place].first.message != text::cut(&row.message, MOST_CHARS);
        } else if self.drops.len() < MOST_GROUPS {
            self.drop_places.entry(key).or_default().push(self.drops.len());
            let first = EventRow { cause: Some(cause), ..shortened(row) };
            self.drops.push(DropGroup { first, members: vec![row.component], messages_differ: false, site: None });
        }
    }

    pub(super) fn label_drops(&mut self, step: &StepRow) {
        for &place in self.drop_places.get(&(step.test_id, Some(step.step))).into_iter().flatten() {
            self.drops[place].site = Some((step.file, step.line, step.label));
        }
    }

    /// With the rounds of a loop taken together.
    pub fn drop_groups(&self) -> Vec<DropGroup> {
        let (mut groups, mut places) = (Vec::<DropGroup>::new(), FxHashMap::default());
        for group in &self.drops {
            let key = (group.first.test_id, group.site, group.first.cause, gist(&group.first.message));
            let place = *places.entry(key).or_insert(groups.len());
            match groups.get_mut(place) {
                Some(earlier) => {
                    earlier.members.extend(&group.members);
                    earlier.messages_differ |= group.messages_differ || group.first.message != earlier.first.message;
                }
                None => groups.push(group.clone()),
            }
        }
        groups
    }

    /// The lines that were kept, in order.
    pub fn log(&self) -> impl Iterator<Item = &EventRow> {
        self.early.iter().chain(&self.late)
    }
}
