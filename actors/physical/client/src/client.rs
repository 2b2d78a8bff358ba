//! One member's client.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use downbeat_core::TestId;
use downbeat_operations::{HttpCall, HttpRequest};

use crate::call::Call;
use crate::dial::Dialer;
use crate::session::Session;

/// The statements outside any test.
const OUTERMOST: TestId = TestId(0);

#[derive(Default)]
pub struct Client(RefCell<BTreeMap<TestId, Rc<Session>>>);

/// Connections that no call will use again. Dropping this closes them.
pub struct Ended {
    _sessions: Vec<Rc<Session>>,
}

impl Client {
    /// Ends within the request's timeout. Dropping it closes the connection that it was using.
    pub async fn call(&self, test: TestId, request: &HttpRequest, dialer: &impl Dialer) -> HttpCall {
        Call::make(&self.session(test), request, dialer).await
    }

    /// Gives up the connections and the cookies of one test, or with `None` of all.
    pub fn end(&self, test: Option<TestId>) -> Ended {
        let is_chosen = |&own: &TestId, _: &mut _| test.is_none_or(|test| test == own);
        Ended { _sessions: self.0.borrow_mut().extract_if(.., is_chosen).map(|(_, session)| session).collect() }
    }

    /// A test starts with the cookies that were set outside any test, and with nothing of another's.
    fn session(&self, test: TestId) -> Rc<Session> {
        let mut sessions = self.0.borrow_mut();
        if let Some(session) = sessions.get(&test) {
            return session.clone();
        }
        let cookies = sessions.get(&OUTERMOST).map(|outer| outer.cookies.clone()).unwrap_or_default();
        sessions.entry(test).or_insert(Rc::new(Session::with(cookies))).clone()
    }
}
