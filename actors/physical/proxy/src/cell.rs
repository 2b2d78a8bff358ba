//! What a run knows of one access point's cell, across the sessions of its agent.

use downbeat_protocol::CellStatus;

#[derive(Default)]
pub struct KnownCell {
    pub status: CellStatus,
    /// The session that last described it, and the restarts before that one began.
    session: Option<u64>,
    earlier_restarts: u32,
}

impl KnownCell {
    /// The end of a session counts as a restart, since its changes were undone then.
    pub fn learn(&mut self, session: u64, status: CellStatus) -> CellStatus {
        if self.session.replace(session).is_some_and(|last| last != session) {
            self.earlier_restarts = self.status.restarts + 1;
        }
        self.status = CellStatus { restarts: self.earlier_restarts + status.restarts, ..status };
        self.status.clone()
    }
}
