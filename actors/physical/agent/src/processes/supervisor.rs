//! Sees one tree through its life: feeds it, keeps its output, reports its exit, and ends it when told to.

use std::cell::RefCell;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use downbeat_core::{OpId, TestId};
use downbeat_operations::{Output, Process};
use downbeat_platform::{Exit, Pipes, Progress, Tree};
use downbeat_protocol::Piece;
use tokio::io::AsyncWriteExt;
use tokio::sync::{Notify, OwnedSemaphorePermit, Semaphore, SetOnce, oneshot};
use tokio::time::{Instant, sleep_until, timeout};
use tokio_util::sync::CancellationToken;

use super::capture::Capture;
use super::launcher::{Launcher, label};
use crate::job::Responder;

/// How long output may still come after a process has exited, since a child of its may hold the pipes open.
const LINGER: Duration = Duration::from_millis(100);
/// How long a killed tree may take to go.
const DYING: Duration = Duration::from_secs(10);

/// What a supervisor and the rest of the member tell each other.
pub struct Watch {
    test: TestId,
    /// What `start` gave the score.
    handle: Option<OpId>,
    pub terminate: Notify,
    pub kill: CancellationToken,
    /// Set once the first process's exit has been reported.
    pub exited: CancellationToken,
    ended: SetOnce<Result<(), String>>,
    /// Kept for `stop`, if there was room for it.
    pub output: RefCell<Option<(Output, OwnedSemaphorePermit)>>,
}

impl Watch {
    pub fn new(test: TestId, handle: Option<OpId>) -> Self {
        let (terminate, kill, exited, ended, output) = Default::default();
        Self { test, handle, terminate, kill, exited, ended, output }
    }

    /// `None` stands for every test.
    pub fn is_of(&self, test: Option<TestId>) -> bool {
        test.is_none_or(|test| test == self.test)
    }

    /// Waits until nothing is left of the tree, or it has outlived being killed.
    pub async fn ended(&self) -> Result<(), String> {
        self.ended.wait().await.clone()
    }
}

pub struct Supervisor<'a> {
    pub launcher: &'a Launcher,
    pub job: &'a Responder,
    pub process: &'a Process,
    pub watch: &'a Watch,
    /// How many more bytes may be kept for `stop`.
    pub room: &'a Arc<Semaphore>,
}

impl Supervisor<'_> {
    /// Says whether the tree is gone.
    pub async fn run(&self, started: oneshot::Sender<Result<(), String>>) -> bool {
        let Self { launcher, job, watch, .. } = self;
        launcher.callers.admit(job.id);
        let result = match launcher.launch(job.id, self.process, watch.handle.is_some()).await {
            Ok((mut tree, pipes)) => {
                let _ = started.send(Ok(()));
                let result = self.attend(&mut tree, pipes).await;
                launcher.trees.recycle(tree);
                result
            }
            Err(why) => {
                let _ = started.send(Err(why));
                Ok(())
            }
        };
        launcher.callers.forget(job.id);
        watch.exited.cancel();
        let gone = result.is_ok();
        let _ = watch.ended.set(result);
        gone
    }

    /// Serves the pipes for as long as the tree lives.
    async fn attend(&self, tree: &mut Tree, Pipes { stdin, stdout, stderr }: Pipes) -> Result<(), String> {
        let (streams, drained) = (<[Capture; 2]>::default(), CancellationToken::new());
        let feed = async {
            if let Some((mut pipe, text)) = stdin.zip(self.process.stdin.as_ref()) {
                // A process need not read its input.
                let _ = pipe.write_all(text.as_bytes()).await;
            }
        };
        let drain = async {
            tokio::join!(streams[0].fill(stdout), streams[1].fill(stderr));
            drained.cancel();
        };
        let pipes = pin!(async { tokio::join!(feed, drain, std::future::pending()).2 });
        let result = tokio::select! {
            biased;
            never = pipes => never,
            result = self.follow(tree, &streams, &drained) => result,
        };
        let late = self.take(&streams);
        if late != Output::default() {
            let command = format!("children of {}", label(self.process));
            self.job.give(Piece::Exited { command, output: Box::new(late), unbidden: None });
        }
        result
    }

    async fn follow(&self, tree: &mut Tree, streams: &[Capture; 2], drained: &CancellationToken) -> Result<(), String> {
        let mut deadline = None;
        loop {
            let progress = tokio::select! {
                biased;
                progress = tree.progress() => progress,
                () = self.watch.terminate.notified() => {
                    tree.terminate();
                    continue;
                }
                () = self.watch.kill.cancelled(), if deadline.is_none() => {
                    deadline = Some(Instant::now() + DYING);
                    tree.kill();
                    continue;
                }
                () = async { sleep_until(deadline.expect("it is killed")).await }, if deadline.is_some() => {
                    return Err(format!("`{}` left a process that cannot be killed", label(self.process)));
                }
            };
            if !drained.is_cancelled() {
                let _ = timeout(LINGER, drained.cancelled()).await;
            }
            match progress {
                Ok(Progress::Exited(exit)) => self.report(Some(exit), streams),
                Ok(Progress::Emptied) => return Ok(()),
                Err(why) => {
                    self.job.fault(format!("it lost hold of `{}`: {why}", label(self.process)));
                    if !self.watch.exited.is_cancelled() {
                        self.report(None, streams);
                    }
                    return Ok(());
                }
            }
        }
    }

    /// `exit` is not known of a process whose reaper was killed.
    fn report(&self, exit: Option<Exit>, streams: &[Capture; 2]) {
        let Self { launcher, job, watch, .. } = self;
        let (status, by_itself) = (exit.map(|exit| exit.status), exit.is_none_or(|exit| exit.by_itself));
        let (code, signal) = (status.and_then(|status| status.code()), status.and_then(downbeat_platform::exit_signal));
        let output = Output { code, signal, ..self.take(streams) };
        // Somebody else killed it, and may have left orphans that would keep its locks for ever.
        if output.signal.is_some() && by_itself {
            launcher.callers.free_locks(job.id);
        }
        if watch.handle.is_some() {
            let room = self.room.clone().try_acquire_many_owned((output.stdout.len() + output.stderr.len()) as u32);
            watch.output.replace(room.ok().map(|room| (output.clone(), room)));
        }
        let unbidden = watch.handle.filter(|_| by_itself);
        job.give(Piece::Exited { command: label(self.process), output: Box::new(output), unbidden });
        watch.exited.cancel();
    }

    /// What has been written since the last call.
    fn take(&self, streams: &[Capture; 2]) -> Output {
        let [(stdout, stdout_is_cut), (stderr, stderr_is_cut)] = streams.each_ref().map(Capture::take);
        let [stdout, stderr] = [stdout, stderr].map(|text| self.launcher.callers.redact(text));
        Output { stdout, stderr, stdout_is_cut, stderr_is_cut, ..Output::default() }
    }
}
