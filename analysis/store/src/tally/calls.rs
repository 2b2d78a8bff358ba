//! The tally of actions.parquet.

use downbeat_core::record::{Ending, Origin};
use downbeat_core::{Coverage, Nanos};

use super::{Clustered, Distribution, Mean, Merge, Series};
use crate::rows::ActionRow;
use crate::{Names, Sym, text};

/// A larger lab shares each lane of the timeline between neighbours.
const MOST_LANES: usize = 256;

#[derive(Clone, Debug, Default)]
pub struct Calls {
    /// In the order that each first ended. Simulated and measured calls are never pooled.
    pub timings: Vec<Timing>,
    /// For each name and origin, its place in `timings`.
    places: Vec<[Option<u32>; 2]>,
    /// What the members were doing, in the lab's order.
    pub lanes: Vec<Series<Activity>>,
    pub members_per_lane: usize,
    members: usize,
}

#[derive(Clone, Debug)]
pub struct Timing {
    pub name: Sym,
    pub origin: Origin,
    pub operation: bool,
    /// It is `sleep`, which takes as long as it is told to.
    pub idle: bool,
    /// By [`Ending`].
    pub endings: [u64; 4],
    pub assumed: u64,
    /// Those of `assumed` that were made outside any action.
    pub assumed_outermost: u64,
    pub first_error: Option<String>,
    /// This and the rest cover the calls that ended `ok`.
    pub durations: Distribution,
    pub means: Clustered,
    /// The share of their time that went on transfers, over the calls for which that was measured.
    pub network: Mean,
    pub network_calls: Coverage,
    pub split: Split,
    /// How many began before the one before them had ended.
    pub overlapping: u64,
    last_end: Nanos,
}

/// The calls that asked for a worker.
#[derive(Clone, Copy, Debug, Default)]
pub struct Split {
    /// Their durations.
    pub whole: Mean,
    /// The sums of their time on the network, waiting and being served.
    pub parts: [f64; 3],
}

/// The outermost action that took most of a stretch of time, by Boyer and Moore's majority vote.
#[derive(Clone, Copy, Debug, Default)]
pub struct Activity {
    pub action: Sym,
    lead: f32,
    /// Nanoseconds in any action.
    pub busy: f32,
    pub failed: bool,
}

impl Merge for Activity {
    #[inline]
    fn merge(&mut self, next: Self) {
        self.lead += if self.action == next.action { next.lead } else { -next.lead };
        if self.lead < 0.0 {
            (self.action, self.lead) = (next.action, -self.lead);
        }
        self.busy += next.busy;
        self.failed |= next.failed;
    }
}

impl Calls {
    pub(super) fn set_members(&mut self, members: usize) {
        (self.members, self.members_per_lane) = (members, members.div_ceil(MOST_LANES));
        self.lanes.resize_with(members.div_ceil(self.members_per_lane), Series::default);
    }

    #[inline]
    pub fn add(&mut self, row: &ActionRow, names: &Names) {
        let place = self.places.get(row.action.index()).and_then(|places| places[row.origin as usize]);
        let place = place.unwrap_or_else(|| self.first_call(row, names));
        let timing = &mut self.timings[place as usize];
        let failed = matches!(row.outcome, Ending::Error | Ending::Timeout);
        timing.endings[row.outcome as usize] += 1;
        timing.assumed += u64::from(row.assumed);
        timing.assumed_outermost += u64::from(row.assumed && row.depth == 0);
        if row.outcome == Ending::Ok {
            let took = (row.end_ns - row.start_ns).0 as f64;
            timing.durations.add(took, 1);
            timing.means.add(row.component, row.start_ns, took, 1.0);
            timing.network_calls.add(row.network_ns.is_some());
            if let Some(network) = row.network_ns {
                timing.network.merge(Mean { sum: network.0 as f64, weight: took });
            }
            if let Some((waiting, service)) = row.waiting_ns.zip(row.service_ns) {
                timing.split.whole.add(took, 1.0);
                let parts = [row.network_ns.unwrap_or_default(), waiting, service];
                timing.split.parts.iter_mut().zip(parts).for_each(|(sum, part)| *sum += part.0 as f64);
            }
            timing.overlapping += u64::from(row.start_ns < std::mem::replace(&mut timing.last_end, row.end_ns));
        } else if failed && timing.first_error.is_none() {
            timing.first_error = row.message.as_ref().map(|message| text::cut(message, 300));
        }
        if row.depth == 0 && !timing.idle && row.component.index() < self.members {
            let lane = &mut self.lanes[(row.component.0 / self.members_per_lane as u32) as usize];
            lane.over(row.start_ns, row.end_ns, |activity, ns| {
                activity.merge(Activity { action: row.action, lead: ns as f32, busy: ns as f32, failed: false })
            });
            if failed {
                lane.at(row.end_ns).failed = true;
            }
        }
    }

    #[cold]
    fn first_call(&mut self, row: &ActionRow, names: &Names) -> u32 {
        let place = self.timings.len() as u32;
        self.places.resize(self.places.len().max(row.action.index() + 1), [None; 2]);
        self.places[row.action.index()][row.origin as usize] = Some(place);
        self.timings.push(Timing {
            name: row.action,
            origin: row.origin,
            operation: row.operation,
            idle: row.operation && &names[row.action] == "sleep",
            endings: [0; 4],
            assumed: 0,
            assumed_outermost: 0,
            first_error: None,
            durations: Distribution::of_nanos(),
            means: Clustered::default(),
            network: Mean::default(),
            network_calls: Coverage::default(),
            split: Split::default(),
            overlapping: 0,
            last_end: Nanos::ZERO,
        });
        place
    }

    /// How long each member takes beside the median member: the geometric mean of that ratio over the actions
    /// that at least three members did. Operations count only where a score has no such action.
    pub fn paces(&self) -> Vec<(Sym, f64)> {
        let [actions, operations] = [false, true].map(|operations| {
            let mut logs = vec![Mean::default(); self.members];
            for timing in self.timings.iter().filter(|timing| timing.operation == operations && !timing.idle) {
                let means = timing.means.machines.iter().take(self.members).map(|mean| mean.get()).enumerate();
                let mut means: Vec<_> =
                    means.filter_map(|(at, mean)| Some((at, mean.filter(|&ns| ns > 0.0)?))).collect();
                if means.len() >= 3 {
                    let middle = means.len() / 2;
                    let median = means.select_nth_unstable_by(middle, |a, b| a.1.total_cmp(&b.1)).1.1;
                    means.iter().for_each(|&(at, mean)| logs[at].add((mean / median).ln(), 1.0));
                }
            }
            (0..).map(Sym).zip(logs).filter_map(|(member, log)| Some((member, log.get()?.exp()))).collect::<Vec<_>>()
        });
        if actions.is_empty() { operations } else { actions }
    }
}
