//! Every input takes effect or is refused, damage is never read as data, and secrets stay out of results.

mod damage;
mod data;
mod flags;
#[cfg(unix)]
mod keys;
#[cfg(unix)]
mod secrets;
#[path = "../support/mod.rs"]
mod support;
