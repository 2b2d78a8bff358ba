//! What `check` knows of a value.

use std::collections::{BTreeSet, HashSet};
use std::rc::Rc;
use std::sync::Arc;

use downbeat_core::units::{Dimension, Quantity};
use downbeat_core::{ComponentId, Name};

use crate::group::Group;
use crate::library::Abilities;
use crate::value::Value;

#[derive(Clone, Debug, Default)]
pub enum Shape {
    #[default]
    Unknown,
    Exactly(Value),
    /// Of the same type as this sample. For a group: some of these members.
    Like(Value),
    /// From this few to this many of the group's members.
    Among(Arc<Group>, usize, usize),
    /// With how many items it has, if that is known.
    ListOf(Rc<Shape>, Option<usize>),
    /// With just these keys.
    MapOf(Rc<[(Name, Shape)]>),
}

/// How many of a list's items are looked into.
const MOST_ITEMS: usize = 100;
/// These bound a shape, which is unknown below and beyond them.
const MOST_LEVELS: usize = 8;
const MOST_KEYS: usize = 500;

impl Shape {
    /// What is worked out from samples says nothing of how long a list is.
    pub fn new(value: Value, exact: bool) -> Self {
        if exact { Self::Exactly(value) } else { Self::outline(value).uncounted() }
    }

    fn outline(value: Value) -> Self {
        match value {
            Value::List(list) => {
                let (first, rest) = list.items.split_at(list.items.len().min(MOST_ITEMS));
                let outline = |item: &Value| (item.type_of(), item.items(|_| true).ok().map(|items| items.count()));
                let is_even = rest.iter().all(|item| outline(item) == outline(&first[0]));
                let items = first.iter().filter(|_| is_even).map(|item| Self::outline(item.clone()));
                Self::ListOf(Self::any_of(items), Some(list.items.len()))
            }
            Value::Map(map) if map.iter().len() <= MOST_KEYS => {
                Self::map(map.iter().map(|(key, value)| (key.clone(), Self::outline(value.clone()))))
            }
            Value::Map(_) | Value::Null | Value::Unknown => Self::Unknown,
            // Samples stay small, and clear of zero and of fractions.
            Value::Quantity(quantity) => Self::Like(Quantity::new(1.0, quantity.dimension).into()),
            Value::Text(_) => Self::Like("a=b".into()),
            other => Self::Like(other),
        }
    }

    pub fn like(value: impl Into<Value>) -> Self {
        Self::new(value.into(), false)
    }

    pub fn list(items: impl Iterator<Item = Self>) -> Self {
        Self::ListOf(Self::any_of(items), None)
    }

    fn any_of(shapes: impl Iterator<Item = Self>) -> Rc<Self> {
        let shape = shapes.reduce(Self::or).filter(|shape| shape.depth() < MOST_LEVELS);
        Rc::new(shape.unwrap_or_default().loosened())
    }

    pub fn map(entries: impl Iterator<Item = (Name, Self)>) -> Self {
        let map = Self::MapOf(entries.map(|(key, shape)| (key, shape.loosened())).collect());
        if map.keys() <= MOST_KEYS && map.depth() <= MOST_LEVELS { map } else { Self::Unknown }
    }

    /// With those of the maps within it.
    fn keys(&self) -> usize {
        match self {
            Self::ListOf(item, _) => item.keys(),
            Self::MapOf(entries) => entries.iter().map(|(_, shape)| shape.keys() + 1).sum(),
            _ => 0,
        }
    }

    fn depth(&self) -> usize {
        match self {
            Self::ListOf(item, _) => item.depth() + 1,
            Self::MapOf(entries) => entries.iter().map(|(_, shape)| shape.depth()).max().unwrap_or(0) + 1,
            _ => 0,
        }
    }

    pub fn is_exact(&self) -> bool {
        matches!(self, Self::Exactly(_))
    }

    /// The number, if it is known and is no percentage.
    pub fn exact_count(&self) -> Option<usize> {
        match self {
            Self::Exactly(count @ Value::Quantity(Quantity { dimension: Dimension::Number, .. })) => {
                Some(count.portion_of(0))
            }
            _ => None,
        }
    }

    pub fn exact_truth(&self) -> Option<bool> {
        if let Self::Exactly(Value::Bool(truth)) = self { Some(*truth) } else { None }
    }

    /// For a group: who may be in it, and the fewest and the most members that it can have.
    pub fn members(&self) -> Option<(&Arc<Group>, usize, usize)> {
        match self {
            Self::Exactly(Value::Group(group)) => Some((group, group.members.len(), group.members.len())),
            Self::Like(Value::Group(group)) => Some((group, 0, group.members.len())),
            Self::Among(group, least, most) => Some((group, *least, *most)),
            _ => None,
        }
    }

    /// What `pick` or `first` takes from this group.
    pub fn portion(&self, portion: &Self) -> Self {
        let Some((group, least, most)) = self.members() else { return Self::Unknown };
        match portion {
            Self::Exactly(n) => {
                Self::Among(group.clone(), n.portion_of(least).min(least), n.portion_of(most).min(most))
            }
            _ => Self::Among(group.clone(), 0, most),
        }
    }

    /// This group, less some members that are not known exactly.
    pub fn without(&self, other: &Self) -> Self {
        let Some((group, _, most)) = self.members() else { return Self::Unknown };
        let is_within = |part: &Group| self.is_exact() && part.members.iter().all(|&id| group.contains(id));
        let taken = other.members().filter(|(part, ..)| is_within(part)).map_or(0, |(_, least, _)| least);
        Self::Among(group.clone(), 0, most - taken)
    }

    /// A value to try an operator or a builtin on.
    pub fn sample(&self) -> Option<Value> {
        match self {
            Self::Unknown => None,
            Self::Exactly(value) | Self::Like(value) => Some(value.clone()),
            Self::Among(group, ..) => Some(Value::Group(group.clone())),
            Self::ListOf(item, _) => Value::list(item.sample().into_iter().collect()).ok(),
            Self::MapOf(entries) => {
                let sample = |(key, shape): &(Name, Self)| (key.clone(), shape.sample().unwrap_or(Value::Unknown));
                Value::map(entries.iter().map(sample)).ok()
            }
        }
    }

    fn uncounted(self) -> Self {
        match self {
            Self::ListOf(item, _) => Self::ListOf(Rc::new(Self::clone(&item).uncounted()), None),
            Self::MapOf(all) => {
                Self::MapOf(all.iter().map(|(key, it)| (key.clone(), it.clone().uncounted())).collect())
            }
            other => other,
        }
    }

    /// Only its type, for a value whose use a condition may guard.
    pub fn loosened(self) -> Self {
        match self {
            Self::Exactly(Value::Group(_) | Value::Function(..) | Value::Builtin(_)) => self,
            Self::Exactly(value) => Self::outline(value),
            other => other,
        }
    }

    /// One or the other.
    pub fn or(self, other: Self) -> Self {
        match (&self, &other, self.sample(), other.sample()) {
            (Self::ListOf(a, _), Self::ListOf(b, _), ..) => Self::list([a, b].into_iter().map(|item| (**item).clone())),
            (Self::MapOf(a), Self::MapOf(b), ..) if a.iter().map(|it| &it.0).eq(b.iter().map(|it| &it.0)) => {
                Self::map(a.iter().zip(&**b).map(|((key, a), (_, b))| (key.clone(), a.clone().or(b.clone()))))
            }
            (Self::MapOf(_), Self::MapOf(_), ..) => Self::Unknown,
            (.., Some(Value::Map(_)), Some(Value::Map(_))) | (.., Some(Value::List(_)), Some(Value::List(_))) => {
                self.loosened().or(other.loosened())
            }
            (.., Some(Value::Group(a)), Some(Value::Group(b))) => Self::like(a.union(&b)),
            (.., Some(Value::Function(..) | Value::Builtin(_) | Value::Record(_)), _) => Self::Unknown,
            (.., Some(a), Some(b)) if a.type_of() == b.type_of() => Self::like(a),
            _ => Self::Unknown,
        }
    }

    /// The same for two shapes that no check tells apart.
    pub fn key(&self) -> String {
        match self {
            Self::Unknown => "?".into(),
            Self::ListOf(item, count) => format!("[{} {count:?}]", item.key()),
            Self::MapOf(entries) => format!("{:?}", Vec::from_iter(entries.iter().map(|(key, it)| (key, it.key())))),
            Self::Among(group, least, most) => {
                format!("{} {least} {most}", Self::Like(Value::Group(group.clone())).key())
            }
            Self::Exactly(value) | Self::Like(value) => match value {
                Value::Group(group) => {
                    let step = group.members.len() / 16 + 1;
                    let some: Vec<_> = group.members.iter().step_by(step).map(|id| id.0).collect();
                    format!("{} {:?} {} {some:?}", self.is_exact(), group.name, group.members.len())
                }
                Value::Function(..) | Value::Builtin(_) => format!("{value}()"),
                other if self.is_exact() => format!("{other:?}"),
                other => format!("{:?}", other.type_of()),
            },
        }
    }
}

/// Who may run a step, boiled down so that each check costs the same in a lab of any size.
#[derive(Default)]
pub struct Cast {
    pub key: String,
    /// For each of the step's groups, one member of each profile, and whether all of those take part.
    pub examples: Vec<(Vec<ComponentId>, bool)>,
    /// The step's groups, as far as they are known.
    pub groups: Vec<Arc<Group>>,
    /// The fewest members that it can have.
    pub least: usize,
    /// The names in any member's `vars`. `None` if a group is unknown or empty.
    pub vars: Option<BTreeSet<String>>,
}

impl Cast {
    pub fn new(key: String, shapes: &[Shape], abilities: &Abilities) -> Self {
        let least = shapes.iter().filter_map(Shape::members).map(|(_, least, _)| least).max().unwrap_or(0);
        let mut cast = Self { key, least, vars: Some(BTreeSet::new()), ..Self::default() };
        for shape in shapes {
            match shape.sample() {
                Some(Value::Group(group)) if !group.members.is_empty() => cast.add(&group, shape.is_exact(), abilities),
                _ => cast.vars = None,
            }
        }
        cast
    }

    fn add(&mut self, group: &Arc<Group>, exact: bool, abilities: &Abilities) {
        self.groups.push(group.clone());
        let (mut profiles, mut tables) = (HashSet::new(), HashSet::new());
        let examples = group.members.iter().copied().filter(|&id| profiles.insert(abilities.profile(id)));
        self.examples.push((examples.collect(), exact));
        let vars = group.members.iter().map(|&id| &group.lab[id].vars).filter(|vars| tables.insert(Arc::as_ptr(vars)));
        if let Some(names) = &mut self.vars {
            names.extend(vars.flat_map(|vars| vars.keys().cloned()));
        }
    }

    /// A member that is sure to be refused, and why.
    pub fn refused<T>(&self, refusal: impl Fn(ComponentId) -> Option<T>) -> Option<(ComponentId, T)> {
        self.examples.iter().find_map(|(examples, exact)| {
            let mut refused: Vec<_> = examples.iter().filter_map(|&id| Some((id, refusal(id)?))).collect();
            if *exact || refused.len() == examples.len() { refused.pop() } else { None }
        })
    }
}
