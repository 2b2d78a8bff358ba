//! A server, a switch, a wired laptop or the conductor's own machine: a machine with no radio.

use downbeat_core::{OpId, TestId};
use downbeat_operations::{Op, Outcome};

use crate::machine::Machine;
use crate::world::World;

pub fn perform(machine: &mut Machine, world: &mut World, id: OpId, test: TestId, op: Op) {
    match op {
        Op::Radio { .. } | Op::Configure(_) => world.finish(machine.id, id, Outcome::failed("it has no radio")),
        op => machine.perform(world, id, test, op),
    }
}
