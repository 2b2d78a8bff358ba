//! The backend behind a simulated component's actor.

use downbeat_core::{ComponentId, Lab, OpId, TestId};
use downbeat_operations::{Failure, Op};
use downbeat_stage::Backend;

use crate::machine::Machine;
use crate::world::Shared;

/// What a model hears from its timers and from the network.
pub struct Input(pub(crate) Happening);

pub enum Happening {
    /// An op's time is up, or its transfer has ended.
    Ended(OpId, Result<(), Failure>),
    Booted,
    /// Time to see whether the laptops that an op waits for are back.
    RollCall(OpId),
    /// The `duration` of a change is over.
    Expired,
    /// The laptop is on an access point, or has given up.
    Joined(Result<(), Failure>),
}

pub struct Model {
    world: Shared,
    machine: Machine,
}

impl Model {
    pub(crate) fn new(id: ComponentId, lab: &Lab, seed: u64, world: Shared) -> Self {
        Self { world, machine: Machine::new(id, lab.components.get(id.index()), seed) }
    }
}

impl Backend for Model {
    type Input = Input;

    fn perform(&mut self, id: OpId, test: TestId, op: Op) {
        self.machine.perform(&mut self.world.borrow_mut(), id, test, op);
    }

    fn cancel(&mut self, id: OpId) {
        self.machine.cancel(&mut self.world.borrow_mut(), id);
    }

    fn receive(&mut self, Input(happening): Input) {
        let (machine, mut world) = (&mut self.machine, self.world.borrow_mut());
        match happening {
            Happening::Ended(id, result) => machine.end(&mut world, id, result),
            Happening::Expired => machine.adapter.expire(&mut world),
            Happening::Joined(result) => machine.joined(&mut world, &result),
            Happening::RollCall(id) => machine.count_laptops(&mut world, id),
            Happening::Booted => machine.boot(&mut world),
        }
    }

    fn recover(&mut self) {
        self.machine.silence(&mut self.world.borrow_mut());
    }
}
