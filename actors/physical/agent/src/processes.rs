//! The processes that a score starts. Each is watched until nothing is left of its tree.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::path::PathBuf;
use std::pin::pin;
use std::process::Stdio;
use std::rc::Rc;
use std::time::Duration;

use downbeat_core::{OpId, TestId};
use downbeat_operations::{Answer, Output, Process};
use downbeat_platform::{MARK, Reach, Tree, sweep};
use downbeat_protocol::{JobId, Piece};
use tokio::io::AsyncWriteExt;
use tokio::process::Command;
use tokio::sync::Notify;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use crate::callers::Callers;
use crate::capture::Capture;
use crate::endpoint::Endpoint;
use crate::job::Responder;
use crate::journal::Journal;

/// How long output may still come after a process has exited, since a child of its may hold the pipes open.
const LINGER: Duration = Duration::from_millis(100);
/// How long `stop` lets a process tidy up, and how long a killed one may take to go.
const NOTICE: Duration = Duration::from_secs(2);

pub struct Processes {
    /// What the marks on them start with. The test and the job follow.
    mark: String,
    component: String,
    folder: PathBuf,
    journal: Rc<Journal>,
    endpoint: Rc<Endpoint>,
    callers: Rc<Callers>,
    watched: RefCell<HashMap<JobId, Rc<Watch>>>,
    handles: RefCell<HashMap<OpId, Rc<Watch>>>,
    any_started: Cell<bool>,
}

#[derive(Default)]
struct Watch {
    test: TestId,
    mark: String,
    terminate: Notify,
    kill: CancellationToken,
    exited: CancellationToken,
    gone: CancellationToken,
    /// Kept for `stop`.
    output: RefCell<Output>,
}

impl Processes {
    pub fn new(
        mark: String,
        component: String,
        folder: PathBuf,
        journal: Rc<Journal>,
        endpoint: Rc<Endpoint>,
        callers: Rc<Callers>,
    ) -> Self {
        endpoint.serve(&callers);
        let (watched, handles, any_started) = Default::default();
        Self { mark, component, folder, journal, endpoint, callers, watched, handles, any_started }
    }

    pub async fn exec(self: &Rc<Self>, job: &Responder, process: Process) -> Result<Answer, String> {
        let watch = spawn(self, job, process, false)?;
        let kill_if_cancelled = watch.kill.clone().drop_guard();
        watch.exited.cancelled().await;
        kill_if_cancelled.disarm();
        Ok(Answer::Nothing)
    }

    pub fn start(self: &Rc<Self>, job: &Responder, handle: OpId, process: Process) -> Result<(), String> {
        let watch = spawn(self, job, process, true)?;
        self.handles.borrow_mut().insert(handle, watch);
        Ok(())
    }

    pub fn any_started(&self) -> bool {
        self.any_started.get()
    }

    pub fn is_running(&self, handle: OpId) -> bool {
        self.handles.borrow().get(&handle).is_some_and(|watch| !watch.exited.is_cancelled())
    }

    pub async fn stop(&self, handle: OpId) -> Answer {
        let Some(watch) = self.handles.borrow_mut().remove(&handle) else { return Answer::Output(Box::default()) };
        let kill = watch.kill.clone().drop_guard();
        watch.terminate.notify_one();
        let _ = timeout(NOTICE, watch.exited.cancelled()).await;
        drop(kill);
        let _ = timeout(NOTICE, watch.gone.cancelled()).await;
        sweep(&watch.mark, Reach::Marked).await;
        Answer::Output(Box::new(watch.output.take()))
    }

    /// Kills what one test started, or everything.
    pub async fn end(&self, test: Option<TestId>) {
        let doomed = |watch: &Watch| test.is_none_or(|test| test == watch.test);
        self.handles.borrow_mut().retain(|_, watch| !doomed(watch));
        let watches: Vec<_> = self.watched.borrow().values().filter(|watch| doomed(watch)).cloned().collect();
        watches.iter().for_each(|watch| watch.kill.cancel());
        let gone = async {
            for watch in watches {
                watch.gone.cancelled().await;
            }
        };
        let _ = timeout(NOTICE, gone).await;
        if self.any_started() {
            sweep(&test.map_or(self.mark.clone(), |test| format!("{}.{}.", self.mark, test.0)), Reach::Marked).await;
        }
    }
}

fn spawn(all: &Rc<Processes>, job: &Responder, process: Process, keep_output: bool) -> Result<Rc<Watch>, String> {
    let mut command = if process.shell {
        downbeat_platform::shell(&process.program, &process.args)
    } else {
        let mut command = Command::new(&process.program);
        command.args(&process.args);
        command
    };
    if let Some(user) = &process.user {
        downbeat_platform::run_as(&mut command, user).map_err(|why| format!("cannot run as `{user}`: {why}"))?;
    }
    let folder = process.cwd.as_ref().map_or(all.folder.clone(), |cwd| all.folder.join(cwd));
    let mark = format!("{}.{}.{}.", all.mark, job.test.0, job.id.0);
    command
        .current_dir(&folder)
        .env("DOWNBEAT_COMPONENT", &all.component)
        .envs(all.endpoint.variables(&all.callers, job.id));
    command.envs(process.env.iter().cloned()).env(MARK, &mark).stdout(Stdio::piped()).stderr(Stdio::piped());
    command.stdin(if process.stdin.is_some() { Stdio::piped() } else { Stdio::null() });
    let tree = all.journal.arm().and_then(|()| Tree::spawn(command)).map_err(|why| match &process.user {
        _ if !folder.is_dir() => format!("there is no folder {} to run in", folder.display()),
        Some(user) => format!("cannot start `{}` as `{user}`: {why}", label(&process)),
        None => format!("cannot start `{}`: {why}", label(&process)),
    })?;
    let watch = Rc::new(Watch { test: job.test, mark, ..Watch::default() });
    all.any_started.set(true);
    all.watched.borrow_mut().insert(job.id, watch.clone());
    all.callers.admit(job.id);
    tokio::task::spawn_local(supervise(all.clone(), job.clone(), process, tree, watch.clone(), keep_output));
    Ok(watch)
}

/// The start of its command line.
fn label(process: &Process) -> String {
    let words = std::iter::once(&process.program).chain(&process.args).flat_map(|word| word.split_whitespace());
    words.flat_map(|word| std::iter::once(' ').chain(word.chars())).skip(1).take(200).collect()
}

async fn supervise(
    all: Rc<Processes>,
    job: Responder,
    process: Process,
    mut tree: Tree,
    watch: Rc<Watch>,
    keep_output: bool,
) {
    let (stdin, stdout, stderr) = tree.pipes();
    let (out, err, drained) = (Capture::default(), Capture::default(), CancellationToken::new());
    let take = |capture: &Capture| all.callers.redact(capture.take());
    let feed = async {
        if let Some((mut pipe, text)) = stdin.zip(process.stdin.as_ref()) {
            // A process need not read its input.
            let _ = pipe.write_all(text.as_bytes()).await;
        }
    };
    let drain = async {
        tokio::join!(out.fill(stdout), err.fill(stderr));
        drained.cancel();
    };
    let pipes = pin!(async { tokio::join!(feed, drain, std::future::pending::<()>()) });
    let life = async {
        let (mut killed, mut stopped) = (false, false);
        let status = loop {
            tokio::select! {
                            status = tree.exited() => break status.ok(),
                            () = watch.terminate.notified() => {
             stopped = true;
             tree.terminate();
            }
                            () = watch.kill.cancelled(), if !killed => {
                                killed = true;
                                tree.kill();
                            }
                        }
        };
        let _ = timeout(LINGER, drained.cancelled()).await;
        let (code, signal) = (status.and_then(|s| s.code()), status.and_then(downbeat_platform::exit_signal));
        let output = Output { code, signal, stdout: take(&out), stderr: take(&err) };
        // Somebody else killed it, and may have left orphans that would keep its locks for ever.
        if signal.is_some() && !killed && !stopped {
            all.callers.free_locks(job.id);
        }
        if keep_output {
            watch.output.replace(output.clone());
        }
        job.give(Piece::Exited { command: label(&process), output: Box::new(output) });
        watch.exited.cancel();
        // Its children may go on, and go on writing, until the test ends.
        watch.kill.run_until_cancelled(async { tokio::join!(tree.emptied(), drained.cancelled()) }).await;
    };
    tokio::select! {
        biased;
        _ = pipes => {}
        () = life => {}
    }
    drop(tree);
    let late = Output { stdout: take(&out), stderr: take(&err), ..Output::default() };
    if late != Output::default() {
        job.give(Piece::Exited { command: format!("children of {}", label(&process)), output: Box::new(late) });
    }
    if watch.kill.is_cancelled() {
        sweep(&watch.mark, Reach::Marked).await;
    }
    all.watched.borrow_mut().remove(&job.id);
    all.callers.forget(job.id);
    watch.gone.cancel();
}
