//! Bodies of any size, sent and received in bounded memory.

use std::convert::Infallible;
use std::future::poll_fn;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use downbeat_operations::{HttpBody, HttpResponse};
use hyper::body::{Body, Bytes, Frame, Incoming, SizeHint};

static FILLER: [u8; 32 << 10] = [b'x'; _];

/// What is left to send of a request's body.
pub struct Upload {
    text: Option<Bytes>,
    left: u64,
}

impl Upload {
    pub fn of(body: Option<&HttpBody>) -> Self {
        let text = match body {
            Some(HttpBody::Text(text)) => Some(Bytes::from_owner(Arc::<[u8]>::from(text.clone()))),
            Some(HttpBody::Filler(_)) | None => None,
        };
        Self { text, left: body.map_or(0, |body| body.size().0) }
    }
}

impl Body for Upload {
    type Data = Bytes;
    type Error = Infallible;

    fn poll_frame(mut self: Pin<&mut Self>, _: &mut Context) -> Poll<Option<Result<Frame<Bytes>, Infallible>>> {
        let filler = &FILLER[..self.left.min(FILLER.len() as u64) as usize];
        let data = self.text.take().unwrap_or(Bytes::from_static(filler));
        self.left -= data.len() as u64;
        Poll::Ready((!data.is_empty()).then(|| Ok(Frame::data(data))))
    }

    fn is_end_stream(&self) -> bool {
        self.left == 0
    }

    fn size_hint(&self) -> SizeHint {
        SizeHint::with_exact(self.left)
    }
}

/// Reads a body to its end. Gives its size, and the body itself if it is `wanted` and small enough.
pub async fn download(mut body: Incoming, wanted: bool) -> hyper::Result<(u64, Option<Vec<u8>>)> {
    let fits = |size| size <= HttpResponse::LARGEST_BODY as u64;
    let (mut size, mut kept) = (0, (wanted && fits(body.size_hint().lower())).then(Vec::new));
    while !body.is_end_stream()
        && let Some(frame) = poll_fn(|context| Pin::new(&mut body).poll_frame(context)).await
    {
        let Ok(data) = frame?.into_data() else { continue };
        size += data.len() as u64;
        kept.take_if(|_| !fits(size));
        kept.iter_mut().for_each(|kept| kept.extend_from_slice(&data));
    }
    Ok((size, kept))
}
