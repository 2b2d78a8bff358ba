//! Traffic ops. Each peer opens a port for this one transfer, the member then sends to it, and both report counts.

mod flow;
mod request;

use std::cell::Cell;
use std::rc::Rc;

use downbeat_core::record::TransferKind;
use downbeat_operations::{Answer, Event, Failure, Outcome, Traffic};
use futures_util::future::join_all;

use self::flow::{Flow, duration};
pub use self::request::request;
use crate::account::{Account, Entry};
use crate::assignment::Assignment;
use crate::job::SharedCount;

/// Reports the op's counts exactly once, however its task ends.
struct Open<'a>(&'a Assignment, Rc<Account>);

impl Drop for Open<'_> {
    fn drop(&mut self) {
        let Self(Assignment { fleet, id, .. }, account) = self;
        fleet.accounts.borrow_mut().remove(id);
        fleet.run.outbox.push(Event::Transferred { id: *id, transfers: account.rows(fleet.run.epoch.now()) });
    }
}

pub async fn perform(call: Assignment, Traffic { peers, load }: Traffic) {
    let kind = load.kind();
    let (fleet, sent) = (&call.fleet, SharedCount::default());
    let entry = |&peer| Entry {
        peer,
        near: if kind == TransferKind::Multicast { sent.clone() } else { SharedCount::default() },
        far: SharedCount::default(),
        ended: Cell::new(None),
    };
    // Traffic with a stand-in is assumed, and so has no row.
    let real = peers.iter().filter(|peer| !fleet.is_local() || fleet.sessions.contains_key(peer));
    let (member, start, entries) = (call.session.id, fleet.run.epoch.now(), real.map(entry).collect());
    let open = Open(&call, Rc::new(Account { load, member, start, entries }));
    let account = &*open.1;
    fleet.accounts.borrow_mut().insert(call.id, open.1.clone());
    let together = if kind == TransferKind::Multicast { peers.len() } else { 1 };
    let mut flows: Vec<_> =
        account.entries.chunks(together).map(|entries| Flow::new(&call, account, entries)).collect();
    let results = join_all(flows.iter_mut().map(|flow| flow.run())).await;
    if flows.is_empty() {
        call.cancel.run_until_cancelled(tokio::time::sleep(duration(load))).await;
    }
    let result = match results.iter().all(Result::is_err).then(|| results.first()).flatten() {
        Some(Err(why)) => Err(Failure::Machine(why.clone()).of_every_peer(results.len())),
        _ => Ok(Answer::Nothing),
    };
    let began = flows.iter().filter_map(Flow::began).min();
    call.finish(Outcome { result, assumed: account.entries.len() < peers.len(), began });

    join_all(flows.iter_mut().map(Flow::settle)).await;
}
