//! Changes to a member's network, and their undoing.
//!
//! A change may expire, or its test may end, in any order.

mod filter;
pub mod hostapd;
pub mod iw;
mod radio;
mod reconciler;
mod site;
mod step;

use std::cell::Cell;
use std::rc::Rc;

use downbeat_core::{Nanos, TestId};
use downbeat_operations::{Answer, Change};
use downbeat_platform::station;
use downbeat_protocol::{Piece, Report};
use tokio::sync::Mutex;
use tokio_util::sync::{CancellationToken, DropGuard};

use self::hostapd::Hostapd;
use self::reconciler::Reconciler;
pub use self::site::{Site, interface_at};
use crate::clock::RunClock;
use crate::grace::Grace;
use crate::job::{Jobs, Responder};
use crate::reporter::Reporter;

/// One member's network. It takes changes one at a time, and times those that expire.
pub struct Network {
    site: Site,
    clock: RunClock,
    reporter: Reporter,
    grace: Rc<Grace>,
    ending: CancellationToken,
    reconciler: Mutex<Reconciler>,
    /// Keeps the task that waits for the next expiry.
    expiry: Cell<Option<DropGuard>>,
}

impl Network {
    pub fn new(site: Site, clock: RunClock, reporter: Reporter, grace: Rc<Grace>, ending: CancellationToken) -> Self {
        Self { site, clock, reporter, grace, ending, reconciler: Mutex::default(), expiry: Cell::new(None) }
    }

    pub async fn change(
        self: &Rc<Self>,
        jobs: &Jobs,
        job: Responder,
        change: Change,
        duration: Option<Nanos>,
        bssid: Option<String>,
    ) {
        let (mut reconciler, test) = (self.reconciler.lock().await, job.test);
        if let Err(why) = reconciler.admit(&self.site, &change).await {
            return job.done(Err(why));
        }
        let joins = matches!(change, Change::Join(_));
        if let (Change::Join(Some(access_point)), Some(bssid)) = (&change, &bssid) {
            reconciler.bssids.insert(*access_point, bssid.clone());
        }
        // The answer has to get out before its own path is cut.
        let unanswered = if self.site.claim.in_band && change.cuts() {
            job.done(Ok(()));
            self.reporter.be_heard().await;
            None
        } else {
            Some(job)
        };
        let until = || duration.map_or(Nanos::NEVER, |duration| self.clock.now() + duration);
        let result = reconciler.add(&self.site, test, change, until).await;
        self.await_expiry(reconciler.next_expiry());
        match (unanswered, result, reconciler.interface.clone()) {
            (None, Err(why), _) => self.reporter.send(Report::Fault(why)),
            (None, Ok(()), _) if duration.is_some() => self.grace.excuse(self.clock.instant(until())),
            (None, Ok(()), _) => {}
            (Some(job), Ok(()), Some(interface)) if joins && station::is_wireless(&interface) => {
                jobs.spawn(job, async move |_| {
                    radio::associated(&interface, bssid.as_deref()).await.map(|()| Answer::Nothing)
                });
            }
            (Some(job), result, _) => job.done(result),
        }
    }

    /// Replaces the wait for an earlier time.
    fn await_expiry(self: &Rc<Self>, time: Nanos) {
        let (network, replaced) = (self.clone(), self.ending.child_token());
        self.expiry.set(Some(replaced.clone().drop_guard()));
        if time == Nanos::NEVER {
            return;
        }
        tokio::task::spawn_local(async move {
            if replaced.run_until_cancelled(tokio::time::sleep_until(network.clock.instant(time))).await.is_some() {
                let mut reconciler = network.reconciler.lock().await;
                if let Err(why) = reconciler.expire(&network.site, network.clock.now().max(time)).await {
                    network.reporter.send(Report::Fault(why));
                }
                network.await_expiry(reconciler.next_expiry());
            }
        });
    }

    /// Undoes the changes of one test, or all.
    pub async fn undo(&self, test: Option<TestId>) -> Result<(), String> {
        self.reconciler.lock().await.undo(&self.site, test).await
    }

    pub async fn identify(&self, job: &Responder) -> Result<Answer, String> {
        let status = Hostapd::of(&self.site.claim)?.status().await?;
        job.give(Piece::Bssid(status.bssid().ok_or("hostapd did not give its BSSID")?.to_owned()));
        Ok(Answer::Nothing)
    }
}
