//! Accepts connections, and answers their opening questions.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::rc::Rc;
use std::time::Duration;

use downbeat_protocol::{Claim, Connection, Error, Grant, Opened, Opening};
use tokio::net::TcpListener;
use tokio::task::{AbortHandle, spawn_local};
use tokio::time::timeout;
use tokio_rustls::TlsAcceptor;

use crate::member::Member;
use crate::{Agent, host};

/// Past this many unfinished handshakes the oldest is dropped, so that strangers cannot keep a conductor out.
const HANDSHAKES: usize = 512;
const HANDSHAKE_TIME: Duration = Duration::from_secs(15);
/// A conductor reaches all its machines before it claims any.
const OPENING_TIME: Duration = Duration::from_secs(120);

pub async fn accept(agent: &Rc<Agent>, listener: TcpListener, acceptor: TlsAcceptor) -> Infallible {
    let mut handshakes = VecDeque::<AbortHandle>::new();
    loop {
        let Ok((socket, _)) = listener.accept().await else {
            tokio::time::sleep(Duration::from_millis(100)).await;
            continue;
        };
        handshakes.retain(|handshake| !handshake.is_finished());
        if handshakes.len() == HANDSHAKES {
            handshakes.pop_front().expect("it is full").abort();
        }
        let (agent, acceptor) = (agent.clone(), acceptor.clone());
        let handshake = spawn_local(async move {
            if let Ok(Ok(connection)) = timeout(HANDSHAKE_TIME, Connection::accept(socket, &acceptor)).await {
                spawn_local(open(agent, connection));
            }
        });
        handshakes.push_back(handshake.abort_handle());
    }
}

async fn open(agent: Rc<Agent>, mut connection: Connection) -> Result<(), Error> {
    while let Ok(opening) = timeout(OPENING_TIME, connection.receive()).await {
        let (answer, attach) = match opening? {
            Opening::Time => (Opened::Time(agent.clocks()), None),
            Opening::Status => {
                (Opened::Status { host: Box::new(host::describe()), holder: agent.lease.borrow().holder() }, None)
            }
            Opening::Claim(claim) => match admit(&agent, *claim, &connection).await {
                Ok(member) => (Opened::Granted(Box::new(grant(&member))), Some((member, 0))),
                Err(refusal) => (refusal, None),
            },
            Opening::Resume { session, received } => {
                let member = agent.lease.borrow().members().iter().find(|member| member.session == session).cloned();
                match member {
                    Some(member) if member.detach().await => {
                        (Opened::Resumed { received: member.link.received() }, Some((member, received)))
                    }
                    _ => (Opened::Forgotten { instance: agent.instance }, None),
                }
            }
        };
        connection.send(&answer).await?;
        if let Some((member, received)) = attach {
            member.attach(connection, received);
            break;
        }
    }
    Ok(())
}

/// A run that claims a component again has given up on its earlier session, which ends first.
async fn admit(agent: &Rc<Agent>, claim: Claim, connection: &Connection) -> Result<Rc<Member>, Opened> {
    let earlier = agent.lease.borrow().members().to_vec();
    for member in earlier {
        if member.claim.holder == claim.holder && member.claim.component == claim.component {
            member.dismiss().await;
        }
    }
    agent.lease.borrow_mut().ask(&claim.holder, claim.waits).map_err(Opened::Busy)?;
    Member::start(agent, claim, connection.local.ip().to_canonical()).map_err(Opened::Refused)
}

fn grant(member: &Member) -> Grant {
    let agent = &member.agent;
    let boot = match agent.reach {
        crate::Reach::Machine { .. } => downbeat_platform::machine::boot_id(),
        crate::Reach::Throwaway => agent.instance.to_string(),
    };
    Grant { session: member.session, instance: agent.instance, boot, address: member.address, host: host::describe() }
}
