//! Turns each op that concerns one machine into jobs for its agent.

use std::path::{Path, PathBuf};

use downbeat_core::ComponentId;
use downbeat_operations::{Answer, Event, Failure, FileOp, Lifecycle, Op, Outcome, Process, ProcessOp};
use downbeat_protocol::files::{self, Clash, Listing, ReceiveError};
use downbeat_protocol::{Piece, Task};

use crate::assignment::Assignment;
use crate::blotted::{Blotted, without_secrets};
use crate::endpoint::unexpected;
use crate::job::Job;
use crate::session::Input;
use crate::{air, keeper, reboot, traffic};

pub async fn perform(call: &Assignment, op: Op) -> Outcome {
    attempt(call, op).await.unwrap_or_else(Outcome::failed)
}

async fn attempt(call: &Assignment, mut op: Op) -> Result<Outcome, Failure> {
    let Assignment { session, fleet, .. } = call;
    if session.id == ComponentId::CONDUCTOR {
        let is_http = matches!(op, Op::Http(_));
        match if let Op::Process(op) = &mut op { op.launches() } else { None } {
            Some(process) => {
                run_here(process)?;
                wake_conductors_agent(call).await?;
            }
            None if is_http => wake_conductors_agent(call).await?,
            None if session.grant.borrow().is_none() => return Ok(Outcome::DONE),
            None => {}
        }
    }
    if matches!(op, Op::Lifecycle(op) if op.is_cleanup()) && session.is_rebooting() {
        return Ok(Outcome::DONE);
    }
    let begin = |task| session.begin(call.test, task);
    let task = match op {
        Op::Process(op @ ProcessOp::Exec(_)) => return Ok(exec(begin(Task::Process(call.id, op))).await?),
        Op::Process(op) => Task::Process(call.id, op),
        Op::File(FileOp::Copy { from, to, .. }) => return Ok(Box::pin(copy(call, from, to)).await?),
        Op::File(FileOp::Write { to, content }) => return Ok(Box::pin(write(call, to, &content)).await?),
        Op::File(FileOp::Collect { pattern, into, .. }) => {
            return Ok(Box::pin(collect(call, pattern, &fleet.run.folder.join(into))).await?);
        }
        Op::File(FileOp::Memo(text)) => Task::Memo(text),
        Op::Change { change, duration } => {
            return Ok(Box::pin(air::change(fleet, session, call.test, change, duration)).await?);
        }
        Op::Lifecycle(Lifecycle::Reboot { wait, redeploy }) => {
            let outcome = Box::pin(reboot::reboot(call, wait, redeploy)).await?;
            Box::pin(air::regather(fleet, session)).await;
            return Ok(outcome);
        }
        Op::Lifecycle(Lifecycle::Silence) => {
            tokio::select! {
                biased;
                // Its agent silences itself, and what was queued for it must never run.
                () = session.until_answering(false) => session.give_up.notify_waiters(),
                _ = async { begin(Task::Lifecycle(Lifecycle::Silence)).end().await } => {}
            }
            return Ok(Outcome::DONE);
        }
        Op::Lifecycle(Lifecycle::Revive) => loop {
            session.until_answering(true).await;
            if begin(Task::Lifecycle(Lifecycle::Revive)).end().await.is_ok() {
                Box::pin(air::regather(fleet, session)).await;
                return Ok(Outcome::DONE);
            }
        },
        Op::Lifecycle(op) if op.is_cleanup() => {
            let outcome = Box::pin(air::clean_up(fleet, session, call.test, op)).await;
            // An agent that lost the session before it could answer cleans up by itself.
            return Ok(if outcome.began.is_some() { outcome } else { Outcome::DONE });
        }
        Op::Lifecycle(op) => Task::Lifecycle(op),
        Op::Request(op) => return Ok(Box::pin(traffic::request(call, op)).await?),
        Op::Http(request) => Task::Http(request),
        Op::Model(_) => unreachable!("only models get {op:?}"),
        Op::Traffic(_) => unreachable!("traffic has a task of its own"),
    };
    Ok(begin(task).outcome().await)
}

/// The conductor's own processes start in its working directory.
fn run_here(process: &mut Process) -> Result<(), String> {
    let here = std::env::current_dir().map_err(|why| format!("the working directory is gone: {why}"))?;
    let folder = process.cwd.as_ref().map_or(here.clone(), |cwd| here.join(cwd));
    process.cwd = Some(folder.to_string_lossy().into_owned());
    Ok(())
}

/// The conductor's own processes and `http` calls are a throw-away agent's, which starts when it is first needed.
async fn wake_conductors_agent(call: &Assignment) -> Result<(), String> {
    let wake = async || {
        let connection = Box::pin(keeper::claim_once(&call.session)).await?;
        call.session.spawn(keeper::keep(call.session.clone(), connection));
        Ok::<_, String>(())
    };
    call.session.woken.get_or_try_init(wake).await.copied()
}

async fn exec(mut job: Job) -> Result<Outcome, String> {
    let Piece::Exited { output, .. } = job.piece().await? else { return unexpected() };
    let outcome = job.outcome().await;
    Ok(Outcome { result: outcome.result.map(|_| Answer::Output(output)), ..outcome })
}

async fn copy(call: &Assignment, from: PathBuf, to: String) -> Result<Outcome, String> {
    let folder = from.is_dir();
    let mut found = Listing::default();
    found.add(&from, if folder { &from } else { from.parent().unwrap_or(&from) })?;
    found.check()?;
    let mut job = call.session.begin(call.test, Task::Store { to, folder });
    files::send(&mut job, found).await?;
    Ok(job.outcome().await)
}

async fn write(call: &Assignment, to: String, content: &str) -> Result<Outcome, String> {
    let mut job = call.session.begin(call.test, Task::Store { to, folder: false });
    files::send_bytes(&mut job, content.as_bytes()).await?;
    Ok(job.outcome().await)
}

/// What comes from an agent is never executable here, and is no more widely readable than it was there.
async fn collect(call: &Assignment, pattern: String, into: &Path) -> Result<Outcome, String> {
    let mut job = call.session.begin(call.test, Task::Gather { pattern: pattern.clone() });
    let place = |name: &[u8]| files::within(into, without_secrets(name, &pattern));
    let received =
        files::receive(&mut Blotted::new(&mut job), place, |mode| mode & 0o644 | 0o600, Clash::KeepBoth).await;
    if let Err(ReceiveError::Disk(lost)) = &received {
        call.session.tell(Input::Event(Event::Unwritable(lost.clone())));
    }
    received.map_err(|why| why.to_string())?;
    Ok(job.outcome().await)
}
