//! The simulation, kept up with the wall clock.

use std::collections::VecDeque;
use std::sync::Arc;

use downbeat_core::lab::{Attachment, Control, Wire};
use downbeat_core::{BitRate, Lab, Nanos};
use downbeat_model::Simulation;
use downbeat_operations::{Command, Event};
use downbeat_stage::Stage;

use crate::lag::Lag;

/// The least time between turns, which saves the processor. Real programs feel it, so their packets shorten it.
const TICK: Nanos = Nanos::micros(500);
const TICK_WITH_PACKETS: Nanos = Nanos::micros(50);
/// A model that is behind stops after this long, so that the agents are still served. It looks after each slice.
const TURN: Nanos = Nanos::millis(5);
const SLICE: Nanos = Nanos::millis(1);
/// A real laptop has air of its own, so its twin has a wire that never holds it up.
const TWIN_WIRE: Wire = Wire { rate: BitRate(10_000_000_000), delay: Nanos::ZERO };

pub struct Model {
    pub simulation: Simulation,
    pub lag: Lag,
    /// What it has reported, and nobody has taken yet.
    pub events: Vec<Event>,
    /// Each waits until the simulation reaches the time at which it was given.
    commands: VecDeque<(Nanos, Command)>,
}

impl Model {
    pub fn new(lab: &Lab, seed: u64, interval: Nanos) -> Self {
        let mut lab = lab.clone();
        for component in lab.components.iter_mut().filter(|component| !component.machine.is_simulated()) {
            component.control = Control::Wired;
            if !component.machine.modelled && component.station().is_some() {
                component.attachment = Attachment::Wired(TWIN_WIRE);
            }
        }
        let simulation = Simulation::new(Arc::new(lab), seed, interval);
        Self { simulation, lag: Lag::new(), events: Vec::new(), commands: VecDeque::new() }
    }

    pub fn command(&mut self, at: Nanos, command: Command) {
        self.commands.push_back((at, command));
    }

    fn next_command(&self) -> Nanos {
        self.commands.front().map_or(Nanos::NEVER, |(at, _)| *at)
    }

    fn next_due(&self) -> Nanos {
        self.simulation.next_due().min(self.next_command())
    }

    /// When it wants its next turn.
    pub fn next_turn(&self) -> Nanos {
        let tick = if self.simulation.network().carries_injected() { TICK_WITH_PACKETS } else { TICK };
        self.simulation.next_due().max(self.simulation.now() + tick).min(self.next_command())
    }

    /// Runs to the present, or for one turn if that is not enough. Dropping this loses nothing.
    pub async fn catch_up(&mut self, clock: impl Fn() -> Nanos) {
        let (now, due) = (clock(), self.next_due());
        loop {
            let reached = self.simulation.now();
            while let Some((_, command)) = self.commands.pop_front_if(|(at, _)| *at <= reached) {
                self.simulation.command(command);
            }
            let until = now.min(self.next_command()).min(self.next_due() + SLICE);
            self.simulation.wait(until, &mut self.events).await;
            if self.simulation.now() >= now && self.next_command() > now || clock() - now > TURN {
                break;
            }
        }
        if due <= now {
            self.events.extend(self.lag.turn(due, clock()));
        }
    }
}
