//! Mutual TLS that carries frames: a length, then a value in postcard.

use std::io;
use std::net::SocketAddr;

use bytes::{Bytes, BytesMut};
use rustls::pki_types::ServerName;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio_rustls::{TlsAcceptor, TlsConnector, TlsStream};
use tokio_util::codec::{Decoder, LengthDelimitedCodec};

/// Goes up whenever any message changes its form or meaning.
pub const PROTOCOL: u32 = 3;

/// The largest frame that either side accepts.
pub const MAX_FRAME: usize = 2 << 20;

/// A frame starts with its length.
pub(crate) const HEADER: usize = size_of::<u32>();

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the connection was closed")]
    Closed,
    #[error("its key is not an agent's key of this lab")]
    TheirKey,
    #[error("it does not accept this key as a conductor's key of its lab")]
    OurKey,
    #[error(
        "it runs Downbeat {version}, which speaks protocol {protocol}, and this is {}, which speaks protocol \
         {PROTOCOL}; `downbeat lab deploy` installs this version",
        crate::VERSION
    )]
    Version { protocol: u32, version: String },
    #[error("it does not speak Downbeat's protocol: {0}")]
    Garbled(String),
    #[error(transparent)]
    Io(io::Error),
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        match error.get_ref().and_then(|inner| inner.downcast_ref()) {
            Some(rustls::Error::InvalidCertificate(_)) => Self::TheirKey,
            Some(rustls::Error::AlertReceived(_)) => Self::OurKey,
            Some(other) => Self::Garbled(other.to_string()),
            None if matches!(error.kind(), io::ErrorKind::UnexpectedEof | io::ErrorKind::ConnectionReset) => {
                Self::Closed
            }
            None => Self::Io(error),
        }
    }
}

/// The first frame each way. Its form never changes, so that any two versions can name each other.
#[derive(Serialize, Deserialize)]
pub(crate) struct Banner {
    pub protocol: u32,
    pub version: String,
}

pub struct Connection {
    pub(crate) stream: TlsStream<TcpStream>,
    pub(crate) inbox: Inbox,
    /// This machine's end.
    pub local: SocketAddr,
}

impl Connection {
    /// The conductor's side. It reads first, since TLS 1.3 refuses a client's key only after the handshake.
    pub async fn connect(socket: TcpStream, connector: &TlsConnector) -> Result<Self, Error> {
        socket.set_nodelay(true)?;
        let name = ServerName::try_from(crate::keys::AGENT_NAME).expect("the name is valid");
        let mut connection = Self::over(connector.connect(name, socket).await?.into())?;
        let theirs = connection.receive().await?;
        connection.send(&Banner::ours()).await?;
        Banner::check(theirs).map(|()| connection)
    }

    /// The agent's side.
    pub async fn accept(socket: TcpStream, acceptor: &TlsAcceptor) -> Result<Self, Error> {
        socket.set_nodelay(true)?;
        let mut connection = Self::over(acceptor.accept(socket).await?.into())?;
        connection.send(&Banner::ours()).await?;
        Banner::check(connection.receive().await?).map(|()| connection)
    }

    fn over(stream: TlsStream<TcpStream>) -> io::Result<Self> {
        Ok(Self { local: stream.get_ref().0.local_addr()?, stream, inbox: Inbox::holding(&[]) })
    }

    pub async fn send(&mut self, value: &impl Serialize) -> Result<(), Error> {
        self.stream.write_all(&frame(value)).await?;
        Ok(self.stream.flush().await?)
    }

    pub async fn receive<T: DeserializeOwned>(&mut self) -> Result<T, Error> {
        loop {
            if let Some(value) = self.inbox.next()? {
                return Ok(value);
            }
            self.inbox.fill(&mut self.stream).await?;
        }
    }
}

impl Banner {
    fn ours() -> Self {
        Self { protocol: PROTOCOL, version: crate::VERSION.to_owned() }
    }

    fn check(self) -> Result<(), Error> {
        let Self { protocol, version } = self;
        if protocol == PROTOCOL { Ok(()) } else { Err(Error::Version { protocol, version }) }
    }
}

pub(crate) fn frame(value: &impl Serialize) -> Bytes {
    let mut bytes = postcard::to_extend(value, vec![0; HEADER]).expect("every message can be written");
    let length = (bytes.len() - HEADER) as u32;
    bytes[..HEADER].copy_from_slice(&length.to_be_bytes());
    bytes.into()
}

pub(crate) fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, Error> {
    postcard::from_bytes(bytes).map_err(|why| Error::Garbled(why.to_string()))
}

/// Reads `bytes` as each thing that a peer may send, and says how many of those it could be. This is for fuzzing.
pub fn try_decoding(bytes: &[u8]) -> usize {
    fn is<T: DeserializeOwned>(bytes: &[u8]) -> usize {
        usize::from(matches!(Inbox::holding(bytes).next::<T>(), Ok(Some(_))))
    }
    use crate::link::Frame;
    use crate::{Opened, Opening, Report, Request};
    [is::<Banner>, is::<Opening>, is::<Opened>, is::<Frame<Request>>, is::<Frame<Report>>]
        .map(|is| is(bytes))
        .iter()
        .sum()
}

/// What has been read, but not yet decoded.
pub(crate) struct Inbox {
    bytes: BytesMut,
    codec: LengthDelimitedCodec,
}

impl Inbox {
    fn holding(bytes: &[u8]) -> Self {
        Self { bytes: bytes.into(), codec: LengthDelimitedCodec::builder().max_frame_length(MAX_FRAME).new_codec() }
    }

    pub async fn fill(&mut self, from: &mut (impl AsyncRead + Unpin)) -> Result<usize, Error> {
        self.bytes.reserve(4096);
        match from.read_buf(&mut self.bytes).await? {
            0 => Err(Error::Closed),
            count => Ok(count),
        }
    }

    pub fn next<T: DeserializeOwned>(&mut self) -> Result<Option<T>, Error> {
        let frame = self.codec.decode(&mut self.bytes).map_err(|why| Error::Garbled(why.to_string()))?;
        frame.map(|frame| decode(&frame)).transpose()
    }
}

#[cfg(test)]
mod tests {
    use tokio::net::TcpListener;

    use super::*;
    use crate::keys::{Key, Keys};

    fn key(text: &str) -> Key {
        Key { path: "test.pem".into(), text: text.to_owned() }
    }

    async fn sockets() -> (TcpStream, TcpStream) {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let client = TcpStream::connect(listener.local_addr().unwrap()).await.unwrap();
        (client, listener.accept().await.unwrap().0)
    }

    async fn meet(conductor: &str, agent: &str) -> (Result<Connection, Error>, Result<Connection, Error>) {
        let (client, server) = sockets().await;
        let (connector, acceptor) = (key(conductor).connector().unwrap(), key(agent).acceptor().unwrap());
        tokio::join!(Connection::connect(client, &connector), Connection::accept(server, &acceptor))
    }

    #[tokio::test]
    async fn each_key_opens_only_its_own_side_of_its_own_lab() {
        let (ours, theirs) = (Keys::generate(), Keys::generate());
        assert!(matches!(meet(&ours.conductor, &ours.agent).await, (Ok(_), Ok(_))));
        assert!(matches!(meet(&ours.agent, &ours.agent).await, (Err(Error::OurKey), Err(_))));
        assert!(matches!(meet(&ours.conductor, &ours.conductor).await, (Err(Error::TheirKey), Err(_))));
        assert!(matches!(meet(&theirs.conductor, &ours.agent).await, (Err(Error::TheirKey), Err(_))));
    }

    #[tokio::test]
    async fn another_protocol_version_is_named() {
        let keys = Keys::generate();
        let (client, server) = sockets().await;
        let (connector, acceptor) = (key(&keys.conductor).connector().unwrap(), key(&keys.agent).acceptor().unwrap());
        let newer = async {
            let mut connection = Connection::over(acceptor.accept(server).await.unwrap().into()).unwrap();
            connection.send(&Banner { protocol: 99, version: "7.0.0".into() }).await.unwrap();
            connection
        };
        let (refused, _open) = tokio::join!(Connection::connect(client, &connector), newer);
        assert!(refused.err().unwrap().to_string().contains("Downbeat 7.0.0, which speaks protocol 99"));
    }

    #[tokio::test]
    async fn a_frame_past_the_limit_is_refused_by_its_length_alone() {
        let keys = Keys::generate();
        let (Ok(mut conductor), Ok(mut agent)) = meet(&keys.conductor, &keys.agent).await else { panic!() };
        agent.stream.write_all(&(MAX_FRAME as u32 + 1).to_be_bytes()).await.unwrap();
        assert!(matches!(conductor.receive::<String>().await, Err(Error::Garbled(_))));
    }
}
