//! One HTTP/1.1 connection.

use std::cell::Cell;
use std::rc::Rc;

use downbeat_core::Name;
use downbeat_operations::{HttpFailure, HttpResponse};
use hyper::client::conn::http1::{Builder, SendRequest};
use hyper_util::rt::TokioIo;
use tokio::task::{AbortHandle, spawn_local};
use url::Url;

use crate::body::Upload;
use crate::dial::Stream;
use crate::failure;
use crate::hop::same_origin;
use crate::meter::{Metered, Reading};

/// Dropping it closes it.
pub struct Connection {
    pub sender: SendRequest<Upload>,
    pub reading: Rc<Cell<Reading>>,
    origin: Url,
    ca: Option<Name>,
    /// It reads while the connection is idle too, and so sees the server close it.
    task: AbortHandle,
}

impl Connection {
    /// `stream` leads to the origin of `url`, and any certificate was verified with `ca`.
    pub async fn over(stream: Box<dyn Stream>, url: &Url, ca: Option<&Name>) -> Result<Self, HttpFailure> {
        let reading = Rc::<Cell<Reading>>::default();
        let io = TokioIo::new(Metered { stream, reading: reading.clone() });
        let handshake = Builder::new().title_case_headers(true).max_buf_size(HttpResponse::LARGEST_HEAD).handshake(io);
        let (sender, connection) = handshake.await.map_err(|why| failure::of_hyper(&why))?;
        let task = spawn_local(connection).abort_handle();
        Ok(Self { sender, reading, origin: url.clone(), ca: ca.cloned(), task })
    }

    pub fn serves(&self, url: &Url, ca: Option<&Name>) -> bool {
        same_origin(&self.origin, url) && self.ca.as_ref() == ca
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.task.abort();
    }
}
