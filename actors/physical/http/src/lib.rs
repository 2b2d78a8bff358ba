//! HTTP and JSON on loopback, as a run's API and an agent's endpoint both speak it.
//!
//! [`serve`] turns away what a page from elsewhere could send, and bounds what a client can make it hold. The only
//! credential is a [`Token`] in the `Authorization` header, which a browser never adds by itself.

mod client;
mod message;
mod server;
mod token;
mod verbs;

pub use client::{Client, Unanswered};
pub use hyper::{Method, StatusCode};
pub use message::{Refusal, Request, Response, json, page};
pub use server::{bind, serve};
pub use token::Token;
pub use verbs::{Answer, answer, read_steer};

/// The environment variables that say where to ask, and with which token.
pub const URL_VARIABLE: &str = "DOWNBEAT_URL";
pub const TOKEN_VARIABLE: &str = "DOWNBEAT_TOKEN";
