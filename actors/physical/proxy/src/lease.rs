//! Takes all of a run's machines, or none.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

use downbeat_core::text::some_of;
use downbeat_core::{Nanos, TestId};
use downbeat_protocol::{Connection, Holder, Task};
use futures_util::StreamExt;
use futures_util::future::join_all;
use tokio::time::timeout;

use crate::error::Error;
use crate::session::{Refusal, Session};

const RETRY: Duration = Duration::from_secs(1);
pub const RELEASE: Duration = Duration::from_secs(10);
/// Clocks are read only a few at a time, since a crowd would lengthen each round trip.
const CLOCKS_AT_ONCE: usize = 4;

/// For each session, the connection on which it was claimed or why it is unreachable. With `wait`, which hears
/// each new reason for waiting, it queues for a busy lab.
pub async fn take(
    sessions: &[Rc<Session>],
    wait: Option<&dyn Fn(&str)>,
) -> Result<Vec<Result<Connection, String>>, Error> {
    let mut last_holders = Vec::new();
    loop {
        let (connections, busy) = attempt(sessions, wait.is_some()).await;
        let twice = named_twice(sessions);
        if busy.is_empty() && twice.is_none() {
            return check_reached(sessions, connections);
        }
        let granted = sessions.iter().zip(connections).filter_map(|(session, c)| Some((session, c.ok()?)));
        join_all(granted.map(|(session, connection)| hand_back(session, connection))).await;
        if let Some(refusal) = twice {
            return Err(refusal);
        }
        let Some(wait) = wait else { return Err(Error::Busy(describe(&busy) + "; --wait queues for it")) };
        let holders: Vec<_> = busy.keys().copied().collect();
        if std::mem::replace(&mut last_holders, holders) != last_holders {
            wait(&describe(&busy));
        }
        tokio::time::sleep(RETRY).await;
    }
}

/// The runs that stand in the way, each with the components that it keeps from this one.
type Busy<'a> = BTreeMap<u64, (Holder, Vec<&'a str>)>;

async fn attempt(sessions: &[Rc<Session>], waits: bool) -> (Vec<Result<Connection, String>>, Busy<'_>) {
    let dialled = join_all(sessions.iter().map(|session| session.endpoint.dial())).await;
    let timed = futures_util::stream::iter(sessions.iter().zip(dialled)).map(async |(session, connection)| {
        let mut connection = connection?;
        session.read_clock(&mut connection).await.map(|()| connection)
    });
    let mut connections: Vec<Result<Connection, String>> = timed.buffered(CLOCKS_AT_ONCE).collect().await;
    // Two runs that start together both try the same machine first, so that one of them gets the lab.
    let mut order: Vec<_> = sessions.iter().zip(&mut connections).filter(|(_, reached)| reached.is_ok()).collect();
    order.sort_by_key(|(session, _)| session.endpoint.address());
    let (mut order, mut busy) = (order.into_iter(), Busy::new());
    for batch in [order.next().into_iter().collect::<Vec<_>>(), order.collect()] {
        let stopped = !busy.is_empty();
        let claims = batch.into_iter().map(async |(session, slot)| {
            let connection = slot.as_mut().ok()?;
            let refusal = if stopped && !waits {
                look(connection).await
            } else {
                session.claim(connection, waits).await.err()?
            };
            let (why, holder) = match refusal {
                Refusal::Busy(holder) => (String::new(), Some((holder, session.name()))),
                Refusal::Failed(why) => (why, None),
            };
            *slot = Err(why);
            holder
        });
        for (holder, name) in join_all(claims).await.into_iter().flatten() {
            busy.entry(holder.run).or_insert((holder, Vec::new())).1.push(name);
        }
    }
    (connections, busy)
}

/// `check` knows that components share a machine only if they give the same `agent`. One agent under two names
/// would pass for two machines, each with a network and a failure of its own.
fn named_twice(sessions: &[Rc<Session>]) -> Option<Error> {
    let mut first_names = BTreeMap::new();
    sessions.iter().find_map(|session| {
        let (instance, address) = (session.grant.borrow().as_ref()?.instance, session.endpoint.address()?);
        let (other, other_address) = *first_names.entry(instance).or_insert((session.name(), address));
        (address != other_address).then(|| {
            Error::Input(format!(
                "`{other}` at {other_address} and `{}` at {address} are one agent; correct an `agent`, or if they \
                 share a machine, give both the same one",
                session.name()
            ))
        })
    })
}

/// Asks who holds a machine, without taking it.
async fn look(connection: &mut Connection) -> Refusal {
    match crate::endpoint::ask_status(connection).await {
        Ok((_, Some(holder))) => Refusal::Busy(holder),
        _ => Refusal::Failed(String::new()),
    }
}

fn check_reached(
    sessions: &[Rc<Session>],
    connections: Vec<Result<Connection, String>>,
) -> Result<Vec<Result<Connection, String>>, Error> {
    if connections.is_empty() || connections.iter().any(Result::is_ok) {
        return Ok(connections);
    }
    let reasons = sessions.iter().zip(&connections).filter_map(|(s, c)| Some((s.name(), c.as_ref().err()?)));
    let reasons: String = reasons.take(5).map(|(name, why)| format!("\n  {name}: {why}")).collect();
    Err(Error::Lab(format!("none of the lab's {} agents can be reached:{reasons}", sessions.len())))
}

fn describe(busy: &Busy) -> String {
    let each = busy.values().map(|(holder, names)| format!("{} held by {}", some_of(names, 5), who(holder)));
    format!("the lab is busy: {}", each.collect::<Vec<_>>().join("; "))
}

pub fn who(holder: &Holder) -> String {
    let seconds = (downbeat_protocol::wall_clock() - holder.since).0.max(0) / 1_000_000_000;
    let age = Nanos::secs(if seconds < 120 { seconds } else { seconds / 60 * 60 });
    let printable = |text: &str| text.replace(char::is_control, " ");
    format!("{}, which started `{}` {age} ago", printable(&holder.who), printable(&holder.score))
}

async fn hand_back(session: &Rc<Session>, connection: Connection) {
    let link = session.link();
    let hear = |heard| {
        if let downbeat_protocol::Heard::Message(report) = heard {
            session.receive(report);
        }
    };
    tokio::select! {
        _ = link.serve(connection, 0, hear) => {}
        () = release(session) => {}
    }
    session.forget();
}

/// An agent that does not answer frees itself.
pub async fn release(session: &Rc<Session>) {
    let mut job = session.begin(TestId::default(), Task::Release);
    // A laptop may have to go back to its access point.
    let rejoins = session.grant.borrow().as_ref().is_some_and(|grant| grant.has_radio);
    let ended = timeout(if rejoins { RELEASE + downbeat_protocol::REJOIN } else { RELEASE }, job.end()).await;
    if let (Ok(Err(why)), Some(_), true) = (ended, job.began, rejoins) {
        eprintln!("warning: {} may not be as the run found it: {why}", session.name());
    }
}
