//! Accepts connections, and answers their opening questions.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::convert::Infallible;
use std::rc::{Rc, Weak};
use std::time::Duration;

use downbeat_protocol::{Claim, Connection, Error, Grant, Opened, Opening};
use tokio::net::TcpListener;
use tokio::task::{AbortHandle, spawn_local};
use tokio::time::timeout;
use tokio_rustls::TlsAcceptor;

use crate::agent::{Agent, Reach};
use crate::host;
use crate::member::Member;

/// Past this many unfinished handshakes the oldest is dropped, so that strangers cannot keep a conductor out.
const HANDSHAKES: usize = 512;
const HANDSHAKE_TIME: Duration = Duration::from_secs(15);
/// A conductor reaches all its machines before it claims any.
const OPENING_TIME: Duration = Duration::from_secs(120);

pub struct Server {
    agent: Rc<Agent>,
    members: RefCell<Vec<Weak<Member>>>,
}

impl Server {
    pub fn new(agent: Rc<Agent>) -> Rc<Self> {
        Rc::new(Self { agent, members: RefCell::default() })
    }

    fn members(&self) -> Vec<Rc<Member>> {
        let mut members = self.members.borrow_mut();
        members.retain(|member| member.upgrade().is_some_and(|member| !member.has_ended()));
        members.iter().filter_map(Weak::upgrade).collect()
    }

    /// Ends the sessions of the chosen claims.
    pub async fn dismiss(&self, chosen: impl Fn(&Claim) -> bool) {
        for member in self.members().into_iter().filter(|member| chosen(&member.claim)) {
            member.dismiss().await;
        }
    }

    pub async fn accept(self: &Rc<Self>, listener: TcpListener, acceptor: TlsAcceptor) -> Infallible {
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
            let (server, acceptor) = (self.clone(), acceptor.clone());
            let handshake = spawn_local(async move {
                if let Ok(Ok(connection)) = timeout(HANDSHAKE_TIME, Connection::accept(socket, &acceptor)).await {
                    spawn_local(server.open(connection));
                }
            });
            handshakes.push_back(handshake.abort_handle());
        }
    }

    async fn open(self: Rc<Self>, mut connection: Connection) -> Result<(), Error> {
        let agent = &self.agent;
        while let Ok(opening) = timeout(OPENING_TIME, connection.receive()).await {
            let (answer, attach) = match opening? {
                Opening::Time => (Opened::Time(agent.clock.reading()), None),
                Opening::Status => {
                    (Opened::Status { host: Box::new(host::describe()), holder: agent.lease.borrow().holder() }, None)
                }
                Opening::Claim(claim) => match self.admit(*claim, &connection).await {
                    Ok(member) => (Opened::Granted(Box::new(self.grant(&member))), Some((member, 0))),
                    Err(refusal) => (refusal, None),
                },
                Opening::Resume { session, received } => {
                    match self.members().into_iter().find(|member| member.session == session) {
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
    async fn admit(&self, claim: Claim, connection: &Connection) -> Result<Rc<Member>, Opened> {
        self.dismiss(|earlier| earlier.holder == claim.holder && earlier.component == claim.component).await;
        self.agent.lease.borrow_mut().ask(&claim.holder, claim.waits).map_err(Opened::Busy)?;
        let member =
            Member::start(&self.agent, claim, connection.local.ip().to_canonical()).map_err(Opened::Refused)?;
        self.members.borrow_mut().push(Rc::downgrade(&member));
        Ok(member)
    }

    fn grant(&self, member: &Member) -> Grant {
        let agent = &self.agent;
        let boot = match agent.reach {
            Reach::Machine { .. } => downbeat_platform::machine::boot_id(),
            Reach::Throwaway => agent.instance.to_string(),
        };
        Grant {
            session: member.session,
            instance: agent.instance,
            boot,
            address: member.adapter.address(),
            has_radio: member.adapter.radio.is_some(),
            host: host::describe(),
        }
    }
}
