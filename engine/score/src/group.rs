//! Sets of components.

use std::fmt;
use std::sync::Arc;

use downbeat_core::{ComponentId, Lab, Name};

#[derive(Clone)]
pub struct Group {
    pub name: Option<Name>,
    /// In the lab's order, dropped ones included.
    pub members: Arc<[ComponentId]>,
    /// How many live members a step needs.
    pub minimum: usize,
    pub lab: Arc<Lab>,
}

impl Group {
    /// One of the lab's own groups or components.
    pub fn named(lab: &Arc<Lab>, name: &str) -> Option<Self> {
        let (name, members) = lab.groups.get_key_value(name)?;
        Some(Self { name: Some(name.clone()), members: members.clone(), minimum: 1, lab: lab.clone() })
    }

    pub fn new(lab: &Arc<Lab>, mut members: Vec<ComponentId>) -> Self {
        members.sort();
        members.dedup();
        Self { name: None, members: members.into(), minimum: 1, lab: lab.clone() }
    }

    /// Another group in the same lab.
    pub fn of(&self, members: Vec<ComponentId>) -> Self {
        Self::new(&self.lab, members)
    }

    pub fn contains(&self, id: ComponentId) -> bool {
        self.members.binary_search(&id).is_ok()
    }

    pub fn union(&self, other: &Self) -> Self {
        self.of([&self.members[..], &other.members].concat())
    }

    pub fn without(&self, other: &Self) -> Self {
        self.of(self.members.iter().copied().filter(|&id| !other.contains(id)).collect())
    }

    /// How a message names it.
    pub fn title(&self) -> String {
        match (&self.name, &*self.members) {
            (Some(name), _) => format!("`{name}`"),
            (None, [only]) => format!("`{}`", self.lab[*only].name),
            _ => "the group".into(),
        }
    }
}

impl PartialEq for Group {
    fn eq(&self, other: &Self) -> bool {
        self.members == other.members
    }
}

/// The members' names.
impl fmt::Display for Group {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let mut names = self.members.iter().map(|&id| &self.lab[id].name).enumerate();
        names.try_for_each(|(index, name)| write!(f, "{}{name}", if index == 0 { "" } else { ", " }))
    }
}

impl fmt::Debug for Group {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_list().entries(self.members.iter()).finish()
    }
}
