//! One request of a call: the score's own, or one that a redirect asks for.

use std::borrow::Cow;
use std::fmt::Display;

use base64::prelude::{BASE64_STANDARD, Engine};
use downbeat_operations::{HttpBody, HttpFailure, HttpRequest};
use hyper::header::{ACCEPT, AUTHORIZATION, CONTENT_LENGTH, COOKIE, HOST, LOCATION, USER_AGENT};
use hyper::header::{HeaderName, HeaderValue};
use hyper::{Method, Request, Response, StatusCode};
use percent_encoding::percent_decode_str;
use url::{Host, Position, Url};

use crate::body::Upload;
use crate::cookies::Cookies;

/// The only headers of the score's that go to another origin. Any other may be a credential, as `X-Api-Key` is.
const HARMLESS: [&str; 5] = ["accept", "accept-encoding", "accept-language", "range", "user-agent"];
const AGENT: HeaderValue = HeaderValue::from_static(concat!("downbeat/", env!("CARGO_PKG_VERSION")));

pub struct Hop<'a> {
    request: &'a HttpRequest,
    /// The score's URL, and this hop's.
    home: &'a Url,
    pub url: Cow<'a, Url>,
    pub method: Method,
    pub body: Option<&'a HttpBody>,
    /// Whether it and every hop before it are to the origin that the score named.
    is_home: bool,
}

pub fn same_origin(a: &Url, b: &Url) -> bool {
    a.scheme() == b.scheme() && a.host_str() == b.host_str() && a.port() == b.port()
}

pub fn unwritable(why: impl Display) -> HttpFailure {
    HttpFailure::Unwritable(why.to_string())
}

impl<'a> Hop<'a> {
    pub fn first(request: &'a HttpRequest, home: &'a Url) -> Result<Self, HttpFailure> {
        let method = request.method.parse().map_err(unwritable)?;
        Ok(Self { request, home, url: Cow::Borrowed(home), method, body: request.body.as_ref(), is_home: true })
    }

    /// The URL's host, without brackets.
    pub fn host(&self) -> Cow<'_, str> {
        match self.url.host() {
            Some(Host::Ipv6(address)) => address.to_string().into(),
            _ => self.url.host_str().unwrap_or_default().into(),
        }
    }

    /// Where that host is reached.
    pub fn address(&self) -> Cow<'_, str> {
        let stated = self.request.address.as_deref().filter(|_| self.url.host() == self.home.host());
        stated.map_or_else(|| self.host(), Cow::Borrowed)
    }

    pub fn message(&self, cookies: &Cookies) -> Result<Request<Upload>, HttpFailure> {
        let mut message = Request::new(Upload::of(self.body));
        *message.method_mut() = self.method.clone();
        *message.uri_mut() = self.url[Position::BeforePath..Position::AfterQuery].parse().map_err(unwritable)?;
        let headers = message.headers_mut();
        headers.reserve(self.request.headers.len() + 5);
        headers.insert(HOST, self.url[Position::BeforeHost..Position::AfterPort].parse().map_err(unwritable)?);
        headers.insert(USER_AGENT, AGENT);
        headers.insert(ACCEPT, HeaderValue::from_static("*/*"));
        headers.extend(cookies.header(&self.url).map(|cookie| (COOKIE, cookie)));
        headers.extend(self.basic_credentials().map(|credentials| (AUTHORIZATION, credentials)));
        let has_lost_body = self.request.body.is_some() && self.body.is_none();
        for (name, value) in &self.request.headers {
            if (self.is_home || HARMLESS.contains(&&**name)) && !(has_lost_body && name.starts_with("content-")) {
                let value = HeaderValue::from_bytes(value.as_bytes()).map_err(unwritable)?;
                headers.insert(name.parse::<HeaderName>().map_err(unwritable)?, value);
            }
        }
        // RFC 9110, 8.6: these methods state even a length of 0.
        if self.body.is_some() || matches!(self.method, Method::POST | Method::PUT | Method::PATCH) {
            headers.insert(CONTENT_LENGTH, self.body.map_or(0, |body| body.size().0).into());
        }
        Ok(message)
    }

    /// From the `user:password@` of the score's URL (RFC 7617).
    fn basic_credentials(&self) -> Option<HeaderValue> {
        let url = Some(self.home).filter(|url| !url.username().is_empty() || url.password().is_some())?;
        let pair = format!("{}:{}", url.username(), url.password().unwrap_or_default());
        let encoded = BASE64_STANDARD.encode(Cow::from(percent_decode_str(&pair)));
        format!("Basic {encoded}").try_into().ok().filter(|_| self.is_home)
    }

    /// The hop that a response asks for, if it is a redirect (RFC 9110, 15.4).
    pub fn after<B>(&self, response: &Response<B>) -> Result<Option<Self>, HttpFailure> {
        let becomes_get = match response.status() {
            StatusCode::MOVED_PERMANENTLY | StatusCode::FOUND => self.method == Method::POST,
            StatusCode::SEE_OTHER => self.method != Method::HEAD,
            StatusCode::TEMPORARY_REDIRECT | StatusCode::PERMANENT_REDIRECT => false,
            _ => return Ok(None),
        };
        let Some(location) = response.headers().get(LOCATION) else { return Ok(None) };
        let url = self.url.join(&String::from_utf8_lossy(location.as_bytes())).ok();
        let url = url.filter(|url| matches!(url.scheme(), "http" | "https")).ok_or(HttpFailure::BadRedirect)?;
        let (method, body) = if becomes_get { (Method::GET, None) } else { (self.method.clone(), self.body) };
        let is_home = self.is_home && same_origin(&url, &self.url);
        if body.is_some() && !is_home {
            return Err(HttpFailure::BodyRedirected);
        }
        Ok(Some(Self { url: Cow::Owned(url), method, body, is_home, ..*self }))
    }
}
