//! Takes a member's requests in order, and hands each job to the part that carries it out.

use std::path::PathBuf;
use std::rc::Rc;

use downbeat_client::Client;
use downbeat_core::OpId;
use downbeat_operations::{Answer, Lifecycle, ProcessOp};
use downbeat_protocol::{Request, Task};
use tokio::sync::mpsc::Receiver;

use crate::agent::{Agent, Reach};
use crate::clock::RunClock;
use crate::job::{Jobs, Responder};
use crate::meter::{Meter, Question};
use crate::network::Network;
use crate::processes::Processes;
use crate::reporter::Reporter;
use crate::traffic::{Requests, Transfers, tcp, udp};
use crate::{files, tool};

pub struct Dispatcher {
    pub agent: Rc<Agent>,
    /// Whether the member is gear that this machine only drives.
    pub gear: bool,
    pub folder: PathBuf,
    pub clock: RunClock,
    pub reporter: Reporter,
    pub jobs: Jobs,
    pub processes: Rc<Processes>,
    pub traffic: Rc<Transfers>,
    pub requests: Rc<Requests>,
    pub client: Rc<Client>,
    pub network: Rc<Network>,
    pub meter: Meter,
}

impl Dispatcher {
    /// Ends with the job that releases the member.
    pub async fn run(&self, mut inbox: Receiver<Request>) -> Option<Responder> {
        loop {
            match inbox.recv().await? {
                Request::Begin { job, test, task } => {
                    let job = Responder::new(job, test, self.clock.now(), self.reporter.clone());
                    if let Some(release) = self.begin(job, task).await {
                        return Some(release);
                    }
                }
                Request::Piece(job, piece) => self.jobs.deliver(job, piece),
                Request::Cancel(job) => self.jobs.cancel(job),
                Request::Cut { test, at } => self.meter.ask(Question::Cut { test, at }).await,
                Request::Clock(_) | Request::ExpectSilence(_) | Request::Reply(..) => {}
            }
        }
    }

    /// Ends the member's processes and its traffic.
    pub async fn silence(&self) -> Result<(), String> {
        self.jobs.cancel_all();
        self.requests.end(None);
        self.client.end(None);
        self.processes.end(None).await
    }

    /// What is awaited here takes effect before the next request does.
    async fn begin(&self, job: Responder, task: Task) -> Option<Responder> {
        let Self { jobs, network, meter, .. } = self;
        let traffic = self.traffic.clone();
        match task {
            Task::Process(id, op) => self.process(job, id, op).await,
            Task::Lifecycle(op) => self.take_part(job, op).await,
            Task::Store { to, folder } => {
                let home = self.folder.clone();
                jobs.spawn(job, async move |talk| files::store(talk, &home, &to, folder).await);
            }
            Task::Gather { pattern } => {
                let home = self.folder.clone();
                jobs.spawn(job, async |talk| files::gather(talk, home, pattern).await);
            }
            Task::Memo(text) => job.end(files::memo(&self.folder, text)),
            Task::Listen { token, role, size } => {
                jobs.spawn(job, async move |talk| tcp::listen(&traffic, &talk.job, token, role, size).await);
            }
            Task::Dial { token, role, size, to } => {
                jobs.spawn(job, async move |talk| tcp::dial(&traffic, &talk.job, token, role, size, to).await);
            }
            Task::Serve { token, capacity } => {
                let requests = self.requests.clone();
                jobs.spawn(job, async move |talk| requests.serve(&talk.job, token, capacity).await);
            }
            Task::Request { server, ask } => {
                let requests = self.requests.clone();
                jobs.spawn(job, async move |talk| requests.request(talk.job.test, server, ask).await);
            }
            Task::Http(request) => {
                let client = self.client.clone();
                jobs.spawn(job, async move |talk| {
                    Ok(Answer::Http(Box::new(client.call(talk.job.test, &request, &*traffic.adapter).await)))
                });
            }
            Task::Receive { token, group } => {
                jobs.spawn(job, async move |talk| udp::receive(&traffic, talk, token, group).await);
            }
            Task::Emit { token, to, datagrams, seed } => {
                jobs.spawn(job, async move |talk| udp::emit(&traffic, &talk.job, token, &to, datagrams, seed).await);
            }
            Task::Change { change, duration, cell } => network.change(jobs, job, change, duration, cell).await,
            Task::Air(air) => network.attend(jobs, job, air).await,
            Task::Airtime => meter.ask(Question::Airtime(job)).await,
            Task::Peek => {
                traffic.report_counts();
                meter.ask(Question::Peek(job)).await;
            }
            Task::Release => return Some(job),
        }
        None
    }

    async fn process(&self, job: Responder, id: OpId, op: ProcessOp) {
        let (jobs, processes) = (&self.jobs, self.processes.clone());
        match op {
            ProcessOp::Exec(process) => jobs.spawn(job, async move |talk| processes.exec(&talk.job, *process).await),
            ProcessOp::Start(process) => {
                let started = processes.start(&job, id, *process).await;
                job.done(started);
            }
            ProcessOp::Stop(handle) => jobs.spawn(job, async move |_| processes.stop(handle).await),
            ProcessOp::Running(handle) => job.end(Ok(Answer::Flag(processes.is_running(handle)))),
        }
    }

    async fn take_part(&self, job: Responder, op: Lifecycle) {
        let result = match op {
            Lifecycle::Ping | Lifecycle::Revive => Ok(()),
            Lifecycle::Reboot { .. } => return self.reboot(job).await,
            Lifecycle::Silence => self.silence().await,
            Lifecycle::Undo => self.network.undo(Some(job.test)).await,
            Lifecycle::EndTest | Lifecycle::EndRun => {
                let test = (op == Lifecycle::EndTest).then_some(job.test);
                self.requests.end(test);
                self.client.end(test);
                self.processes.end(test).await.and(self.network.undo(test).await)
            }
        };
        job.done(result);
    }

    async fn reboot(&self, job: Responder) {
        if self.gear {
            return job.done(Err("only its own agent can reboot a machine".into()));
        }
        // What its transfers have counted would go down with the machine.
        self.jobs.end_all().await;
        self.reporter.be_heard().await;
        match &self.agent.reach {
            Reach::Throwaway => self.agent.rebooting.cancel(),
            Reach::Machine { reboot } => {
                let command = downbeat_platform::shell(reboot, &[]);
                let words = std::iter::once(command.as_std().get_program()).chain(command.as_std().get_args());
                let words: Vec<_> = words.map(|word| word.to_string_lossy().into_owned()).collect();
                job.done(tool::run(&words).await.map(drop));
            }
        }
    }
}
