//! Changes to radios. They concern more than the machine that makes them: an access point takes its laptops off the air,
//! and with them the commands of those whose control is in-band.

use std::rc::Rc;
use std::time::Duration;

use downbeat_core::{ComponentId, Kind, Nanos, TestId};
use downbeat_operations::{Change, Lifecycle, Outcome};
use downbeat_protocol::{Air, CUTTING, CellStatus, Mac, Piece, REJOIN, RESTART, Task};
use futures_util::future::join_all;
use tokio::sync::oneshot;
use tokio::time::{sleep, timeout};

use crate::fleet::Fleet;
use crate::job::Job;
use crate::session::{NO_TEST, Session};

/// The longest wait for a laptop to hear what is coming.
const WARNING: Duration = Duration::from_secs(5);
/// A link is taken to be cut when this many of its announcements have not come.
const MISSED: u32 = 10;

/// While it is held, a machine's silence is as planned.
struct Hush(Rc<Session>);

impl Hush {
    fn of(session: &Rc<Session>) -> Option<Self> {
        session.claim.in_band.then(|| {
            session.hushes.update(|hushes| hushes + 1);
            Self(session.clone())
        })
    }
}

impl Drop for Hush {
    fn drop(&mut self) {
        self.0.hushes.update(|hushes| hushes - 1);
        if !self.0.is_answering() {
            self.0.fell_silent(self.0.run.epoch.now());
        }
    }
}

/// A laptop that has been told that an access point is changing.
struct Braced {
    session: Rc<Session>,
    /// One that was silent before is not waited for, unless this access point was why.
    is_awaited: bool,
    _hush: Option<Hush>,
}

impl Drop for Braced {
    fn drop(&mut self) {
        self.session.begin(NO_TEST, Task::Air(Air::Relax));
    }
}

/// Which radio a laptop should join: the one in the access point's `vars.bssid`, or the one that its agent names.
async fn target(fleet: &Fleet, id: ComponentId) -> Result<Option<CellStatus>, String> {
    let lab = &fleet.run.lab;
    if let Some(text) = lab[id].vars.get("bssid").and_then(|value| value.as_str()) {
        let bssid = Mac::parse(text).ok_or(format!("the `vars.bssid` of {} is no MAC address", lab[id].name))?;
        return Ok(Some(CellStatus { bssids: vec![bssid], ..CellStatus::default() }));
    }
    let identified = async { identify(fleet.sessions.get(&id).filter(|session| session.is_answering())?).await };
    let only_one = lab.components.iter().filter(|component| component.kind == lab[id].kind).count() == 1;
    match identified.await {
        None if !only_one => Err(format!("no agent knows the BSSID of {}; give it `vars.bssid`", lab[id].name)),
        cell => Ok(cell),
    }
}

async fn identify(access_point: &Session) -> Option<CellStatus> {
    let mut job = access_point.begin(NO_TEST, Task::Air(Air::Identify));
    let Ok(Piece::Cell(cell)) = while_answering(access_point, job.piece()).await? else { return None };
    let session = access_point.grant.borrow().as_ref()?.session;
    Some(access_point.cell.borrow_mut().learn(session, cell))
}

/// Gives up when the machine has been silent for its grace, or the work has taken longer than any restart.
pub async fn while_answering<T>(session: &Session, work: impl Future<Output = T>) -> Option<T> {
    let gone = async {
        loop {
            session.until_answering(false).await;
            if timeout(session.claim.grace.to_std().min(RESTART), session.until_answering(true)).await.is_err() {
                return;
            }
        }
    };
    tokio::select! {
        done = timeout(RESTART, work) => done.ok(),
        () = gone => None,
    }
}

pub async fn change(
    fleet: &Rc<Fleet>,
    session: &Rc<Session>,
    test: TestId,
    change: Change,
    duration: Option<Nanos>,
) -> Result<Outcome, String> {
    if !change.is_of_radio() {
        return Ok(session.begin(test, Task::Change { change, duration, cell: None }).outcome().await);
    }
    session.retuned_in.borrow_mut().insert(test);
    let cell = if let Change::Join(Some(id)) = change { target(fleet, id).await? } else { None };
    let (cuts, limits) = (change.cuts(), matches!(&change, Change::Configure(it) if it.max_clients.is_some()));
    let task = Task::Change { change, duration, cell };
    if session.claim.kind == Kind::AccessPoint {
        return Ok(retune(fleet, session, test, task, limits, duration.filter(|_| cuts)).await);
    }
    let hush = Hush::of(session);
    let mut job = session.begin(test, task);
    if !(cuts && session.claim.in_band) {
        return Ok(job.outcome().await);
    }
    let mut piece = Ok(job.piece().await);
    while let Ok(Ok(Piece::Cutting)) = piece {
        piece = timeout(CUTTING * MISSED, job.piece()).await;
    }
    if piece.is_ok() {
        return Ok(job.outcome().await);
    }
    session.spawn(await_return(session.clone(), job, duration.zip(hush)));
    Ok(Outcome::DONE)
}

/// The answer to a cut comes when the link is back. One that was to end by itself leaves time to join again.
async fn await_return(session: Rc<Session>, mut job: Job, planned: Option<(Nanos, Hush)>) {
    if let Some((duration, _hush)) = planned {
        let _ = timeout(duration.to_std() + REJOIN, job.end()).await;
    }
    if let (Err(why), Some(_)) = (job.end().await, job.began) {
        session.lost(why);
    }
}

/// Has a member undo changes. An access point's laptops are then back on it.
pub async fn clean_up(fleet: &Rc<Fleet>, session: &Rc<Session>, test: TestId, op: Lifecycle) -> Outcome {
    let is_undone = move |own: &TestId| op == Lifecycle::EndRun || *own == test;
    if !session.retuned_in.borrow().iter().any(is_undone) {
        return session.begin(test, Task::Lifecycle(op)).outcome().await;
    }
    let _hush = Hush::of(session).filter(|_| session.is_answering());
    let outcome = match session.claim.kind {
        Kind::AccessPoint => retune(fleet, session, test, Task::Lifecycle(op), true, None).await,
        _ => session.begin(test, Task::Lifecycle(op)).outcome().await,
    };
    if outcome.result.is_ok() {
        session.retuned_in.borrow_mut().retain(|own| !is_undone(own));
    }
    outcome
}

/// Calls back the laptops of an access point that has been lost or rebooted, and may have restarted without them.
pub async fn regather(fleet: &Rc<Fleet>, session: &Rc<Session>) {
    if session.claim.kind == Kind::AccessPoint {
        retune(fleet, session, NO_TEST, Task::Lifecycle(Lifecycle::Ping), true, None).await;
    }
}

/// Makes each radio what the lab file says that it is. Laptops come last, since theirs rest on their access points'.
pub async fn apply_stated(fleet: &Rc<Fleet>, sessions: &[&Rc<Session>]) -> Result<(), String> {
    for is_access_point in [true, false] {
        let sessions = sessions.iter().filter(|session| (session.claim.kind == Kind::AccessPoint) == is_access_point);
        let refusals = join_all(sessions.map(async |session| {
            let Some(stated) = session.stated() else { return Ok(()) };
            let outcome = change(fleet, session, NO_TEST, stated, None).await?;
            outcome.result.map(drop).map_err(|why| format!("{}: {}", session.name(), Session::not_as_stated(why)))
        }));
        refusals.await.into_iter().collect::<Result<(), String>>()?;
    }
    Ok(())
}

/// Gives an access point a task, and ends when its laptops are back: if it restarted, or in any case with `recalls`.
/// It is seen through even if nobody waits for it any more. `outage` is how long the task turns the radio off for.
async fn retune(
    fleet: &Rc<Fleet>,
    session: &Rc<Session>,
    test: TestId,
    task: Task,
    recalls: bool,
    outage: Option<Nanos>,
) -> Outcome {
    let (fleet, own, (sender, ended)) = (fleet.clone(), session.clone(), oneshot::channel());
    session.spawn(async move {
        // Tasks keep their order, however long each takes to warn the laptops.
        let turn = own.turn.lock().await;
        let (start, before) = (own.run.epoch.now(), own.cell.borrow().status.clone());
        let laptops = brace(&fleet, before.off, start + outage.unwrap_or_default() + Nanos::from_std(RESTART)).await;
        let job = own.begin(test, task);
        drop(turn);
        let outcome = job.outcome().await;
        if let Some(cell) = identify(&own).await {
            let restarted = before.off || cell.restarts != before.restarts;
            let is_recalled = !cell.off && (recalls || restarted);
            join_all(laptops.iter().map(|laptop| tell(laptop, &cell, is_recalled, own.name()))).await;
            own.retuned.notify_waiters();
        }
        let outage = outage.filter(|_| outcome.result.is_ok());
        let laptops = outage.map(|outage| (outage, laptops));
        let _ = sender.send(outcome);
        if let Some((outage, laptops)) = laptops {
            sit_out(&own, outage, &laptops).await;
        }
    });
    ended.await.unwrap_or(Outcome::failed("the run is over"))
}

async fn brace(fleet: &Fleet, was_off: bool, until: Nanos) -> Vec<Braced> {
    let is_concerned = |session: &&Rc<Session>| {
        let grant = session.grant.borrow();
        session.claim.wireless && grant.as_ref().is_some_and(|grant| grant.has_radio || session.claim.in_band)
    };
    join_all(fleet.sessions.values().filter(is_concerned).map(async |session| {
        let (is_answering, mut job) = (session.is_answering(), session.begin(NO_TEST, Task::Air(Air::Brace { until })));
        let is_awaited = is_answering || was_off && session.claim.in_band;
        let braced = Braced { session: session.clone(), is_awaited, _hush: Hush::of(session) };
        if is_answering {
            let _ = timeout(WARNING, job.end()).await;
        }
        braced
    }))
    .await
}

/// A laptop that cannot get back is lost. The access point has done its part.
async fn tell(laptop: &Braced, cell: &CellStatus, is_recalled: bool, access_point: &str) {
    let session = &laptop.session;
    if !is_recalled || !laptop.is_awaited {
        session.begin(NO_TEST, Task::Air(Air::Note(cell.clone())));
        return;
    }
    let mut job = session.begin(NO_TEST, Task::Air(Air::Recall(cell.clone())));
    let ended = match session.claim.in_band {
        // It hears nothing before it has found some access point by itself.
        true => timeout(2 * REJOIN, job.end()).await.ok(),
        false => while_answering(session, job.end()).await,
    };
    if let (Some(Err(why)), Some(_)) = (ended, job.began) {
        session.lost(format!("it did not come back when {access_point} restarted: {why}"));
    }
}

/// Waits until a radio that was turned off for a time is on again, and the laptops can be heard. They find their own way.
async fn sit_out(access_point: &Session, outage: Nanos, laptops: &[Braced]) {
    let over = async {
        sleep(outage.to_std() + CUTTING).await;
        let Some(cell) = identify(access_point).await else { return };
        let heard = laptops.iter().map(async |laptop| {
            let mut job = laptop.session.begin(NO_TEST, Task::Air(Air::Note(cell.clone())));
            if laptop.is_awaited && !cell.off {
                let _ = timeout(REJOIN, job.end()).await;
            }
        });
        join_all(heard).await;
    };
    let on_sooner = async {
        while access_point.cell.borrow().status.off {
            access_point.retuned.notified().await;
        }
    };
    tokio::select! {
        () = over => {}
        () = on_sooner => {}
    }
}
