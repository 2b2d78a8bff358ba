//! The proxy's handle on a job that an agent is carrying out.

use std::cell::Cell;
use std::rc::Rc;

use downbeat_core::{Nanos, TestId};
use downbeat_operations::{Answer, Failure, Outcome};
use downbeat_protocol::files::Pipe;
use downbeat_protocol::{EndCount, FilePiece, JobId, MAX_FRAME, Piece, Request, Task};
use tokio::sync::mpsc::{self, Receiver, Sender};

use crate::session::Session;

/// Far more than an agent that keeps to the protocol ever has on their way.
const PIECES: usize = 32;

/// The latest that an agent has said of one end of a transfer.
pub type SharedCount = Rc<Cell<Option<EndCount>>>;

pub enum Delivery {
    Piece(Piece),
    Ended(Nanos, Result<Answer, String>),
}

/// Where a session puts what arrives for a job. Dropping it fails the job.
pub struct Slot {
    pub deliveries: Sender<Delivery>,
    pub counted: Option<SharedCount>,
}

/// Dropping it cancels the job.
pub struct Job {
    session: Rc<Session>,
    id: JobId,
    deliveries: Receiver<Delivery>,
    asked: Nanos,
    result: Option<Result<Answer, String>>,
    /// When the agent began it. Known once the agent has ended it.
    pub began: Option<Nanos>,
}

impl Job {
    pub fn begin(session: &Rc<Session>, test: TestId, task: Task) -> Self {
        Self::counted(session, test, task, None)
    }

    pub fn counted(session: &Rc<Session>, test: TestId, task: Task, counted: Option<SharedCount>) -> Self {
        let (id, (sender, deliveries)) = (session.next_job(), mpsc::channel(PIECES));
        let mut result = None;
        if session.send(&Request::Begin { job: id, test, task }) {
            session.jobs.borrow_mut().insert(id, Slot { deliveries: sender, counted });
        } else {
            result = Some(Err(format!("its arguments are over {} MiB; use copy() for large input", MAX_FRAME >> 20)));
        }
        Self { session: session.clone(), id, deliveries, asked: session.run.epoch.now(), result, began: None }
    }

    fn is_open(&self) -> bool {
        self.session.jobs.borrow().contains_key(&self.id)
    }

    pub fn give(&self, piece: Piece) {
        if self.is_open() {
            self.session.send(&Request::Piece(self.id, piece));
        }
    }

    /// Asks the agent to stop, and to report how far it got.
    pub fn cancel(&self) {
        if self.is_open() {
            self.session.send(&Request::Cancel(self.id));
        }
    }

    /// The next piece, or why there is none.
    pub async fn piece(&mut self) -> Result<Piece, String> {
        if self.result.is_none() {
            self.result = Some(match self.deliveries.recv().await {
                Some(Delivery::Piece(piece)) => return Ok(piece),
                Some(Delivery::Ended(began, result)) => {
                    self.began = Some(began.min(self.session.run.epoch.now()).max(self.asked));
                    result
                }
                None => Err("contact with its agent was lost".into()),
            });
        }
        Err(self.result.as_ref().and_then(|result| result.as_ref().err().cloned()).unwrap_or("it ended early".into()))
    }

    pub async fn end(&mut self) -> Result<Answer, String> {
        while self.result.is_none() {
            let _ = self.piece().await;
        }
        self.result.clone().expect("it has ended")
    }

    pub async fn outcome(mut self) -> Outcome {
        Outcome { result: self.end().await.map_err(Failure::Machine), assumed: false, began: self.began }
    }
}

impl Drop for Job {
    fn drop(&mut self) {
        self.cancel();
        self.session.jobs.borrow_mut().remove(&self.id);
    }
}

impl Pipe for Job {
    fn put(&self, piece: FilePiece) {
        self.give(Piece::File(piece));
    }

    async fn take(&mut self) -> Result<FilePiece, String> {
        let Piece::File(piece) = self.piece().await? else { return crate::endpoint::unexpected() };
        Ok(piece)
    }
}
