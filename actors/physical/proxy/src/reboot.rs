//! `reboot()`: the one time that a machine's silence, and the loss of its session, are as planned.

use std::rc::Rc;
use std::time::Duration;

use downbeat_core::Nanos;
use downbeat_operations::{Answer, Failure, Lifecycle, Outcome};
use downbeat_protocol::Task;
use tokio::sync::oneshot;
use tokio::time::{sleep, timeout};

use crate::assignment::Assignment;
use crate::deploy::Target;
use crate::session::Session;

const DEPLOY_PAUSE: Duration = Duration::from_secs(2);

/// The sessions that go down with the machine: its own, and those of the gear that it drives.
struct Excused(Vec<Rc<Session>>);

impl Drop for Excused {
    fn drop(&mut self) {
        for session in &self.0 {
            session.unwanted.set(false);
            if session.rebooting.send_replace(None).is_some() && !session.is_answering() {
                session.fell_silent(session.run.epoch.now());
            }
        }
    }
}

/// A machine goes on rebooting when nobody waits for it any more, and that is still no loss.
pub async fn reboot(call: &Assignment, wait: Nanos, redeploy: bool) -> Result<Outcome, Failure> {
    let (own, (sender, ended)) = (call.clone(), oneshot::channel());
    call.session.spawn(async move { drop(sender.send(see_through(&own, wait, redeploy).await)) });
    ended.await.unwrap_or(Err("the run is over".into()))
}

async fn see_through(call: &Assignment, wait: Nanos, redeploy: bool) -> Result<Outcome, Failure> {
    let Assignment { session, fleet, .. } = call;
    if session.claim.gear {
        return Err("it has no agent of its own to reboot it; write an action that does".into());
    }
    session.until_answering(true).await;
    let boot = session.grant.borrow().as_ref().map(|grant| grant.boot.clone()).unwrap_or_default();
    let deployer = fleet.deployer.as_ref().filter(|_| redeploy);
    let address = session.endpoint.address();
    let together =
        |other: &&Rc<Session>| other.id == session.id || address.is_some() && other.endpoint.address() == address;
    let excused = Excused(fleet.sessions.values().filter(together).cloned().collect());
    for session in &excused.0 {
        session.rebooting.send_replace(Some(boot.clone()));
        session.unwanted.set(deployer.is_some());
    }
    let mut obstacle = None;
    let back = async {
        let mut job = session.begin(call.test, Task::Lifecycle(Lifecycle::Reboot { wait, redeploy }));
        tokio::select! {
            // An agent that goes down before it can answer has done as it was asked.
            ended = job.end() => drop(ended.or_else(|why| job.began.map_or(Ok(Answer::Nothing), |_| Err(why)))?),
            () = session.until_answering(false) => {}
        }
        if let Some((deployer, target)) = deployer.zip(Target::of(&fleet.run.lab, session.id)) {
            session.until_answering(false).await;
            while let Err(why) = deployer.install(&target, &boot).await {
                obstacle = Some(why);
                sleep(DEPLOY_PAUSE).await;
            }
            excused.0.iter().for_each(|session| session.unwanted.set(false));
        }
        for session in &excused.0 {
            session.until_booted().await;
        }
        Ok(Outcome { began: job.began, ..Outcome::DONE })
    };
    timeout(wait.to_std(), back).await.unwrap_or_else(|_| match obstacle {
        Some(why) => Err(format!("its agent could not be installed again within {wait}: {why}").into()),
        None if session.is_answering() => Err(format!("it had not rebooted after {wait}").into()),
        None => Err(Failure::NotBack(wait)),
    })
}
