//! The actor that every laptop, access point, server and switch is, in every mode.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};

use actix::{Actor, ActorContext, Addr, Context, Handler, Message, Supervised, Supervisor};
use downbeat_core::{ComponentId, OpId, TestId};
use downbeat_operations::{Event, Op};

use crate::Outbox;

/// What stands behind a component: a model, or a proxy for an agent. It answers through the [`Outbox`].
pub trait Backend: Unpin + 'static {
    /// What its own surroundings tell it: a timer or the network for a model, the connection for a proxy.
    type Input: Send;

    fn perform(&mut self, id: OpId, test: TestId, op: Op);

    fn cancel(&mut self, id: OpId);

    fn receive(&mut self, input: Self::Input);

    /// One of the other calls panicked. Lets go of whatever the component had under way.
    fn recover(&mut self);
}

/// The address of one component's actor. Messages arrive in the order sent.
pub struct Component<B: Backend> {
    address: Addr<ComponentActor<B>>,
    outbox: Outbox,
}

impl<B: Backend> Component<B> {
    pub fn start(id: ComponentId, backend: B, outbox: &Outbox) -> Self {
        let actor = ComponentActor { id, backend, outbox: outbox.clone() };
        Self { address: Supervisor::start(|_| actor), outbox: outbox.clone() }
    }

    pub fn perform(&self, id: OpId, test: TestId, op: Op) {
        self.send(Mail::Perform(id, test, op));
    }

    pub fn cancel(&self, id: OpId) {
        self.send(Mail::Cancel(id));
    }

    pub fn tell(&self, input: B::Input) {
        self.send(Mail::Input(input));
    }

    /// Only ever `do_send`: it ignores the mailbox's capacity, and would overtake a pending `send`.
    fn send(&self, mail: Mail<B::Input>) {
        self.outbox.message_sent();
        self.address.do_send(mail);
    }
}

impl<B: Backend> Clone for Component<B> {
    fn clone(&self) -> Self {
        Self { address: self.address.clone(), outbox: self.outbox.clone() }
    }
}

enum Mail<I> {
    Perform(OpId, TestId, Op),
    Cancel(OpId),
    Input(I),
}

impl<I> Message for Mail<I> {
    type Result = ();
}

pub fn panic_message(panic: &Box<dyn Any + Send>) -> &str {
    panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied()).unwrap_or("a panic")
}

struct ComponentActor<B> {
    id: ComponentId,
    backend: B,
    outbox: Outbox,
}

impl<B: Backend> ComponentActor<B> {
    /// Runs `work` on the backend, and says whether it returned. A panic costs this component, not the run.
    fn guarded(&mut self, work: impl FnOnce(&mut B)) -> bool {
        let Err(panic) = catch_unwind(AssertUnwindSafe(|| work(&mut self.backend))) else { return true };
        self.outbox.push(Event::Panicked { component: self.id, why: panic_message(&panic).to_owned() });
        false
    }
}

impl<B: Backend> Actor for ComponentActor<B> {
    type Context = Context<Self>;
}

impl<B: Backend> Supervised for ComponentActor<B> {
    fn restarting(&mut self, _: &mut Context<Self>) {
        self.guarded(B::recover);
        self.outbox.message_handled();
    }
}

impl<B: Backend> Handler<Mail<B::Input>> for ComponentActor<B> {
    type Result = ();

    fn handle(&mut self, mail: Mail<B::Input>, context: &mut Context<Self>) {
        let returned = self.guarded(|backend| match mail {
            Mail::Perform(id, test, op) => backend.perform(id, test, op),
            Mail::Cancel(id) => backend.cancel(id),
            Mail::Input(input) => backend.receive(input),
        });
        if returned {
            self.outbox.message_handled();
        } else {
            // The supervisor restarts a stopped actor, and the message counts as handled only then.
            context.stop();
        }
    }
}
