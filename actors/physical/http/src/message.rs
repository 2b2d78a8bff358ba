//! Requests and responses.

use std::time::Duration;

use http_body_util::{BodyExt, Full, Limited};
use hyper::body::{Body, Bytes, Incoming};
use hyper::header::{AUTHORIZATION, CONTENT_SECURITY_POLICY, CONTENT_TYPE, HeaderValue, WWW_AUTHENTICATE};
use hyper::{Method, StatusCode};
use serde::Serialize;

const LARGEST_BODY: usize = 64 << 10;
const BODY_TIME: Duration = Duration::from_secs(10);

/// A page may load only this server's files, and no other page may frame it.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; \
                      base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

pub struct Request(pub(crate) hyper::Request<Incoming>);

pub type Response = hyper::Response<Full<Bytes>>;

impl Request {
    pub fn method(&self) -> &Method {
        self.0.method()
    }

    pub fn path(&self) -> &str {
        self.0.uri().path()
    }

    pub fn query(&self) -> &str {
        self.0.uri().query().unwrap_or_default()
    }

    /// The bearer token of RFC 6750 §2.1, or else nothing.
    pub fn token(&self) -> &str {
        let header = self.0.headers().get(AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
        header.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")).map_or("", |(_, token)| token.trim())
    }

    pub(crate) async fn body(self) -> Result<Bytes, Refusal> {
        let too_large =
            || Refusal(StatusCode::PAYLOAD_TOO_LARGE, format!("a body is {} KiB at most", LARGEST_BODY >> 10));
        if self.0.body().size_hint().lower() > LARGEST_BODY as u64 {
            return Err(too_large());
        }
        match tokio::time::timeout(BODY_TIME, Limited::new(self.0.into_body(), LARGEST_BODY).collect()).await {
            Ok(body) => body.map(|body| body.to_bytes()).map_err(|_| too_large()),
            Err(_) => Err(Refusal(StatusCode::REQUEST_TIMEOUT, "the body did not arrive".into())),
        }
    }
}

/// Sent as `{"error": why}`.
#[derive(Debug)]
pub struct Refusal(pub StatusCode, pub String);

impl Refusal {
    pub fn bad(why: impl ToString) -> Self {
        Self(StatusCode::BAD_REQUEST, why.to_string())
    }

    pub fn stranger() -> Self {
        Self(StatusCode::UNAUTHORIZED, "this needs a live run's token, as `Authorization: Bearer TOKEN`".into())
    }

    pub fn forbidden(why: &str) -> Self {
        Self(StatusCode::FORBIDDEN, why.into())
    }

    pub fn over() -> Self {
        Self(StatusCode::GONE, "the run is over".into())
    }

    pub(crate) fn response(self) -> Response {
        let mut response = json(&serde_json::json!({ "error": self.1 }));
        *response.status_mut() = self.0;
        if self.0 == StatusCode::UNAUTHORIZED {
            response.headers_mut().insert(WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
        }
        response
    }
}

pub fn json(value: &impl Serialize) -> Response {
    response("application/json", serde_json::to_vec(value).expect("replies have text for keys").into())
}

/// One file of a page.
pub fn page(media_type: &'static str, text: &'static str) -> Response {
    let mut response = response(media_type, text.into());
    response.headers_mut().insert(CONTENT_SECURITY_POLICY, HeaderValue::from_static(POLICY));
    response
}

fn response(media_type: &'static str, body: Bytes) -> Response {
    let head = hyper::Response::builder()
        .header(CONTENT_TYPE, media_type)
        .header("cache-control", "no-store")
        .header("x-content-type-options", "nosniff")
        .header("cross-origin-resource-policy", "same-origin");
    head.body(Full::new(body)).expect("the headers are valid")
}
