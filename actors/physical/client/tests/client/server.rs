//! A server that shares no code with the client's HTTP.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use rustls::{ServerConfig, ServerConnection, StreamOwned};

/// One request as it came.
#[derive(Clone, Debug)]
pub struct Seen {
    /// Counted from 0, as are the requests on each.
    pub connection: usize,
    pub nth: usize,
    pub head: String,
    /// Its first kilobyte.
    pub body: String,
    pub size: u64,
}

impl Seen {
    /// The method and the path.
    pub fn line(&self) -> &str {
        self.head.split_once(" HTTP/1.1").unwrap().0
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.head.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(": "))
    }
}

pub struct Server {
    pub port: u16,
    seen: Arc<Mutex<Vec<Seen>>>,
}

/// An error closes the connection.
pub trait Answer: Fn(&Seen, &mut dyn Write) -> io::Result<()> + Send + Sync + 'static {}

impl<F: Fn(&Seen, &mut dyn Write) -> io::Result<()> + Send + Sync + 'static> Answer for F {}

pub fn reply(out: &mut dyn Write, status: u16, headers: &str, body: &str) -> io::Result<()> {
    out.write_all(format!("HTTP/1.1 {status} X\r\n{headers}Content-Length: {}\r\n\r\n{body}", body.len()).as_bytes())
}

pub fn close() -> io::Result<()> {
    Err(io::ErrorKind::Other.into())
}

/// Gives each connection and its number to `serve`, on a thread of its own.
pub fn listen(serve: impl Fn(usize, TcpStream) + Send + Sync + 'static) -> u16 {
    let (listener, serve) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::new(serve));
    let port = listener.local_addr().unwrap().port();
    std::thread::spawn(move || {
        for (number, stream) in listener.incoming().enumerate() {
            let serve = serve.clone();
            std::thread::spawn(move || serve(number, stream.unwrap()));
        }
    });
    port
}

impl Server {
    pub fn plain(answer: impl Answer) -> Self {
        Self::new(None, answer)
    }

    pub fn new(tls: Option<Arc<ServerConfig>>, answer: impl Answer) -> Self {
        let seen = Arc::<Mutex<_>>::default();
        let log = seen.clone();
        let port = listen(move |number, stream| {
            let _ = match tls.clone().map(|config| ServerConnection::new(config).unwrap()) {
                Some(tls) => converse(number, StreamOwned::new(tls, stream), &log, &answer),
                None => converse(number, stream, &log, &answer),
            };
        });
        Self { port, seen }
    }

    pub fn url(&self, path: &str) -> String {
        format!("http://127.0.0.1:{}{path}", self.port)
    }

    pub fn seen(&self) -> Vec<Seen> {
        self.seen.lock().unwrap().clone()
    }

    pub fn connections(&self) -> Vec<usize> {
        self.seen().iter().map(|seen| seen.connection).collect()
    }
}

fn converse(
    connection: usize,
    stream: impl Read + Write,
    log: &Mutex<Vec<Seen>>,
    answer: &impl Answer,
) -> io::Result<()> {
    let mut stream = BufReader::new(stream);
    for nth in 0.. {
        let mut seen = Seen { connection, nth, head: String::new(), body: String::new(), size: 0 };
        while !seen.head.ends_with("\r\n\r\n") {
            if stream.read_line(&mut seen.head)? == 0 {
                return Ok(());
            }
        }
        let mut body = stream.by_ref().take(seen.header("Content-Length").map_or(0, |size| size.parse().unwrap()));
        seen.size = body.by_ref().take(1000).read_to_string(&mut seen.body)? as u64;
        seen.size += io::copy(&mut body, &mut io::sink())?;
        log.lock().unwrap().push(seen.clone());
        answer(&seen, stream.get_mut())?;
    }
    Ok(())
}
