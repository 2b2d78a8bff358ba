//! What a connection's bytes travel over.

use std::io;
use std::net::SocketAddr;

use downbeat_operations::HttpFailure;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpSocket, TcpStream, lookup_host};

use crate::failure;

pub trait Stream: AsyncRead + AsyncWrite + Unpin + 'static {}

impl<S: AsyncRead + AsyncWrite + Unpin + 'static> Stream for S {}

pub trait Dialer {
    type Stream: Stream;

    fn connect(&self, to: SocketAddr) -> impl Future<Output = io::Result<Self::Stream>>;
}

/// This machine's own network.
#[derive(Clone, Copy, Default)]
pub struct Direct {
    /// In bytes. Without it the system chooses, and adapts.
    pub receive_buffer: Option<u32>,
}

impl Dialer for Direct {
    type Stream = TcpStream;

    async fn connect(&self, to: SocketAddr) -> io::Result<TcpStream> {
        let socket = if to.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        self.receive_buffer.map_or(Ok(()), |size| socket.set_recv_buffer_size(size))?;
        socket.set_nodelay(true)?;
        socket.connect(to).await
    }
}

/// Tries the addresses of `host` in turn. A refusal says the most, since that address could be reached.
pub async fn dial<D: Dialer>(dialer: &D, host: &str, port: u16) -> Result<D::Stream, HttpFailure> {
    let addresses = lookup_host((host, port)).await.map_err(|why| HttpFailure::HostNotFound(why.to_string()))?;
    let mut failed = HttpFailure::HostNotFound("it has no address".into());
    for address in addresses {
        match dialer.connect(address).await {
            Ok(stream) => return Ok(stream),
            Err(why) if failed != HttpFailure::Refused => failed = failure::of_io(&why),
            Err(_) => {}
        }
    }
    Err(failed)
}
