//! The proxy's handles on the jobs that an agent is carrying out.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;
use std::time::Duration;

use downbeat_core::{Nanos, TestId};
use downbeat_operations::{Answer, Failure, Outcome};
use downbeat_protocol::files::Pipe;
use downbeat_protocol::{EndCount, FilePiece, JobId, Link, MAX_MESSAGE, PIECES, Piece, Request, Task};
use tokio::sync::mpsc::{self, Receiver, Sender};

use crate::booking::Booking;

/// The latest that an agent has said of one end of a transfer.
pub type SharedCount = Rc<Cell<Option<EndCount>>>;

enum Delivery {
    Piece(Piece),
    Ended(Nanos, Result<Answer, String>),
}

/// Where what arrives for a job is put. Dropping it fails the job.
struct Slot {
    deliveries: Sender<Delivery>,
    count: Option<SharedCount>,
}

/// The open jobs of one session, and the link that they use.
pub struct Jobs {
    booking: Rc<Booking>,
    link: RefCell<Rc<Link<Request>>>,
    slots: RefCell<HashMap<JobId, Slot>>,
    last: Cell<u64>,
}

/// Dropping it cancels the job.
pub struct Job {
    jobs: Rc<Jobs>,
    id: JobId,
    deliveries: Receiver<Delivery>,
    asked: Nanos,
    result: Option<Result<Answer, String>>,
    /// When the agent began it. Known once the agent has ended it.
    pub began: Option<Nanos>,
}

impl Jobs {
    pub fn new(booking: &Rc<Booking>, beat: Duration) -> Self {
        let link = RefCell::new(Rc::new(Link::new(beat)));
        Self { booking: booking.clone(), link, slots: RefCell::default(), last: Cell::new(0) }
    }

    pub fn link(&self) -> Rc<Link<Request>> {
        self.link.borrow().clone()
    }

    /// Fails every job, and starts an empty link.
    pub fn start_afresh(&self, beat: Duration) {
        self.slots.take();
        self.link.replace(Rc::new(Link::new(beat)));
    }

    pub fn begin(self: &Rc<Self>, test: TestId, task: Task, count: Option<SharedCount>) -> Job {
        self.last.update(|last| last + 1);
        let (id, (sender, deliveries)) = (JobId(self.last.get()), mpsc::channel(PIECES));
        let mut result = None;
        if self.link().send(&Request::Begin { job: id, test, task }) {
            self.slots.borrow_mut().insert(id, Slot { deliveries: sender, count });
        } else {
            result = Some(Err(format!("its arguments are over {} MiB; use copy() for large input", MAX_MESSAGE >> 20)));
        }
        Job { jobs: self.clone(), id, deliveries, asked: self.booking.epoch.now(), result, began: None }
    }

    pub fn deliver(&self, job: JobId, piece: Piece) {
        let mut slots = self.slots.borrow_mut();
        match (slots.get(&job), piece) {
            (None, _) => {}
            (Some(slot), Piece::Counted(count)) => slot.count.iter().for_each(|shared| shared.set(Some(count))),
            (Some(slot), piece) => {
                if slot.deliveries.try_send(Delivery::Piece(piece)).is_err() {
                    slots.remove(&job);
                }
            }
        }
    }

    pub fn end(&self, job: JobId, began: Nanos, result: Result<Answer, String>) {
        if let Some(slot) = self.slots.borrow_mut().remove(&job) {
            let _ = slot.deliveries.try_send(Delivery::Ended(began, result));
        }
    }
}

impl Job {
    fn is_open(&self) -> bool {
        self.jobs.slots.borrow().contains_key(&self.id)
    }

    pub fn give(&self, piece: Piece) {
        if self.is_open() {
            self.jobs.link().send(&Request::Piece(self.id, piece));
        }
    }

    /// Asks the agent to stop, and to report how far it got.
    pub fn cancel(&self) {
        if self.is_open() {
            self.jobs.link().send(&Request::Cancel(self.id));
        }
    }

    /// The next piece, or why there is none.
    pub async fn piece(&mut self) -> Result<Piece, String> {
        if self.result.is_none() {
            self.result = Some(match self.deliveries.recv().await {
                Some(Delivery::Piece(piece)) => return Ok(piece),
                Some(Delivery::Ended(began, result)) => {
                    self.began = Some(began.min(self.jobs.booking.epoch.now()).max(self.asked));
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
        self.jobs.slots.borrow_mut().remove(&self.id);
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
