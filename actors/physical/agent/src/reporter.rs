//! How the parts of a member speak to the conductor.

use std::rc::Rc;
use std::time::Duration;

use downbeat_protocol::{Link, Report};

/// The longest wait for an answer to get out before the link goes.
const FAREWELL: Duration = Duration::from_secs(2);

/// The sending side of a member's link.
#[derive(Clone)]
pub struct Reporter(Rc<Link<Report>>);

impl Reporter {
    pub fn new(link: Rc<Link<Report>>) -> Self {
        Self(link)
    }

    pub fn send(&self, report: Report) {
        self.0.send(&report);
    }

    /// Waits a little for the conductor to have all that has been said.
    pub async fn be_heard(&self) {
        let _ = tokio::time::timeout(FAREWELL, self.0.delivered()).await;
    }
}
