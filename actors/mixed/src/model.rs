//! The simulation, kept up with the wall clock.

use std::sync::Arc;

use downbeat_core::lab::{Attachment, Control, Wire};
use downbeat_core::{BitRate, Lab, Nanos};
use downbeat_model::{Follower, Simulation};
use downbeat_stage::Stage;

use crate::lag::Lag;

/// The least time between turns, which saves the processor. Real programs feel it, so their packets shorten it.
const TICK: Nanos = Nanos::micros(500);
const TICK_WITH_PACKETS: Nanos = Nanos::micros(50);
/// A call that waits for the model feels it too, once each way.
const TICK_WITH_CALLS: Nanos = Nanos::micros(200);
/// The model's TCP buffer, in bytes. A larger one would let a real sender run far ahead of the model.
pub const TCP_BUFFER: usize = 128 << 10;
/// A real laptop has air of its own, so its twin has a wire that never holds it up.
const TWIN_WIRE: Wire = Wire { rate: BitRate(10_000_000_000), delay: Nanos::ZERO };
/// A twin reboots when its machine does, and in no time: the machine takes that.
const TWIN_SPEED: f64 = 1e9;

pub struct Model {
    pub follower: Follower,
    pub lag: Lag,
}

impl Model {
    pub fn new(lab: &Lab, seed: u64, interval: Nanos) -> Self {
        downbeat_platform::raise_open_files();
        crate::os::expect_many_sockets();
        let mut lab = lab.clone();
        for component in lab.components.iter_mut().filter(|component| !component.machine.is_simulated()) {
            (component.control, component.speed) = (Control::Wired, TWIN_SPEED);
            if !component.machine.modelled && component.station().is_some() {
                component.attachment = Attachment::Wired(TWIN_WIRE);
            }
        }
        let real: Vec<_> = lab.ids().filter(|&id| !lab[id].machine.modelled).collect();
        let simulation = Simulation::new(Arc::new(lab), seed, interval);
        real.into_iter().for_each(|id| simulation.network().relay_for(id));
        Self { follower: Follower::new(simulation), lag: Lag::new() }
    }

    /// When it wants its next turn.
    pub fn next_turn(&self, has_calls: bool) -> Nanos {
        let simulation = &self.follower.simulation;
        let tick = match (simulation.network().carries_injected(), has_calls) {
            (true, _) => TICK_WITH_PACKETS,
            (false, true) => TICK_WITH_CALLS,
            (false, false) => TICK,
        };
        simulation.next_due().max(simulation.now() + tick).min(self.follower.next_command())
    }

    /// Takes a turn, and notes how late that was. Dropping this loses nothing.
    pub async fn catch_up(&mut self, clock: impl Fn() -> Nanos) {
        let (now, due) = (clock(), self.follower.next_due());
        self.follower.catch_up(&clock).await;
        if due <= now {
            self.follower.events.extend(self.lag.turn(due, clock()));
        }
    }
}
