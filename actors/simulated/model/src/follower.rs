//! A simulation that follows another clock, such as the wall's.

use std::collections::VecDeque;

use downbeat_core::Nanos;
use downbeat_operations::{Command, Event};
use downbeat_stage::Stage;

use crate::Simulation;

/// One that is behind stops after this long, so that the agents are still served. It looks after each slice.
const TURN: Nanos = Nanos::millis(5);
const SLICE: Nanos = Nanos::millis(1);

pub struct Follower {
    pub simulation: Simulation,
    /// What it has reported, and nobody has taken yet.
    pub events: Vec<Event>,
    /// Each waits until the simulation reaches the time at which it was given.
    commands: VecDeque<(Nanos, Command)>,
}

impl Follower {
    pub fn new(simulation: Simulation) -> Self {
        Self { simulation, events: Vec::new(), commands: VecDeque::new() }
    }

    pub fn command(&mut self, at: Nanos, command: Command) {
        self.commands.push_back((at, command));
    }

    pub fn next_command(&self) -> Nanos {
        self.commands.front().map_or(Nanos::NEVER, |(at, _)| *at)
    }

    pub fn next_due(&self) -> Nanos {
        self.simulation.next_due().min(self.next_command())
    }

    /// Whether it has nothing but samples to report, unless another command comes.
    pub fn is_idle(&self) -> bool {
        self.commands.is_empty() && self.events.is_empty() && self.simulation.is_idle()
    }

    /// Runs to the present, or for one turn if that is not enough. Dropping this loses nothing.
    pub async fn catch_up(&mut self, clock: impl Fn() -> Nanos) {
        let now = clock();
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
    }
}
