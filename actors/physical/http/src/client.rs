//! Asks a run or an agent. It heeds no proxy and follows no redirect, so the token goes only where it was sent.

use std::error::Error;
use std::time::Duration;

use http_body_util::{BodyExt, Full, Limited};
use hyper::body::Bytes;
use hyper::header::{AUTHORIZATION, CONTENT_TYPE, HOST};
use hyper::{Method, StatusCode, Uri};
use hyper_util::rt::TokioIo;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::net::TcpStream;

const LARGEST_REPLY: usize = 256 << 20;

pub struct Client {
    /// `host:port`.
    address: String,
    token: String,
}

#[derive(Debug)]
pub enum Unanswered {
    Refused(StatusCode, String),
    Unreachable(String),
}

impl Client {
    /// The longest wait for anything but a lock.
    pub const PATIENCE: Duration = Duration::from_secs(60);

    pub fn new(url: &str, token: &str) -> Result<Self, String> {
        let uri = url.trim().parse::<Uri>().ok().filter(|uri| uri.scheme_str() == Some("http") && uri.port().is_some());
        let address = uri.and_then(|uri| Some(uri.authority()?.to_string()));
        let address = address.ok_or_else(|| format!("`{url}` is not an address such as http://127.0.0.1:7480"))?;
        Ok(Self { address, token: token.trim().to_owned() })
    }

    pub fn get<T: DeserializeOwned>(&self, what: &str) -> Result<T, Unanswered> {
        self.ask(Method::GET, what, String::new(), Self::PATIENCE)
    }

    pub fn post<T: DeserializeOwned>(&self, verb: &str, body: &Value, patience: Duration) -> Result<T, Unanswered> {
        self.ask(Method::POST, verb, body.to_string(), patience)
    }

    fn ask<T: DeserializeOwned>(
        &self,
        method: Method,
        what: &str,
        body: String,
        patience: Duration,
    ) -> Result<T, Unanswered> {
        let failed = |why: Box<dyn Error>| Unanswered::Unreachable(format!("no answer from {}: {why}", self.address));
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        let exchange = async { tokio::time::timeout(patience, self.exchange(method, what, body)).await? };
        let (status, reply) = runtime.map_err(|why| failed(why.into()))?.block_on(exchange).map_err(failed)?;
        if status.is_success() {
            return serde_json::from_slice(&reply).map_err(|why| failed(why.into()));
        }
        let reply: Value = serde_json::from_slice(&reply).unwrap_or_default();
        Err(Unanswered::Refused(status, reply["error"].as_str().map_or(status.to_string(), str::to_owned)))
    }

    async fn exchange(&self, method: Method, what: &str, body: String) -> Result<(StatusCode, Bytes), Box<dyn Error>> {
        let request = hyper::Request::builder()
            .method(method)
            .uri(format!("/api/{what}"))
            .header(HOST, &self.address)
            .header(AUTHORIZATION, format!("Bearer {}", self.token))
            .header(CONTENT_TYPE, "application/json")
            .body(Full::new(Bytes::from(body)))?;
        let socket = TcpStream::connect(&self.address).await?;
        let (mut sender, connection) = hyper::client::conn::http1::handshake(TokioIo::new(socket)).await?;
        tokio::spawn(connection);
        let (head, body) = sender.send_request(request).await?.into_parts();
        let body = Limited::new(body, LARGEST_REPLY).collect().await.map_err(|why| why as Box<dyn Error>)?;
        Ok((head.status, body.to_bytes()))
    }
}
