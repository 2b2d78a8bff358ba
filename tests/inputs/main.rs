//! Every input takes effect or is refused, damage is never read as data, and secrets stay out of results.

mod damage;
#[cfg(unix)]
mod keys;
#[path = "../support/mod.rs"]
mod support;
