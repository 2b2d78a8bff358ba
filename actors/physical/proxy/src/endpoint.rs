//! Where an agent is, and how a connection to it starts.

use std::net::SocketAddr;
use std::time::Duration;

use downbeat_core::record::Host;
use downbeat_core::{ComponentId, Lab};
use downbeat_protocol::{Connection, Holder, Opened, Opening};
use tokio::net::{TcpStream, lookup_host};
use tokio::time::timeout;
use tokio_rustls::TlsConnector;

use crate::clock::{Clock, Epoch};
use crate::local::LocalAgent;

/// Time for a lost SYN to be sent again, after 1 s (RFC 6298, 2.1), and answered.
const CONNECT: Duration = Duration::from_millis(2500);
const ANSWER: Duration = Duration::from_secs(8);
/// A whole class of agents starts at once, on a machine that may be busy.
const LOCAL_START: Duration = Duration::from_secs(60);
const CLOCK_ROUNDS: usize = 4;

pub enum Endpoint {
    Remote { address: String, connector: TlsConnector },
    Local(LocalAgent),
}

impl Endpoint {
    pub fn address(&self) -> Option<&str> {
        if let Self::Remote { address, .. } = self { Some(address) } else { None }
    }

    pub async fn dial(&self) -> Result<Connection, String> {
        match self {
            Self::Remote { address, connector } => {
                let dialled = async { dial(&resolve(address.as_str()).await?, connector, ANSWER).await };
                dialled.await.map_err(|why| format!("{address}: {why}"))
            }
            Self::Local(agent) => {
                let address = timeout(LOCAL_START, agent.address()).await.map_err(|_| "its agent did not start")?;
                let address = address.map_err(|why| format!("cannot start its agent: {why}"))?;
                dial(&[address], agent.connector(), LOCAL_START).await
            }
        }
    }
}

/// The address of the agent that carries out a component's operations.
pub fn agent_of(lab: &Lab, id: ComponentId) -> Option<&String> {
    lab[lab[id].machine.via.unwrap_or(id)].machine.agent.as_ref()
}

pub async fn resolve(name: impl tokio::net::ToSocketAddrs) -> Result<Vec<SocketAddr>, String> {
    let found = timeout(ANSWER, lookup_host(name)).await.map_err(|_| "looking up the name took too long")?;
    Ok(found.map_err(|why| why.to_string())?.collect())
}

async fn dial(addresses: &[SocketAddr], connector: &TlsConnector, patience: Duration) -> Result<Connection, String> {
    let mut failure = "the name has no address".to_owned();
    for address in addresses {
        match timeout(CONNECT, TcpStream::connect(address)).await {
            Ok(Ok(socket)) => {
                let connection = timeout(patience, Connection::connect(socket, connector)).await;
                let connection = connection.map_err(|_| "it accepts connections but says nothing")?;
                return connection.map_err(|why| why.to_string());
            }
            Ok(Err(why)) if why.kind() == std::io::ErrorKind::ConnectionRefused => {
                failure = "no agent is listening there".into();
            }
            Ok(Err(why)) => failure = why.to_string(),
            Err(_) => failure = "no answer".into(),
        }
    }
    Err(failure)
}

pub async fn ask(connection: &mut Connection, question: &Opening) -> Result<Opened, String> {
    let exchange = async {
        connection.send(question).await?;
        connection.receive().await
    };
    timeout(ANSWER, exchange).await.map_err(|_| "it stopped answering")?.map_err(|why| why.to_string())
}

pub async fn ask_status(connection: &mut Connection) -> Result<(Host, Option<Holder>), String> {
    match ask(connection, &Opening::Status).await? {
        Opened::Status { host, holder } => Ok((*host, holder)),
        _ => unexpected(),
    }
}

pub fn unexpected<T>() -> Result<T, String> {
    Err("it gave an answer that does not fit the question".into())
}

pub async fn read_clock(connection: &mut Connection, epoch: &Epoch) -> Result<Clock, String> {
    let mut clock = Clock::default();
    for _ in 0..CLOCK_ROUNDS {
        let sent = epoch.since_origin();
        let Opened::Time(reading) = ask(connection, &Opening::Time).await? else { return unexpected() };
        clock.observe(sent, epoch.since_origin(), reading, downbeat_protocol::wall_clock());
    }
    clock.start_run();
    Ok(clock)
}
