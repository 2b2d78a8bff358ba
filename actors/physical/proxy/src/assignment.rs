//! One op, as the task that carries it out sees it.

use std::rc::Rc;

use downbeat_core::{OpId, TestId};
use downbeat_operations::Outcome;
use tokio_util::sync::CancellationToken;

use crate::fleet::Fleet;
use crate::session::{Input, Session};

#[derive(Clone)]
pub struct Assignment {
    pub fleet: Rc<Fleet>,
    pub session: Rc<Session>,
    pub id: OpId,
    pub test: TestId,
    pub cancel: CancellationToken,
}

impl Assignment {
    pub fn finish(&self, outcome: Outcome) {
        self.session.tell(Input::Finished(self.id, outcome));
    }
}
