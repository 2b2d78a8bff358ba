//! A wireless laptop: a machine that joins and leaves access points.

use downbeat_core::{OpId, TestId};
use downbeat_net::Setup;
use downbeat_operations::{Op, Outcome};

use crate::link::Change;
use crate::machine::Machine;
use crate::world::World;

pub fn perform(machine: &mut Machine, world: &mut World, id: OpId, test: TestId, op: Op) {
    match op {
        Op::Join(access_point) => match machine.link.join(world, test, access_point) {
            Ok(true) => world.finish(machine.id, id, Outcome::DONE),
            Ok(false) => machine.await_joining(id),
            Err(why) => world.finish(machine.id, id, Outcome::failed(why)),
        },
        Op::Leave { duration } => {
            machine.joined(world, &Err("it left before it had joined".into()));
            machine.link.change(world, id, test, Change::Left(true), duration);
        }
        Op::Radio { on, duration } => {
            if !on {
                machine.joined(world, &Err("its radio went off before it had joined".into()));
            }
            machine.link.change(world, id, test, Change::Radio(on), duration);
        }
        Op::Configure(settings) => {
            let setup = world.network.setup(machine.id);
            match world.network.radio_in_use(machine.id).configured(&settings) {
                Ok(radio) => {
                    let follows_standard = setup.follows_standard && settings.standard.is_none();
                    let setup = Setup { radio: Some(radio), follows_standard, ..setup };
                    machine.link.change(world, id, test, Change::Whole(setup), None);
                }
                Err(impossible) => world.finish(machine.id, id, Outcome::failed(impossible.why)),
            }
        }
        op => machine.perform(world, id, test, op),
    }
}
