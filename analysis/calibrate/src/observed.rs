//! What calibration reads of one run, real or dry.

use std::collections::VecDeque;
use std::path::Path;

use downbeat_core::record::{LinkKind, Origin};
use downbeat_core::{Lab, Nanos};
use downbeat_store::rows::{ActionRow, CallRow, ComponentRow, NetworkRow, RequestRow, StepRow, TransferRow};
use downbeat_store::table::read;
use downbeat_store::{Error, Names, Run, Sym};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::calls::{ActionCall, Calls};
use crate::http::HttpCall;

pub struct Observed {
    pub(crate) duration: Nanos,
    pub(crate) names: Names,
    pub(crate) steps: FxHashMap<u64, StepRow>,
    pub(crate) calls: Calls,
    pub(crate) transfers: Vec<TransferRow>,
    /// For each server, the least time in which an `http` call connected to it.
    round_trips: FxHashMap<Option<Sym>, Nanos>,
    /// The servers of `request`s.
    requested: FxHashSet<Sym>,
    /// The samples of access points' channels.
    pub(crate) air: Vec<NetworkRow>,
    /// For each test that changed a link or a radio, when it first did.
    changed: FxHashMap<u32, Nanos>,
    /// The components that did not answer at the start, by index.
    pub unreachable: Vec<usize>,
}

impl Observed {
    /// Keeps only the calls, transfers and samples of this `origin`. A [`Sym`] of a component is its index in `lab`.
    pub fn read(dir: &Path, lab: &Lab, origin: Origin) -> Result<Self, Error> {
        let (duration, mut names) = (Run::settle(dir)?.duration_ns, Names::default());
        for component in &lab.components {
            names.intern(&component.name);
        }
        let changers = ["degrade", "configure", "radio", "join", "leave"].map(|name| names.intern(name));
        let (mut steps, mut calls, mut transfers, mut air) = (FxHashMap::default(), Vec::new(), Vec::new(), Vec::new());
        let (mut changed, mut trials, mut unreachable) = (FxHashMap::default(), FxHashSet::default(), Vec::new());
        let is_member = |component: Sym| component.index() < lab.components.len();
        read(dir, &[], &mut names, |row: ComponentRow, _| {
            unreachable.extend(row.unreachable.filter(|_| is_member(row.component)).map(|_| row.component.index()));
        })?;
        read(dir, &["test"], &mut names, |row: StepRow, _| steps.extend([(row.step, row)]))?;
        // Robustness calls are meant to fail.
        read(dir, &["test", "message"], &mut names, |row: CallRow, _| trials.extend(row.step))?;
        read(dir, &["test", "message"], &mut names, |row: ActionRow, _| {
            if row.operation && changers.contains(&row.action) {
                changed.entry(row.test_id).or_insert(row.start_ns);
            }
            if row.origin == origin && row.step.is_none_or(|step| !trials.contains(&step)) {
                calls.push(ActionCall::from(row));
            }
        })?;
        read(dir, &["test"], &mut names, |row: TransferRow, _| {
            transfers.extend((row.origin == origin && is_member(row.sender) && is_member(row.receiver)).then_some(row));
        })?;
        read(dir, &["test"], &mut names, |row: NetworkRow, _| {
            air.extend((row.origin == origin && row.kind == LinkKind::Wifi && is_member(row.link)).then_some(row));
        })?;
        let (mut http, mut round_trips, mut requested) =
            (FxHashMap::<_, VecDeque<_>>::default(), FxHashMap::default(), FxHashSet::default());
        read(dir, &["test", "path"], &mut names, |row: RequestRow, names| match &names[row.operation] {
            "request" => requested.extend(row.server),
            _ if row.origin == origin => {
                let key = (row.step, row.client, row.start_ns, row.end_ns, row.outcome.as_str());
                http.entry(key).or_default().push_back(HttpCall::from(&row));
                let least = round_trips.entry(row.server).or_insert(Nanos::NEVER);
                *least = row.connect_ns.unwrap_or(Nanos::NEVER).min(*least);
            }
            _ => {}
        })?;
        // A call's two rows are recorded together, so calls that are alike in all this are in one order in both tables.
        for call in calls.iter_mut().filter(|call| call.operation && &names[call.name] == "http") {
            let key = (call.step, call.component, call.start, call.end, call.outcome.as_str());
            call.http = http.get_mut(&key).and_then(VecDeque::pop_front).map(Box::new);
        }
        let calls = Calls::new(calls);
        Ok(Self { duration, names, steps, calls, transfers, round_trips, requested, air, changed, unreachable })
    }

    /// If it is an `http` call: what it measured, and the nanoseconds of a round trip to its server.
    pub(crate) fn http(&self, call: &ActionCall) -> Option<(HttpCall, f64)> {
        let http = *call.http.as_deref()?;
        Some((
            http,
            Some(self.round_trips[&http.host]).filter(|&time| time < Nanos::NEVER).unwrap_or_default().0 as f64,
        ))
    }

    pub(crate) fn requested(&self) -> impl Iterator<Item = &str> {
        self.requested.iter().map(|&server| &self.names[server])
    }

    /// Whether the network was still as the lab file has it at this time in this test.
    pub(crate) fn is_undisturbed(&self, test: u32, time: Nanos) -> bool {
        [0, test].iter().all(|test| self.changed.get(test).is_none_or(|&since| time <= since))
    }

    /// How much of this call's time is taken to have gone on waiting for its machine to begin the step.
    pub(crate) fn start_delay_in(&self, call: &ActionCall) -> f64 {
        let step = call.step.and_then(|step| self.steps.get(&step)).filter(|step| step.start_ns == call.start);
        step.and_then(|step| step.start_spread_ns).map_or(0.0, |spread| (spread.0 as f64).min(call.took()) / 2.0)
    }
}
