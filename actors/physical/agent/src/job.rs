//! Takes a member's requests in order, and sets each job going.

use std::cell::RefCell;
use std::rc::Rc;

use downbeat_core::{Nanos, TestId};
use downbeat_operations::Answer;
use downbeat_protocol::files::Pipe;
use downbeat_protocol::{FilePiece, JobId, Piece, Report, Request, Task};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio_util::sync::CancellationToken;

use crate::member::Member;
use crate::meter::Question;
use crate::traffic::{Count, tcp, udp};
use crate::{Reach, files, network, processes, tool};

/// A job that has yet to be answered.
#[derive(Clone)]
pub struct Job {
    pub member: Rc<Member>,
    pub id: JobId,
    pub test: TestId,
    began: Nanos,
}

/// A job that runs beside the others, as its member knows it.
pub struct Running {
    pub cancelled: CancellationToken,
    pub count: RefCell<Option<Count>>,
    pieces: UnboundedSender<Piece>,
}

/// The same, as its own task knows it.
pub struct Work {
    pub job: Job,
    pub running: Rc<Running>,
    pub pieces: UnboundedReceiver<Piece>,
}

impl Job {
    pub fn give(&self, piece: Piece) {
        self.member.link.send(&Report::Piece(self.id, piece));
    }

    pub fn end(self, result: Result<Answer, String>) {
        self.member.link.send(&Report::Ended { job: self.id, began: self.began, result });
    }

    pub fn done(self, result: Result<(), String>) {
        self.end(result.map(|()| Answer::Nothing));
    }

    /// Runs `work` until it ends or is cancelled. Either way its tally is reported.
    pub fn spawn(self, work: impl AsyncFnOnce(&mut Work) -> Result<Answer, String> + 'static) {
        let (sender, pieces) = unbounded_channel();
        let cancelled = self.member.ending.child_token();
        let running = Rc::new(Running { cancelled: cancelled.clone(), count: RefCell::default(), pieces: sender });
        self.member.jobs.borrow_mut().insert(self.id, running.clone());
        tokio::task::spawn_local(async move {
            let mut state = Work { job: self, running, pieces };
            let result = tokio::select! {
                biased;
                () = cancelled.cancelled() => Err("it was stopped".to_owned()),
                result = work(&mut state) => result,
            };
            let Work { job, running, .. } = state;
            job.member.jobs.borrow_mut().remove(&job.id);
            if let Some(count) = &*running.count.borrow() {
                job.give(Piece::Tally(count.tally()));
            }
            job.end(result);
        });
    }
}

impl Pipe for Work {
    fn put(&self, piece: FilePiece) {
        self.job.give(Piece::File(piece));
    }

    async fn take(&mut self) -> Result<FilePiece, String> {
        let Some(Piece::File(piece)) = self.pieces.recv().await else { return Err("expected a file".into()) };
        Ok(piece)
    }
}

/// Ends with the job that releases the member.
pub async fn dispatch(member: &Rc<Member>, mut inbox: UnboundedReceiver<Request>) -> Option<Job> {
    loop {
        match inbox.recv().await? {
            Request::Begin { job, test, task } => {
                let job = Job { member: member.clone(), id: job, test, began: member.now() };
                if let Some(release) = begin(member, job, task).await {
                    return Some(release);
                }
            }
            Request::Piece(job, piece) => drop(member.jobs.borrow().get(&job).map(|job| job.pieces.send(piece))),
            Request::Cancel(job) => member.jobs.borrow().get(&job).into_iter().for_each(|job| job.cancelled.cancel()),
            Request::Cut { test, at } => drop(member.meter.send(Question::Cut { test, at })),
            Request::Clock(_) | Request::ExpectSilence(_) | Request::Reply(..) => {}
        }
    }
}

/// What is awaited here takes effect before the next request does.
async fn begin(member: &Rc<Member>, job: Job, task: Task) -> Option<Job> {
    let test = job.test;
    match task {
        Task::Ping => job.done(Ok(())),
        Task::Exec(process) => job.spawn(async |work| processes::exec(&work.job, *process).await),
        Task::Start(handle, process) => {
            let started = processes::start(&job, handle, *process);
            job.done(started);
        }
        Task::Stop(handle) => job.spawn(async move |work| Ok(work.job.member.processes.stop(handle).await)),
        Task::Running(handle) => job.end(Ok(Answer::Flag(member.processes.is_running(handle)))),
        Task::Store { to, folder } => job.spawn(async move |work| files::store(work, &to, folder).await),
        Task::Gather { pattern } => job.spawn(async |work| files::gather(work, pattern).await),
        Task::Memo(text) => job.end(files::memo(&member.folder, text)),
        Task::Reboot => reboot(job).await,
        Task::Listen { token, role, size } => job.spawn(async move |work| tcp::listen(work, token, role, size).await),
        Task::Dial { token, role, size, to } => {
            job.spawn(async move |work| tcp::dial(work, token, role, size, to).await);
        }
        Task::Receive { token, group } => job.spawn(async move |work| udp::receive(work, token, group).await),
        Task::Emit { token, to, datagrams, seed } => {
            job.spawn(async move |work| udp::emit(work, token, &to, datagrams, seed).await);
        }
        Task::Change { change, duration } => network::change(job, change, duration).await,
        Task::Identify => job.spawn(async |work| network::identify(&work.job).await),
        Task::Airtime => drop(member.meter.send(Question::Airtime(job))),
        Task::Peek => {
            for (&id, running) in member.jobs.borrow().iter() {
                if let Some(count) = &*running.count.borrow() {
                    member.link.send(&Report::Piece(id, Piece::Tally(count.tally())));
                }
            }
            drop(member.meter.send(Question::Peek(job)));
        }
        Task::Silence => {
            member.silence().await;
            job.done(Ok(()));
        }
        Task::Undo => job.done(member.network.lock().await.undo(member, Some(test)).await),
        Task::EndTest => {
            member.processes.end(Some(test)).await;
            job.done(member.network.lock().await.undo(member, Some(test)).await);
        }
        Task::Release => return Some(job),
    }
    None
}

async fn reboot(job: Job) {
    let member = job.member.clone();
    match &member.agent.reach {
        _ if member.claim.gear => job.done(Err("only its own agent can reboot a machine".into())),
        Reach::Throwaway => member.agent.rebooting.cancel(),
        Reach::Machine { reboot } => {
            let command = downbeat_platform::shell(reboot, &[]);
            let words = std::iter::once(command.as_std().get_program()).chain(command.as_std().get_args());
            let words: Vec<_> = words.map(|word| word.to_string_lossy().into_owned()).collect();
            job.done(tool::run(&words).await.map(drop));
        }
    }
}
