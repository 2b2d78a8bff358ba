//! The backend behind a simulated component's actor.

use downbeat_core::lab::Attachment;
use downbeat_core::{ComponentId, Lab, OpId, TestId};
use downbeat_operations::Op;
use downbeat_stage::Backend;

use crate::machine::Machine;
use crate::world::{Shared, World};
use crate::{access_point, laptop, wired};

/// What a model hears from its timers and from the network.
pub struct Input(pub(crate) Happening);

pub enum Happening {
    /// An op's time is up, or its transfer has ended.
    Ended(OpId, Result<(), String>),
    Booted,
    /// The `duration` of the change that this op made is over.
    Expired(OpId),
    /// The laptop is on an access point, or has given up.
    Joined(Result<(), String>),
}

/// Carries out the ops that differ between kinds of component, and leaves the rest to the machine.
pub type Conduct = fn(&mut Machine, &mut World, OpId, TestId, Op);

pub struct Model {
    world: Shared,
    machine: Machine,
    conduct: Conduct,
}

impl Model {
    pub(crate) fn new(id: ComponentId, lab: &Lab, seed: u64, world: Shared) -> Self {
        let component = lab.components.get(id.index());
        let conduct = match component.map(|component| &component.attachment) {
            Some(Attachment::Wireless(_)) => laptop::perform,
            Some(Attachment::AccessPoint { .. }) => access_point::perform,
            Some(Attachment::Wired(_)) | None => wired::perform,
        };
        Self { world, machine: Machine::new(id, component, seed), conduct }
    }
}

impl Backend for Model {
    type Input = Input;

    fn perform(&mut self, id: OpId, test: TestId, op: Op) {
        if let Some(op) = self.machine.hold_if_down(id, test, op) {
            (self.conduct)(&mut self.machine, &mut self.world.borrow_mut(), id, test, op);
        }
    }

    fn cancel(&mut self, id: OpId) {
        self.machine.cancel(&mut self.world.borrow_mut(), id);
    }

    fn receive(&mut self, Input(happening): Input) {
        let (machine, mut world) = (&mut self.machine, self.world.borrow_mut());
        match happening {
            Happening::Ended(id, result) => machine.end(&mut world, id, result),
            Happening::Expired(id) => machine.link.expire(&mut world, id),
            Happening::Joined(result) => machine.joined(&mut world, &result),
            Happening::Booted => {
                for (id, test, op) in machine.boot(&mut world) {
                    if let Some(op) = machine.hold_if_down(id, test, op) {
                        (self.conduct)(machine, &mut world, id, test, op);
                    }
                }
            }
        }
    }

    fn recover(&mut self) {
        self.machine.silence(&mut self.world.borrow_mut());
    }
}
