//! A real socket, as a simulated member has it.
//!
//! What the member writes goes to the server once the model has carried it up. What the server writes is read only
//! while little is on its way down, so the server feels a slow client as it would a real one.

use std::collections::VecDeque;
use std::io::{self, IoSlice};
use std::mem::MaybeUninit;
use std::net::SocketAddr;
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll, ready};

use downbeat_client::{Dialer, Direct};
use downbeat_core::ComponentId;
use downbeat_model::Way;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;

use super::pipe::{Orders, Pipe};
use crate::model::TCP_BUFFER;

const CHUNK: usize = 32 << 10;
/// An empty buffer that is larger than this is given back.
const RESTING: usize = 4 << 10;

pub struct ModelDialer {
    pub orders: Rc<Orders>,
    pub client: ComponentId,
    pub server: Option<ComponentId>,
}

impl Dialer for ModelDialer {
    type Stream = Paced;

    async fn connect(&self, to: SocketAddr) -> io::Result<Paced> {
        let pipe = Pipe::open(&self.orders, self.client, self.server).await;
        let socket = Direct { receive_buffer: Some(TCP_BUFFER as u32) }.connect(to).await?;
        Ok(Paced { socket, pipe, up: VecDeque::new(), down: VecDeque::new(), end: None })
    }
}

pub struct Paced {
    socket: TcpStream,
    pipe: Pipe,
    /// The bytes that are in the model.
    up: VecDeque<u8>,
    down: VecDeque<u8>,
    /// How the server's side ended, which comes after its bytes.
    end: Option<io::Result<()>>,
}

fn consume(buffer: &mut VecDeque<u8>, bytes: usize) {
    buffer.drain(..bytes);
    if buffer.is_empty() {
        buffer.shrink_to(RESTING);
    }
}

impl Paced {
    /// Writes to the server what has arrived there. It is ready once nothing is left on its way.
    fn poll_pass_up(&mut self, context: &mut Context) -> Poll<io::Result<()>> {
        while !self.up.is_empty() {
            let (arrived, (front, _)) = (ready!(self.pipe.poll_arrived(Way::Up, context))?, self.up.as_slices());
            let written = ready!(Pin::new(&mut self.socket).poll_write(context, &front[..arrived.min(front.len())]))?;
            self.pipe.take(Way::Up, written);
            consume(&mut self.up, written);
        }
        Poll::Ready(Ok(()))
    }

    /// Gives the model what the server has written, while there is room for it.
    fn take_in(&mut self, context: &mut Context) {
        let mut chunk = [MaybeUninit::uninit(); CHUNK];
        while self.end.is_none() && self.down.len() + CHUNK <= TCP_BUFFER {
            let mut read = ReadBuf::uninit(&mut chunk);
            match Pin::new(&mut self.socket).poll_read(context, &mut read) {
                Poll::Pending => return,
                Poll::Ready(Ok(())) if !read.filled().is_empty() => {
                    self.down.extend(read.filled());
                    self.pipe.send(Way::Down, read.filled().len());
                }
                Poll::Ready(end) => self.end = Some(end),
            }
        }
    }
}

impl AsyncRead for Paced {
    fn poll_read(self: Pin<&mut Self>, context: &mut Context, buffer: &mut ReadBuf) -> Poll<io::Result<()>> {
        let this = self.get_mut();
        this.take_in(context);
        if this.down.is_empty() && this.end.is_some() {
            return Poll::Ready(this.end.replace(Ok(())).unwrap_or(Ok(())));
        }
        let (arrived, (front, _)) = (ready!(this.pipe.poll_arrived(Way::Down, context))?, this.down.as_slices());
        let bytes = arrived.min(front.len()).min(buffer.remaining());
        buffer.put_slice(&front[..bytes]);
        this.pipe.take(Way::Down, bytes);
        consume(&mut this.down, bytes);
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for Paced {
    fn poll_write(self: Pin<&mut Self>, context: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(context, &[IoSlice::new(bytes)])
    }

    fn poll_write_vectored(self: Pin<&mut Self>, context: &mut Context, slices: &[IoSlice]) -> Poll<io::Result<usize>> {
        let this = self.get_mut();
        if this.poll_pass_up(context)?.is_pending() && this.up.len() + CHUNK > TCP_BUFFER {
            return Poll::Pending;
        }
        let before = this.up.len();
        for slice in slices {
            let room = TCP_BUFFER - this.up.len();
            this.up.extend(&slice[..slice.len().min(room)]);
        }
        this.pipe.send(Way::Up, this.up.len() - before);
        Poll::Ready(Ok(this.up.len() - before))
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        self.get_mut().poll_pass_up(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        ready!(self.poll_pass_up(context))?;
        Pin::new(&mut self.socket).poll_shutdown(context)
    }
}
