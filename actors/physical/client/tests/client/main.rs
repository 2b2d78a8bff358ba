//! The client against servers on loopback that say exactly what a test tells them to.

mod exchanges;
mod faults;
mod redirects;
mod server;
mod tls;

use downbeat_client::{Client, Direct};
use downbeat_core::{Nanos, TestId};
use downbeat_operations::{HttpBody, HttpCall, HttpFailure, HttpRequest, HttpResponse};
use tokio::task::LocalSet;

fn get(url: impl AsRef<str>) -> HttpRequest {
    HttpRequest {
        url: url.as_ref().into(),
        server: None,
        address: None,
        method: "GET".into(),
        headers: Vec::new(),
        body: None,
        timeout: Nanos::secs(60),
        ca: None,
        is_read: true,
    }
}

fn post(url: impl AsRef<str>, body: &str) -> HttpRequest {
    HttpRequest { method: "POST".into(), body: Some(HttpBody::Text(body.into())), ..get(url) }
}

fn pairs(pairs: &[(&str, &str)]) -> Vec<(String, String)> {
    pairs.iter().map(|&(name, value)| (name.into(), value.into())).collect()
}

/// One member, whose calls block.
struct Member {
    client: Client,
    test: TestId,
    tasks: LocalSet,
    runtime: tokio::runtime::Runtime,
}

impl Member {
    fn new() -> Self {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        Self { client: Client::default(), test: TestId(0), tasks: LocalSet::new(), runtime }
    }

    fn run<T>(&self, work: impl Future<Output = T>) -> T {
        self.tasks.block_on(&self.runtime, work)
    }

    fn call(&self, request: &HttpRequest) -> HttpCall {
        self.run(self.client.call(self.test, request, &Direct::default()))
    }

    #[track_caller]
    fn response(&self, request: &HttpRequest) -> HttpResponse {
        self.call(request).result.unwrap()
    }

    #[track_caller]
    fn failure(&self, request: &HttpRequest) -> HttpFailure {
        self.call(request).result.unwrap_err()
    }
}
