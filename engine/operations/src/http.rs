//! A real HTTP request, and what comes of it. A model is never given one: it is asked for a plain request instead.

use downbeat_core::{Bytes, ComponentId, Name, Nanos, words};
use serde::{Deserialize, Serialize};

/// Answered with [`Answer::Http`](crate::Answer::Http), whatever the status and even if no response came: the
/// conductor judges that.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct HttpRequest {
    pub url: String,
    /// The component that the URL names.
    pub server: Option<ComponentId>,
    /// Where the URL's host is reached, if that is a component's name.
    pub address: Option<String>,
    pub method: String,
    /// Names are in lower case.
    pub headers: Vec<(String, String)>,
    pub body: Option<HttpBody>,
    /// For all of it, from looking the host up to the last byte after the last redirect.
    pub timeout: Nanos,
    /// Certificate authorities to trust beside the system's, in PEM.
    pub ca: Option<Name>,
    /// Whether the score may look at the response's headers and body.
    pub is_read: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum HttpBody {
    Text(Name),
    /// This many bytes of no meaning, which are never held.
    Filler(Bytes),
}

impl HttpRequest {
    pub const MOST_REDIRECTS: u8 = 10;
}

impl HttpBody {
    pub fn size(&self) -> Bytes {
        match *self {
            Self::Text(ref text) => Bytes(text.len() as u64),
            Self::Filler(size) => size,
        }
    }
}

/// One call, with the redirects that it followed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct HttpCall {
    pub result: Result<HttpResponse, HttpFailure>,
    pub measures: HttpMeasures,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct HttpResponse {
    pub status: u16,
    /// Names are in lower case, and each comes once.
    pub headers: Vec<(String, String)>,
    /// `None` if it is not text, or is over [`Self::LARGEST_BODY`].
    pub body: Option<String>,
    /// Of the body, whether or not that is kept.
    pub size: Bytes,
}

impl HttpResponse {
    pub const LARGEST_BODY: usize = 1 << 20;
    pub const LARGEST_HEAD: usize = 64 << 10;
    pub const MOST_HEADERS: usize = 100;
}

/// How far a call got. Bytes are HTTP's own, heads included, without those of TLS.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct HttpMeasures {
    pub up: Bytes,
    pub down: Bytes,
    /// The time that went on opening connections, if any was opened.
    pub connect: Option<Nanos>,
    /// From the call's start until its last request was written.
    pub sent: Option<Nanos>,
    /// From the call's start until its last response began.
    pub first_byte: Option<Nanos>,
    pub redirects: u8,
}

/// Why a call has no response. None holds any part of a URL, a header or a body, where a secret may be.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
pub enum HttpFailure {
    #[error("the host was not found: {0}")]
    HostNotFound(String),
    #[error("the connection was refused")]
    Refused,
    #[error("the connection was reset")]
    Reset,
    #[error("the server closed the connection before its response was whole")]
    Closed,
    #[error("the connection failed: {0}")]
    Network(String),
    #[error("the server's certificate {0}")]
    Certificate(CertificateFault),
    #[error("TLS failed: {0}")]
    Tls(String),
    #[error("`ca` holds no certificate in PEM")]
    UnusableCa,
    #[error("the response is not HTTP/1.1: {0}")]
    Malformed(String),
    #[error("the response's head is over {} KiB or {} lines", HttpResponse::LARGEST_HEAD >> 10, HttpResponse::MOST_HEADERS)]
    HeadTooLarge,
    #[error("the request cannot be written: {0}")]
    Unwritable(String),
    #[error("it was redirected more than {} times", HttpRequest::MOST_REDIRECTS)]
    TooManyRedirects,
    #[error("it was redirected to what is no http or https URL")]
    BadRedirect,
    #[error("it was redirected to another origin, which its body is not sent to")]
    BodyRedirected,
    #[error("it timed out after {0} while {1}")]
    TimedOut(Nanos, HttpPhase),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
pub enum CertificateFault {
    #[error("is from an authority that is not trusted; `ca` names one to trust")]
    UnknownIssuer,
    #[error("is for another name")]
    WrongName,
    #[error("has expired")]
    Expired,
    #[error("is not valid yet")]
    NotYetValid,
    #[error("is an authority's own (CA:TRUE), and a server needs one that an authority has signed")]
    Authority,
    #[error("is not valid: {0}")]
    Other(String),
}

words! {
    pub enum HttpPhase {
        Connecting = "connecting",
        Handshake = "setting up TLS",
        Sending = "sending the request",
        Waiting = "waiting for the response",
        Reading = "reading the response",
    }
}
