//! The `http` calls of simulated members, which this process makes to the real server.
//!
//! Each connection is a real socket and a `pipe` through the model. A `paced` stream passes each byte on only once the
//! model has carried it.

mod paced;
mod pipe;

use std::collections::HashMap;
use std::panic::AssertUnwindSafe;
use std::rc::Rc;

use downbeat_client::{Client, Ended};
use downbeat_core::{ComponentId, OpId, TestId};
use downbeat_model::Simulation;
use downbeat_operations::{Answer, Event, Failure, HttpRequest, Lifecycle, Outcome};
use downbeat_stage::{Outbox, panic_message};
use futures_util::FutureExt;
use tokio::task::{AbortHandle, spawn_local};

use self::paced::ModelDialer;
use self::pipe::Pipes;

/// How many members' connections close in one turn. A whole class's at once would hold the model up.
const CLOSED_IN_A_TURN: usize = 32;

#[derive(Default)]
pub struct Calls {
    callers: HashMap<ComponentId, Caller>,
    pipes: Pipes,
    ended: Outbox,
    closing: Vec<Ended>,
}

#[derive(Default)]
struct Caller {
    client: Rc<Client>,
    /// Those under way, and any that have ended since its last began.
    calls: Vec<(OpId, AbortHandle)>,
}

impl Calls {
    pub fn begin(&mut self, member: ComponentId, id: OpId, test: TestId, request: Box<HttpRequest>) {
        let caller = self.callers.entry(member).or_default();
        let (client, ended) = (caller.client.clone(), self.ended.clone());
        let dialer = ModelDialer { orders: self.pipes.orders(), client: member, server: request.server };
        let task = spawn_local(async move {
            ended.push(match AssertUnwindSafe(client.call(test, &request, &dialer)).catch_unwind().await {
                Ok(call) => Event::Finished { id, outcome: Outcome::ok(Answer::Http(Box::new(call))) },
                Err(panic) => Event::Panicked { component: member, why: panic_message(&panic).into() },
            });
        });
        // Only when the list would grow, so that a member with thousands of calls at once pays no more for each.
        if caller.calls.len() == caller.calls.capacity() {
            caller.calls.retain(|(_, task)| !task.is_finished());
        }
        caller.calls.push((id, task.abort_handle()));
    }

    pub fn cancel(&self, member: ComponentId, id: OpId) {
        let calls = self.callers.get(&member).into_iter().flat_map(|caller| &caller.calls);
        calls.filter(|(own, _)| *own == id).for_each(|(_, task)| task.abort());
    }

    /// Does to a member's calls, connections and cookies what its agent would.
    pub fn take_part(&mut self, member: ComponentId, test: TestId, op: Lifecycle) {
        match op {
            Lifecycle::EndTest => {
                self.closing.extend(self.callers.get(&member).map(|caller| caller.client.end(Some(test))))
            }
            Lifecycle::Silence | Lifecycle::Reboot { .. } | Lifecycle::EndRun => {
                let calls = self.callers.remove(&member).into_iter().flat_map(|caller| caller.calls);
                for (id, task) in calls.filter(|(_, task)| !task.is_finished()) {
                    task.abort();
                    if let Lifecycle::Reboot { .. } = op {
                        self.ended.push(Event::Finished { id, outcome: Outcome::failed(Failure::Rebooted) });
                    }
                }
            }
            Lifecycle::Ping | Lifecycle::Revive | Lifecycle::Undo => {}
        }
    }

    /// Lets each connection go as far as the model has, and gives the model what they have written.
    pub fn follow(&mut self, simulation: &Simulation, events: &mut Vec<Event>) {
        self.pipes.follow(simulation);
        self.ended.drain_into(events);
        self.closing.truncate(self.closing.len().saturating_sub(CLOSED_IN_A_TURN));
    }

    /// Whether some call waits for the model.
    pub fn are_in_the_model(&self) -> bool {
        self.pipes.are_busy()
    }

    /// Waits until there is something to [`Self::follow`].
    pub async fn stirred(&self) {
        tokio::select! {
            biased;
            () = self.ended.filled() => {}
            () = self.pipes.ordered() => {}
            () = tokio::task::yield_now(), if !self.closing.is_empty() => {}
        }
    }
}

impl Drop for Calls {
    fn drop(&mut self) {
        self.callers.values().flat_map(|caller| &caller.calls).for_each(|(_, task)| task.abort());
    }
}
