//! The changes that a score has made to one component's link, and their undoing.

use std::mem::discriminant;

use downbeat_core::{ComponentId, Nanos, OpId, TestId};
use downbeat_net::{Setup, Transition};
use downbeat_operations::{Impairment, Outcome};

use crate::model::Happening;
use crate::timers::TimerId;
use crate::world::World;

#[derive(Clone, Copy)]
pub enum Change {
    Radio(bool),
    Left(bool),
    Impairment(Option<Impairment>),
    Whole(Setup),
}

impl Change {
    /// Makes the change, and gives the one that takes it back.
    fn apply(self, setup: &mut Setup) -> Self {
        use std::mem::replace;
        match self {
            Self::Radio(on) => Self::Radio(replace(&mut setup.radio_on, on)),
            Self::Left(left) => Self::Left(replace(&mut setup.left, left)),
            Self::Impairment(impairment) => Self::Impairment(replace(&mut setup.impairment, impairment)),
            Self::Whole(whole) => Self::Whole(replace(setup, whole)),
        }
    }
}

/// A change with a `duration`.
struct Temporary {
    id: OpId,
    test: TestId,
    timer: TimerId,
    back: Change,
}

pub struct Link {
    component: ComponentId,
    /// How it was before each test first changed it.
    saved: Vec<(TestId, Setup)>,
    temporary: Vec<Temporary>,
}

impl Link {
    pub fn new(component: ComponentId) -> Self {
        Self { component, saved: Vec::new(), temporary: Vec::new() }
    }

    /// Makes a change and answers its op. It supersedes a temporary change of the same sort.
    pub fn change(&mut self, world: &mut World, id: OpId, test: TestId, change: Change, duration: Option<Nanos>) {
        self.save(world, test);
        let mut setup = world.network.setup(self.component);
        let back = change.apply(&mut setup);
        let back = self.supersede(world, change).unwrap_or(back);
        if let Some(duration) = duration {
            let timer = world.tell_after(duration, self.component, Happening::Expired(id));
            self.temporary.push(Temporary { id, test, timer, back });
        }
        world.finish_at_once(id, Outcome::DONE);
        world.network.set_up(self.component, setup, Transition::Natural);
    }

    /// Says whether the laptop is on that access point already.
    pub fn join(&mut self, world: &mut World, test: TestId, wanted: Option<ComponentId>) -> Result<bool, String> {
        self.save(world, test);
        let joined = world.network.join(self.component, wanted)?;
        self.supersede(world, Change::Left(false));
        Ok(joined)
    }

    pub fn expire(&mut self, world: &mut World, id: OpId) {
        if let Some(temporary) = self.temporary.extract_if(.., |temporary| temporary.id == id).next() {
            let mut setup = world.network.setup(self.component);
            temporary.back.apply(&mut setup);
            world.network.set_up(self.component, setup, Transition::Natural);
        }
    }

    pub fn undo(&mut self, world: &mut World, test: TestId) {
        let Some(place) = self.saved.iter().position(|&(other, _)| other == test) else { return };
        let setup = self.saved[place].1;
        self.saved.truncate(place);
        for temporary in self.temporary.extract_if(.., |temporary| temporary.test == test) {
            world.timers.cancel(temporary.timer);
        }
        world.network.set_up(self.component, setup, Transition::Reset);
    }

    /// Temporary changes are left out, so that undoing a test never brings one back for good.
    fn save(&mut self, world: &World, test: TestId) {
        if self.saved.iter().all(|&(other, _)| other != test) {
            let mut setup = world.network.setup(self.component);
            for temporary in &self.temporary {
                temporary.back.apply(&mut setup);
            }
            self.saved.push((test, setup));
        }
    }

    fn supersede(&mut self, world: &mut World, change: Change) -> Option<Change> {
        let earlier = self.temporary.extract_if(.., |it| discriminant(&it.back) == discriminant(&change)).next()?;
        world.timers.cancel(earlier.timer);
        Some(earlier.back)
    }
}
