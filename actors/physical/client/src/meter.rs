//! Counts and times the bytes of a connection, as HTTP sees them.

use std::cell::Cell;
use std::io::{self, IoSlice};
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll, ready};
use std::time::Instant;

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

use crate::dial::Stream;

/// What has passed since it was last taken.
#[derive(Clone, Copy, Default)]
pub struct Reading {
    pub up: u64,
    pub down: u64,
    /// When all that has been written had left. `None` while some has not.
    pub sent: Option<Instant>,
    pub first_byte: Option<Instant>,
}

pub struct Metered {
    pub stream: Box<dyn Stream>,
    pub reading: Rc<Cell<Reading>>,
}

impl Metered {
    fn wrote(&self, bytes: usize) -> Poll<io::Result<usize>> {
        self.reading.update(|so_far| Reading { up: so_far.up + bytes as u64, sent: None, ..so_far });
        Poll::Ready(Ok(bytes))
    }
}

impl AsyncRead for Metered {
    fn poll_read(mut self: Pin<&mut Self>, context: &mut Context, buffer: &mut ReadBuf) -> Poll<io::Result<()>> {
        let before = buffer.filled().len();
        ready!(Pin::new(&mut self.stream).poll_read(context, buffer))?;
        if let bytes @ 1.. = (buffer.filled().len() - before) as u64 {
            self.reading.update(|so_far| {
                let first_byte = so_far.first_byte.or_else(|| Some(Instant::now()));
                Reading { down: so_far.down + bytes, first_byte, ..so_far }
            });
        }
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for Metered {
    fn poll_write(mut self: Pin<&mut Self>, context: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        let written = ready!(Pin::new(&mut self.stream).poll_write(context, bytes))?;
        self.wrote(written)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        slices: &[IoSlice],
    ) -> Poll<io::Result<usize>> {
        let written = ready!(Pin::new(&mut self.stream).poll_write_vectored(context, slices))?;
        self.wrote(written)
    }

    fn is_write_vectored(&self) -> bool {
        self.stream.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        ready!(Pin::new(&mut self.stream).poll_flush(context))?;
        let so_far = self.reading.get();
        if so_far.up > 0 && so_far.sent.is_none() {
            self.reading.set(Reading { sent: Some(Instant::now()), ..so_far });
        }
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}
