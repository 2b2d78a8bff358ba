//! The proxy behind a component's actor. It runs each op as a task, and decides what the conductor hears of it.

use std::collections::HashMap;
use std::panic::resume_unwind;
use std::rc::Rc;

use downbeat_core::{OpId, TestId};
use downbeat_operations::{Event, Lifecycle, Op};
use downbeat_stage::Backend;
use tokio_util::sync::CancellationToken;

use crate::assignment::Assignment;
use crate::fleet::Fleet;
use crate::session::{Input, Session};
use crate::{ops, traffic};

pub struct Proxy {
    fleet: Rc<Fleet>,
    session: Rc<Session>,
    pending: HashMap<OpId, Pending>,
}

struct Pending {
    cancel: CancellationToken,
    outlives_loss: bool,
}

impl Proxy {
    pub fn new(fleet: &Rc<Fleet>, session: &Rc<Session>) -> Self {
        Self { fleet: fleet.clone(), session: session.clone(), pending: HashMap::new() }
    }
}

impl Backend for Proxy {
    type Input = Input;

    fn perform(&mut self, id: OpId, test: TestId, op: Op) {
        let Self { fleet, session, .. } = self;
        fleet.run.note(test, &op);
        let cancel = CancellationToken::new();
        let outlives_loss = matches!(op, Op::Lifecycle(Lifecycle::Revive | Lifecycle::Silence));
        self.pending.insert(id, Pending { cancel: cancel.clone(), outlives_loss });
        let call = Assignment { fleet: fleet.clone(), session: session.clone(), id, test, cancel };
        if let Op::Traffic(traffic) = op {
            session.spawn(traffic::perform(call, traffic));
        } else {
            session.spawn(async move {
                let perform = async {
                    if !matches!(op, Op::Lifecycle(op) if op.is_cleanup()) {
                        call.session.until_booted().await;
                    }
                    ops::perform(&call, op).await
                };
                if let Some(outcome) = call.cancel.run_until_cancelled(perform).await {
                    call.finish(outcome);
                }
            });
        }
    }

    fn cancel(&mut self, id: OpId) {
        if let Some(pending) = self.pending.remove(&id) {
            pending.cancel.cancel();
        }
    }

    fn receive(&mut self, input: Input) {
        let outbox = &self.fleet.run.outbox;
        match input {
            Input::Finished(id, outcome) => {
                if self.pending.remove(&id).is_some() {
                    outbox.push(Event::Finished { id, outcome });
                }
            }
            Input::Event(event) => outbox.push(event),
            Input::Lost(why) => {
                self.pending.extract_if(|_, pending| !pending.outlives_loss).for_each(|(_, p)| p.cancel.cancel());
                outbox.push(Event::Lost { component: self.session.id, why });
            }
            Input::Panicked(panic) => resume_unwind(panic),
        }
    }

    fn recover(&mut self) {
        self.pending.drain().for_each(|(_, pending)| pending.cancel.cancel());
    }
}
