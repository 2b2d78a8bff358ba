//! The processes that a score starts. Each is supervised until nothing is left of its tree.

mod capture;
mod launcher;
mod supervisor;

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use downbeat_core::{OpId, TestId};
use downbeat_operations::{Answer, Process};
use downbeat_protocol::JobId;
use tokio::sync::{Semaphore, oneshot};
use tokio::time::timeout;

pub use self::launcher::Launcher;
use self::supervisor::{Supervisor, Watch};
use crate::job::Responder;

/// How long `stop` lets a tree tidy up.
const NOTICE: Duration = Duration::from_secs(2);
/// The most output that is kept of started processes which have ended, until `stop` asks for it.
const KEPT: usize = 256 << 20;

pub struct Processes {
    launcher: Launcher,
    /// The trees of which anything may be left.
    watched: RefCell<HashMap<JobId, Rc<Watch>>>,
    handles: RefCell<HashMap<OpId, Rc<Watch>>>,
    room: Arc<Semaphore>,
}

impl Processes {
    pub fn new(launcher: Launcher) -> Self {
        launcher.prepare();
        Self {
            launcher,
            watched: RefCell::default(),
            handles: RefCell::default(),
            room: Arc::new(Semaphore::new(KEPT)),
        }
    }

    pub async fn exec(self: &Rc<Self>, job: &Responder, process: Process) -> Result<Answer, String> {
        let (watch, started) = self.spawn(job, process, None);
        let kill_if_cancelled = watch.kill.clone().drop_guard();
        started.await?;
        watch.exited.cancelled().await;
        kill_if_cancelled.disarm();
        Ok(Answer::Nothing)
    }

    pub async fn start(self: &Rc<Self>, job: &Responder, handle: OpId, process: Process) -> Result<(), String> {
        let (watch, started) = self.spawn(job, process, Some(handle));
        started.await?;
        self.handles.borrow_mut().insert(handle, watch);
        Ok(())
    }

    pub fn is_running(&self, handle: OpId) -> bool {
        self.handles.borrow().get(&handle).is_some_and(|watch| !watch.exited.is_cancelled())
    }

    pub async fn stop(&self, handle: OpId) -> Result<Answer, String> {
        let Some(watch) = self.handles.borrow_mut().remove(&handle) else { return Ok(Answer::Output(Box::default())) };
        let kill = watch.kill.clone().drop_guard();
        watch.terminate.notify_one();
        let _ = timeout(NOTICE, watch.ended()).await;
        drop(kill);
        watch.ended().await?;
        let no_room = || {
            format!(
                "its output was not kept, since that of ended processes passed {} MiB; stop them sooner",
                KEPT >> 20
            )
        };
        Ok(Answer::Output(Box::new(watch.output.take().ok_or_else(no_room)?.0)))
    }

    /// Kills what one test started, or everything. It fails if something would not die.
    pub async fn end(&self, test: Option<TestId>) -> Result<(), String> {
        self.handles.borrow_mut().retain(|_, watch| !watch.is_of(test));
        let watches = Vec::from_iter(self.watched.borrow_mut().extract_if(|_, watch| watch.is_of(test)));
        watches.iter().for_each(|(_, watch)| watch.kill.cancel());
        let mut result = Ok(());
        for (_, watch) in watches {
            result = result.and(watch.ended().await);
        }
        result
    }

    /// Also gives whether it started, once that is known.
    fn spawn(
        self: &Rc<Self>,
        job: &Responder,
        process: Process,
        handle: Option<OpId>,
    ) -> (Rc<Watch>, impl Future<Output = Result<(), String>> + use<>) {
        let (all, job, watch) = (self.clone(), job.clone(), Rc::new(Watch::new(job.test, handle)));
        let (tell, started) = oneshot::channel();
        self.watched.borrow_mut().insert(job.id, watch.clone());
        let watched = watch.clone();
        tokio::task::spawn_local(async move {
            let supervisor =
                Supervisor { launcher: &all.launcher, job: &job, process: &process, watch: &watched, room: &all.room };
            if supervisor.run(tell).await {
                all.watched.borrow_mut().remove(&job.id);
            }
        });
        (watch, async { started.await.map_err(|why| why.to_string())? })
    }
}
