//! An access point: a machine whose cell can be switched off and configured.

use downbeat_core::radio::{Impossible, Settings};
use downbeat_core::{OpId, TestId};
use downbeat_net::Setup;
use downbeat_operations::{Op, Outcome};

use crate::link::Change;
use crate::machine::Machine;
use crate::world::World;

pub fn perform(machine: &mut Machine, world: &mut World, id: OpId, test: TestId, op: Op) {
    match op {
        Op::Radio { on, duration } => machine.link.change(world, id, test, Change::Radio(on), duration),
        Op::Configure(settings) => match configured(world.network.setup(machine.id), &settings) {
            Ok(setup) => machine.link.change(world, id, test, Change::Whole(setup), None),
            Err(impossible) => world.finish(machine.id, id, Outcome::failed(impossible.why)),
        },
        op => machine.perform(world, id, test, op),
    }
}

fn configured(setup: Setup, settings: &Settings) -> Result<Setup, Impossible> {
    let (radio, cell) = setup.radio.zip(setup.cell).expect("an access point has a radio and a cell");
    let radio = radio.configured(settings)?;
    Ok(Setup { radio: Some(radio), cell: Some(cell.configured(radio.standard, settings)?), ..setup })
}
