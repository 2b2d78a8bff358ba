//! How the job that takes a session's requests stands.

use std::cell::RefCell;

use downbeat_protocol::exchange::Server;
use tokio::sync::watch;

#[derive(Default)]
pub struct Serving(RefCell<Option<watch::Receiver<State>>>);

pub enum State {
    Starting,
    At(Server),
    /// With the whole reason.
    Ended(String),
}

impl Serving {
    /// That of the latest job, or if it has ended, of the one that `start` begins.
    pub fn watch(&self, start: impl FnOnce() -> watch::Receiver<State>) -> watch::Receiver<State> {
        let mut latest = self.0.borrow_mut();
        latest.take_if(|state| matches!(*state.borrow(), State::Ended(_)));
        latest.get_or_insert_with(start).clone()
    }
}
