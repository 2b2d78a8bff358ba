//! Holds a session up: probes its link, notices silence, resumes it, and claims a new one when it is lost.

use std::cell::Cell;
use std::convert::Infallible;
use std::rc::Rc;
use std::time::Duration;

use downbeat_core::{ComponentId, Nanos};
use downbeat_protocol::{Connection, Heard, Link, MAX_BACKLOG, Opened, Opening, Request, Task};
use tokio::time::{Instant, sleep, sleep_until};
use tokio_util::sync::CancellationToken;

use crate::endpoint::ask;
use crate::session::{NO_TEST, Session};

/// This many probes without a word make a silence.
const MISSED: u32 = 3;
const FIRST_PAUSE: Duration = Duration::from_millis(20);
/// How often the record of the agent's clock is brought up to date, should the run be killed.
const DESCRIBE_EVERY: Nanos = Nanos::secs(300);

/// `connection` is the one on which the session was claimed.
pub async fn keep(session: Rc<Session>, mut connection: Connection) -> Infallible {
    loop {
        session.answered();
        let link = session.link();
        tokio::select! {
            () = link.overflowed() => session.lost(format!("over {} MiB of commands were waiting for it", MAX_BACKLOG >> 20)),
            why = hold(&session, connection) => session.lost(why),
            () = session.give_up.notified() => {}
        }
        session.forget();
        connection = reclaim(&session).await;
    }
}

/// Tries for ever, with pauses that grow to a beat.
async fn persist<T>(session: &Session, attempt: impl AsyncFn() -> Option<T>) -> T {
    let mut pause = FIRST_PAUSE;
    loop {
        if let Some(done) = attempt().await {
            return done;
        }
        sleep(pause).await;
        pause = (pause * 2).min(session.claim.beat());
    }
}

pub async fn claim_once(session: &Session) -> Result<Connection, String> {
    let mut connection = session.endpoint.dial().await?;
    session.read_clock(&mut connection).await?;
    session.claim(&mut connection, true).await.map(|()| connection).map_err(|_| "it refused the run".into())
}

async fn reclaim(session: &Rc<Session>) -> Connection {
    let attempt = async || if session.unwanted.get() { None } else { claim_once(session).await.ok() };
    let connection = persist(session, attempt).await;
    let boot = session.grant.borrow().as_ref().map(|grant| grant.boot.clone());
    session.rebooting.send_if_modified(|ending| ending.take_if(|ending| Some(&*ending) != boot.as_ref()).is_some());
    session.describe();
    if let Some(test) = session.run.test.get().filter(|_| session.id != ComponentId::CONDUCTOR) {
        session.send(&Request::Cut { test, at: session.run.epoch.now() });
    }
    if let Some(change) = session.stated() {
        let (session, mut job) =
            (session.clone(), session.begin(NO_TEST, Task::Change { change, duration: None, cell: None }));
        tokio::task::spawn_local(
            async move { job.end().await.map_err(|why| session.lost(Session::not_as_stated(why))) },
        );
    }
    connection
}

/// Ends, with the reason, when the agent no longer has the session.
async fn hold(session: &Session, mut connection: Connection) -> String {
    let link = session.link();
    let grant = session.grant.borrow().clone().expect("it has been claimed");
    let mut received = 0;
    loop {
        let mut fresh = serve(session, &link, connection, received).await;
        (connection, received) = loop {
            match ask(&mut fresh, &Opening::Resume { session: grant.session, received: link.received() }).await {
                Ok(Opened::Resumed { received }) => break (fresh, received),
                Ok(Opened::Forgotten { instance }) if instance == grant.instance => {
                    return "it was out of contact for longer than its grace, and silenced itself".into();
                }
                Ok(_) => return "its agent restarted".into(),
                Err(_) => fresh = redial(session).await,
            }
        };
        session.answered();
    }
}

async fn redial(session: &Session) -> Connection {
    sleep(FIRST_PAUSE).await;
    persist(session, async || session.endpoint.dial().await.ok()).await
}

/// Serves the link until it has fallen silent and a fresh connection is ready. The old one is kept until then,
/// since on crowded air it may only be slow.
async fn serve(session: &Session, link: &Link<Request>, connection: Connection, received: u64) -> Connection {
    let (beat, epoch) = (session.claim.beat(), &session.run.epoch);
    let (broken, corrected) = (CancellationToken::new(), Cell::new(false));
    let hear = |heard| match heard {
        Heard::Message(report) => {
            if !session.is_answering() {
                session.answered();
            }
            session.receive(report);
        }
        Heard::Echo(sent, reading) => {
            let (back, wall) = (epoch.since_origin(), downbeat_protocol::wall_clock());
            corrected.set(session.clock.borrow_mut().observe(sent, back, reading, wall) || corrected.get());
        }
        Heard::Probe(_) => {}
    };
    let serving = async {
        link.serve(connection, received, hear).await;
        broken.cancel();
        std::future::pending().await
    };
    let probing = async {
        // Probes that all left at once would queue behind each other, and read the clocks badly.
        sleep(beat.mul_f64(downbeat_protocol::random() as f64 / u64::MAX as f64)).await;
        loop {
            if corrected.take() {
                link.send(&Request::Clock(session.clock.borrow().map(epoch)));
            }
            session.describe_after(DESCRIBE_EVERY);
            link.probe(epoch.since_origin());
            sleep(beat).await;
        }
    };
    let watching = async {
        loop {
            while !broken.is_cancelled() && link.heard() + beat * MISSED > Instant::now() {
                broken.run_until_cancelled(sleep_until(link.heard() + beat * MISSED)).await;
            }
            let heard = link.heard();
            session.fell_silent(epoch.run_time(heard));
            let heard_again = async {
                while link.heard() == heard {
                    sleep(beat / 4).await;
                }
            };
            tokio::select! {
                biased;
                () = heard_again => session.answered(),
                fresh = redial(session) => return fresh,
            }
        }
    };
    tokio::select! {
        biased;
        never = serving => never,
        never = probing => never,
        fresh = watching => fresh,
    }
}
