//! One call, from its first connection to the last byte after its last redirect.

use std::time::Instant;

use downbeat_core::{Bytes, Nanos};
use downbeat_operations::{HttpCall, HttpFailure, HttpMeasures, HttpPhase, HttpRequest, HttpResponse};
use hyper::body::Incoming;
use hyper::header::CONTENT_TYPE;
use hyper::{HeaderMap, Response};

use crate::body::download;
use crate::connection::Connection;
use crate::dial::{Dialer, Stream, dial};
use crate::hop::{Hop, unwritable};
use crate::session::Session;
use crate::{failure, tls};

pub struct Call<'a, D> {
    session: &'a Session,
    request: &'a HttpRequest,
    dialer: &'a D,
    start: Instant,
    measures: HttpMeasures,
    /// The one in use, and the size of the body that goes over it.
    connection: Option<(Connection, u64)>,
    is_in_handshake: bool,
}

impl<'a, D: Dialer> Call<'a, D> {
    pub async fn make(session: &'a Session, request: &'a HttpRequest, dialer: &'a D) -> HttpCall {
        let (start, measures) = (Instant::now(), HttpMeasures::default());
        let mut call = Self { session, request, dialer, start, measures, connection: None, is_in_handshake: false };
        let result = tokio::time::timeout(request.timeout.to_std(), call.follow()).await;
        let result = result.unwrap_or_else(|_| Err(HttpFailure::TimedOut(request.timeout, call.phase())));
        call.let_go();
        HttpCall { result, measures: call.measures }
    }

    async fn follow(&mut self) -> Result<HttpResponse, HttpFailure> {
        let home = self.request.url.parse().map_err(unwritable)?;
        let mut hop = Hop::first(self.request, &home)?;
        loop {
            let response = self.send(&hop).await?;
            self.session.cookies.borrow_mut().take_from(response.headers(), &hop.url);
            let (next, (head, body)) = (hop.after(&response)?, response.into_parts());
            let is_read = self.request.is_read && next.is_none();
            let (size, body) = download(body, is_read).await.map_err(|why| failure::of_hyper(&why))?;
            // A server may answer before it has the whole request, which would then hold up the next.
            let is_reusable = self.has_sent();
            self.let_go().filter(|_| is_reusable).into_iter().for_each(|connection| self.session.keep(connection));
            let Some(next) = next else {
                let headers = if is_read { joined(&head.headers) } else { Vec::new() };
                let body = body.and_then(|body| text(body, &head.headers));
                return Ok(HttpResponse { status: head.status.as_u16(), headers, body, size: Bytes(size) });
            };
            if self.measures.redirects == HttpRequest::MOST_REDIRECTS {
                return Err(HttpFailure::TooManyRedirects);
            }
            let redirects = self.measures.redirects + 1;
            (hop, self.measures) = (next, HttpMeasures { redirects, sent: None, first_byte: None, ..self.measures });
        }
    }

    /// A server may close a kept connection just as a request sets out. That is then sent again on a new one, if it
    /// never left or if its method is safe to repeat (RFC 9112, 9.3.1).
    async fn send(&mut self, hop: &Hop<'_>) -> Result<Response<Incoming>, HttpFailure> {
        while let Some(mut kept) = self.session.take_idle(&hop.url, self.request.ca.as_ref()) {
            if kept.sender.ready().await.is_err() {
                continue;
            }
            let result = self.send_over(kept, hop).await;
            let reading = self.connection.as_ref().map(|(kept, _)| kept.reading.get()).unwrap_or_default();
            let may_repeat = reading.up == 0 || reading.down == 0 && hop.method.is_idempotent();
            if !(may_repeat && matches!(result, Err(HttpFailure::Closed | HttpFailure::Reset))) {
                return result;
            }
            self.let_go();
            break;
        }
        // Boxed, since a handshake's state is large and most calls have none.
        let connection = Box::pin(self.connect(hop)).await?;
        self.send_over(connection, hop).await
    }

    async fn send_over(&mut self, connection: Connection, hop: &Hop<'_>) -> Result<Response<Incoming>, HttpFailure> {
        let message = hop.message(&self.session.cookies.borrow())?;
        let (connection, _) = self.connection.insert((connection, hop.body.map_or(0, |body| body.size().0)));
        connection.sender.send_request(message).await.map_err(|why| failure::of_hyper(&why))
    }

    async fn connect(&mut self, hop: &Hop<'_>) -> Result<Connection, HttpFailure> {
        let (ca, port) = (self.request.ca.as_ref(), hop.url.port_or_known_default().unwrap_or_default());
        let connector = if hop.url.scheme() == "https" { Some(self.session.trust.connector(ca).await?) } else { None };
        let began = Instant::now();
        let plain = dial(self.dialer, &hop.address(), port).await?;
        self.is_in_handshake = true;
        let stream: Box<dyn Stream> = match connector {
            Some(connector) => Box::new(tls::secure(connector, &hop.host(), plain).await?),
            None => Box::new(plain),
        };
        self.is_in_handshake = false;
        *self.measures.connect.get_or_insert_default() += Nanos::from_std(began.elapsed());
        Connection::over(stream, &hop.url, ca).await
    }

    fn has_sent(&self) -> bool {
        self.connection.as_ref().is_some_and(|(connection, body)| {
            let reading = connection.reading.get();
            reading.sent.is_some() && reading.up > *body
        })
    }

    fn phase(&self) -> HttpPhase {
        match &self.connection {
            None if self.is_in_handshake => HttpPhase::Handshake,
            None => HttpPhase::Connecting,
            Some((connection, _)) if connection.reading.get().down > 0 => HttpPhase::Reading,
            Some(_) if self.has_sent() => HttpPhase::Waiting,
            Some(_) => HttpPhase::Sending,
        }
    }

    /// Adds what has passed over the connection in use to the measures, and gives it up.
    fn let_go(&mut self) -> Option<Connection> {
        let has_sent = self.has_sent();
        let (connection, _) = self.connection.take()?;
        let (reading, since_start) = (connection.reading.take(), |at: Instant| Nanos::from_std(at - self.start));
        self.measures.up.0 += reading.up;
        self.measures.down.0 += reading.down;
        self.measures.sent = reading.sent.filter(|_| has_sent).map(since_start);
        self.measures.first_byte = reading.first_byte.map(since_start);
        Some(connection)
    }
}

/// The values of one name are joined with commas (RFC 9110, 5.3).
fn joined(headers: &HeaderMap) -> Vec<(String, String)> {
    let join = |name| {
        let mut values = headers.get_all(name).iter().map(|value| String::from_utf8_lossy(value.as_bytes()));
        let first = values.next().unwrap_or_default().into_owned();
        values.fold(first, |so_far, value| so_far + ", " + &value)
    };
    headers.keys().map(|name| (name.as_str().to_owned(), join(name))).collect()
}

/// What is called text is read even where it is not UTF-8.
fn text(body: Vec<u8>, headers: &HeaderMap) -> Option<String> {
    let is_called_text = || headers.get(CONTENT_TYPE).is_some_and(|kind| kind.as_bytes().starts_with(b"text/"));
    match String::from_utf8(body) {
        Ok(text) => Some(text),
        Err(other) => is_called_text().then(|| String::from_utf8_lossy(other.as_bytes()).into_owned()),
    }
}
