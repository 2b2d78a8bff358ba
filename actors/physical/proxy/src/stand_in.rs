//! Under `--local`, the models of gear that is not there, and of changes to the network that are never made.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use downbeat_core::lab::Control;
use downbeat_core::{ComponentId, Lab, Nanos, OpId};
use downbeat_model::{Follower, Simulation};
use downbeat_operations::{Command, Event, Lifecycle, Op, Outcome};

/// A simulation of the whole lab, of which the conductor hears only the answers, each marked as assumed.
pub struct StandIn {
    model: Follower,
    /// The ops that are the model's alone to answer.
    asked: HashSet<OpId>,
    /// The real machines whose network it has changed.
    changed: BTreeSet<ComponentId>,
}

impl StandIn {
    pub fn new(lab: &Lab, seed: u64) -> Self {
        const NO_SAMPLES: Nanos = Nanos::secs(365 * 86_400);
        let mut lab = lab.clone();
        lab.components.iter_mut().for_each(|component| component.control = Control::Wired);
        let model = Follower::new(Simulation::new(Arc::new(lab), seed, NO_SAMPLES));
        Self { model, asked: HashSet::new(), changed: BTreeSet::new() }
    }

    /// Takes its part of a command, and gives back what is left for the component's agent, if it has one.
    pub fn command(&mut self, now: Nanos, command: Command, has_agent: bool) -> Option<Command> {
        match command {
            Command::Perform { component, id, ref op, .. } if !has_agent || matches!(op, Op::Change { .. }) => {
                self.asked.insert(id);
                self.changed.extend(has_agent.then_some(component));
                self.model.command(now, command);
                None
            }
            Command::Perform { component, id, test, ref op } if self.changed.contains(&component) => {
                let op = match *op {
                    Op::Lifecycle(op) if op.is_cleanup() => op,
                    Op::Lifecycle(Lifecycle::Reboot { .. }) => Lifecycle::EndRun,
                    _ => return Some(command),
                };
                self.model.command(now, Command::Perform { component, id, test, op: op.into() });
                Some(command)
            }
            Command::Cancel { id, .. } if self.asked.remove(&id) || !has_agent => {
                self.model.command(now, command);
                None
            }
            _ => Some(command),
        }
    }

    /// When it next wants [`Self::catch_up`].
    pub fn next_due(&self) -> Nanos {
        if self.model.is_idle() { Nanos::NEVER } else { self.model.next_due() }
    }

    /// Dropping this loses nothing.
    pub async fn catch_up(&mut self, clock: impl Fn() -> Nanos, events: &mut Vec<Event>) {
        self.model.catch_up(clock).await;
        events.extend(self.model.events.drain(..).filter_map(|event| match event {
            Event::Finished { id, outcome } if self.asked.remove(&id) => {
                Some(Event::Finished { id, outcome: Outcome { assumed: true, ..outcome } })
            }
            Event::Transferred { id, .. } => Some(Event::Transferred { id, transfers: Vec::new() }),
            Event::Panicked { .. } => Some(event),
            _ => None,
        }));
    }
}
