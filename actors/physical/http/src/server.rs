//! Accepts connections, and keeps other sites' pages out.

use std::cell::Cell;
use std::collections::VecDeque;
use std::convert::Infallible;
use std::io;
use std::net::Ipv4Addr;
use std::rc::Rc;
use std::time::Duration;

use hyper::header::{HOST, ORIGIN};
use hyper::http::uri::Authority;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{HeaderMap, StatusCode};
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::net::TcpListener;
use tokio::task::{AbortHandle, spawn_local};

use crate::{Refusal, Request, Response};

const CONNECTIONS: usize = 512;
/// A browser sends along the cookies of every other server on localhost, so this is not small.
const LARGEST_HEAD: usize = 64 << 10;
/// Also how long an idle connection is kept.
const HEAD_TIME: Duration = Duration::from_secs(30);

/// Listens on loopback. Port 0 is any free one.
pub fn bind(port: u16) -> io::Result<std::net::TcpListener> {
    let listener = std::net::TcpListener::bind((Ipv4Addr::LOCALHOST, port))?;
    listener.set_nonblocking(true)?;
    Ok(listener)
}

/// Answers each request with `handle`, whose future is dropped if the client goes away. It needs a `LocalSet`.
pub async fn serve(
    listener: TcpListener,
    handle: impl AsyncFn(Request) -> Result<Response, Refusal> + 'static,
) -> Infallible {
    let handle = Rc::new(handle);
    // Each with whether it has shown a token.
    let mut open = VecDeque::<(AbortHandle, Rc<Cell<bool>>)>::new();
    loop {
        let Ok((socket, _)) = listener.accept().await else {
            tokio::time::sleep(Duration::from_millis(100)).await;
            continue;
        };
        open.retain(|(task, _)| !task.is_finished());
        if open.len() == CONNECTIONS {
            // Strangers give way, so that they cannot keep the owner out.
            let Some(stranger) = open.iter().position(|(_, known)| !known.get()) else { continue };
            open.remove(stranger).expect("it was just found").0.abort();
        }
        let _ = socket.set_nodelay(true);
        let (handle, known) = (handle.clone(), Rc::new(Cell::new(false)));
        let mark = known.clone();
        let task = spawn_local(async move {
            let service = service_fn(async |request: hyper::Request<_>| {
                let request = Request(request);
                // A wrong token is refused before anything is awaited, so it never counts.
                mark.set(request.path().starts_with("/api/"));
                let answered = async {
                    check_site(request.0.headers())?;
                    handle(request).await
                };
                let response = answered.await.unwrap_or_else(Refusal::response);
                if [StatusCode::UNAUTHORIZED, StatusCode::FORBIDDEN].contains(&response.status()) {
                    mark.set(false);
                }
                Ok::<_, Infallible>(response)
            });
            let mut builder = http1::Builder::new();
            builder.timer(TokioTimer::new()).header_read_timeout(HEAD_TIME).max_buf_size(LARGEST_HEAD);
            let _ = builder.serve_connection(TokioIo::new(socket), service).await;
        });
        open.push_back((task.abort_handle(), known));
    }
}

/// A site whose name has been pointed at loopback sends that name as `Host`, and any other page sends its own
/// `Origin`. The port in `Host` may be a tunnel's.
fn check_site(headers: &HeaderMap) -> Result<(), Refusal> {
    let host = headers.get(HOST).and_then(|host| host.to_str().ok()).unwrap_or_default();
    let is_loopback =
        |at: Authority| ["127.0.0.1", "localhost", "[::1]"].iter().any(|name| at.host().eq_ignore_ascii_case(name));
    if !host.parse().is_ok_and(is_loopback) {
        return Err(Refusal::forbidden("address this as 127.0.0.1 or localhost"));
    }
    if headers.get_all(ORIGIN).iter().any(|origin| *origin != format!("http://{host}")) {
        return Err(Refusal::forbidden("a page from elsewhere may not use this"));
    }
    Ok(())
}
