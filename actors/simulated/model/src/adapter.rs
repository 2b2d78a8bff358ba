//! One component's network adapter: it keeps the network model as the changes in force say.

use downbeat_core::lab::Component;
use downbeat_core::radio::Settings;
use downbeat_core::{ComponentId, Nanos, TestId};
use downbeat_net::{Setup, Transition};
use downbeat_operations::{Change, Changes, Conditions, Failure};

use crate::model::Happening;
use crate::timers::TimerId;
use crate::world::World;

pub struct Adapter {
    component: ComponentId,
    /// As the lab file has it.
    found: Setup,
    changes: Changes,
    /// The settings that its radio was last given.
    settings: Settings,
    /// The tests that have changed it, whose end puts its laptops back in their places.
    changed_in: Vec<TestId>,
    expiry: Option<TimerId>,
}

impl Adapter {
    pub fn new(id: ComponentId, component: Option<&Component>) -> Self {
        Self {
            component: id,
            found: component.map_or(Setup::WIRED, |component| Setup::of(&component.attachment)),
            changes: Changes::default(),
            settings: Settings::default(),
            changed_in: Vec::new(),
            expiry: None,
        }
    }

    /// Makes a change, and says whether it is complete: a laptop may still be joining. One that fails changes nothing.
    pub fn change(
        &mut self,
        world: &mut World,
        test: TestId,
        change: Change,
        duration: Option<Nanos>,
    ) -> Result<bool, Failure> {
        if let Some(why) = change.refusal(&self.changes.conditions()) {
            return Err(why.into());
        }
        let is_complete = match change {
            Change::Join(_) | Change::Leave if self.found.home.is_none() => {
                return Err("it is not a wireless laptop".into());
            }
            Change::Radio(_) | Change::Configure(_) if self.found.radio.is_none() => {
                return Err("it has no radio".into());
            }
            Change::Join(access_point) => world.network.join(self.component, access_point)?,
            Change::Leave | Change::Radio(_) | Change::Configure(_) | Change::Degrade(_) => true,
        };
        let mut changes = self.changes.clone();
        changes.add(test, change, duration.map_or(Nanos::NEVER, |duration| world.now() + duration));
        let setup = self.setup(world, &changes.conditions())?;
        self.changes = changes;
        if !self.changed_in.contains(&test) {
            self.changed_in.push(test);
        }
        self.set_up(world, setup, Transition::Natural);
        Ok(is_complete)
    }

    pub fn expire(&mut self, world: &mut World) {
        self.changes.expire(world.now());
        self.uncover(world, Transition::Natural);
    }

    /// Takes back the changes of one test, or with `None` all.
    pub fn undo(&mut self, world: &mut World, test: Option<TestId>) {
        if self.changed_in.extract_if(.., |own| test.is_none_or(|test| test == *own)).count() > 0 {
            self.changes.end(test);
            self.uncover(world, Transition::Reset);
        }
    }

    /// Brings back what the changes that have gone had covered.
    fn uncover(&mut self, world: &mut World, transition: Transition) {
        let conditions = self.changes.conditions();
        // Settings may have rested on those that have gone, or on an access point that the laptop has left.
        let as_found = || self.setup(world, &Conditions { settings: Settings::default(), ..conditions });
        let setup = self.setup(world, &conditions).or_else(|_| as_found()).expect("the lab file's radio can be");
        self.set_up(world, setup, transition);
    }

    fn setup(&self, world: &World, conditions: &Conditions) -> Result<Setup, Failure> {
        let &Conditions { settings, radio_on, left, access_point, impairment } = conditions;
        let radio = match settings == self.settings {
            true => world.network.setup(self.component),
            false => world.network.configured(self.component, self.found, &settings)?,
        };
        Ok(Setup {
            radio_on: radio_on.unwrap_or(true),
            left,
            home: access_point.or(self.found.home),
            impairment,
            ..radio
        })
    }

    fn set_up(&mut self, world: &mut World, setup: Setup, transition: Transition) {
        self.settings = self.changes.conditions().settings;
        self.expiry.take().into_iter().for_each(|timer| world.timers.cancel(timer));
        let next = Some(self.changes.next_expiry()).filter(|&next| next != Nanos::NEVER);
        self.expiry = next.map(|next| world.tell_after(next - world.now(), self.component, Happening::Expired));
        world.network.set_up(self.component, setup, transition);
    }
}
