//! Changes to a member's network, and their undoing.
//!
//! A change may expire, or its test may end, in any order. The `reconciler` makes each one, and a `laptop` then waits for
//! its effect.

mod commands;
mod filter;
mod laptop;
mod reconciler;
mod site;
mod step;

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use downbeat_core::{ComponentId, Kind, Nanos, TestId};
use downbeat_operations::{Answer, Change};
use downbeat_platform::machine::IS_LINUX;
use downbeat_protocol::{Air, CUTTING, CellStatus, Piece, REJOIN, Report};
use tokio::sync::{Mutex, oneshot};
use tokio::task::spawn_local;
use tokio::time::{Instant, sleep, sleep_until};
use tokio_util::sync::{CancellationToken, DropGuard};

use self::laptop::{Aim, Laptop};
use self::reconciler::Reconciler;
pub use self::site::{Site, interface_at};
use crate::clock::RunClock;
use crate::grace::{Absence, Grace};
use crate::job::{Jobs, Responder};
use crate::reporter::Reporter;
use crate::wifi::Link;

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
    /// Keeps the task that sees whether it stays where it has just joined, until something else moves it.
    confirming: Cell<Option<DropGuard>>,
    laptop: Laptop,
    /// The access points that it has been told to join.
    told: RefCell<BTreeMap<ComponentId, CellStatus>>,
    /// The tests whose changes may have moved it.
    moved_in: RefCell<BTreeSet<TestId>>,
}

impl Network {
    pub fn new(site: Site, clock: RunClock, reporter: Reporter, grace: Rc<Grace>, ending: CancellationToken) -> Self {
        let (reconciler, expiry, confirming, laptop, told, moved_in) = Default::default();
        Self { site, clock, reporter, grace, ending, reconciler, expiry, confirming, laptop, told, moved_in }
    }

    /// Notes which access point a laptop is on. One that the run has had before goes back to where it was then.
    pub async fn begin(self: &Rc<Self>) {
        let Some(interface) = &self.site.radio else { return };
        let here = Link::all(interface).await.unwrap_or_default().first().map(|link| (link.bssid, link.frequency));
        let home = self.site.claim.home.or(here);
        self.laptop.found_at(home);
        if let Some(home) = home.filter(|_| self.site.claim.home.is_none()) {
            self.reporter.send(Report::Home(home));
        } else if home.map(|it| it.0) != here.map(|it| it.0)
            && self.hold(&mut *self.reconciler.lock().await).await.is_ok()
        {
            self.rejoin_unwatched();
        }
    }

    /// Ends once later requests may begin. An access point's change may go on for minutes after that.
    pub async fn change(
        self: &Rc<Self>,
        jobs: &Jobs,
        job: Responder,
        change: Change,
        duration: Option<Nanos>,
        cell: Option<CellStatus>,
    ) {
        let (network, jobs, (turn, passed)) = (self.clone(), jobs.clone(), oneshot::channel::<()>());
        spawn_local(async move {
            let mut reconciler = network.reconciler.lock().await;
            let _turn = Some(turn).filter(|_| network.site.claim.kind != Kind::AccessPoint || !change.is_of_radio());
            let (was_away, is_cut_off) = (network.laptop.is_away(), network.site.claim.in_band && change.cuts());
            let made = tokio::select! {
                biased;
                made = network.make(&mut reconciler, job.test, change.clone(), duration, cell.clone()) => made,
                never = announce_cut(&job), if is_cut_off => never,
            };
            let is_placed = !network.laptop.bssids().await.is_empty();
            let waiter = network.clone();
            match change {
                Change::Join(_) if made.is_ok() => jobs.spawn(job, async move |_| {
                    let aim = if cell.is_some() {
                        Aim::Own
                    } else if is_placed {
                        Aim::Any
                    } else {
                        Aim::OwnIfPossible
                    };
                    let reached = waiter.laptop.reach(aim).await.map_err(|why| format!("it did not join: {why}"))?;
                    waiter.confirm_unwatched();
                    reached.then_some(Answer::Nothing).ok_or("it went off the air before it had joined".into())
                }),
                Change::Radio(true) if made.is_ok() && was_away => jobs.spawn(job, async move |_| {
                    let back = waiter.laptop.come_back(Aim::OwnIfPossible).await;
                    waiter.confirm_unwatched();
                    back.map(|()| Answer::Nothing).map_err(|why| format!("its radio is on, but {why}"))
                }),
                _ => job.done(made),
            }
        });
        let _ = passed.await;
    }

    async fn make(
        self: &Rc<Self>,
        reconciler: &mut Reconciler,
        test: TestId,
        change: Change,
        duration: Option<Nanos>,
        cell: Option<CellStatus>,
    ) -> Result<(), String> {
        reconciler.admit(&self.site, &change).await?;
        if change.is_of_radio() {
            self.hold(reconciler).await?;
        }
        if let (&Change::Join(Some(access_point)), Some(cell)) = (&change, cell) {
            let is_there = self.laptop.bssids().await.iter().any(|bssid| cell.bssids.contains(bssid));
            if !IS_LINUX {
                return Err("only on Linux can a laptop be told which access point to join".into());
            }
            if cell.off || cell.full && !is_there {
                return Err(format!("that access point is {}", if cell.off { "off" } else { "full" }));
            }
            self.told.borrow_mut().insert(access_point, cell);
        }
        if matches!(change, Change::Join(_) | Change::Leave | Change::Radio(_)) {
            self.moved_in.borrow_mut().insert(test);
        }
        let until = || duration.map_or(Nanos::NEVER, |duration| self.clock.now() + duration);
        let result = reconciler.add(&self.site, test, change, until).await;
        self.follow(reconciler);
        result
    }

    async fn hold(&self, reconciler: &mut Reconciler) -> Result<(), String> {
        self.confirming.take();
        reconciler.hold_station(&self.site, self.laptop.home()).await?;
        if let Some(station) = reconciler.station() {
            self.laptop.found_at(station.home);
        }
        self.tell_laptop(reconciler);
        Ok(())
    }

    fn tell_laptop(&self, reconciler: &Reconciler) {
        let conditions = reconciler.conditions();
        let told = conditions.access_point.and_then(|id| self.told.borrow().get(&id).cloned());
        self.laptop.follow(reconciler.station().map(|station| station.seat.clone()), told, conditions.is_away());
    }

    /// Brings all else in line with the changes that are now in force.
    fn follow(self: &Rc<Self>, reconciler: &Reconciler) {
        self.tell_laptop(reconciler);
        let next = reconciler.next_expiry();
        if !self.moved_in.borrow().is_empty() {
            let back = match self.laptop.is_away() {
                true if next == Nanos::NEVER => Instant::now(),
                true => self.clock.instant(next) + REJOIN,
                false => Instant::now() + REJOIN,
            };
            self.grace.allow(Absence::OwnChange, back);
        }
        let (network, replaced) = (self.clone(), self.ending.child_token());
        self.expiry.set(Some(replaced.clone().drop_guard()));
        if next == Nanos::NEVER {
            return;
        }
        spawn_local(async move {
            if replaced.run_until_cancelled(sleep_until(network.clock.instant(next))).await.is_some() {
                let (mut reconciler, was_away) = (network.reconciler.lock().await, network.laptop.is_away());
                if let Err(why) = reconciler.expire(&network.site, network.clock.now().max(next)).await {
                    network.reporter.send(Report::Fault(why));
                }
                network.follow(&reconciler);
                if was_away {
                    network.rejoin_unwatched();
                }
            }
        });
    }

    /// No operation waits for this. One that then needs the air waits by itself.
    fn rejoin_unwatched(self: &Rc<Self>) {
        let network = self.clone();
        let rejoining = async move { network.laptop.come_back(Aim::OwnIfPossible).await };
        spawn_local(self.ending.clone().run_until_cancelled_owned(rejoining));
    }

    fn confirm_unwatched(self: &Rc<Self>) {
        let (network, replaced) = (self.clone(), self.ending.child_token());
        self.confirming.set(Some(replaced.clone().drop_guard()));
        spawn_local(replaced.run_until_cancelled_owned(async move { network.laptop.confirm().await }));
    }

    /// Undoes the changes of one test, or all, and waits for a laptop to be back where it was.
    pub async fn undo(self: &Rc<Self>, test: Option<TestId>) -> Result<(), String> {
        let mut reconciler = self.reconciler.lock().await;
        let undone = reconciler.undo(&self.site, test).await;
        self.follow(&reconciler);
        undone?;
        let moved = self.moved_in.borrow_mut().extract_if(.., |&own| test.is_none_or(|test| test == own)).count() > 0;
        if !moved {
            return Ok(());
        }
        self.confirming.take();
        if self.laptop.is_braced() {
            // If that is its own access point, it will be called back.
            return self.laptop.come_back(Aim::OwnIfPossible).await.or(Ok(()));
        }
        let back = self.laptop.come_back(Aim::Own).await;
        self.confirm_unwatched();
        back.map_err(|why| format!("it did not go back to its access point: {why}"))
    }

    /// Undoes everything. Without a conductor, nobody says when the access points have done the same.
    pub async fn end(self: &Rc<Self>, is_abandoned: bool) -> Result<(), String> {
        let mut reconciler = self.reconciler.lock().await;
        let undone = reconciler.undo(&self.site, None).await;
        self.tell_laptop(&reconciler);
        undone?;
        if is_abandoned {
            self.laptop.outlast_the_access_points().await;
        }
        let back = self.laptop.come_back(Aim::Own).await;
        reconciler
            .release_station(&self.site)
            .and(back.map_err(|why| format!("it did not go back to its access point: {why}")))
    }

    pub async fn attend(self: &Rc<Self>, jobs: &Jobs, job: Responder, air: Air) {
        let network = self.clone();
        match air {
            Air::Identify => {
                return jobs.spawn(job, async move |talk| {
                    let reconciler = network.reconciler.lock().await;
                    talk.job.give(Piece::Cell(reconciler.describe(&network.site).await?));
                    Ok(Answer::Nothing)
                });
            }
            Air::Brace { until } => {
                let mut reconciler = self.reconciler.lock().await;
                let held = self.hold(&mut reconciler).await.and_then(|()| reconciler.brace_station(&self.site));
                drop(reconciler);
                self.grace.allow(Absence::AccessPointChange, self.laptop.brace(self.clock.instant(until)).await);
                return job.done(held);
            }
            Air::Relax => {
                self.laptop.relax();
                if !self.laptop.is_braced() {
                    self.grace.allow(Absence::AccessPointChange, Instant::now());
                }
            }
            Air::Note(cell) => self.laptop.note(cell),
            Air::Recall(cell) => {
                self.laptop.note(cell.clone());
                return jobs.spawn(job, async move |_| {
                    network.laptop.recall(&cell).await?;
                    network.confirm_unwatched();
                    Ok(Answer::Nothing)
                });
            }
        }
        job.done(Ok(()));
    }
}

/// No answer gets out once the link is cut, so the proxy takes the end of these for one.
async fn announce_cut<T>(job: &Responder) -> T {
    loop {
        job.give(Piece::Cutting);
        sleep(CUTTING).await;
    }
}
