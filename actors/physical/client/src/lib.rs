//! The HTTP client behind a score's `http`, for agents and for the simulated laptops of a mixed run.
//!
//! A member has one [`Client`], which keeps a `session` of connections and cookies for each test. A `call` follows
//! its redirects, each `hop` over a `connection`, and a [`Dialer`] says what a connection's bytes travel over. Use it
//! within a `LocalSet`.

mod body;
mod call;
mod client;
mod connection;
mod cookies;
mod dial;
mod failure;
mod hop;
mod meter;
mod session;
mod tls;

pub use client::{Client, Ended};
pub use dial::{Dialer, Direct, Stream};
