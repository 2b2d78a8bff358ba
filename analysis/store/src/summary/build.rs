//! From the tally to the summary.

use std::cmp::Reverse;

use downbeat_core::Nanos;
use downbeat_core::record::{Cause, Ending};

use super::{
    ActionTimes, Delivered, Drops, Finding, LinkLoad, SlowStep, Summary, Unreachable, requests, robustness, verdicts,
};
use crate::tally::{AIRTIME_CAUSES, Distribution, Repeats};
use crate::{Manifest, Names, Tally};

const SLOWEST_STEPS: usize = 10;

impl Summary {
    pub(crate) fn new(run: Manifest, tally: &Tally, names: &Names) -> Self {
        let incidents = &tally.incidents;
        let unreachable = tally.components.values().filter_map(|row| {
            Some(Unreachable { why: row.unreachable.clone()?, component: names[row.component].into() })
        });
        let pace = tally.calls.paces().into_iter();
        Self {
            components: tally.components.len() as u64,
            steps: tally.steps.sites.iter().map(|site| site.count).sum(),
            suites: verdicts::suites(tally, names, run.allow_losses),
            unreachable: unreachable.collect(),
            dropped: incidents.losses.len() as u64,
            lost: incidents.losses.iter().filter(|loss| loss.cause != Cause::Crash).count() as u64,
            drops: drops(tally, names),
            failed_expects: findings(&incidents.failed_expects, names),
            beyond_fit: findings(&incidents.beyond_fit, names),
            unchecked_expects: findings(&incidents.unchecked_expects, names),
            sparse_summaries: findings(&incidents.sparse_summaries, names),
            failed_undos: findings(&incidents.failed_undos, names),
            lag: incidents.lag.clone(),
            overruns: findings(&incidents.overruns, names),
            retries: findings(&incidents.retries, names),
            bugs: findings(&incidents.bugs, names),
            robustness: robustness::summarise(&run, tally, names),
            slowest_steps: slowest_steps(tally, names),
            utilization: tally.air.pooled().percentiles(),
            links: links(tally, names),
            actions: actions(tally, names),
            delivery: delivery(tally),
            requests: requests::times(tally, names),
            queues: requests::queues(tally, names),
            pace: pace.map(|(member, pace)| (names[member].into(), (pace * 1e3).round() / 1e3)).collect(),
            run,
        }
    }
}

fn drops(tally: &Tally, names: &Names) -> Vec<Drops> {
    let groups = tally.incidents.drop_groups().into_iter().map(|group| Drops {
        time_ns: group.first.time_ns,
        test_id: Some(group.first.test_id),
        test: group.first.test.map(|test| names[test].into()),
        step: group.first.step,
        place: group.site.map(|(file, line, _)| format!("{}:{line}", &names[file])),
        label: group.site.map(|(.., label)| names[label].into()),
        cause: group.first.cause.unwrap_or(Cause::Failure),
        message: group.first.message,
        messages_differ: group.messages_differ,
        members: group.members.iter().map(|&member| names[member].into()).collect(),
    });
    groups.collect()
}

fn findings(repeats: &Repeats, names: &Names) -> Vec<Finding> {
    let groups = repeats.groups.iter().map(|(first, count)| Finding {
        time_ns: first.time_ns,
        test: first.test.map(|test| names[test].into()),
        component: names[first.component].into(),
        message: first.message.clone(),
        count: *count,
    });
    groups.collect()
}

fn slowest_steps(tally: &Tally, names: &Names) -> Vec<SlowStep> {
    let mut sites: Vec<_> = tally.steps.sites.iter().map(|site| (&site.longest, site.count)).collect();
    sites.sort_by_key(|(step, _)| Reverse(step.end_ns - step.start_ns));
    let slowest = sites.into_iter().take(SLOWEST_STEPS).map(|(step, count)| SlowStep {
        place: format!("{}:{}", &names[step.file], step.line),
        label: names[step.label].into(),
        count,
        step: step.step,
        members: step.members,
        longest_ns: step.end_ns - step.start_ns,
        median_ns: step.median_ns,
        held_up_by: step.held_up_by().map(|member| names[member].into()),
    });
    slowest.collect()
}

fn links(tally: &Tally, names: &Names) -> Vec<LinkLoad> {
    let links = tally.air.links.iter().map(|(&(kind, name, origin), link)| {
        let airtime = AIRTIME_CAUSES.iter().zip(link.airtime);
        LinkLoad {
            link: names[name].into(),
            kind,
            origin,
            sampled_ns: Nanos(link.load.mean.weight as i64),
            samples: link.samples,
            mean: link.load.mean.get(),
            max: link.load.mean.get().map(|_| link.load.peak),
            utilization: link.distribution.as_ref().and_then(Distribution::percentiles),
            airtime: airtime.filter_map(|(&cause, share)| Some((cause.into(), share.get()?))).collect(),
        }
    });
    links.collect()
}

fn actions(tally: &Tally, names: &Names) -> Vec<ActionTimes> {
    let timings = tally.calls.timings.iter().map(|timing| ActionTimes {
        name: names[timing.name].into(),
        operation: timing.operation,
        origin: timing.origin,
        calls: timing.endings.iter().sum(),
        errors: timing.endings[Ending::Error as usize],
        timeouts: timing.endings[Ending::Timeout as usize],
        cancelled: timing.endings[Ending::Cancelled as usize],
        assumed: if timing.operation { timing.assumed_outermost } else { timing.assumed },
        duration_ns: timing.durations.percentiles(),
    });
    timings.collect()
}

fn delivery(tally: &Tally) -> Vec<Delivered> {
    let kinds = tally.delivery.kinds.iter().map(|(&(kind, origin), traffic)| Delivered {
        kind,
        origin,
        transfers: traffic.endings.iter().sum(),
        failed: traffic.endings[Ending::Error as usize] + traffic.endings[Ending::Timeout as usize],
        bytes_asked: traffic.bytes_asked,
        bytes_sent: traffic.bytes_sent,
        bytes_received: traffic.bytes_received,
        share: traffic.delivered.total().get(),
        counted: traffic.counted,
    });
    kinds.collect()
}
