//! A job as the code that carries it out knows it: a way to answer, and the pieces that come for it.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use downbeat_core::{Nanos, TestId};
use downbeat_operations::Answer;
use downbeat_protocol::files::Pipe;
use downbeat_protocol::{FilePiece, JobId, PIECES, Piece, Report};
use tokio::sync::mpsc::{self, Receiver, Sender};
use tokio_util::sync::CancellationToken;

use crate::reporter::Reporter;

/// Answers one job.
#[derive(Clone)]
pub struct Responder {
    pub id: JobId,
    pub test: TestId,
    began: Nanos,
    reporter: Reporter,
}

impl Responder {
    pub fn new(id: JobId, test: TestId, began: Nanos, reporter: Reporter) -> Self {
        Self { id, test, began, reporter }
    }

    pub fn give(&self, piece: Piece) {
        self.reporter.send(Report::Piece(self.id, piece));
    }

    /// The machine is no longer as the score thinks, so the member is lost.
    pub fn fault(&self, why: String) {
        self.reporter.send(Report::Fault(why));
    }

    pub fn end(self, result: Result<Answer, String>) {
        self.reporter.send(Report::Ended { job: self.id, began: self.began, result });
    }

    pub fn done(self, result: Result<(), String>) {
        self.end(result.map(|()| Answer::Nothing));
    }
}

/// Both directions of a job that runs beside the others.
pub struct Conversation {
    pub job: Responder,
    pub pieces: Receiver<Piece>,
}

impl Pipe for Conversation {
    fn put(&self, piece: FilePiece) {
        self.job.give(Piece::File(piece));
    }

    async fn take(&mut self) -> Result<FilePiece, String> {
        let Some(Piece::File(piece)) = self.pieces.recv().await else { return Err("expected a file".into()) };
        Ok(piece)
    }
}

/// A member's jobs that run beside each other.
#[derive(Clone)]
pub struct Jobs {
    running: Rc<RefCell<HashMap<JobId, Running>>>,
    ending: CancellationToken,
}

struct Running {
    cancelled: CancellationToken,
    pieces: Sender<Piece>,
}

impl Jobs {
    /// `ending` cancels them all.
    pub fn new(ending: CancellationToken) -> Self {
        Self { running: Rc::default(), ending }
    }

    /// Runs `work` until it ends or is cancelled. It is dropped before the job is answered.
    pub fn spawn(&self, job: Responder, work: impl AsyncFnOnce(&mut Conversation) -> Result<Answer, String> + 'static) {
        let (sender, pieces) = mpsc::channel(PIECES);
        let (cancelled, running) = (self.ending.child_token(), self.running.clone());
        running.borrow_mut().insert(job.id, Running { cancelled: cancelled.clone(), pieces: sender });
        tokio::task::spawn_local(async move {
            let mut talk = Conversation { job, pieces };
            let result = tokio::select! {
                biased;
                () = cancelled.cancelled() => Err("it was stopped".to_owned()),
                result = work(&mut talk) => result,
            };
            running.borrow_mut().remove(&talk.job.id);
            talk.job.end(result);
        });
    }

    /// A job that is sent more than it can hold is cancelled.
    pub fn deliver(&self, job: JobId, piece: Piece) {
        if let Some(running) = self.running.borrow().get(&job)
            && running.pieces.try_send(piece).is_err()
        {
            running.cancelled.cancel();
        }
    }

    pub fn cancel(&self, job: JobId) {
        if let Some(running) = self.running.borrow().get(&job) {
            running.cancelled.cancel();
        }
    }

    /// Cancels them all, and lets each one report.
    pub async fn end_all(&self) {
        self.cancel_all();
        while !self.running.borrow().is_empty() {
            tokio::task::yield_now().await;
        }
    }

    pub fn cancel_all(&self) {
        self.running.borrow().values().for_each(|running| running.cancelled.cancel());
    }
}
