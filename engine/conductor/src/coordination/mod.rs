//! What members share: locks, semaphores and pools, events, and queues. The conductor holds them all, so they work
//! the same in every mode.

mod deadlock;
mod messages;
mod resources;

use std::collections::BTreeMap;

use downbeat_core::record::VerdictCause;
use downbeat_core::{ComponentId, Name, Nanos, TestId};
use downbeat_diagnostic::Span;
use downbeat_score::library::{Arguments, Builtin};
use downbeat_score::{Record, Value};

use crate::context::{Context, FailureKind, Flow};
use crate::interpret::DEFAULT_LIMIT;
use crate::run::Run;
use crate::runtime::{TaskId, Urgency};
pub use resources::Held;
use resources::Key;

#[derive(Default)]
pub struct Shared {
    resources: resources::Resources,
    events: BTreeMap<Name, messages::Topic>,
    queues: BTreeMap<Name, messages::Queue>,
    /// Every task that is waiting for one of them.
    waits: BTreeMap<TaskId, Wait>,
}

struct Wait {
    member: ComponentId,
    awaited: Awaited,
    /// Whether the score has a way out of it.
    may_give_up: bool,
}

#[derive(Clone)]
enum Awaited {
    Resource(Key),
    Event(Name),
    Queue(Name),
}

/// Takes a task off the list of waits when it stops waiting, however that comes.
struct Waiting<'r, 'p>(&'r Run<'p>, TaskId);

impl Drop for Waiting<'_, '_> {
    fn drop(&mut self) {
        let shared = &mut *self.0.shared.borrow_mut();
        match shared.waits.remove(&self.1).map(|wait| wait.awaited) {
            Some(Awaited::Resource(key)) => shared.resources.leave_line(&key, self.1, &self.0.tasks),
            Some(Awaited::Event(name)) => shared.events.entry(name).or_default().leave(self.1),
            Some(Awaited::Queue(name)) => shared.queues.entry(name).or_default().leave(self.1, &self.0.tasks),
            None => {}
        }
    }
}

impl Context<'_> {
    pub async fn coordinate(&self, arguments: &Arguments, span: Span) -> Flow<Value> {
        let name = arguments.text(arguments.builtin.parameters()[0].name).cloned().unwrap_or_default();
        let (timeout, per_machine) = (arguments.duration("timeout"), arguments.flag("per_machine") == Some(true));
        let done = match arguments.builtin {
            Builtin::Lock | Builtin::Acquire => {
                let (hold, item) = self.acquire(name, arguments.builtin == Builtin::Lock, timeout, span).await?;
                self.strand.last_hold.set(Some(hold));
                return Ok(item);
            }
            Builtin::WaitFor => return self.wait_for(name, timeout, span).await,
            Builtin::Take => return self.take(name, timeout, span).await,
            Builtin::Unlock | Builtin::Release => self.release(&name, arguments.get("item")),
            Builtin::Semaphore => {
                self.declare_semaphore(name, arguments.number("count").unwrap_or_default() as usize, per_machine)
            }
            Builtin::Pool => self.declare(name, arguments.at(1), per_machine),
            Builtin::Publish => {
                Record::event(arguments.fields.clone(), self.strand.doubt.get()).map(|event| self.publish(name, event))
            }
            _ => self.put(name, arguments.at(1).clone()),
        };
        self.at(span, done).map(|()| Value::Nothing)
    }

    /// Waits until `attempt` gives something. It is tried at once, and again each time that the task is woken.
    async fn wait_on<T>(
        &self,
        awaited: Awaited,
        timeout: Option<Nanos>,
        span: Span,
        mut attempt: impl FnMut(&mut Shared, TaskId) -> Option<T>,
    ) -> Flow<T> {
        let (run, task) = (&*self.run, self.run.tasks.current());
        let mut got = attempt(&mut run.shared.borrow_mut(), task);
        if let Some(got) = got {
            return Ok(got);
        }
        let may_give_up = timeout.is_some() || (self.rules.limited && self.rules.catches_local);
        run.shared
            .borrow_mut()
            .waits
            .insert(task, Wait { member: self.performer(), awaited: awaited.clone(), may_give_up });
        let _waiting = Waiting(run, task);
        if let Some(cycle) = run.deadlock(task) {
            return self.stop_test(VerdictCause::Stuck, &format!("deadlock: {cycle}"), span).await;
        }
        let (limit, urgency, kind) = match timeout {
            Some(timeout) => (timeout, Urgency::Deadline, FailureKind::Timelimit),
            None => (
                if self.rules.limited { Nanos::NEVER } else { DEFAULT_LIMIT },
                Urgency::Backstop,
                FailureKind::DefaultLimit,
            ),
        };
        run.wait(run.now() + limit, urgency, || {
            got = attempt(&mut run.shared.borrow_mut(), task);
            got.is_some()
        })
        .await;
        got.ok_or_else(|| kind.at(span, format!("waited {limit} for {}", run.describe(&awaited))))
    }
}

impl Run<'_> {
    /// Frees what a dropped member held.
    pub fn release_member(&self, member: ComponentId) {
        self.shared.borrow_mut().resources.release_all(|hold| hold.member == member, &self.tasks);
    }

    /// Frees what was taken in a test, and forgets its events and messages.
    pub fn release_test(&self, test: TestId) {
        let shared = &mut *self.shared.borrow_mut();
        shared.resources.release_all(|hold| hold.test == test, &self.tasks);
        shared.events.values_mut().for_each(|topic| topic.forget(test));
        shared.queues.values_mut().for_each(|queue| queue.forget(test));
    }

    pub fn blocked_members(&self) -> Vec<ComponentId> {
        self.shared.borrow().waits.values().map(|wait| wait.member).collect()
    }

    pub fn queue_lengths(&self) -> BTreeMap<String, usize> {
        self.shared.borrow().queues.iter().map(|(name, queue)| (name.to_string(), queue.length())).collect()
    }
}
