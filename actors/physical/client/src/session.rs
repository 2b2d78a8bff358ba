//! What a member keeps from one call to the next.

use std::cell::RefCell;

use downbeat_core::Name;
use url::Url;

use crate::connection::Connection;
use crate::cookies::Cookies;
use crate::tls::Trust;

const MOST_IDLE: usize = 32;

pub struct Session {
    pub cookies: RefCell<Cookies>,
    pub trust: Trust,
    /// The one that was used last comes last.
    idle: RefCell<Vec<Connection>>,
}

impl Session {
    pub fn with(cookies: RefCell<Cookies>) -> Self {
        Self { cookies, trust: Trust::default(), idle: RefCell::default() }
    }

    pub fn take_idle(&self, url: &Url, ca: Option<&Name>) -> Option<Connection> {
        let mut idle = self.idle.borrow_mut();
        let place = idle.iter().rposition(|connection| connection.serves(url, ca))?;
        Some(idle.remove(place))
    }

    pub fn keep(&self, connection: Connection) {
        let mut idle = self.idle.borrow_mut();
        if idle.len() == MOST_IDLE {
            idle.remove(0);
        }
        idle.push(connection);
    }
}
